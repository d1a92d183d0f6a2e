"""Rows of values as small images, side by side in one picture."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count, shape_error
from jaxassoc.plot._arguments import on_host
from jaxassoc.plot._canvas import INK, PURPLE, Axes, axes, legend

PAPER, EXTRA, MISSING, UNKNOWN = "#EEF0F3", "#E8710A", "#8CCBF0", "#A39E93"
MOST_PIXELS = 2**23


def as_images(x: ArrayLike, shape: Sequence[int] | None, name: str) -> np.ndarray:
    """One row, rows or images, as (images, height, width, channels), with one channel or three."""
    x = on_host(x, name)
    if x.ndim not in (1, 2, 3, 4) or (x.ndim == 4 and x.shape[-1] not in (1, 3)):
        expected = "(patterns, units), (patterns, height, width) or, in colour, (..., width, 3)"
        raise shape_error(name, x, expected, "Reshape it.")
    if shape is None and x.ndim >= 3:
        shape = x.shape[1:]
    given = () if shape is None else tuple(np.ravel(shape).tolist())
    whole = bool(given) and x.shape[-len(given) :] == given
    return x.reshape(-1, *image_shape(shape, math.prod(given) if whole else x.shape[-1]))


def image_shape(shape: Sequence[int] | None, units: int) -> tuple[int, ...]:
    """A pattern's height, width and channels: as given, or square if it can be, or one row."""
    if shape is None:
        side = math.isqrt(units)
        return (side, side, 1) if side * side == units else (1, units, 1)
    sizes = [*np.ravel(shape).tolist(), 1][:3]
    if np.shape(shape) not in ((2,), (3,)) or sizes[2] not in (1, 3) or math.prod(sizes) != units:
        raise ValueError(
            f"shape is {shape}, but must be a (height, width) of {units} pixels, or a "
            "(height, width, 3) of as many values."
        )
    return tuple(as_count(size, "shape") for size in sizes)


def is_two_valued(x: np.ndarray) -> bool:
    """Whether the known values are bits: at most one value above zero, and one other."""
    values = np.unique(x[np.isfinite(x)])
    return (values > 0).sum() <= 1 and (values <= 0).sum() <= 1


def as_shades(bits: np.ndarray) -> np.ndarray:
    """1 where a bit is on, 0 where it is off, and NaN where it is unknown."""
    return np.where(np.isfinite(bits), bits > 0, np.nan)


def as_reference(reference: ArrayLike, count: int, shape: Sequence[int]) -> np.ndarray:
    """The bits that `count` images should have."""
    images = as_images(reference, shape if shape[2] == 3 else shape[:2], "reference")
    if len(images) not in (1, count) or not is_two_valued(images):
        raise ValueError(
            f"reference has {len(images)} patterns with {len(np.unique(images))} values, but must "
            f"be two-valued, with one pattern or {count}."
        )
    return as_shades(images)


def paint(shades: np.ndarray, reference: np.ndarray | None = None) -> np.ndarray:
    """Shades from 0 to 1 as RGBA bytes, with other colours where they differ from the reference."""
    paper, ink, known = _rgba(PAPER), _rgba(INK), np.isfinite(shades).all(-1)
    levels = np.where(known[..., None], shades, 0)
    if shades.shape[-1] == 3:
        colours = 255 * np.concatenate([levels, np.ones_like(levels[..., :1])], -1)
    else:
        colours = paper + levels * (ink - paper)
    colours[~known] = _rgba(UNKNOWN)
    if reference is not None:
        colours[(shades > reference).any(-1)] = _rgba(EXTRA)
        colours[(shades < reference).any(-1)] = _rgba(MISSING)
    return colours.round().astype(np.uint8)


def _rgba(colour: str) -> np.ndarray:
    return np.array([*bytes.fromhex(colour[1:]), 255], float)


def check_size(pixels: int, name: str) -> None:
    """Refuse more pixels than a picture could show."""
    if pixels > MOST_PIXELS:
        raise ValueError(f"{name} has {pixels:,} pixels, past the limit of 2²³. Draw a slice.")


def tile(rows: Sequence[np.ndarray]) -> np.ndarray:
    """Rows of RGBA images as one image, with clear gaps between them."""
    height, width = rows[0].shape[1:3]
    gap = _gap(height, width)
    cells = np.zeros((len(rows), max(map(len, rows)), height + gap, width + gap, 4), np.uint8)
    for cell, row in zip(cells, rows, strict=True):
        cell[: len(row), :height, :width] = row
    return cells.swapaxes(1, 2).reshape(len(rows) * (height + gap), -1, 4)[:-gap, :-gap]


def _gap(height: int, width: int) -> int:
    return max(min(height, width) // 12, 1)


def show(ax: Axes | None, rows: Sequence[np.ndarray]) -> tuple[Axes, Any]:
    """Draw rows of RGBA images, so that image c of row r is centred on the point (c, r)."""
    picture, (height, width) = tile(rows), rows[0].shape[1:3]
    gap, columns = _gap(height, width), max(map(len, rows))
    inches = min(7.0 / picture.shape[1], 7.0 / picture.shape[0], 1.3 / min(height, width), 0.25)
    size = picture.shape[1] * inches + 1.2, picture.shape[0] * inches + 0.9
    ax = axes(ax, size, "compressed")  # at a fixed aspect, "constrained" can cut labels off
    x, y = width / (width + gap) / 2, height / (height + gap) / 2
    extent = -x, columns - 1 + x, len(rows) - 1 + y, -y
    image = ax.imshow(picture, extent=extent, aspect=(height + gap) / (width + gap))
    ax.spines[:].set_visible(False)
    ax.tick_params(length=0)
    ax.grid(False)
    return ax, image


def explain(ax: Axes, painted: Sequence[np.ndarray], cycling: Sequence[tuple]) -> None:
    """Frame the cycles, at (column, row, images), and name the marks in use beside the picture."""
    from matplotlib.patches import Patch, Rectangle

    meanings = {"wrongly on": EXTRA, "wrongly off": MISSING, "unknown": UNKNOWN}
    entries = [
        (meaning, Patch(color=colour))
        for meaning, colour in meanings.items()
        if any((images == _rgba(colour)).all(-1).any() for images in painted)
    ]
    style: Any = {"fill": False, "color": PURPLE, "linewidth": 2.5, "clip_on": False}
    for column, row, images in cycling:
        ax.add_artist(Rectangle((column - 0.48, row - 0.48), images - 0.04, 0.96, **style))
    entries += [("2-cycle", Patch(**style))] * bool(cycling)
    legend(ax, entries, loc="upper left", bbox_to_anchor=(1, 1), handlelength=0.8)
