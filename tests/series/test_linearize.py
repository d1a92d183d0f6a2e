import jax
import numpy as np
import pytest
from scipy import signal

from jaxassoc import series
from tests import saved_plants
from tests.series.systems import KEY, TRAIN, fit_arx, linear_plant


def test_a_linear_plant_gives_its_transfer_function_in_the_users_units():
    y, u = linear_plant(TRAIN, noise=0)
    y, u = 1e3 * y + 1e7, 1e-2 * u - 4
    top, bottom = signal.ss2tf(*series.linearize(fit_arx(y, u), y, u))
    np.testing.assert_allclose(top[0] / 1e5, [0.5, 1, 0], atol=1e-3)
    np.testing.assert_allclose(bottom, [1, -1.2, 0.5], atol=1e-3)


def test_an_integrator_keeps_its_pole_at_one_and_order_drops_the_rest():
    u = np.random.default_rng(0).normal(size=TRAIN)
    y = signal.lfilter([0, 1], np.poly([1, 0.6]), u)
    model = fit_arx(y, u)
    for order, poles in (None, [0.6, 1]), (1, [1]):
        a = series.linearize(model, y, u, order=order).a
        np.testing.assert_allclose(np.sort(np.linalg.eigvals(a)), poles, atol=2e-3)


def test_a_series_with_no_input_gives_its_poles():
    y = np.sin(0.7 * np.arange(TRAIN))
    system = series.linearize(fit_arx(y), y)
    np.testing.assert_allclose(np.poly(system.a), [1, -2 * np.cos(0.7), 1], atol=1e-3)
    assert system.b.shape == (2, 0)


@pytest.mark.parametrize("net", [saved_plants.sandwich, saved_plants.state_space])
def test_it_gives_a_nonlinear_models_response_to_small_changes_at_each_level(net):
    model, y = saved_plants.as_model(net()), np.full(100, np.nan)
    small = np.r_[np.zeros(100), 0.02 * np.random.default_rng(0).normal(size=20)]
    for level in -1, 2:
        u = np.full(120, level)
        up, down = (series.forecast(model, y, 20, u + k * small).value for k in (1, -1))
        system = series.linearize(model, y, u[:100])
        response = signal.dlti(*system).output(small[100:], None)[1][:, 0]
        np.testing.assert_allclose(response, (up - down) / 2, atol=0.01 * np.abs(response).max())


def test_what_cannot_be_linearised_is_refused():
    model, u = saved_plants.as_model(saved_plants.sandwich()), np.ones(5)
    with pytest.raises(ValueError, match="order is 0"):
        series.linearize(model, u, u, order=0)
    with pytest.raises(ValueError, match="cannot run under jit"):
        jax.eval_shape(lambda y: series.linearize(model, y, u), u)
    y = np.arange(8.0)
    with pytest.raises(ValueError, match="led by smoothers"):
        series.linearize(series.fit(KEY, y), y)


def test_too_many_states_are_refused(monkeypatch):
    monkeypatch.setattr("jaxassoc.series._linearize.MOST_STATES", 1)
    y, u = linear_plant(TRAIN, noise=0)
    with pytest.raises(ValueError, match="states, but the limit is 1"):
        series.linearize(fit_arx(y, u), y, u)
