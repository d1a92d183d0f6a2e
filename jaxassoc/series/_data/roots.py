"""A square-root scale for skewed outputs: z = 2s / (1 + √(1 + bend · s)), of standardised s.

It has slope 1 at the mean, and is s itself where `bend` is 0. Below the least value of the training
data it goes on as a straight line. `xp` is NumPy or `jax.numpy`.
"""

from typing import Any

import numpy as np

FLOOR = 0.03
"""1 + bend · s at the least value."""
SKEWED = 0.4


def bends(s: np.ndarray) -> np.ndarray:
    """For each channel: a square root if it has a long upper tail, and otherwise 0."""
    skewed = np.nanmean(s**3, axis=0) > SKEWED
    return (1 - FLOOR) / np.where(skewed, -np.nanmin(s, axis=0), np.inf)


def to_roots(xp: Any, bend: Any, s: Any) -> Any:
    """From standardised values to z."""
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
