"""Signals that the Fourier methods must not see.

A transform spreads the rounding error of its largest sample over the whole block, earlier outputs
too. That is harmless only if every output reads a sample of about that size anyway.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import everywhere
from jaxassoc._temporal.signals import pad_time

FIRST_SAMPLES = 4  # fewer could all be small by chance, so earlier outputs get no transform


def is_even(x: Array, gaps: Array, taps: int) -> Array:
    """Whether every stretch of half the taps comes near its channel's peak, or holds a gap."""
    size, length = jnp.abs(lax.stop_gradient(x)), max(2 * FIRST_SAMPLES, taps // 2)
    near_peak, count = gaps | (size >= _least(size)), -(-x.shape[-2] // length)
    stretches = pad_time(near_peak, count * length, True)
    stretches = stretches.reshape(*x.shape[:-2], count, length, x.shape[-1])
    return everywhere(stretches.any(-2).all(-2) & near_peak[..., :FIRST_SAMPLES, :].any(-2))


def has_no_spike(targets: Any, x: Array) -> Any:
    """Whether most targets of a signal come near their channel's peak, and lie past its start.

    A target of zero leaves an error as large as the output, which is taken to be about 1.
    """
    if isinstance(targets, Array) and targets.shape == x.shape[:-1]:  # labels
        targets = jnp.where(targets == -1, jnp.nan, targets.astype(x.dtype))[..., None]
    if not isinstance(targets, Array) or targets.shape[:-1] != x.shape[:-1]:
        return True
    size = jnp.abs(lax.stop_gradient(targets).astype(x.dtype))
    votes = jnp.sign(jnp.where(size == 0, 1, size) - _least(jnp.where(jnp.isnan(size), 0, size)))
    early = lax.broadcasted_iota(jnp.int32, size.shape, size.ndim - 2) < FIRST_SAMPLES - 1
    return everywhere(jnp.nansum(jnp.where(early, -jnp.abs(votes), votes), -2) >= 0)


def _least(size: Array) -> Array:
    """What may stand beside each channel's peak and keep two thirds of its digits."""
    return size.max(-2, keepdims=True, initial=0) * float(jnp.finfo(size.dtype).eps) ** (1 / 3)
