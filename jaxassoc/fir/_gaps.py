"""Inputs that are NaN or infinite.

A product over a block would spread one to every output of the block, earlier ones too. So the
network runs with a zero in its place, and the outputs that read it are marked afterwards.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import everywhere
from jaxassoc._temporal.signals import count_recent, delayed
from jaxassoc.fir._stack import Layers, receptive_field


def without_gaps(layers: Layers, x: Array) -> tuple[Array, Array]:
    """`x` with zeros in its gaps, and a mask of the outputs that read a gap.

    The mask has a single channel if all outputs read the same samples.
    """
    gaps = ~jnp.isfinite(x)
    reads = [layer.reads() for layer in layers]
    every_tap = all(mask is None for mask in reads)

    def trace() -> Array:
        if every_tap:
            return count_recent(gaps, receptive_field(layers)) > 0
        spoiled = gaps
        for layer, mask in zip(layers, reads, strict=True):
            spoiled = _spread(spoiled, jnp.ones(layer.shape, bool) if mask is None else mask)
        return spoiled

    channels = 1 if every_tap else layers[-1].shape[2]
    spoiled = lax.cond(everywhere(~gaps), lambda: _nothing(gaps, channels), trace)
    return jnp.where(gaps, 0, x), spoiled


def _spread(gaps: Array, reads: Array) -> Array:
    """The outputs of one layer that read a gap, where `reads` is (taps, inputs, outputs)."""

    def earlier_tap(spoiled: Array, mask: Array) -> tuple[Array, None]:
        read = gaps[..., None] & jnp.broadcast_to(mask, (*gaps.shape, mask.shape[1]))
        return delayed(spoiled, 1) | read.any(-2), None

    return lax.scan(earlier_tap, _nothing(gaps, reads.shape[2]), reads, reverse=True)[0]


def _nothing(gaps: Array, channels: int) -> Array:
    """An empty mask, sharded like the signal."""
    return jnp.broadcast_to(jnp.zeros_like(gaps[..., :1]), (*gaps.shape[:-1], channels))
