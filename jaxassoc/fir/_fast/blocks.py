"""Signals cut into blocks, so that filtering them is a few large matrix products.

A blocked signal has shape (hop, channels, recordings, blocks), and sample t of a recording lies at
[t % hop, :, :, t // hop]. The long axes come last, so no product needs a transpose.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.jax import einsum, matmul
from jaxassoc._temporal.signals import delayed, pad_time
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._fast import fft
from jaxassoc.fir._layers import Layer

Backward: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From δ at a filter bank's output: Σₜ x(t − l)ᵀ δ(t) for each lag, and δ filtered backward."""


def synapses(layer: Layer, x: Array, method: str) -> tuple[Array, equations.WayBack]:
    """`equations.fir_synapses` for a blocked signal. Dilation needs blocks of one sample."""
    weights = layer.filters()[: -(-x.shape[0] * x.shape[-1] // layer.dilation)]
    if len(weights) == 1:
        v, backward = one_tap(weights, x)
    elif method == "fft":
        v, backward = fft.filter_signal(weights, x)
    else:
        v, backward = overlapped(dft if method == "dft" else toeplitz, weights, x, layer.dilation)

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
    """Filter a blocked signal, given `toeplitz` or `dft` for single blocks.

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


def toeplitz(weights: Array, x: Array, first: int, length: int) -> tuple[Array, Backward]:
    """Samples `first` to `first + length` of each block's convolution, by one banded matrix."""
    taps, inputs, outputs = weights.shape
    width, _, *rest = x.shape
    lags = np.subtract.outer(np.arange(first, first + length), np.arange(width))
    band = np.equal.outer(lags, np.arange(taps)).astype(x.dtype)
    toeplitz = einsum("tnl,lio->toni", band, weights).reshape(length * outputs, width * inputs)
    columns = x.reshape(width * inputs, -1)

    def backward(delta: Array) -> tuple[Array, Array]:
        delta = delta.reshape(length * outputs, -1)
        products = matmul(delta, columns.T).reshape(length, outputs, width, inputs)
        return einsum("tnl,toni->lio", band, products), matmul(toeplitz.T, delta).reshape(x.shape)

    return matmul(toeplitz, columns).reshape(length, outputs, *rest), backward


def one_tap(weights: Array, x: Array) -> tuple[Array, Backward]:
    """A single tap, which needs no band."""
    hop, _, *rest = x.shape
    matrices, columns = jnp.broadcast_to(weights, (hop, *weights.shape[1:])), lax.collapse(x, 2)

    def backward(delta: Array) -> tuple[Array, Array]:
        delta = lax.collapse(delta, 2)
        products = matmul(columns, delta.mT).sum(0, keepdims=True)
        return products, matmul(matrices, delta).reshape(x.shape)

    return matmul(matrices.mT, columns).reshape(hop, weights.shape[2], *rest), backward


def dft(weights: Array, x: Array, first: int, length: int) -> tuple[Array, Backward]:
    """The same as `toeplitz`, by a discrete Fourier transform that is a matrix product.

    Its frequencies are the odd multiples of π / size. There are size / 2 of them and none is purely
    real, so the transform is a square real matrix, with a cosine and a sine row for each.
    """
    taps, inputs, outputs = weights.shape
    bins = (max(len(x), length) + 1) // 2
    angles = np.outer(np.arange(bins) + 0.5, np.arange(2 * bins)) * np.pi / bins
    basis = np.stack([np.cos(angles), -np.sin(angles)], 1).reshape(2 * bins, 2 * bins)
    forward, inverse = basis[:, : len(x)], basis[:, first : first + length].T / bins

    def transform(matrix: Any, a: Array, *shape: int) -> Array:
        return matmul(matrix.astype(x.dtype), a.reshape(matrix.shape[1], -1)).reshape(shape)

    spectra = transform(forward, x, bins, 2 * inputs, -1)
    # A complex product, as a real one: [[re, −im], [im, re]].
    re, im = jnp.unstack(transform(basis[:, :taps], weights.mT, bins, 2, outputs, inputs), axis=1)
    gains = jnp.block([[re, -im], [im, re]])

    def backward(delta: Array) -> tuple[Array, Array]:
        errors = transform(inverse.T, delta, bins, 2 * outputs, -1)
        p = einsum("fon,fin->foi", errors, spectra).reshape(bins, 2, outputs, 2, inputs)
        cross = jnp.stack([p[:, 0, :, 0] + p[:, 1, :, 1], p[:, 1, :, 0] - p[:, 0, :, 1]], 1)
        products = transform(basis[:, :taps].T, cross, taps, outputs, inputs).mT
        return products, transform(forward.T, matmul(gains.mT, errors), *x.shape)

    return transform(inverse, matmul(gains, spectra), length, outputs, *x.shape[2:]), backward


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
