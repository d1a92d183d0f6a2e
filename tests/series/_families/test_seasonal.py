import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

import jaxassoc
from jaxassoc import series
from jaxassoc.series._families.regression import Structure, regress
from jaxassoc.series._families.seasonal import ensemble
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._smoothers.seasons import find_seasons
from tests.series.systems import KEY, noise, rmse


def office(day, weeks):
    """A week of sharp edges, which no few waves can draw."""
    t = np.arange(7 * day * weeks)
    hour, weekday = t % day * 24 / day, t // day % 7
    opened = (hour > 8) & (hour < 17) & (weekday < 5)
    return 10 + 20 * opened + 15 * ((hour >= 18) & (hour < 19) & (weekday == 2))


def timeline_of(y, u):
    zeros = np.zeros(y.shape[1])
    return Timeline(y, u, np.zeros(len(y), int), np.dtype(float), zeros > 0, zeros)


def test_the_long_model_predicts_what_the_short_one_does_of_the_filtered_signals():
    rng = np.random.default_rng(0)
    y, u = rng.normal(size=(2, 400, 2))
    taps, t = Taps(2, 3, (0, 5)), np.arange(100, 400)
    timeline = timeline_of(y, u)
    short, _ = regress(timeline, Structure(taps, season=60), "arx")
    long = ensemble(timeline, [short])

    def predictions(fit, timeline, taps):
        net = type(nets := fit.refit())(*(a[0, 0] for a in nets))
        return net.predict(*timeline.regressors(taps, t)[:2])[1]

    left = [lfilter([1, *[0] * 59, -1], 1, x, axis=0) for x in (y, u)]
    expected = predictions(short, timeline_of(*left), taps) + (y - left[0])[t]
    got = predictions(long, timeline, short.structure.whole_taps)
    np.testing.assert_allclose(got, expected, atol=1e-10)


def test_a_sharp_week_with_gaps_and_a_typing_error_beats_repeating_the_last_week(tmp_path):
    clean = office(24, 9)
    y = pd.Series(clean + 0.5 * noise(len(clean)), pd.date_range("2024", periods=1512, freq="h"))
    past = y[:-168].copy()
    past.iloc[[*range(700, 730), *range(1250, 1265)]] = np.nan
    past.iloc[1000] *= 100
    model = series.fit(KEY, past, family="arx")
    ahead = series.forecast(model, past, 168).value
    assert rmse(ahead, clean[-168:]) < 0.8 * rmse(y[-336:-168], clean[-168:])

    jaxassoc.save(tmp_path / "model.npz", model)
    again = series.forecast(jaxassoc.load(tmp_path / "model.npz"), jnp.array(past.to_numpy()), 168)
    np.testing.assert_allclose(again.value, ahead, atol=1e-3)


@pytest.mark.parametrize("seed", range(3))
def test_the_strongest_waves_of_a_long_season_do_not_pass_for_seasons(seed):
    rng = np.random.default_rng(seed)
    day, week = (lfilter([1], [1, -0.9], rng.normal(size=n)) for n in (48, 336))
    t = np.arange(8 * 336)
    y = 5 * day[t % 48] + week[t % 336] + 0.5 * rng.normal(size=len(t)).cumsum()
    assert find_seasons(y[:, None], np.zeros((len(y), 0)), None, ()).periods == (48, 336)


@pytest.mark.parametrize("period", [256, 400])
def test_the_period_of_a_test_signal_is_no_season(period):
    def plant(u):
        return np.tanh(lfilter([0.2, 0.1], [1, -1.2, 0.5], u))

    u, other = np.resize(noise(period), 1200), np.random.default_rng(5).normal(size=900)
    model = series.fit(
        KEY, plant(u) + 0.01 * np.random.default_rng(6).normal(size=1200), u, family="arx"
    )
    assert model.seasons == ()
    ahead = series.forecast(model, plant(other)[:800], 100, other)
    assert series.scores(plant(other)[800:], ahead.value).fit > 70


def test_a_season_stays_beside_an_input_that_only_drifts_or_steps():
    t = np.arange(1500)
    u = np.c_[t, t > 700, np.ones(1500)]
    y = np.resize(noise(100), 1500) + (t > 700) + 0.1 * np.random.default_rng(1).normal(size=1500)
    assert series.fit(KEY, y, u, family="arx").seasons == (100,)


def test_a_peak_on_one_day_of_each_year_is_forecast():
    t = np.arange(1440)
    clean = 100 + 20 * (t % 7 > 4) + 400 * (t % 364 == 330)
    past = (clean + 5 * noise(1440))[:-60]
    assert rmse(series.forecast(series.fit(KEY, past), past, 60).value, clean[-60:]) < 8


@pytest.mark.parametrize("period", [80, 100])
def test_what_the_waves_leave_of_a_season_is_no_other_season(period):
    rng = np.random.default_rng(0)
    y = lfilter([1], [1, -0.8], rng.normal(size=4000))
    y += 2 * np.resize(rng.normal(size=period), 4000)
    assert find_seasons(y[:, None], np.zeros((4000, 0)), None, ()).periods == (period,)


def test_a_week_stays_beside_inputs_that_follow_the_clock():
    clean, hour = office(24, 6), 2 * np.pi * np.arange(1008) / 24
    y, u = clean + 0.5 * noise(1008), np.c_[np.sin(hour), np.cos(hour)]
    model = series.fit(KEY, y[:-168], u, family="arx")
    assert rmse(series.forecast(model, y[:-168], 168, u).value, clean[-168:]) < 0.6


def test_a_shift_of_the_level_or_a_holiday_in_an_earlier_week_does_not_come_again():
    clean = office(24, 11)
    past = (clean + 0.5 * noise(len(clean)))[:-168]
    model, t = series.fit(KEY, past, family="arx"), np.arange(-len(past), 0)
    shifted = series.forecast(model, past + 30 * (t > -420), 168).value
    assert rmse(shifted, clean[-168:] + 30) < 1
    closed = series.forecast(model, np.where((t >= -144) & (t < -120), 10, past), 168).value
    assert rmse(closed, clean[-168:]) < 1.5
