"""The diagram of a FIR network that is unfolded in time."""

import itertools
from typing import Any

import numpy as np

from jaxassoc.fir import Unfolded
from jaxassoc.plot._arguments import check_result
from jaxassoc.plot._canvas import COLOURS, DASHES, GREY, INK, Axes, chart, legend

MOST_LINKS, MOST_LABELLED = 5000, 30


def unfolded(net: Unfolded, *, ax: Axes | None = None) -> Axes:
    """A result of `fir.unfold`, from the window of input at the bottom to the output at the top.

    A circle is one copy of a layer's units, and its number says how many steps ago it stands for.
    A line is a copy of one tap's weights. Up to six taps each have a style of their own, so lines
    of one style between two rows share their weights.

    Examples:
        >>> import jax
        >>> from jaxassoc import fir
        >>> layers = fir.init(jax.random.key(0), (2, 2, 2, 1), taps=3)
        >>> unfolded(fir.unfold(layers, "backward")).get_title()
        'Unfolded backward: 150 weights'
    """
    check_result("net", net, Unfolded, "fir.unfold")
    if net.copies[0].weights.ndim != 4:
        raise ValueError("net is a stack from jax.vmap. Draw one network at a time.")
    sources = net.sources
    if (links := sum(s.size for s in sources)) > MOST_LINKS:
        raise ValueError(
            f"net has {links:,} links, but the limit is {MOST_LINKS:,}. Use fewer taps."
        )
    lags = [np.arange(sources[0].max() + 1), *net.lags]
    widest = max(map(len, lags))
    # Forward, a column is one time. Backward, copies may share a time, so each row is spread out.
    if net.direction == "forward":
        places = [-1.0 * row for row in lags]
    else:
        places = [-(np.arange(len(row)) + 0.5) * widest / len(row) for row in lags]
    labelled = widest <= MOST_LABELLED
    across = "copies, each numbered by its lag" if labelled else "copies, the present at the right"
    ax = chart(ax, across, "layer", (6.0, 0.8 * len(lags) + 0.9))
    entries = _links(ax, places, sources)
    size = min(260.0, (250 / widest) ** 2)
    style = {"ha": "center", "va": "center_baseline", "color": INK}
    for level, (x, row) in enumerate(zip(places, lags, strict=True)):
        ax.scatter(x, np.full(len(x), level), size, "white", edgecolors=INK, zorder=3)
        for place, lag in zip(x, row, strict=True) if labelled else ():
            ax.text(place, level, str(lag), style, size=size**0.5 * 0.6)
    hidden = [f"hidden {k}" for k in range(1, len(lags) - 1)]
    ax.set_yticks(range(len(lags)), ["input", *hidden, "output"])
    ax.set(xticks=[], ylim=(-0.4, len(lags) - 0.6))
    ax.set_title(f"Unfolded {net.direction}: {net.num_weights:,} weights")
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    legend(ax, entries, loc="upper left")
    return ax


def _links(ax: Axes, places: list[np.ndarray], sources: tuple[np.ndarray, ...]) -> list[Any]:
    from matplotlib.collections import LineCollection

    taps = max(s.shape[1] for s in sources)
    styled = taps <= len(COLOURS)
    styles = zip(COLOURS, DASHES, strict=True) if styled else itertools.repeat((GREY, "-"))
    entries = []
    for tap, (colour, dashes) in zip(range(taps), styles, strict=False):
        segments = [
            [(places[k][source], k), (x, k + 1)]
            for k, feeds in enumerate(sources)
            if tap < feeds.shape[1]
            for x, source in zip(places[k + 1], feeds[:, tap], strict=True)
        ]
        width = 1.2 if styled else 0.3
        lines = LineCollection(segments, colors=colour, linestyles=[dashes], linewidths=width)
        ax.add_collection(lines)
        entries.append((f"tap {tap}" if styled else None, lines))
    return entries
