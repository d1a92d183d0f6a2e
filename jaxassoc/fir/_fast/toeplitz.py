"""Short filters: a block of outputs is a banded Toeplitz matrix times a block of inputs."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.jax import einsum, matmul
from jaxassoc.fir._fast import Backward


def filter_blocks(weights: Array, x: Array, first: int, length: int) -> tuple[Array, Backward]:
    """Samples `first` to `first + length` of each block's convolution with the weights."""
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


def filter_instants(weights: Array, x: Array) -> tuple[Array, Backward]:
    """A single tap, which needs no band."""
    hop, _, *rest = x.shape
    matrices, columns = jnp.broadcast_to(weights, (hop, *weights.shape[1:])), lax.collapse(x, 2)

    def backward(delta: Array) -> tuple[Array, Array]:
        delta = lax.collapse(delta, 2)
        products = matmul(columns, delta.mT).sum(0, keepdims=True)
        return products, matmul(matrices, delta).reshape(x.shape)

    return matmul(matrices.mT, columns).reshape(hop, weights.shape[2], *rest), backward
