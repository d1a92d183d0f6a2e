"""Signals in which a few samples dwarf the rest.

A Fourier transform spreads the rounding error of its largest sample over the whole block, earlier
outputs too. Such a signal is filtered one tap at a time instead.
"""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import einsum, everywhere
from jaxassoc._core.sharding import varying_like
from jaxassoc.fir._fast.blocks import Backward

RANGE = 1e3  # how far the largest sample may exceed most of the others


def is_even(x: Array) -> Array:
    """Whether most of the samples that are not 0 are in range, in each channel of a signal."""
    size = jnp.abs(lax.stop_gradient(x))
    votes = jnp.sign(size) * jnp.sign(size - size.max(-2, keepdims=True, initial=0) / RANGE)
    return everywhere(votes.sum(-2) >= 0)


def filter_by_taps(weights: Array, x: Array) -> tuple[Array, Backward]:
    """Filter a signal whose blocks are single samples."""
    memory, time = len(weights) - 1, x.shape[-1]

    def shifts(a: Array, before: int, after: int) -> Callable[[Array], Array]:
        padded = jnp.pad(a[0], [(0, 0), (0, 0), (before, after)])
        return lambda start: lax.dynamic_slice_in_dim(padded, start, time, -1)

    def total(subscripts: str, signal: Callable[[Array], Array], starts: Array) -> Array:
        @jax.checkpoint
        def term(lag: Array) -> Array:
            return einsum(subscripts, weights[lag], signal(starts[lag]))

        zeros = varying_like(jnp.zeros(jax.eval_shape(term, 0).shape, x.dtype), x, weights)
        return lax.scan(lambda v, lag: (v + term(lag), None), zeros, lags)[0][None]

    lags, past = jnp.arange(len(weights)), shifts(x, memory, 0)

    def backward(delta: Array) -> tuple[Array, Array]:
        products = lax.map(lambda lag: einsum("irt,ort->io", past(memory - lag), delta[0]), lags)
        return products, total("io,ort->irt", shifts(delta, 0, memory), lags)

    return total("io,irt->ort", past, memory - lags), backward
