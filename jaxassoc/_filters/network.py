"""Whole signals through a network of filters, and their errors back through it."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._activations import activate
from jaxassoc._filters.layers import Layers, check_layers
from jaxassoc._jax import einsum, jit
from jaxassoc._signals import (
    cast,
    cast_like,
    check_signal,
    delayed,
    finite_or_nan,
    half_square,
    output_errors,
)


def _forward(layers: Layers, x: Array) -> tuple[Array, list[Any]]:
    check_layers(layers)
    check_signal("x", x, layers[0].shape[1])
    x, kept = finite_or_nan(x), []
    for layer in cast(layers, x.dtype):
        lines = jnp.stack([delayed(x, lag) for lag in range(layer.shape[0])], -2)
        v = einsum("...li,lio->...o", lines, layer.filters())
        x, slope = activate(layer.activation, v + jnp.broadcast_to(layer.bias, v.shape))
        kept.append((layer, lines, slope))
    return x, kept


@jit()
def apply(layers: Layers, x: Array) -> Array:
    """The output."""
    return _forward(layers, x)[0]


@jit()
def backprop(layers: Layers, x: Array, targets: Array) -> tuple[Array, Any]:
    """E and its gradient."""
    y, kept = _forward(layers, x)
    back = errors = output_errors(y, targets)
    grads: list[Any] = []
    for layer, lines, slope in reversed(kept):
        delta = back * slope
        grads.insert(
            0, layer.gradient(-einsum("...li,...o->lio", lines, delta), -einsum("...o->o", delta))
        )
        parts = einsum("...o,lio->l...i", delta, layer.filters())
        back = sum(delayed(part, -lag) for lag, part in enumerate(parts))
    return half_square(errors), cast_like(type(layers)(grads), layers)
