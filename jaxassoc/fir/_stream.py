"""A network run sample by sample or chunk by chunk, with its delay lines as state."""

from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.arguments import check_sample, check_state
from jaxassoc._temporal.signals import cast, cast_like
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._gaps import gaps_as_nan
from jaxassoc.fir._layers import Layer, Layers, check_input, check_layers, span
from jaxassoc.fir._network import apply

State: TypeAlias = tuple[Array, ...]


def initial_state(layers: Layers, batch_shape: tuple[int, ...] = ()) -> State:
    """Empty delay lines, to start `step` or `stream` from.

    For each layer, zeros of shape (*batch_shape, (taps − 1) · dilation, inputs), newest first.

    Examples:
        >>> from jaxassoc import fir
        >>> [line.shape for line in fir.initial_state(fir.init(jax.random.key(0), (1, 8, 2), 3))]
        [(2, 1), (2, 8)]
    """
    check_layers(layers)
    shapes = [(*batch_shape, span(layer), layer.shape[1]) for layer in layers]
    return tuple(map(jnp.zeros, shapes, (float_dtype(layer.weights) for layer in layers)))


@jit(x_t=as_float)
def step(layers: Layers, state: State, x_t: ArrayLike) -> tuple[State, Array]:
    """Take one sample. With `layers` bound, this is the function that `lax.scan` wants.

    From the state and x_t (..., inputs), it gives the next state and the output (..., outputs). The
    state comes from `initial_state`, or from the last call of `step` or `stream`.

    Examples:
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1)),)
        >>> state, first = fir.step(layers, fir.initial_state(layers), [1])
        >>> state, second = fir.step(layers, state, [0])
        >>> first.item(), second.item()
        (1.0, 2.0)
    """
    check_layers(layers)
    check_sample("x_t", x_t, layers[0].shape[1])
    state = _lines(layers, state, x_t.shape[:-1])
    net, lines = cast((layers, state), x_t.dtype)

    def synapses(layer: Layer, x_t: Array, line: Array) -> tuple[Array, Array]:
        v, line = equations.tapped_synapses(layer, x_t, line)
        return finite_or_nan(v), line

    y, kept = equations.forward(net, gaps_as_nan(x_t), synapses, lines)
    return cast_like(tuple(line[..., :-1, :] for _, line in kept), state), y


@jit(x=as_float)
def stream(layers: Layers, state: State, x: ArrayLike) -> tuple[State, Array]:
    """Take a chunk of samples. Chunks of any lengths give the same output as the whole signal.

    As `step`, but x is (..., time, inputs), and the output (..., time, outputs).

    Examples:
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1)),)
        >>> state, _ = fir.stream(layers, fir.initial_state(layers), [[1], [0]])
        >>> fir.stream(layers, state, [[0], [0]])[1].ravel().tolist()
        [3.0, 0.0]
    """
    check_input(layers, x)
    state = _lines(layers, state, x.shape[:-2])
    y, lines = gaps_as_nan(x), []
    for layer, line in zip(layers, cast(state, x.dtype), strict=True):
        known = jnp.concatenate([jnp.flip(line, -2), y], -2)
        lines.append(jnp.flip(known[..., x.shape[-2] :, :], -2))
        y = apply((layer,), known)[..., span(layer) :, :]
    return cast_like(tuple(lines), state), y


def _lines(layers: Layers, state: State, batch_shape: tuple[int, ...]) -> State:
    """The checked state. One without batch axes serves every stream of a batch."""
    empty = initial_state(layers, batch_shape)
    shared = all(jnp.ndim(line) == 2 for line in jax.tree.leaves(state))
    expected = initial_state(layers) if shared else empty
    check_state(state, expected, f"initial_state(layers, {batch_shape})")
    return tuple(jnp.broadcast_to(line, e.shape) for line, e in zip(state, empty, strict=True))
