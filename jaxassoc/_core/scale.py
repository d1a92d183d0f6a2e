"""Keeping data of any scale within the range of a float."""

import jax.numpy as jnp
from jax import Array, lax


def magnitude(x: Array, axis: int | None = None) -> Array:
    """A power of two near the largest entry: dividing by it is exact, and keeps squares in range.

    It is NaN if an entry is not finite, and keeps the reduced axes.
    """
    size = jnp.abs(lax.stop_gradient(x))
    largest = jnp.where(jnp.isnan(size), jnp.inf, size).max(axis, keepdims=True)
    exponent = jnp.minimum(jnp.frexp(largest)[1], jnp.finfo(x.dtype).maxexp - 2)
    return jnp.where(jnp.isfinite(largest), jnp.ldexp(jnp.ones_like(largest), exponent), jnp.nan)


def finite_or_nan(x: Array) -> Array:
    """Infinities as NaN: a saturating unit would turn them into plausible numbers."""
    return jnp.where(jnp.isinf(x), jnp.nan, x)
