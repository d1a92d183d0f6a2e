import numpy as np
import pytest

from jaxassoc import fir
from tests.temporal import KEY, assert_close, randomised, signal


def test_the_predictor_is_a_static_network_on_the_windows_before_each_sample():
    hidden, output = layers = randomised(lambda: fir.predictor(KEY, 2, 3, hidden=(4,)))
    x = signal(12, 2)
    windows = np.array([x[t - 3 : t][::-1] for t in range(3, 12)])
    units = np.tanh(np.einsum("tli,lio->to", windows, hidden.weights) + hidden.bias)
    assert_close(fir.windows(x[:-1], 3), windows)
    assert_close(
        fir.predict(layers, x),
        np.r_[np.full((3, 2), np.nan), units @ output.weights[0] + output.bias],
    )


def test_pairs_leave_out_the_targets_whose_past_has_a_gap():
    x = np.array([1, 2, 3, np.nan, 5, 6, 7, 8])[:, None]
    inputs, targets = fir.prediction_pairs(x, 2)
    np.testing.assert_array_equal(inputs, np.r_[[[0]], x[:-1]])
    np.testing.assert_array_equal(np.nan_to_num(targets).ravel(), [0, 0, 3, 0, 0, 0, 7, 8])


def test_a_series_of_the_wrong_shape_is_refused():
    with pytest.raises(ValueError, match="at least 4"):
        fir.windows(signal(3, 1), 4)
    with pytest.raises(ValueError, match=r"x\[\.\.\., None\]"):
        fir.prediction_pairs(signal(9), 4)
