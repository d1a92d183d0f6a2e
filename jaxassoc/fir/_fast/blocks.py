"""Signals cut into blocks, so that filtering them is a few large matrix products or transforms.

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
from jaxassoc.fir._layers import Layer

MOST_SYNAPSES_WITHOUT_MATMUL = 256

Backward: TypeAlias = Callable[[Array], tuple[Array, Array]]
"""From δ at a filter bank's output: Σₜ x(t − l)ᵀ δ(t) for each lag, and δ filtered backward."""


def synapses(layer: Layer, x: Array, method: str) -> tuple[Array, equations.WayBack]:
    """`equations.fir_synapses` for a blocked signal. Dilation needs blocks of one sample."""
    weights = layer.filters()[: -(-x.shape[0] * x.shape[-1] // layer.dilation)]
    if len(weights) == 1:
        v, backward = one_tap(weights, x)
    elif method == "fft":
        v, backward = fft(weights, x)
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


def fft(weights: Array, x: Array) -> tuple[Array, Backward]:
    """Long filters, by overlap-save. The signal is cut anew, into long frames on the last axis."""
    hop, _, recordings, blocks = x.shape
    taps, time = len(weights), hop * blocks
    size = 2 ** (min(4 * taps, time + 2 * taps) - 1).bit_length()
    memory, stride = taps - 1, size - taps + 1
    frames = -(-time // stride)

    def pad(a: Array, before: int, after: int) -> Array:
        return jnp.pad(a, [(0, 0)] * (a.ndim - 1) + [(before, after)])

    def to_frames(a: Array) -> Array:
        a = jnp.moveaxis(a, 0, -1).reshape(a.shape[1], recordings, time)
        return pad(a, 0, frames * stride - time).reshape(len(a), recordings, frames, stride)

    def from_frames(a: Array) -> Array:
        a = a.reshape(len(a), recordings, frames * stride)[..., :time]
        return jnp.moveaxis(a.reshape(len(a), recordings, blocks, hop), -1, 0)

    new = to_frames(x)
    spectra = jnp.fft.rfft(jnp.concatenate([delayed(new[..., stride - memory :], 1), new], -1))
    gains = jnp.fft.rfft(jnp.moveaxis(weights, 0, -1), size)

    def backward(delta: Array) -> tuple[Array, Array]:
        errors = jnp.fft.rfft(pad(to_frames(delta), memory, 0))
        cross = einsum("irnf,ornf->iof", spectra.conj(), errors)
        back = jnp.fft.irfft(_mix(gains.conj().swapaxes(0, 1), errors))
        back = back[..., memory:] + pad(delayed(back[..., :memory], -1), stride - memory, 0)
        return jnp.moveaxis(jnp.fft.irfft(cross)[..., :taps], -1, 0), from_frames(back)

    return from_frames(jnp.fft.irfft(_mix(gains, spectra))[..., memory:]), backward


def _mix(gains: Array, spectra: Array) -> Array:
    """Σᵢ gains[i, o] spectra[i] at each frequency. A matrix product must first move that axis."""
    if gains.shape[0] * gains.shape[1] > MOST_SYNAPSES_WITHOUT_MATMUL:
        return einsum("iof,irnf->ornf", gains, spectra)
    return (gains[:, :, None, None] * spectra[:, None]).sum(0)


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
