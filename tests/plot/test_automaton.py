import numpy as np

from jaxassoc import linear, plot


def test_arrows_join_the_states_and_a_cycle_has_no_star(ax):
    plot.automaton(linear.automaton([[0, 1], [-1, 0]], [2, 0], steps=8), steps=2, ax=ax)
    (arrows,) = ax.collections
    assert np.c_[arrows.X, arrows.Y, arrows.U, arrows.V].tolist() == [[1, 0, -1, 1], [0, 1, -1, -1]]
    assert [line.get_marker() for line in ax.lines[1:]] == ["o"]


def test_a_path_in_a_plane_of_a_larger_space_keeps_its_shape(ax):
    plot.automaton(linear.automaton(np.diag([1, 0, 2]), [4, 0, 3], steps=40), steps=3, ax=ax)
    (arrows,) = ax.collections
    expected = np.array([[3, 4], [6, 4], [12, 4]])
    expected = expected / np.linalg.norm(expected, axis=1, keepdims=True)
    np.testing.assert_allclose(np.c_[arrows.X, arrows.Y], expected, atol=1e-6)
    np.testing.assert_allclose(ax.lines[-1].get_xydata(), [[1, 0]], atol=1e-6)
