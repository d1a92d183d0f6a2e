"""Causal temporal backpropagation: each layer learns late, once the δ that it needs exist.

A layer waits D samples, the sum of taps − 1 over the layers above it.
"""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._filters.layers import Layer, Layers, check_layers, receptive_field, stack_like
from jaxassoc._filters.streaming import respond
from jaxassoc._inputs import float_dtype, shape_error
from jaxassoc._jax import einsum, jit, matmul
from jaxassoc._scale import finite_or_nan
from jaxassoc._sharding import varying_like
from jaxassoc._signals import (
    cast,
    cast_like,
    check_state,
    check_stream,
    check_targets,
    output_errors,
)
from jaxassoc._training import diverged, in_range, learned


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
    state: OnlineState
    diverged: Array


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
    check_layers(layers)
    if x_t.shape != layers[0].shape[1:2]:
        remedy = "Pass one sample of one stream; use jax.vmap for several."
        raise shape_error("x_t", x_t, str(layers[0].shape[1:2]), remedy)
    state, errors, changes = _sweep(layers, list(map(_matrix, layers)), state, x_t, target_t)
    return state, (errors, _like_layers(layers, [-change for change in changes]))


@jit()
def step(carry: Any, sample: tuple[Array, Array], rates: dict[str, Any]) -> tuple[Any, Array]:
    """Learn from one sample, with a rate for each named field of the layers."""

    def learn(layer: Any, grad: Any) -> Any:
        if not rates.keys() <= vars(layer).keys():
            raise ValueError("layers have no delays to learn. Use fir for a FIR network.")
        new = {k: learned(getattr(layer, k), getattr(grad, k), rate) for k, rate in rates.items()}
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

    def scan(function: Any, weights: Any) -> Any:
        carry = varying_like((weights, state), x, targets, rates, layers)
        # Two samples in a turn spare the loop most copies of its stores.
        return lax.scan(function, carry, (x, targets), unroll=2)

    def matrix_step(carry: Any, sample: tuple[Array, Array]) -> tuple[Any, Array]:
        matrices, state = carry
        state, errors, changes = _sweep(layers, matrices, state, *sample)
        learn = partial(learned, rate=rates["weights"])
        return (jax.tree.map(learn, matrices, [-change for change in changes]), state), errors

    if "delays" in rates or any(layer.reads() is not None for layer in layers):
        (layers, state), errors = scan(partial(step, rates=rates), layers)
    else:  # the taps are the parameters, so they can stay in their matrices
        (matrices, state), errors = scan(matrix_step, list(map(_matrix, layers)))
        layers = _like_layers(layers, matrices)
    return Online(layers, errors, state, diverged(layers, errors[-1:].sum()))


def _sweep(
    layers: Layers, matrices: list[Array], state: OnlineState, x_t: Array, target_t: Array
) -> tuple[OnlineState, Array, list[Array]]:
    """One sample forward and its δ backward: the next state, the errors and each matrix's δᵀ z."""
    check_state(state, initial_state(layers), "online_state(layers)")
    matrices, stores, y = cast((matrices, state, finite_or_nan(x_t)), matrices[0].dtype)
    seen = []
    for layer, matrix, store in zip(layers, matrices, stores, strict=True):
        inputs = _push(y, store.inputs)
        y, slope = respond(layer, inputs[: layer.shape[0]], partial(_excitation, matrix))
        seen.append((layer.shape, matrix, inputs, _push(slope, store.slopes), store.deltas))
    back = errors = output_errors(y, target_t)
    changes, kept = [], []
    for shape, matrix, inputs, slopes, earlier in reversed(seen):
        # A gap in the input must do no harm unless an output that reads it has a target.
        delta, window = _or_zero(slopes[-1]) * back, _or_zero(inputs[-shape[0] :])
        changes.append(jnp.outer(delta, _with_one(window)))
        deltas = _push(delta, earlier)
        kept.append(Store(inputs[:-1], slopes[:-1], deltas[:-1]))
        if len(kept) < len(layers):
            back = einsum("lio,lo->i", _filters(matrix, shape), deltas[::-1])
    return cast_like(tuple(kept[::-1]), state), errors.astype(x_t.dtype), changes[::-1]


def _matrix(layer: Layer) -> Array:
    """A row for each unit: its taps, then its bias. Long rows make the loops of one sample fast."""
    columns = jnp.concatenate([lax.collapse(layer.filters(), 0, 2), layer.bias[None]])
    return columns.T.astype(float_dtype(columns))


def _filters(matrix: Array, shape: tuple[int, ...]) -> Array:
    return matrix[:, :-1].T.reshape(shape)


def _like_layers(layers: Layers, matrices: list[Array]) -> Any:
    """From matrices back to the parameters' own form."""
    pairs = zip(cast(layers, matrices[0].dtype), matrices, strict=True)
    return stack_like(layers, [a.gradient(_filters(m, a.shape), m[:, -1]) for a, m in pairs])


def _excitation(matrix: Array, row: Array) -> Array:
    return matmul(matrix, _with_one(row))


def _with_one(window: Array) -> Array:
    return jnp.concatenate([window.ravel(), jnp.ones(1, window.dtype)])


def _push(newest: Array, earlier: Array) -> Array:
    return jnp.concatenate([newest[None], earlier])


def _or_zero(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), 0, x)
