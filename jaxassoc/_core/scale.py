"""Keeping data of any scale within the range of a float."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def magnitude(x: Array, axis: int | None = None) -> Array:
    """A power of two near the largest entry: dividing by it is exact, and keeps squares in range.

    It is NaN if an entry is not finite, and keeps the reduced axes.
    """
    size = jnp.abs(lax.stop_gradient(x))
    largest = jnp.where(jnp.isnan(size), jnp.inf, size).max(axis, keepdims=True)
    exponent = jnp.minimum(jnp.frexp(largest)[1], jnp.finfo(x.dtype).maxexp - 2)
    return jnp.where(jnp.isfinite(largest), jnp.ldexp(jnp.ones_like(largest), exponent), jnp.nan)


def quartiles(rows: np.ndarray) -> np.ndarray:
    """Roughly each column's three quartiles, from a few rows, with zeros for what is not finite."""
    few = rows[:: -(-len(rows) // 15)].astype(float)
    few = np.sort(np.where(np.isfinite(few), few, 0), 0)
    return few[[len(few) // 4, len(few) // 2, -1 - len(few) // 4]]


def finite_or_nan(x: Array) -> Array:
    """Infinities as NaN: a saturating unit would turn them into plausible numbers."""
    return jnp.where(jnp.isinf(x), jnp.nan, x)
