import numpy as np
import pytest

from jaxassoc import delay, fir, memory, plot, rnn
from tests.plot.drawn import legend, ticks

MATRIX = np.array([[0.0, 3.0], [-1.0, 0.5]])
DELAYED = delay.Layer(np.float32([[2, -1]]), np.float32([[1.25, 0]]), np.zeros(2), max_delay=2)


@pytest.mark.parametrize("wrap", [np.array, memory.from_weights, lambda w: rnn.Network(w, w, w[0])])
def test_weights_run_from_rows_to_columns_with_zero_in_the_middle_of_the_scale(wrap, ax):
    (image,) = plot.weights(wrap(MATRIX), ax=ax).images
    np.testing.assert_array_equal(image.get_array(), MATRIX)
    assert (image.get_clim(), ax.get_ylabel()) == ((-3, 3), "from unit")


def test_a_huge_memory_is_refused_before_its_matrix_is_formed():
    with pytest.raises(ValueError, match="25,000,000 weights"):
        plot.weights(memory.hebbian(np.ones((1, 5000))))


def test_few_filters_are_curves_and_a_delay_is_two_taps(ax):
    plot.filters((DELAYED,), ax=ax)
    assert [line.get_ydata().tolist() for line in ax.lines[:2]] == [[0, 1.5, 0.5, 0], [-1, 0, 0, 0]]
    assert legend(ax) == ["0 → 0", "0 → 1"]


def test_dilated_taps_stand_at_their_lags(ax):
    plot.filters((fir.Layer(np.ones((3, 1, 1)), None, dilation=4),), ax=ax)
    assert ax.lines[0].get_xdata().tolist() == [0, 4, 8]


def test_many_filters_are_the_rows_of_a_map(ax):
    weights = np.arange(40.0).reshape(5, 2, 4)
    plot.filters((DELAYED, fir.Layer(weights, np.zeros(4))), layer=1, ax=ax)
    row = ticks(ax.yaxis).index("1 → 2")
    np.testing.assert_array_equal(ax.images[0].get_array()[row], weights[:, 1, 2])


def test_each_delay_stands_at_its_place_within_the_whole_range(ax):
    plot.delays((DELAYED,), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[1.25, 2], [0, -1]]
    assert ax.get_xlim()[1] >= DELAYED.max_delay
    with pytest.raises(ValueError, match=r"plot\.filters"):
        plot.delays((fir.Layer(np.ones((2, 1, 1)), np.zeros(1)),))
