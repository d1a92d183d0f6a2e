"""Causal temporal backpropagation: each layer learns late, once the δ that it needs exist.

A layer waits D samples, the sum of taps − 1 over the layers above it.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._filters.layers import Layers, check_layers, receptive_field
from jaxassoc._filters.streaming import respond
from jaxassoc._inputs import float_dtype, shape_error
from jaxassoc._jax import jit
from jaxassoc._signals import (
    cast,
    cast_like,
    check_state,
    check_stream,
    check_targets,
    finite_or_nan,
    output_errors,
    varying_like,
)
from jaxassoc._training import diverged, in_range


class Store(NamedTuple):
    """The past that one layer keeps for on-line learning, newest first.

    Attributes:
        inputs: Its last D + taps − 1 inputs.
        slopes: Its last D values of φ′(v). They start at zero, so δ is zero before the stream.
        deltas: Its last taps − 1 values of δ, for the layer below. The first layer keeps none.
    """

    inputs: Array
    slopes: Array
    deltas: Array


class Online(NamedTuple):
    """The result of on-line learning.

    Attributes:
        layers: The network after the last sample.
        errors: d − y at each sample, before its update; zero where there is no target.
        state: Pass it back as `state`, with `layers`, to go on with the same stream.
        diverged: Whether any parameter is NaN or infinite.
    """

    layers: Any
    errors: Array
    state: tuple[Store, ...]
    diverged: Array


def initial_state(layers: Layers) -> tuple[Store, ...]:
    """Empty stores."""
    check_layers(layers)
    stores = []
    for k, layer in enumerate(layers):
        (taps, inputs, outputs), wait = layer.shape, receptive_field(layers[k + 1 :]) - 1
        shapes = (wait + taps - 1, inputs), (wait, outputs), (taps - 1 if k else 0, outputs)
        stores.append(Store(*(jnp.zeros(shape, float_dtype(layers[0].bias)) for shape in shapes)))
    return tuple(stores)


@jit()
def gradient(
    layers: Layers, state: tuple[Store, ...], x_t: Array, target_t: Array
) -> tuple[tuple[Store, ...], tuple[Array, Any]]:
    """The next state, the errors, and the terms of the gradient that this sample completes."""
    check_state(state, initial_state(layers), "online_state(layers)")
    if x_t.shape != layers[0].shape[1:2]:
        remedy = "Pass one sample of one stream; use jax.vmap for several."
        raise shape_error("x_t", x_t, str(layers[0].shape[1:2]), remedy)
    net, stores, y = cast((layers, state, finite_or_nan(x_t)), float_dtype(layers[0].bias))
    seen = []
    for layer, store in zip(net, stores, strict=True):
        inputs = _push(y, store.inputs)
        y, slope = respond(layer, inputs[: layer.shape[0]])
        seen.append((layer, inputs, _push(slope, store.slopes), store.deltas))
    back = errors = output_errors(y, target_t)
    grads, stores = [], []
    for layer, inputs, slopes, earlier in reversed(seen):
        # A gap in the input must do no harm unless an output that reads it has a target.
        delta, window = _or_zero(slopes[-1]) * back, _or_zero(inputs[-layer.shape[0] :])
        grads.append(layer.gradient(-window[:, :, None] * delta[None, None], -delta))
        deltas = _push(delta, earlier)
        back = (layer.filters() * deltas[::-1, None]).sum(0).sum(1)
        stores.append(Store(inputs[:-1], slopes[:-1], deltas[:-1]))
    grads = jax.tree.unflatten(jax.tree.structure(layers), jax.tree.leaves(grads[::-1]))
    return cast_like(tuple(stores[::-1]), state), (
        errors.astype(x_t.dtype),
        cast_like(grads, layers),
    )


@jit()
def step(carry: Any, sample: tuple[Array, Array], rates: dict[str, Any]) -> tuple[Any, Array]:
    """Learn from one sample, with a rate for each named field of the layers."""

    def learn(layer: Any, grad: Any) -> Any:
        old, slope = vars(layer), vars(grad)
        new = {name: old[name] - cast(rates[name], old[name].dtype) * slope[name] for name in rates}
        return replace(layer, **new)

    layers, state = carry
    state, (errors, grads) = gradient(layers, state, *sample)
    layers = jax.tree.map(learn, layers, grads, is_leaf=lambda part: hasattr(part, "filters"))
    return (in_range(layers), state), errors


@jit()
def train(layers: Layers, state: Any, x: Array, targets: Array, rates: dict[str, Any]) -> Online:
    """Learn from every sample of a stream in turn."""
    state = initial_state(layers) if state is None else state
    check_layers(layers)
    check_stream("x", x, layers[0].shape[1])
    check_targets(targets, (len(x), layers[-1].shape[2]))
    carry = varying_like((layers, state), x, targets, rates, layers)
    # Two samples in a turn spare the loop most copies of its stores, which nearly halves its time.
    (layers, state), errors = lax.scan(partial(step, rates=rates), carry, (x, targets), unroll=2)
    return Online(layers, errors, state, diverged(layers, errors[-1:].sum()))


def _push(newest: Array, earlier: Array) -> Array:
    return jnp.concatenate([newest[None], earlier])


def _or_zero(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), 0, x)
