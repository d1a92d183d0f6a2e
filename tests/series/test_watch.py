"""Outliers, offsets, and intervals that widen where the model knows less."""

from functools import cache

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from jaxassoc import series
from jaxassoc.series._data.outliers import _dropouts, codes, outliers
from tests.series.systems import KEY, ahead, fit_arx, noise, rmse

T = np.arange(200)
WAVE = 10 + np.sin(2 * np.pi * T / 12)
Y = (WAVE + 0.05 * noise(200, 2))[:72]
U = np.repeat(noise(50), 4)
PLANT = lfilter([0.3], [1, -0.7], U + 0.1 * noise(200, 1))
WEEK = np.array([60, 72, 66, 78, 100, 150, 130.0])[T % 7]
SALES, LOST = WEEK + noise(200, 4), np.flatnonzero(np.random.default_rng(1).random(171) < 0.08)


@cache
def wave_model():
    return series.fit(KEY, Y)


@cache
def plant_model():
    return fit_arx(PLANT[:120], U[:120])


def put(x, rows, value):
    x = np.array(x, float)
    x[rows] = value
    return x


def flagged(y, u=None):
    u = np.zeros((len(y), 0)) if u is None else u[: len(y), None]
    return [np.flatnonzero(bad).tolist() for bad in outliers(y[:, None], u, np.zeros(len(y), int))]


def held(got, truth):
    return np.mean((got.lower <= truth) & (truth <= got.upper))


BAD = [([0], -9999), ([71], 9999), ([30, 31, 32, 33, 34], -999), ([67, 68, 69, 70, 71], 1e30)]
BAD += [([12, 36, 60], -9999), ([20, 47], [100, 1000]), ([25, 70], 0)]


@pytest.mark.parametrize(("rows", "value"), BAD)
def test_outliers_are_gaps_in_the_training_data_and_in_the_past(rows, value):
    assert flagged(put(Y, rows, value)) == [rows, []]
    got = series.forecast(wave_model(), put(Y, rows, value), 6)
    assert got.outliers.tolist() == [[row, 0] for row in rows]
    np.testing.assert_array_equal(
        got.value, series.forecast(wave_model(), put(Y, rows, np.nan), 6).value
    )


def test_the_model_says_which_samples_it_left_out():
    model = series.fit(KEY, put(Y, 40, -9999))
    assert model.outliers == ((40, 0),)
    assert "taken as gaps: rows 40" in str(model)
    np.testing.assert_array_equal(
        series.forecast(model, Y, 3), series.forecast(series.fit(KEY, put(Y, 40, np.nan)), Y, 3)
    )


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 71), st.floats(3, 300), st.sampled_from([-1, 1]))
def test_no_forecast_depends_on_the_size_of_a_sentinel(row, power, sign):
    y = put(Y, row, sign * 10**power)
    assert flagged(y) == [[row], []]
    assert rmse(series.forecast(wave_model(), y, 6).value, WAVE[72:78]) < 0.1


def test_peaks_that_recur_or_have_a_cause_are_data():
    base, promotion = 100 + noise(200), np.isin(T, [33, 90]) * 1.0
    assert flagged(base[:150] + 80 * (T[:150] % 52 == 50)) == [[], []]
    assert flagged(base + 500 * np.roll(promotion, 3), promotion) == [[], []]
    assert flagged(put(base + 500 * promotion, 140, -9999), promotion) == [[140], []]
    assert flagged(np.exp(noise(200))) == [[], []]


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.integers(0, 1000), st.sampled_from([0, -1, 255]), st.sampled_from([1e-6, 1, 1e9]))
def test_dropouts_near_the_data_are_gaps(seed, code, unit):
    rows = np.flatnonzero(np.random.default_rng(seed).random(200) < 0.07).tolist()
    assert flagged(unit * put(SALES, rows, code)) == [rows, []]


@pytest.mark.parametrize("typed", [1310, -700])
def test_a_typing_error_hides_no_dropouts(typed):
    assert flagged(put(put(SALES, LOST, 0), 180, typed)) == [[*LOST, 180], []]


def test_zeros_for_missing_values_give_what_gaps_give_until_they_last():
    zeros, gaps = (put(SALES[:172], [*LOST, 171], value) for value in (0, np.nan))
    model, expected = series.fit(KEY, zeros), ahead(gaps, 14)
    assert model.seasons == (7,)
    assert rmse(expected.value, WEEK[172:186]) < 1
    np.testing.assert_allclose(series.forecast(model, zeros, 14), expected, rtol=1e-6)
    compiled = jax.jit(lambda y: series.forecast(model, y, 14))(jnp.asarray(zeros))
    np.testing.assert_allclose(compiled, expected, rtol=1e-3)
    closed = series.forecast(model, np.r_[zeros, np.zeros(10)], 1)
    assert closed.value == pytest.approx(0, abs=1e-3)


def test_sales_that_stop_are_not_forecast_below_zero_until_one_is():
    model, past = series.fit(KEY, SALES[:172]), np.r_[SALES[:172], np.zeros(7)]
    assert -1e-3 < series.forecast(model, past, 7).value.min() < 1
    assert series.forecast(model, past - 0.5, 7).value.min() < -10


def test_a_steady_fall_goes_on_through_zero():
    y = np.round(60 - T + 0.3 * noise(200))
    assert y[60] == 0
    assert rmse(series.forecast(series.fit(KEY, y[:50]), y[:61], 12).value, y[61:73]) < 1


def test_the_interval_reaches_a_code_that_may_have_become_real():
    y = put(100 + 5 * noise(200), [20, 75, 131], 0)
    model = series.fit(KEY, y)
    assert series.forecast(model, np.r_[y, 0], 1).lower > 80
    for end in [0] * 2, [0] * 3, [0] * 4, [0, 100, 0, 0, 100] * 3:
        assert series.forecast(model, np.r_[y, end], 1).lower <= 0


@pytest.mark.parametrize("value", [0, 10, 150])
@pytest.mark.parametrize("rows", [[7, 11, 19, 23], [3, 7, 19, 31], [11, 23, 35], [4, 14, 24]])
def test_a_few_cycles_show_a_rhythm(rows, value):
    assert not _dropouts(put(100 + 5 * noise(36), rows, value)).any()


def test_dropouts_are_gaps_for_a_lone_regression_too():
    model = fit_arx(put(SALES, LOST, 0))
    got, expected = (series.predict(model, put(SALES, LOST, value)) for value in (0, np.nan))
    np.testing.assert_allclose(got, expected, rtol=1e-5)


def test_zeros_that_are_no_dropouts_are_data():
    sundays, holidays = T % 7 == 6, np.isin(T, [17, 88, 143])
    assert flagged(SALES * ~(sundays | holidays)) == [[], []]
    assert flagged(SALES * ~holidays, holidays * 1.0) == [[], []]
    assert flagged(SALES * ~np.isin(T // 8, [3, 10, 21])) == [[], []]  # a machine at rest
    assert flagged(np.maximum(WAVE - 9.2 + 0.3 * noise(200), 0)) == [[], []]
    assert flagged(put(SALES, [*LOST, *range(190, 200)], 0)) == [LOST.tolist(), []]


def test_a_value_that_is_usual_at_other_times_is_no_code():
    y, bad = put(T - 20, [150, 161, 190], 0)[:, None], np.isin(T, [150, 161, 190])[:, None]
    assert codes(y, bad) == np.inf
    assert codes(y[30:], bad[30:]) == 0
    y[40:50], bad[40:50] = -9999, True  # which needs no remembering
    assert codes(y[30:], bad[30:]) == 0


def test_a_sentinel_in_an_input_is_a_gap():
    u = put(U, [70, 118], -9999)
    assert flagged(PLANT, u) == [[], [70, 118]]
    assert flagged(put(PLANT, [70, 118], -9999), u) == [[70, 118]] * 2
    got, gaps = (
        series.forecast(plant_model(), PLANT[:120], 5, x) for x in (u, put(U, [70, 118], np.nan))
    )
    np.testing.assert_array_equal(got, gaps)


@pytest.mark.parametrize(("delay", "errors"), [(2, False), (20, True)])
def test_two_typing_errors_far_apart_are_not_cause_and_effect(delay, errors):
    y, u = 250 + noise(120).cumsum()[:, None], 12 + 0.3 * noise(120, 1)[:, None]
    u[60] *= 10
    y[60 + delay] /= 10
    in_y, in_u = outliers(y, u, np.zeros(120, int))
    assert np.flatnonzero(in_y).tolist() == [60 + delay] * errors
    assert np.flatnonzero(in_u).tolist() == [60] * errors


def test_a_jump_is_doubted_twice_and_then_followed():
    y = Y + 20 * (T[:72] >= 58)
    doubtful = series.forecast(wave_model(), y[:60], 1)
    assert doubtful.value == pytest.approx(WAVE[60], abs=0.2)
    assert doubtful.upper > WAVE[60] + 20
    assert rmse(series.forecast(wave_model(), y, 6).value, WAVE[72:78] + 20) < 1


@pytest.mark.parametrize("offset", [-0.5, 3])
def test_a_lasting_offset_is_followed(offset):
    y = PLANT + offset * (T >= 100)
    got = series.forecast(plant_model(), y[:180], 20, U)
    assert rmse(got.value, y[180:]) < 0.1
    assert held(got, y[180:]) > 0.8


def test_intervals_widen_for_inputs_outside_the_range_and_only_from_then_on():
    usual, far = (series.forecast(plant_model(), PLANT[:120], 20, put(U, 130, x)) for x in (0, 12))
    ratio = (far.upper - far.lower) / (usual.upper - usual.lower)
    np.testing.assert_allclose(ratio[:10], 1)
    assert ratio[10:].min() > 5


def test_intervals_widen_for_a_noisier_past():
    y = WAVE + 0.4 * noise(200, 3)
    assert held(series.forecast(wave_model(), y[:100], 24), y[100:124]) > 0.8


def test_intervals_follow_noise_that_grew_at_the_end_of_the_training_data():
    ys = [100 + noise(400, seed) * np.where(np.arange(400) > 340, 30, 1) for seed in range(3)]
    assert np.mean([held(ahead(y[:372], 28), y[372:]) for y in ys]) > 0.75


def test_the_interval_after_no_past_holds_the_start_and_then_narrows():
    runs = [series.forecast(plant_model(), [], 40, U[t:]) for t in range(0, 160, 8)]
    assert (
        np.mean([held(run, PLANT[t : t + 40]) for run, t in zip(runs, T[::8], strict=False)]) > 0.85
    )
    assert (
        np.mean(
            [run.lower[0] < PLANT[t] < run.upper[0] for run, t in zip(runs, T[::8], strict=False)]
        )
        > 0.8
    )
    assert runs[0].upper[-1] - runs[0].lower[-1] < 0.3


def test_the_interval_of_an_unstable_plant_grows_as_its_errors_do():
    y, u, e = np.zeros(200), noise(200), 0.05 * noise(200, 1)
    for t in range(1, 200):
        u[t] -= 0.5 * y[t - 1]  # a controller holds it in training
        y[t] = 1.05 * y[t - 1] + u[t] + e[t]
    got = series.forecast(fit_arx(y, u), np.zeros(9), 120, np.zeros(129))
    deviation = 0.05 * np.sqrt(np.sum(1.05 ** (2 * np.arange(120))))
    assert (got.upper - got.value)[-1] > deviation


def test_intervals_hold_on_short_random_walks():
    walks = [noise(36, seed).cumsum() for seed in range(30)]
    runs = [ahead(y[:30], 6) for y in walks]
    assert np.mean([held(run, y[30:]) for run, y in zip(runs, walks, strict=True)]) > 0.85
    assert np.mean([(run.upper - run.value) / np.sqrt(T[1:7]) for run in runs]) < 2 * 1.645


@pytest.mark.parametrize(
    "y", [[5, 6, -9999, 5, 7, 6], [5, 6, 5, 900, 6, 5], put([6] * 30, 28, -9999)]
)
def test_a_sentinel_among_few_values_is_a_gap(y):
    assert np.abs(ahead(np.array(y, float), 3).value - 6).max() < 1.5


def test_a_past_may_begin_with_a_run_of_sentinels():
    got = series.forecast(wave_model(), put(Y, slice(5), -9999), 6)
    assert got.outliers[:, 0].tolist() == [0, 1, 2, 3, 4]
    assert rmse(got.value, WAVE[72:78]) < 0.1


@pytest.mark.parametrize("since", [[7], 50 + 5 * noise(8), 50 + 5 * noise(14)])
def test_a_series_that_stood_still_is_not_certain_once_it_moves(since):
    got = ahead(np.r_[np.zeros(60), since], 3)
    assert (got.upper - got.lower).min() > 5


@pytest.mark.parametrize("since", [1, 2, 4, 12])
@pytest.mark.parametrize("pole", [0, 0.7])
def test_a_glimpse_of_an_inputs_first_move_leaves_a_wide_interval(since, pole):
    u = (T[:120] >= 100 - since) * 1.0
    y = 10 + lfilter([3 * (1 - pole)], [1, -pole], u) + 0.1 * noise(120)
    got = series.forecast(series.fit(KEY, y[:100], u), y[:100], 20, u)
    assert held(got, y[100:]) >= 0.7
    assert since < 12 or np.max(got.upper - got.lower) < 3


def test_growth_far_beyond_the_data_is_uncertain():
    y = 1.05 ** T[:160] * (1 + 0.02 * noise(160))
    got = ahead(y[:100], 60)
    assert np.mean((got.lower <= y[100:]) & (y[100:] <= got.upper)) > 0.7


def test_one_code_twice_a_year_apart_is_no_season():
    assert flagged(put(Y, [19, 71], 9999))[0] == [19, 71]
