import numpy as np
import pytest
from scipy.integrate import quad
from scipy.special import expit

from jaxassoc import fir
from tests.temporal import assert_close


def decay(lags):
    return np.exp(-lags)


def test_the_step_response_is_the_worked_value_with_an_error_of_order_dt():
    def exact(times):
        return (1 - np.exp(-np.minimum(times, 2)) - 0.3)[:, None]

    times, settings = np.array([0, 0.5, 2, 3]), {"threshold": 0.3, "activation": "linear"}
    assert_close(fir.continuous_neuron(decay, np.ones_like, times, 2, **settings), exact(times))
    for dt in (0.1, 0.01):
        times = np.arange(round(3 / dt)) * dt
        layers = fir.from_impulse_response(decay, 2, dt, **settings)
        error = np.abs(fir.apply(layers, np.ones((len(times), 1))) - exact(times)).max()
        assert error == pytest.approx(dt, rel=0.05)


def test_the_neuron_is_logistic_and_sums_over_its_inputs():
    def response(lags):
        return np.stack([np.cos(lags), lags], -1)

    def inputs(times):
        return np.stack([np.sin(times), times**2], -1)

    times = [0.2, 1.0, 1.5, 2.5]
    v = [quad(lambda s, t=t: response(s) @ inputs(t - s), 0, min(t, 1.2))[0] for t in times]
    y = fir.continuous_neuron(response, inputs, times, 1.2, threshold=0.5)
    assert_close(y, expit(np.array(v)[:, None] - 0.5))


def test_the_last_tap_survives_rounding():
    assert fir.from_impulse_response(decay, 0.3, 0.1)[0].shape == (4, 1, 1)


@pytest.mark.parametrize("dt", [0, -1, np.nan, 1e-12])
def test_an_impossible_sampling_interval_is_refused(dt):
    with pytest.raises(ValueError, match="dt is"):
        fir.from_impulse_response(decay, 1, dt)
