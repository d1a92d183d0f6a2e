"""The way from a cue to its result: as a film strip, as an animation, and by its energy."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc.memory import Trajectory
from jaxassoc.plot import _mosaic
from jaxassoc.plot._arguments import check_result, named, on_host
from jaxassoc.plot._canvas import Axes, chart, curve, legend, whole_ticks
from jaxassoc.plot._patterns import COLUMNS

if TYPE_CHECKING:
    from matplotlib.animation import FuncAnimation


def film_strip(
    trajectory: Trajectory,
    shape: Sequence[int] | None = None,
    *,
    reference: ArrayLike = None,
    frames: int = 11,
    ax: Axes | None = None,
) -> Axes:
    """A `memory.trajectory` from left to right, with one row for each cue. A 2-cycle is framed.

    It shows at most `frames` states, evenly spaced from the cue to the last. `shape` and
    `reference` are as in `patterns`.

    Examples:
        >>> from jaxassoc import memory
        >>> path = memory.trajectory(memory.hebbian([[1, 0, 0, 1]]), [1, 1, 0, 1], steps=2)
        >>> [label.get_text() for label in film_strip(path).get_xticklabels()]
        ['cue', '1', '2']
    """
    states = _states(trajectory, shape)
    count = min(as_count(frames, "frames", 2), states.shape[1])
    steps = np.linspace(0, states.shape[1] - 1, count).round().astype(int)
    cycles = np.flatnonzero(_cycling(trajectory))
    if len(cycles) and count > 2:  # evenly spaced frames could all catch the same half of a cycle
        steps[-2] = steps[-1] - 1
    painted = list(_paint(states[:, steps], reference))
    ax, _ = _mosaic.show(ax, painted)
    _mosaic.explain(ax, painted, [(count - 2, row, 2) for row in cycles])
    ax.set_xticks(range(count), ["cue", *map(str, steps[1:])])
    ax.set_xlabel("updates")
    if len(states) > 1:
        whole_ticks(ax.yaxis)
        ax.set_ylabel("cue")
    else:
        ax.set_yticks([])
    return ax


def animation(
    trajectory: Trajectory,
    shape: Sequence[int] | None = None,
    *,
    reference: ArrayLike = None,
    interval: float = 400,
    ax: Axes | None = None,
) -> "FuncAnimation":
    """A `memory.trajectory` as a matplotlib animation, with the cues side by side.

    Each state is shown for `interval` milliseconds. `shape` and `reference` are as in `patterns`.
    Keep the film in a variable while it plays. `.save("recall.gif")` writes it, and
    `IPython.display.HTML(film.to_jshtml())` plays it in a notebook.

    Examples:
        >>> from jaxassoc import memory
        >>> path = memory.trajectory(memory.hebbian([[1, 0, 0, 1]]), [1, 1, 0, 1], steps=1)
        >>> animation(path).to_jshtml().count("data:image/png")
        2
    """
    interval = as_setting(interval, "interval", 1)
    painted = _paint(_states(trajectory, shape), reference)

    def rows(step: int) -> list[np.ndarray]:
        return [painted[at : at + COLUMNS, step] for at in range(0, len(painted), COLUMNS)]

    ax, image = _mosaic.show(ax, rows(0))
    cycles = np.flatnonzero(_cycling(trajectory))
    _mosaic.explain(ax, list(painted), [(cue % COLUMNS, cue // COLUMNS, 1) for cue in cycles])
    ax.set(xticks=[], yticks=[])

    def draw(step: int) -> list[Any]:
        image.set_data(_mosaic.tile(rows(step)))
        return [image, ax.set_xlabel(f"after update {step}" if step else "cue")]

    from matplotlib.animation import FuncAnimation

    draw(0)
    figure: Any = ax.figure.figure  # the whole figure, also for axes in a subfigure
    return FuncAnimation(figure, draw, painted.shape[1], interval=interval)


def energy(trajectories: Trajectory | Mapping[Any, Trajectory], *, ax: Axes | None = None) -> Axes:
    """The energy along a `memory.trajectory`, or a dict of them. Cues are faint, under their mean.

    The legend counts the 2-cycles, whose energy can be as flat as a fixed point's.

    Examples:
        >>> from jaxassoc import memory
        >>> path = memory.trajectory(memory.hebbian([[1, 0, 0, 1]]), [1, 1, 0, 1], steps=2)
        >>> energy(path).lines[0].get_ydata().tolist()
        [0.0, -6.0, -6.0]
    """
    curves = []
    for label, trajectory in named(trajectories, "trajectories", Trajectory, "memory.trajectory"):
        if (cycles := _cycling(trajectory)).any():
            note = f"{cycles.sum()} of {len(cycles)} in a 2-cycle"
            label = note if label is None else f"{label} ({note})"
        curves.append((label, on_host(trajectory.energies, "trajectories")))
    ax = chart(ax, "updates", "energy")
    legend(ax, [(label, curve(ax, np.arange(y.shape[-1]), y)) for label, y in curves])
    whole_ticks(ax.xaxis)
    return ax


def _cycling(trajectory: Trajectory) -> np.ndarray:
    """Which cues end by going back to the state before the last."""
    s = _states(trajectory, None)[:, -3:]
    returns = (s[:, -1:] == s).all((2, 3, 4))
    return returns[:, 0] & ~returns.all(1)


def _states(trajectory: Trajectory, shape: Sequence[int] | None) -> np.ndarray:
    """Shape (cues, steps, height, width, channels)."""
    check_result("trajectory", trajectory, Trajectory, "memory.trajectory")
    states = on_host(trajectory.states, "trajectory")
    return states.reshape(-1, states.shape[-2], *_mosaic.image_shape(shape, states.shape[-1]))


def _paint(states: np.ndarray, reference: ArrayLike) -> np.ndarray:
    _mosaic.check_size(states.size, "trajectory")
    if reference is not None:
        reference = _mosaic.as_reference(reference, len(states), states.shape[2:])[:, None]
    return _mosaic.paint(_mosaic.as_shades(np.where(states == 0, np.nan, states)), reference)
