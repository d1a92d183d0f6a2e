"""A network of filters run sample by sample or chunk by chunk, with its delay lines as state."""

from collections.abc import Callable
from functools import partial
from typing import TypeAlias

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._activations import activate
from jaxassoc._filters.gaps import read_by
from jaxassoc._filters.layers import Layer, Layers, check_layers
from jaxassoc._filters.network import apply
from jaxassoc._inputs import float_dtype
from jaxassoc._jax import jit
from jaxassoc._scale import finite_or_nan
from jaxassoc._signals import (
    affine,
    cast,
    cast_like,
    check_sample,
    check_signal,
    check_state,
    spoil,
)

State: TypeAlias = tuple[Array, ...]
"""For each layer its latest inputs, newest first: (..., taps − 1, inputs)."""


def initial_state(layers: Layers, batch_shape: tuple[int, ...]) -> State:
    """Delay lines full of zeros."""
    check_layers(layers)
    return tuple(
        jnp.zeros((*batch_shape, layer.shape[0] - 1, layer.shape[1]), float_dtype(layer.bias))
        for layer in layers
    )


def _lines(layers: Layers, state: State, batch_shape: tuple[int, ...]) -> State:
    """The checked state. One without batch axes serves every stream of a batch."""
    empty = initial_state(layers, batch_shape)
    if not isinstance(state, tuple) or any(jnp.ndim(line) != 2 for line in state):
        check_state(state, empty, f"initial_state(layers, {batch_shape})")
        return state
    check_state(state, initial_state(layers, ()), "initial_state(layers)")
    return tuple(jnp.broadcast_to(line, e.shape) for line, e in zip(state, empty, strict=True))


def respond(
    layer: Layer, window: Array, excitation: Callable[[Array], Array]
) -> tuple[Array, Array]:
    """φ(v) and φ′(v) at one instant.

    `window` is the inputs (..., taps, inputs), newest first. `excitation` maps its row to v.
    """
    row, reads = lax.collapse(window, -2), layer.reads()
    if reads is None:
        return activate(layer.activation, excitation(row))
    gaps = jnp.isnan(row)
    v = spoil(excitation(jnp.where(gaps, 0, row)), read_by(gaps, lax.collapse(reads, 0, 2)))
    return activate(layer.activation, v)


def _excitation(layer: Layer, row: Array) -> Array:
    return finite_or_nan(affine(row, lax.collapse(layer.filters(), 0, 2), layer.bias))


@jit()
def step(layers: Layers, state: State, x_t: Array) -> tuple[State, Array]:
    """Take one sample."""
    check_layers(layers)
    check_sample("x_t", x_t, layers[0].shape[1])
    state = _lines(layers, state, x_t.shape[:-1])
    y, lines = finite_or_nan(x_t), []
    for layer, line in zip(*cast((layers, state), y.dtype), strict=True):
        window = jnp.concatenate([y[..., None, :], line], -2)
        lines.append(window[..., :-1, :])
        y, _ = respond(layer, window, partial(_excitation, layer))
    return cast_like(tuple(lines), state), y


@jit()
def stream(layers: Layers, state: State, x: Array) -> tuple[State, Array]:
    """Take a chunk of samples."""
    check_layers(layers)
    check_signal("x", x, layers[0].shape[1])
    state = _lines(layers, state, x.shape[:-2])
    y, lines = finite_or_nan(x), []
    for layer, line in zip(layers, cast(state, y.dtype), strict=True):
        known = jnp.concatenate([jnp.flip(line, -2), y], -2)
        lines.append(jnp.flip(known[..., x.shape[-2] :, :], -2))
        y = apply((layer,), known)[..., line.shape[-2] :, :]
    return cast_like(tuple(lines), state), y
