"""From the user's units to those of the networks, and back.

NumPy data are scaled in float64 on the host, so that 1e9 ± 1 keeps its detail.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxassoc._inputs import float_dtype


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


def encode(scaling: Scaling, x: Any) -> Any:
    """The user's values in the networks' units."""
    x, offset, scale = _alike(x, scaling)
    return (x - offset) / scale


def decode(scaling: Scaling, z: Any) -> Any:
    """The inverse of `encode`."""
    z, offset, scale = _alike(z, scaling)
    return offset + scale * z


def _alike(x: Any, scaling: Scaling) -> list[Any]:
    """NumPy and float64, unless one of the arrays is JAX's."""
    if any(isinstance(a, jax.Array) for a in (x, *scaling)):
        dtype = float_dtype(x)
        x = jnp.asarray(x, dtype)
        return [x, *(jnp.broadcast_to(jnp.asarray(a, dtype), x.shape) for a in scaling)]
    return [np.asarray(x, np.float64), *scaling]
