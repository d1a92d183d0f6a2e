"""From the user's units to those of the networks and back: standard scores, and square roots.

NumPy data are scaled in float64 on the host, so that 1e9 ± 1 keeps its detail.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.inputs import float_dtype
from jaxassoc.series._data.backends import numpy_or_jax

FLOOR = 0.03
"""1 + bend · s at the least value, in `to_roots`."""
SKEWED = 0.4


class Scaling(NamedTuple):
    """The networks see (x − offset) / scale, for each channel."""

    offset: Any
    scale: Any


def standardising(x: np.ndarray) -> Scaling:
    """Zero mean and unit variance. A constant channel becomes zero."""
    least, most = np.nanmin(x, axis=0), np.nanmax(x, axis=0)
    size = np.maximum(np.abs(least), np.abs(most))
    constant = most - least <= 4 * np.spacing(size)
    span = np.where(constant, 1.0, most - least)
    unit = np.where(constant, 0.0, (x - least) / span)  # its squares cannot overflow
    scale = np.where(constant, np.where(size > 0, size, 1.0), span * np.nanstd(unit, axis=0))
    return Scaling(least + span * np.nanmean(unit, axis=0), scale)


@numpy_or_jax()
def encode(xp: Any, scaling: Scaling, x: Any) -> Any:
    """The user's values (..., channels) in the networks' units. One number is one channel."""
    x, offset, scale = _alike(xp, scaling, x)
    return (x - offset) / scale


@numpy_or_jax()
def decode(xp: Any, scaling: Scaling, z: Any) -> Any:
    """The inverse of `encode`."""
    z, offset, scale = _alike(xp, scaling, z)
    return offset + scale * z


def _alike(xp: Any, scaling: Scaling, x: Any) -> list[Any]:
    """Of one dtype and, for JAX, of one rank."""
    if xp is np:
        return [x, *scaling]
    x = xp.atleast_1d(x.astype(float_dtype(x)))
    return [x, *(xp.broadcast_to(a.astype(x.dtype), x.shape) for a in scaling)]


def bends(s: np.ndarray) -> np.ndarray:
    """For each channel: a square root if it has a long upper tail, and otherwise 0."""
    skewed = np.nanmean(s**3, axis=0) > SKEWED
    return (1 - FLOOR) / np.where(skewed, -np.nanmin(s, axis=0), np.inf)


def to_roots(xp: Any, bend: Any, s: Any) -> Any:
    """A square-root scale for skewed outputs: z = 2s / (1 + √(1 + bend · s)), of standardised s.

    It has slope 1 at the mean, and is s itself where `bend` is 0. Below the least value of the
    training data it goes on as a straight line. `xp` is NumPy or `jax.numpy`.
    """
    if xp is np and not bend.any():
        return s
    curved = _at_least(xp, s, FLOOR - 1, bend)
    root = xp.sqrt(1 + xp.broadcast_to(bend, s.shape) * xp.where(xp.isnan(s), 0, curved))
    return 2 * curved / (1 + root) + (s - curved) / root


def from_roots(xp: Any, bend: Any, z: Any) -> Any:
    """The inverse of `to_roots`."""
    if xp is np and not bend.any():
        return z
    curved = _at_least(xp, z, 2 * (FLOOR**0.5 - 1), bend)
    return curved + xp.broadcast_to(bend, z.shape) * curved * curved / 4 + (z - curved) * FLOOR**0.5


def _at_least(xp: Any, x: Any, floor: float, bend: Any) -> Any:
    """x, raised where needed so that bend · x ≥ floor."""
    bend = xp.broadcast_to(bend, x.shape)
    return xp.where(bend * x < floor, floor / xp.where(bend > 0, bend, 1), x)
