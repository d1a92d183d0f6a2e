"""Causal temporal backpropagation: each layer learns late, once the δ that it needs exist.

A layer waits D samples, the sum of taps − 1 over the layers above it.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import float_dtype, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.activations import activate
from jaxassoc._temporal.losses import squared_error
from jaxassoc._temporal.online import Online, in_range, learn_stream, learned
from jaxassoc._temporal.signals import (
    cast,
    cast_like,
    check_state,
    check_stream,
    check_targets,
    output_errors,
)
from jaxassoc.fir._fast.rows import from_rows, suits_rows, to_rows
from jaxassoc.fir._stack import Layers, check_layers, receptive_field, stack_like

MOST_VALUES_IN_ONE_KERNEL = 32  # XLA makes one kernel of so small a loop, if it is not unrolled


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


OnlineState: TypeAlias = tuple[Store, ...]

Rates: TypeAlias = dict[str, Any]
"""The learning rate of the "weights", which the biases share, and that of any "delays"."""


@jit()
def initial_state(layers: Layers) -> OnlineState:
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
    layers: Layers, state: OnlineState, x_t: Array, target_t: Array
) -> tuple[OnlineState, tuple[Array, Any]]:
    """The next state, the errors, and the terms of the gradient that this sample completes."""
    net, stores = _prepare_sample(layers, state, x_t)
    stores, errors, grads = _sweep(net, stores, x_t, target_t)
    return cast_like(stores, state), (errors, stack_like(layers, grads))


@jit()
def step(carry: Any, sample: tuple[Array, Array], rates: Rates) -> tuple[Any, Array]:
    """Learn from one sample."""
    layers, state = carry
    (net, stores), errors = _learn(rates, _prepare_sample(layers, state, sample[0]), sample)
    return (stack_like(layers, net), cast_like(stores, state)), errors


def train(layers: Layers, state: Any, x: Array, targets: Array, rates: Rates) -> Online:
    """Learn from every sample of a stream in turn. Its first chunk compiles for the others too."""
    return _train(layers, initial_state(layers) if state is None else state, x, targets, rates)


@jit()
def _train(layers: Layers, state: OnlineState, x: Array, targets: Array, rates: Rates) -> Online:
    net, stores = _prepare(layers, state)
    check_stream("x", x, layers[0].shape[1])
    check_targets(targets, (len(x), layers[-1].shape[2]))
    as_rows = "delays" not in rates and suits_rows(net)
    carry = [*map(to_rows, net)] if as_rows else net, stores
    # Two samples in a turn spare the loop most copies of its stores.
    unroll = 2 if sum(a.size for a in jax.tree.leaves(carry)) > MOST_VALUES_IN_ONE_KERNEL else 1
    result = learn_stream(partial(_learn, rates), carry, (x, targets), squared_error, rates, unroll)
    taught = [*map(from_rows, net, result.params)] if as_rows else result.params
    return result._replace(params=stack_like(layers, taught), state=cast_like(result.state, state))


def _prepare(layers: Layers, state: OnlineState) -> tuple[list[Any], OnlineState]:
    """The checked layers and state, in one dtype."""
    check_state(state, initial_state(layers), "online_state(layers)")
    return cast((list(layers), tuple(state)), float_dtype(*jax.tree.leaves(layers[0])))


def _prepare_sample(layers: Layers, state: OnlineState, x_t: Array) -> tuple[list[Any], Any]:
    carry = _prepare(layers, state)
    if x_t.shape != layers[0].shape[1:2]:
        remedy = "Pass one sample of one stream; use jax.vmap for several."
        raise shape_error("x_t", x_t, str(layers[0].shape[1:2]), remedy)
    return carry


def _learn(rates: Rates, carry: Any, sample: tuple[Array, Array]) -> tuple[Any, Array]:
    def update(layer: Any, grad: Any) -> Any:
        if not rates.keys() <= vars(layer).keys():
            raise ValueError("layers have no delays to learn. Use fir for a FIR network.")
        each = {"bias": rates["weights"], **rates} if hasattr(layer, "bias") else rates
        new = {k: learned(getattr(layer, k), getattr(grad, k), rate) for k, rate in each.items()}
        return replace(layer, **new)

    stores, errors, grads = _sweep(carry[0], carry[1], *sample)
    return (in_range([*map(update, carry[0], grads)]), stores), errors


def _sweep(
    layers: list[Any], stores: OnlineState, x_t: Array, target_t: Array
) -> tuple[OnlineState, Array, list[Any]]:
    """One sample forward and its δ backward: the next stores, the errors and the gradient."""
    y, seen = finite_or_nan(x_t).astype(layers[0].weights.dtype), []
    for layer, store in zip(layers, stores, strict=True):
        inputs = _push(y, store.inputs)
        y, slope = activate(layer.activation, layer.excitation(inputs[: layer.shape[0]]))
        seen.append((layer, inputs, _push(slope, store.slopes), store.deltas))
    back = errors = output_errors(y, target_t)
    grads, kept = [], []
    for layer, inputs, slopes, earlier in reversed(seen):
        # A gap in the input must do no harm unless an output that reads it has a target.
        delta, window = _or_zero(slopes[-1]) * back, _or_zero(inputs[-layer.shape[0] :])
        grads.append(layer.instant_gradient(window, delta))
        deltas = _push(delta, earlier)
        kept.append(Store(inputs[:-1], slopes[:-1], deltas[:-1]))
        if len(kept) < len(layers):
            back = layer.sent_back(deltas[::-1])
    return tuple(kept[::-1]), errors.astype(x_t.dtype), grads[::-1]


def _push(newest: Array, earlier: Array) -> Array:
    return jnp.concatenate([newest[None], earlier])


def _or_zero(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), 0, x)
