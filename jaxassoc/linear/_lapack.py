"""Decompositions that are safe under `vmap`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxassoc._core.sharding import devices_under


def lapack(decompose: Callable[[Array], Any], x: Array) -> Any:
    """Decompose the finite part of `x`, on a CPU one matrix of a `vmap` at a time.

    jaxlib's batched calls wait on the thread pool that runs them, so two at once hang two cores.
    """
    x = jnp.where(jnp.isfinite(x), x, 0)
    if devices_under(x) > 1:
        return decompose(x)
    return lax.platform_dependent(x, cpu=sequential_vmap(decompose), default=decompose)


def svd(x: Array) -> tuple[Array, Array, Array]:
    """The thin singular value decomposition U, σ, Vᵀ."""
    if len(x) < x.shape[1]:  # LAPACK is faster on the tall transpose
        v, sigma, ut = svd(x.T)
        return ut.T, sigma, v.T
    return lapack(partial(jnp.linalg.svd, full_matrices=False), x)
