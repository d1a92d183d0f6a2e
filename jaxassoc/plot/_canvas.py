"""The axes, colours, curves and legends that all pictures share."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from matplotlib.axes import Axes as Axes
else:
    Axes = Any

# Okabe and Ito's palette for the colour-blind. Each colour has its own dashes, for print too.
BLUE, VERMILION, GREEN, PURPLE = "#0072B2", "#D55E00", "#009E73", "#CC79A7"
ORANGE, SKY = "#E69F00", "#56B4E9"
COLOURS = BLUE, VERMILION, GREEN, PURPLE, ORANGE, SKY
DASHES = "-", "--", "-.", ":", (0, (7, 2)), (0, (3, 1, 1, 1, 1, 1))
MARKERS = "o", "s", "^", "D", "v", "P"
INK, GREY = "#14213D", "#8A8F98"

LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
"""The properties that make matplotlib show a text as it was written."""

SIZE = 6.0, 3.6
MOST_FAINT_CURVES = 100


def axes(ax: Axes | None, size: tuple[float, float] = SIZE, layout: str = "constrained") -> Axes:
    """`ax`, or the axes of a new figure of this size in inches."""
    if ax is None:
        try:
            from matplotlib import pyplot
        except ImportError as error:
            raise ImportError(
                "jaxassoc.plot needs matplotlib. Install it with `pip install matplotlib`, or "
                "install jaxassoc with its `plot` extra."
            ) from error
        ax = pyplot.subplots(figsize=size, layout=layout)[1]
    return ax


def chart(ax: Axes | None, x: str, y: str, size: tuple[float, float] = SIZE) -> Axes:
    """Labelled axes, on which each further curve takes the next colour and dashes."""
    ax = axes(ax, size)
    if not ax.has_data():
        ax.set_prop_cycle(color=COLOURS, linestyle=DASHES)
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_xlabel(x, **LITERAL)
    ax.set_ylabel(y, **LITERAL)
    return ax


def whole_ticks(*axis: Any) -> None:
    """Tick only whole numbers, on an axis that counts."""
    from matplotlib.ticker import MaxNLocator

    for each in axis:
        locator = MaxNLocator("auto", integer=True, min_n_ticks=1, steps=[1, 2, 5, 10])
        each.set_major_locator(locator)


def curve(ax: Axes, x: np.ndarray, y: np.ndarray, centre: Callable[..., Any] = np.mean) -> Any:
    """Draw y (..., points). A stack is drawn as its centre, over some of its curves in faint."""
    rows = y.reshape(-1, y.shape[-1])
    (line,) = ax.plot(x, centre(rows, axis=0), zorder=3)
    if len(rows) > 1:
        faint = rows[:: -(-len(rows) // MOST_FAINT_CURVES)].T
        ax.plot(x, faint, color=line.get_color(), linestyle="-", linewidth=0.6, alpha=0.25)
    return line


def band(ax: Axes, line: Any, low: np.ndarray, high: np.ndarray) -> Any:
    """Shade a range around a curve, in its colour."""
    return ax.fill_between(line.get_xdata(), low, high, color=line.get_color(), alpha=0.2, lw=0)


def legend(ax: Axes, entries: Iterable[tuple[str | None, Any]], **placing: Any) -> None:
    """Add labels, as written, with their artists to the legend. One that is None is left out."""
    new = [(label, artist) for label, artist in entries if label is not None]
    if not new:
        return
    for label, artist in new:
        artist.set_label(label)
    earlier = ax.get_legend()
    kept = [] if earlier is None else zip(earlier.texts, earlier.legend_handles, strict=True)
    labels = {label for label, _ in new}
    listed = [(t.get_text(), artist) for t, artist in kept if t.get_text() not in labels] + new
    # Matplotlib may drop a label that starts with an underscore, so the labels go in afterwards.
    artists: list[Any] = [artist for _, artist in listed]
    box = ax.legend(artists, ["label"] * len(listed), frameon=False, fontsize="small", **placing)
    for text, (label, _) in zip(box.texts, listed, strict=True):
        text.set(text=label, **LITERAL)
