"""A network of filters run sample by sample or chunk by chunk, with its delay lines as state."""

from typing import TypeAlias

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import float_dtype
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.activations import activate
from jaxassoc._temporal.signals import (
    cast,
    cast_like,
    check_sample,
    check_signal,
    check_state,
    full_windows,
    spoil,
)
from jaxassoc.fir._fast.pieces import apply
from jaxassoc.fir._stack import Layer, Layers, check_layers

MOST_VALUES_BY_WINDOWS = 2**12  # a short chunk is quicker, and quicker to compile, without blocks

State: TypeAlias = tuple[Array, ...]
"""For each layer its latest inputs, newest first: (..., taps − 1, inputs)."""


@jit("batch_shape")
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
        y, _ = activate(layer.activation, finite_or_nan(layer.excitation(window)))
    return cast_like(tuple(lines), state), y


@jit()
def stream(layers: Layers, state: State, x: Array) -> tuple[State, Array]:
    """Take a chunk of samples."""
    check_layers(layers)
    check_signal("x", x, layers[0].shape[1])
    state = _lines(layers, state, x.shape[:-2])
    y, lines = finite_or_nan(x), []
    for layer, line in zip(*cast((layers, state), y.dtype), strict=True):
        known = jnp.concatenate([jnp.flip(line, -2), y], -2)
        lines.append(jnp.flip(known[..., x.shape[-2] :, :], -2))
        taps = layer.shape[0]
        if layer.reads() is None and y.size * taps <= MOST_VALUES_BY_WINDOWS:
            y = _by_windows(layer, full_windows(known, taps))
        else:
            y = apply((layer,), known)[..., taps - 1 :, :]
    return cast_like(tuple(lines), state), y


def _by_windows(layer: Layer, windows: Array) -> Array:
    """The outputs. As in `apply`, a gap spares the gradient of those that do not read it."""
    gaps = jnp.isnan(windows)
    v = finite_or_nan(layer.excitation(jnp.where(gaps, 0, windows)))
    return spoil(activate(layer.activation, v)[0], gaps.any((-2, -1))[..., None])
