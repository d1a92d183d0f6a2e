from functools import cache

import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from jaxassoc import series
from jaxassoc.series._smoothers import kalman
from jaxassoc.series._smoothers.filters import Setting, filters, free_runs
from jaxassoc.series._smoothers.seasons import Seasons, find_seasons
from tests.series.systems import KEY, ahead, noise, rmse

T = np.arange(96)
SALES = (50 + 0.5 * T) * (1 + 0.2 * np.sin(2 * np.pi * T / 12))
Y = (SALES + noise(96))[:72]


@cache
def sales_model():
    return series.fit(KEY, Y)


def test_the_filter_equals_the_structural_model_of_statsmodels(monkeypatch):
    from statsmodels.tsa.statespace.kalman_filter import KalmanFilter

    monkeypatch.setattr(kalman, "JUMP", 1e9)
    priors, seasons = np.array([[1.0], [5], [5], [2], [2]]), Seasons((7,), (1 / 7, 2 / 7))
    ours = filters(np.array([[Setting(0.3, 0.2, 0.9)]]), priors, seasons, 0.5, np.ones((3, 1)))
    y = np.r_[0, noise(59).cumsum()]
    y[[20, 21, 40]] = np.nan
    theirs = KalmanFilter(k_endog=1, k_states=7)
    theirs.bind(y.copy())
    theirs["design"], theirs["obs_cov"] = ours.readout[None], ours.noise
    theirs["transition"], theirs["selection"] = ours.transition[0, 0], np.eye(7)
    theirs["state_cov"] = np.diag(ours.disturbance[0, 0])
    theirs.initialize_known(np.zeros(7), np.diag(ours.prior[0, 0]))
    got = free_runs(ours, y[:, None], np.zeros((60, 0)), np.arange(60), 1)
    np.testing.assert_allclose(got.ravel(), theirs.filter().forecasts[0], atol=1e-8)


def test_a_growing_season_goes_on_and_the_baseline_is_printed():
    model = sales_model()
    assert model.seasons == (12,)
    assert rmse(series.forecast(model, Y, 24).value, SALES[72:]) < 3
    naive = model.validation.seasonal_naive[0, 0]
    assert naive == pytest.approx(rmse(Y[12:], Y[:-12]), 0.1)
    assert any("seasonal naive" in row and f"{naive:.3g}" in row for row in str(model).split("\n"))


@pytest.mark.parametrize(
    ("periods", "n"),
    [
        ((), 100),
        ((4,), 20),
        ((7,), 60),
        ((9.3,), 200),
        ((24, 168), 700),
        ((24, 100), 700),
        ((7, 365.25), 1100),
    ],
)
def test_seasons_are_found_in_a_wandering_series(periods, n):
    t, y = np.arange(n), 0.05 * noise(n, 1).cumsum() + 0.3 * noise(n)
    y += sum(2 * np.sin(2 * np.pi * t / period) for period in periods)
    found = find_seasons(y[:, None], np.zeros((n, 0)), None, ())
    assert found.periods == pytest.approx(periods, 0.005)


def test_a_resonance_is_seldom_a_season():
    runs = [lfilter([1], [1, -1.3, 0.7], noise(200, seed))[:, None] for seed in range(20)]
    assert sum(bool(find_seasons(y, y[:, :0], None, ()).periods) for y in runs) <= 3


@pytest.mark.parametrize(("days", "fading"), [(800, 0.7), (1400, 0.7), (1100, 0.9)])
def test_a_year_is_found_in_noise_that_lasts_for_days_and_not_in_that_noise_alone(days, fading):
    weather = lfilter([(1 - fading**2) ** 0.5], [1, -fading], noise(days))[:, None]
    year = 2 * np.sin(2 * np.pi * np.arange(days) / 365.25)[:, None]
    found = [find_seasons(y, y[:, :0], None, (7, 365.25)) for y in (weather + year, weather)]
    assert [seasons.periods for seasons in found] == [(365.25,), ()]


def test_a_named_season_needs_little_more_than_one_cycle():
    model = series.fit(KEY, Y[:18], season=12)
    assert rmse(series.forecast(model, Y[:18], 12).value, SALES[18:30]) < 4
    assert series.fit(KEY, Y, season=()).seasons == ()


def test_six_samples_are_enough():
    np.testing.assert_allclose(ahead([1, 2, 3, 4, 5, 6], 3).value, [7, 8, 9], atol=1e-2)
    got = ahead([5, 3, 6, 4, 7, 5], 3)
    assert np.all((got.lower < 4) & (abs(got.value - 5) < 1) & (got.upper > 7))


@pytest.mark.parametrize(("slope", "since"), [(0, 5), (0, 30), (1, 10)])
def test_a_shift_of_the_level_is_no_trend(slope, since):
    clean = slope * T + 100 * (72 - since <= T) + 3
    assert abs(ahead((clean + noise(96))[:72], 12).value - clean[72:84]).max() < 5


def test_first_sales_do_not_explode_and_closed_days_are_not_negative():
    assert ahead(np.r_[np.zeros(30), 1, 3, 9, 30], 12).value.max() < 100
    assert ahead(((20 + noise(96)) * (T % 7 < 6))[:70], 14).value.min() >= 0


def test_a_holiday_is_an_input_beside_a_week():
    holiday = np.isin(T, [10, 33, 51, 76])
    clean = 100 + 10 * (T % 7 < 5) - 60 * holiday
    model = series.fit(KEY, (clean + noise(96))[:70], holiday, season=7)
    assert model.outliers == ()
    assert (
        rmse(series.forecast(model, (clean + noise(96))[:70], 14, holiday).value, clean[70:84])
        < 1.5
    )


def test_short_series_compile_nothing(caplog):
    ahead(Y, 1)
    with jax.log_compiles():
        for n in range(20, 72, 13):
            series.predict(series.fit(KEY, Y[:n]), Y)
            ahead(Y[:n], n // 4)
    assert not caplog.records


@settings(max_examples=5, deadline=None, derandomize=True)
@given(st.floats(-30, 30), st.sampled_from([list, np.array]))
def test_the_unit_does_not_matter(power, hold):
    got = ahead(hold(10**power * Y), 12)
    np.testing.assert_allclose(
        np.divide(got, 10**power), series.forecast(sales_model(), Y, 12), 1e-4
    )


def test_a_large_offset_of_whole_numbers_does_not_matter():
    counts = np.round(Y - 70).astype(np.int64)
    np.testing.assert_allclose(
        ahead(counts + 10**12, 6).value - 10**12, ahead(counts, 6).value, atol=0.01
    )


def test_a_stream_and_jax_arrays_give_what_numpy_gives():
    model, y = sales_model(), np.where(T[:72] == 60, -9999, Y)
    y[[30, 65]] = np.nan
    state, predictions = series.initial_state(model, y[:55]), []
    for y_t in y[55:]:
        state, prediction = series.step(model, state, y_t)
        predictions.append(prediction)
    expected = series.forecast(model, y, 6)
    np.testing.assert_allclose(predictions, series.predict(model, y)[55:], 1e-4)
    chex.assert_trees_all_close(series.forecast(model, state, 6), expected, rtol=1e-3)

    def last(y):
        got = series.forecast(model, y, 6)
        return got.value[-1] + got.upper[-1]

    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        values, slopes = jax.jit(jax.vmap(jax.value_and_grad(last)))(jnp.array([y, Y]))
    assert values[0] == pytest.approx(last(y), 1e-3)
    assert slopes[0, 60] == 0
    assert np.isfinite(slopes).all()
    nudge = 0.01 * np.eye(72)[70]
    assert slopes[1, 70] == pytest.approx((last(Y + nudge) - last(Y - nudge)) / 0.02, abs=0.01)


def test_recordings_of_unlike_size_are_refused_unless_their_inputs_differ_too():
    with pytest.raises(ValueError, match="very unlike size"):
        series.fit(KEY, series.Recordings([Y, 100 * Y]))
    both = series.Recordings([Y, 100 * Y])
    model = series.fit(KEY, both, both, family="arx")
    np.testing.assert_allclose(series.forecast(model, Y[:60], 12, Y).value, Y[60:], 1e-3)


@pytest.mark.slow
def test_a_week_and_a_year():
    t = np.arange(5 * 365)
    clean = 100 + 20 * (t % 7 < 5) + 10 * np.sin(2 * np.pi * t / 365.25)
    assert rmse(ahead((clean + 5 * noise(len(t)))[:-365], 365).value, clean[-365:]) < 2


@pytest.mark.parametrize("seed", [2, 3, 15, 23])
def test_lumpy_demand_is_forecast_at_its_mean_whatever_came_last(seed):
    rng = np.random.default_rng(seed)
    y = (rng.poisson(20, 130) * (rng.random(130) < 0.2))[:104]
    np.testing.assert_allclose(series.forecast(series.fit(KEY, y), y, 26).value, 4, atol=3)
