"""Filters of middling length: a discrete Fourier transform of each block, as a matrix product.

The frequencies are the odd multiples of π / size. There are size / 2 of them and none is purely
real, so the transform is a square real matrix, with a cosine and a sine row for each.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.jax import einsum, matmul
from jaxassoc.fir._fast import Backward


def filter_blocks(weights: Array, x: Array, first: int, length: int) -> tuple[Array, Backward]:
    """Samples `first` to `first + length` of each block's convolution with the weights."""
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
