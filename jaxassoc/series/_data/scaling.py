"""From the user's units to those of the networks, and back.

NumPy data are scaled in float64 on the host, so that 1e9 ± 1 keeps its detail.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.inputs import float_dtype
from jaxassoc.series._data.backends import numpy_or_jax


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
