"""The path of an eigenvector automaton."""

import numpy as np

from jaxassoc._core.inputs import as_count
from jaxassoc.linear import Automaton
from jaxassoc.plot._arguments import check_result, on_host
from jaxassoc.plot._canvas import BLUE, GREY, INK, VERMILION, Axes, chart, legend


def automaton(result: Automaton, *, steps: int = 20, ax: Axes | None = None) -> Axes:
    """The first `steps` of each start in a `linear.automaton`, as arrows within the unit circle.

    States of two components are drawn as they are. Others are projected on a plane: x is along the
    direction in which the first run ended, and y is the main direction across it. A star
    marks where a run settled.

    Examples:
        >>> from jaxassoc import linear
        >>> ax = automaton(linear.automaton([[2, 0], [0, 1]], [3, 4]))
        >>> [line.get_xydata().round(2).tolist() for line in ax.lines[1:]]
        [[[0.6, 0.8]], [[1.0, 0.0]]]
    """
    check_result("result", result, Automaton, "linear.automaton")
    paths = on_host(result.trajectory[..., : as_count(steps, "steps") + 1, :], "result")
    paths = paths.reshape(-1, *paths.shape[-2:])
    ends = on_host(result.direction, "result").reshape(len(paths), -1)
    if not np.isfinite(ends).all():
        raise ValueError("result has NaN states, so has no path. Check the weights and the start.")
    labels = "component 0", "component 1"
    if paths.shape[-1] != 2:
        plane, labels = _plane(paths, ends[0]), ("along the final direction", "across it")
        paths, ends = paths @ plane, ends @ plane
    ax = chart(ax, *labels, size=(4.0, 4.2))
    turn = np.linspace(0, 2 * np.pi, 181)
    ax.plot(np.cos(turn), np.sin(turn), color=GREY, linestyle="-", linewidth=0.6)
    tails, moves = paths[:, :-1].reshape(-1, 2), np.diff(paths, axis=1).reshape(-1, 2)
    ax.quiver(*tails.T, *moves.T, angles="xy", scale_units="xy", scale=1, color=BLUE, width=0.007)
    (starts,) = ax.plot(*paths[:, 0].T, marker="o", linestyle="none", color=INK, markersize=4)
    entries = [("start", starts)]
    if len(settled := ends[np.ravel(result.converged)]):
        (stars,) = ax.plot(*settled.T, marker="*", linestyle="none", color=VERMILION, markersize=12)
        entries.append(("settled", stars))
    ax.set(aspect="equal", xlim=(-1.15, 1.15), ylim=(-1.15, 1.3))
    ax.set(xticks=[-1, 0, 1], yticks=[-1, 0, 1])
    legend(ax, entries, loc="upper center", ncols=2, borderaxespad=0)
    return ax


def _plane(paths: np.ndarray, along: np.ndarray) -> np.ndarray:
    """Two orthogonal directions, as columns. The second is zero if the paths keep to the first."""
    states = paths.reshape(-1, len(along))
    rest = states - np.outer(states @ along, along)
    _, sizes, directions = np.linalg.svd(rest, full_matrices=False)
    across = directions[0] * np.copysign(sizes[0] > 1e-5, rest[0] @ directions[0])
    return np.stack([along, across], axis=1)
