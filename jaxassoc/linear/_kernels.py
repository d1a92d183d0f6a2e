"""The steps that the solvers are made of, each fast and safe under `vmap`."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxassoc._core.jax import matmul
from jaxassoc._core.sharding import devices_under

SPLIT = 8  # the most blocks at each level, and the size of the smallest block


def lapack(decompose: Any, x: Array) -> Any:
    """Decompose the finite part of `x`, on a CPU one matrix of a `vmap` at a time.

    jaxlib's batched calls wait on the thread pool that runs them, so two at once hang two cores.
    """
    return in_turn(decompose, jnp.where(jnp.isfinite(x), x, 0))


def in_turn(function: Any, x: Array, *others: Any) -> Any:
    """`function(x, *others)`, which on one CPU takes the matrices of a `vmap` one at a time."""
    if devices_under(x) > 1:
        return function(x, *others)
    return lax.platform_dependent(x, *others, cpu=sequential_vmap(function), default=function)


def gram(x: Array) -> Array:
    """The smaller of XXᵀ and XᵀX."""
    return matmul(x.T, x) if x.shape[0] > x.shape[1] else matmul(x, x.T)


def inverse(matrix: Array, least_pivot: float) -> Array:
    """The inverse of a positive definite matrix, or NaN if a pivot falls below `least_pivot`.

    On a CPU, products beat LAPACK's Cholesky, whose threads go on spinning while XLA's want cores.
    """
    n = len(matrix)
    if n == 1:
        return jnp.where(matrix >= least_pivot, 1 / matrix, jnp.nan)
    size = 1 if n <= SPLIT else SPLIT * -(-n // SPLIT**2)
    places = jnp.arange(n + -n % size)
    padding = (places[:, None] == places[None, :]) & (places[None, :] >= n)
    matrix = jnp.where(padding, 1, jnp.pad(matrix, (0, -n % size)))

    def eliminate(block: Array, matrix: Array) -> Array:
        start = block * size
        rows = lax.dynamic_slice_in_dim(matrix, start, size, allow_negative_indices=False)
        pivot = lax.dynamic_slice_in_dim(rows, start, size, 1, allow_negative_indices=False)
        inside = (places >= start) & (places < start + size)
        own = (places - start)[None, :] == places[:size, None]
        rows = jnp.where(inside[None, :], -own.astype(rows.dtype), rows)
        pivot = inverse(pivot, least_pivot)
        update = rows.T * (pivot * rows) if size == 1 else matmul(rows.T, matmul(pivot, rows))
        return jnp.where(inside[:, None] | inside[None, :], 0, matrix) - update

    # This symmetric form of elimination, the sweep operator, ends on minus the inverse.
    return -lax.fori_loop(0, len(places) // size, eliminate, matrix)[:n, :n]
