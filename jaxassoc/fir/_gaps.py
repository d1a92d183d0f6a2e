"""Gaps: inputs that are NaN, infinite, or a fill value that would overflow.

A product over a block would spread one to every output of the block, earlier ones too, and any
product to the gradient. So the network runs with a zero in its place, and the outputs that read it
are marked afterwards.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import everywhere
from jaxassoc._temporal.signals import count_recent, delayed
from jaxassoc.fir._layers import Layer, Layers, receptive_field


def find_gaps(x: Array) -> Array:
    """Where a signal holds no number that a filter could use."""
    return ~(jnp.abs(x) < jnp.finfo(x.dtype).max / 16)


def gaps_as_nan(x: Array) -> Array:
    """For one sample at a time, where NaN reaches just the outputs that read it."""
    return jnp.where(find_gaps(x), jnp.nan, x)


def marked(line: Array, x: Array) -> tuple[Array, Array]:
    """A stream with NaN in its gaps, and whether this delay line holds one at each sample."""
    gaps = jnp.concatenate([jnp.isnan(line[::-1]), find_gaps(x)])
    return gaps_as_nan(x), count_recent(gaps, len(line) + 1)[len(line) :] > 0


def spoiled_outputs(layers: Layers, gaps: Array) -> Array:
    """The outputs that read a gap. The mask has one channel if all read the same samples."""

    def trace() -> Array:
        if all(layer.reads() is None and layer.dilation == 1 for layer in layers):
            return count_recent(gaps, receptive_field(layers)) > 0
        spoiled = gaps
        for layer in layers:
            spoiled = _spread(layer, spoiled)
        return spoiled

    channels = 1 if layers[-1].reads() is None else layers[-1].shape[2]
    return lax.cond(everywhere(~gaps), lambda: _nothing(gaps, channels), trace)


def _spread(layer: Layer, gaps: Array) -> Array:
    """The outputs of one layer that read a gap."""
    if (reads := layer.reads()) is None:
        gaps, reads = gaps.any(-1, keepdims=True), jnp.ones((layer.shape[0], 1, 1), bool)

    def earlier_tap(spoiled: Array, mask: Array) -> tuple[Array, None]:
        read = gaps[..., None] & jnp.broadcast_to(mask, (*gaps.shape[:-1], *mask.shape))
        return delayed(spoiled, layer.dilation) | read.any(-2), None

    return lax.scan(earlier_tap, _nothing(gaps, reads.shape[2]), reads, reverse=True)[0]


def _nothing(gaps: Array, channels: int) -> Array:
    """An empty mask, sharded like the signal."""
    return jnp.broadcast_to(jnp.zeros_like(gaps[..., :1]), (*gaps.shape[:-1], channels))
