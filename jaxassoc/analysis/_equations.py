"""The equations that measure a memory (Rojas, *Neural Networks*, chapter 12).

Rows are ±1. The chance that crosstalk flips a bit is `theory.one_step_error`.
"""

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import einsum


def crosstalk(x: Array, y: Array) -> Array:
    """For each pair p, Σ (xˡ · xᵖ) yˡ over the other pairs l. The pair's own term is n yᵖ."""
    return einsum("pi,li,lj->pj", x, x, y) - x.shape[1] * y


def is_certain(x: Array, y: Array, self_coupling: Array) -> Array:
    """Whether all of a pair's crosstalk is below its signal, n − (1 − c) m for a diagonal of c."""
    m, n = x.shape
    return jnp.abs(crosstalk(x, y)).max(1) < n - (1 - self_coupling) * m


def basin_index(shares: Array) -> Array:
    """I = Σ h pₕ, where pₕ is the share of the cues at distance h that end on the pattern."""
    return (jnp.arange(len(shares), dtype=shares.dtype) * shares).sum()
