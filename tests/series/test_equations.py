"""What the manual says of lags, scales, weights, validation and intervals, on known systems."""

from dataclasses import replace
from functools import cache

import chex
import jax
import numpy as np
import pytest
from scipy.stats import norm

from jaxassoc import series
from tests.series.systems import KEY, TRAIN, fit_arx, linear_model, linear_plant, rmse

Y, U = linear_plant()
WALK = np.random.default_rng(0).normal(size=2000).cumsum()
BOTH = [series.ARX(lags=2), series.Polynomial(lags=2, degree=2)]


@cache
def walk_model():
    return fit_arx(WALK)


def test_signals_are_standardised_by_their_mean_and_deviation():
    expected = [[Y[:TRAIN].mean()], [Y[:TRAIN].std()]]
    np.testing.assert_allclose(linear_model().output_scaling, expected)


def test_a_gap_in_the_input_holds_its_last_value():
    gap, held = (np.where(np.arange(600) == 52, value, U) for value in (np.nan, U[51]))
    chex.assert_trees_all_equal(
        *(series.forecast(linear_model(), Y[:50], 9, u) for u in (gap, held))
    )


def test_each_input_has_its_own_dead_time():
    u = np.random.default_rng(0).normal(size=(120, 2))
    y = np.roll(u[:, 0], 1) + 2 * np.roll(u[:, 1], 20) - np.roll(u[:, 1], 21)
    model = series.fit(KEY, y[:100], u[:100], family="arx")
    assert rmse(series.forecast(model, y[:100], 20, u).value, y[100:]) < 1e-3


def test_a_polynomial_takes_products_of_all_its_input_lags():
    y = U * np.roll(U, 2) + 0.5 * U**2 + 0.2 * np.roll(U, 1)
    model = series.fit(KEY, y[:TRAIN], U[:TRAIN], family=BOTH)
    assert rmse(series.predict(model, y, U)[TRAIN:], y[TRAIN:]) < 1e-3


def test_a_squared_output_is_modelled_on_a_square_root_scale():
    x, _ = linear_plant(noise=0)
    y = (x - 1.2 * x.min()) ** 2
    model = series.fit(KEY, y[:TRAIN], U[:TRAIN], family=BOTH)
    assert any("roots" in name for name in model.names)
    assert rmse(series.forecast(model, y[:TRAIN], 200, U).value, y[TRAIN:]) < 0.01 * y.std()


def test_each_step_of_a_run_takes_the_weights_of_its_own_lead():
    model = series.fit(KEY, Y[:TRAIN], U[:TRAIN], family=BOTH)

    def run(shares):
        weights = np.resize(np.float32(shares), model.committee.weights.shape)
        weighted = replace(model, committee=replace(model.committee, weights=weights))
        return series.forecast(weighted, Y[:50], 3, U).value

    shares = np.array([[0.9, 0.1], [0.2, 0.8], [0.5, 0.5]])
    expected = (shares.T * [run([1, 0]), run([0, 1])]).sum(0)
    np.testing.assert_allclose(run(shares), expected, atol=1e-5)


def test_an_ensemble_predicts_the_median_of_its_members():
    model = linear_model()
    (candidate,) = model.committee.candidates
    nets = jax.tree.map(lambda a: np.repeat(np.asarray(a), 3, 0), candidate.nets)
    nets = nets._replace(bias=nets.bias + np.float32([[5], [0], [-1]]))
    three = replace(model.committee, candidates=(candidate._replace(nets=nets),))
    got = series.forecast(replace(model, committee=three), Y[:9], 9, U).value
    np.testing.assert_allclose(got, series.forecast(model, Y[:9], 9, U).value, atol=1e-5)


def test_validation_finds_nothing_to_predict_in_noise():
    noise = np.random.default_rng(0).normal(size=160)
    model = series.fit(KEY, noise, family=series.ARX(lags=40))
    assert model.validation.model[0, 0] > 0.95 * noise[41:].std()


def test_each_row_of_the_validation_errors_covers_all_leads_up_to_its_own():
    expected = np.sqrt(np.arange(1, 9).cumsum() / np.arange(1, 9))
    np.testing.assert_allclose(walk_model().validation.last_value[:8, 0], expected, rtol=0.1)


def test_a_first_measurement_is_no_step_of_a_random_walk():
    low, high = (series.forecast(walk_model(), [level], 5).value for level in (0, 100))
    np.testing.assert_allclose(high - low, 100, atol=1e-3)


@pytest.mark.parametrize("level", [0.9, 0.9999])
def test_the_first_interval_of_a_random_walk_is_the_normal_quantile(level):
    ahead = series.forecast(walk_model(), WALK, 1, level=level)
    assert (ahead.upper - ahead.value)[0] == pytest.approx(norm.ppf((1 + level) / 2), rel=0.15)


def test_an_interval_from_a_state_counts_the_steps_since_the_last_measurement():
    model = linear_model()
    state = series.initial_state(model, np.r_[Y[:50], np.nan, np.nan], U[:52])
    expected = jax.tree.map(lambda a: a[2:], series.forecast(model, Y[:50], 5, U))
    chex.assert_trees_all_close(series.forecast(model, state, 3, U[52:]), expected, atol=1e-5)


def test_a_fir_network_reads_the_present_input():
    family = series.FIR(units=2, taps=1, members=1, steps=400)
    model = series.fit(KEY, U[:100] / 2, U[:100], family=family)
    assert rmse(series.predict(model, U / 2, U), U / 2) < 0.1
