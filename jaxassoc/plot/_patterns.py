"""Grids of patterns."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from jaxassoc import analysis, memory
from jaxassoc._core.inputs import ArrayLike, as_count
from jaxassoc.plot import _mosaic
from jaxassoc.plot._arguments import named
from jaxassoc.plot._canvas import LITERAL, Axes

COLUMNS, MOST_TICKS, CYCLE = 10, 20, memory.Status.CYCLE.value


def patterns(
    rows: ArrayLike | Mapping[Any, ArrayLike],
    shape: Sequence[int] | None = None,
    *,
    reference: ArrayLike = None,
    labels: Sequence[Any] | None = None,
    columns: int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Patterns as a grid of images: dark where a bit is on, or where a value is high.

    Two-valued data look the same in any coding. Other data are grey levels, on one scale for the
    whole picture. NaN is drawn as unknown.

    `rows` is (units,), (patterns, units), (patterns, height, width) or, in colour, (..., width, 3).
    Or it is a result of `memory.recall` or `analysis.census`, whose 2-cycles are framed. Each entry
    of a dict gets a row of its own. `shape` is a pattern's (height, width) or (height, width, 3):
    by default a square, or else one row. Bits that differ from a `reference` are coloured. `labels`
    names the `columns`, which by default make the grid nearly square, or for a dict hold them all.

    Examples:
        >>> ax = patterns({"stored": [[1, 0, 0, 1]], "cue": [[1, 1, 0, 1]]}, reference=[1, 0, 0, 1])
        >>> [label.get_text() for label in ax.get_yticklabels()]
        ['stored', 'cue']
    """
    entries = [(name, *_read(each, shape)) for name, each in named(rows, "rows")]
    names, groups, cycles = zip(*entries, strict=True)
    if len(shapes := {images.shape[1:] for images in groups}) > 1:
        raise ValueError(f"rows has images of shapes {sorted(shapes)}. Draw each shape apart.")
    _mosaic.check_size(sum(map(np.size, groups)), "rows")
    painted, most = _paint(groups, reference), max(map(len, groups))
    if columns is None:
        strips = groups[0].shape[1] == 1 and groups[0].shape[2] > 1
        square = COLUMNS * max(1, round(most**0.5 / COLUMNS))
        columns = most if labels is not None or names[0] is not None else 1 if strips else square
    columns = min(as_count(columns, "columns"), most)
    if labels is not None and len(labels) != columns:
        raise ValueError(f"labels has {len(labels)} names, but there are {columns} columns.")
    lines = [(k, at) for k, images in enumerate(groups) for at in range(0, len(images), columns)]
    ax, _ = _mosaic.show(ax, [painted[k][at : at + columns] for k, at in lines])
    framed = [(row, cycles[k][at : at + columns]) for row, (k, at) in enumerate(lines)]
    _mosaic.explain(ax, painted, [(c, row, 1) for row, on in framed for c in np.flatnonzero(on)])
    if labels is None:
        ticks = range(0, columns, -(-columns // (COLUMNS if columns < most else MOST_TICKS)))
        ax.set_xticks(ticks, [f"+{column}" if columns < most else str(column) for column in ticks])
        ax.set_xlabel("pattern")
    else:
        ax.set_xticks(range(columns), list(map(str, labels)), **LITERAL)
    if names[0] is not None:
        ax.set_yticks(range(len(lines)), ["" if at else names[k] for k, at in lines], **LITERAL)
    else:
        ticks = range(0, len(lines) if len(lines) > 1 else 0, -(-len(lines) // MOST_TICKS))
        ax.set_yticks(ticks, [str(row * columns) for row in ticks])
    if columns == 1 < most and labels is None:
        ax.set(xticks=[], xlabel="unit", ylabel="pattern")
    return ax


def _read(rows: Any, shape: Sequence[int] | None) -> tuple[np.ndarray, np.ndarray]:
    """The images, and which of them are on a 2-cycle."""
    if isinstance(rows, memory.Trajectory):
        raise ValueError("rows is a Trajectory. Draw it with plot.film_strip.")
    if not isinstance(rows, memory.Recall | analysis.Census):
        return _mosaic.as_images(rows, shape, "rows"), np.zeros(0)
    images = _mosaic.as_images(rows[0].reshape(-1, rows[0].shape[-1]), shape, "rows")
    cycles = rows.periods == 2 if isinstance(rows, analysis.Census) else rows.status == CYCLE
    return images, np.ravel(cycles)


def _paint(groups: Sequence[np.ndarray], reference: ArrayLike) -> list[np.ndarray]:
    is_bits = [_mosaic.is_two_valued(images) for images in groups]
    greys = [x[np.isfinite(x)] for x, bits in zip(groups, is_bits, strict=True) if not bits]
    if greys and reference is not None:
        raise ValueError("reference marks wrong bits, but rows has grey levels. Threshold them.")
    low, high = (min(map(np.min, greys)), max(map(np.max, greys))) if greys else (0, 1)
    painted = []
    for x, bits in zip(groups, is_bits, strict=True):
        wanted = None if reference is None else _mosaic.as_reference(reference, len(x), x.shape[1:])
        shades = _mosaic.as_shades(x) if bits else (x - low) / (high - low)
        painted.append(_mosaic.paint(shades, wanted))
    return painted
