import numpy as np
import pytest

from jaxassoc import Trained, Validated, fir, linear, plot, rnn
from tests.plot.drawn import legend

LOSSES = np.array([[8.0, 4.0], [6.0, 1.0], [1.0, 3.0]])  # three networks, two updates


@pytest.mark.parametrize("losses", [LOSSES, LOSSES.T], ids=["train is mapped", "rule is mapped"])
def test_a_stack_of_networks_is_drawn_with_its_median(losses, ax):
    plot.learning_curve(Trained(None, losses, None, np.zeros(3, bool)), ax=ax)
    assert [line.get_ydata().tolist() for line in ax.lines] == [[6, 3], *LOSSES.tolist()]


def test_a_stack_that_could_lie_either_way_is_refused():
    with pytest.raises(ValueError, match="either axis"):
        plot.learning_curve(Trained(None, LOSSES[:2], None, np.zeros(2, bool)))


@pytest.mark.parametrize("kind", [fir.Online, rnn.Online])
def test_on_line_errors_become_half_their_squares_in_blocks(kind, ax):
    errors = np.tile([[1.0, 1.0], [2.0, 0.0]], (51, 1))[:101]
    plot.learning_curve(kind(None, errors, None, False), ax=ax)
    assert ax.lines[0].get_ydata().tolist() == [1.5] * 50 + [1]


def test_a_descent_ends_at_its_last_step(ax):
    descent = linear.Descent(None, 1, True, np.array([4.0, 1.0, 1.0, 1.0]))
    assert plot.learning_curve(descent, ax=ax).lines[0].get_ydata().tolist() == [4, 1]
    with pytest.raises(ValueError, match="history=True"):
        plot.learning_curve(descent._replace(losses=None))


def test_divergence_is_named_and_leaves_the_median_of_the_others(ax):
    plot.learning_curve({"a": [1, 1e308], "b": [[3, 1], [3, 2], [3, np.nan]]}, ax=ax)
    assert legend(ax) == ["a (diverged)", "b (some diverged)"]
    assert ax.lines[1].get_ydata().tolist() == [3, 2]


@pytest.mark.parametrize(
    ("losses", "scale"), [([500, 1, 0], "log"), ([5, 1], "linear"), ([500, 1, -1], "linear")]
)
def test_the_scale_is_logarithmic_for_a_wide_span_but_hides_no_negative_loss(losses, scale, ax):
    assert plot.learning_curve(losses, ax=ax).get_yscale() == scale


def test_validation_has_its_own_curve_and_an_early_stop_is_no_divergence(ax):
    result = Validated(None, [4, 3, np.nan], None, False, [5, 2, 3, np.nan], 1)
    plot.learning_curve({"a": result}, ax=ax)
    assert legend(ax) == ["a, training", "a, validation"]
    assert [line.get_ydata()[:2].tolist() for line in ax.lines] == [[4, 3], [5, 2]]
    assert ax.collections[0].get_offsets().tolist() == [[1, 2]]
