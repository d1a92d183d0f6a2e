"""Signals cut into blocks, so that filtering them is a few large matrix products.

A blocked signal has shape (hop, channels, recordings, blocks), and sample t of a recording lies at
[t % hop, :, :, t // hop]. The long axes come last, so no product needs a transpose.
"""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._temporal.signals import delayed, pad_time
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._fast import Backward, dft, fft, toeplitz
from jaxassoc.fir._stack import Layer, Layers


def passes(
    layers: Layers, x: Array, hop: int, methods: tuple[str, ...]
) -> tuple[Array, Callable[[Array], list[Any]]]:
    """The output, and the function from its errors to the gradient."""
    y, kept = equations.forward(layers, to_blocks(x, hop), synapses, methods, axis=1)
    return from_blocks(y, x.shape[:-1]), lambda e: equations.backward(kept, to_blocks(e, hop))[1]


def synapses(layer: Layer, x: Array, method: str) -> tuple[Array, equations.WayBack]:
    """`equations.fir_synapses` for a blocked signal. Dilation needs blocks of one sample."""
    weights = layer.filters()[: -(-x.shape[0] * x.shape[-1] // layer.dilation)]
    if len(weights) == 1:
        v, backward = toeplitz.filter_instants(weights, x)
    elif method == "fft":
        v, backward = fft.filter_signal(weights, x)
    else:
        module = toeplitz if method == "toeplitz" else dft
        v, backward = overlapped(module.filter_blocks, weights, x, layer.dilation)

    def way_back(delta: Array) -> tuple[Layer, Array]:
        products, errors = backward(delta)
        products = jnp.pad(products, [(0, layer.shape[0] - len(weights)), (0, 0), (0, 0)])
        return layer.gradient(-products, -delta.sum((0, 2, 3))), errors

    return v if layer.bias is None else v + layer.bias.reshape(1, -1, 1, 1), way_back


def to_blocks(x: Array, hop: int) -> Array:
    """Cut up a signal (..., time, channels), filling its last block."""
    *batch, time, channels = x.shape
    recordings, blocks = math.prod(batch), max(1, -(-time // hop))
    x = pad_time(x, blocks * hop)
    return x.reshape(recordings, blocks, hop, channels).transpose(2, 3, 0, 1)


def from_blocks(x: Array, shape: tuple[int, ...]) -> Array:
    """The signal again, where `shape` is its (..., time)."""
    hop, channels, recordings, blocks = x.shape
    x = x.transpose(2, 3, 0, 1).reshape(recordings, blocks * hop, channels)
    return x[:, : shape[-1]].reshape(*shape, channels)


def overlapped(block_filter: Any, weights: Array, x: Array, r: int) -> tuple[Array, Backward]:
    """Filter a blocked signal, given a method's `filter_blocks` for single blocks.

    Blocks must overlap by the filter's memory: at the input (overlap-save) or at the output
    (overlap-add). That takes a copy, so it is done on the side with fewer channels. A block's
    neighbours lie r blocks away, which for blocks of one sample is a dilation of r.
    """
    hop, (taps, inputs, outputs) = len(x), weights.shape
    past, future = (taps - 1, 0) if inputs <= outputs else (0, taps - 1)
    v, block_backward = block_filter(weights, _extend(x, -past, hop, r), past, hop + future)

    def backward(delta: Array) -> tuple[Array, Array]:
        products, back = block_backward(_extend(delta, 0, hop + future, r))
        return products, _add_up(back, -past, hop, r)

    return _add_up(v, 0, hop, r), backward


def _extend(x: Array, start: int, stop: int, r: int) -> Array:
    """Samples `start` to `stop` of each block, counting on into its neighbours."""
    hop = len(x)
    shifts = range(start // hop, -(-stop // hop))
    return jnp.concatenate(
        [delayed(x[max(0, start - k * hop) : stop - k * hop], -k * r, -1) for k in shifts]
    )


def _add_up(x: Array, start: int, hop: int, r: int) -> Array:
    """The transpose of `_extend`: add each sample to the block that it belongs to."""
    before, after = start % hop, -(start + len(x)) % hop
    x = jnp.pad(x, [(before, after), (0, 0), (0, 0), (0, 0)])
    parts = [
        delayed(x[n : n + hop], (start - before + n) // hop * r, -1) for n in range(0, len(x), hop)
    ]
    return sum(parts[1:], parts[0])
