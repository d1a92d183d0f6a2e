"""A network on signals that are cut into blocks, with one of three methods for each layer."""

from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc.fir import _equations as equations
from jaxassoc.fir._fast import dft, fft, toeplitz
from jaxassoc.fir._fast.blocks import from_blocks, overlapped, to_blocks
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
