"""Layers with one weight and one real delay on each synapse."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc import fir
from jaxassoc._core.inputs import as_key, float_dtype, is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.activations import Activation
from jaxassoc._temporal.signals import plus_bias
from jaxassoc._temporal.weights import Shapes, draw_each, random_weights, zero_biases
from jaxassoc.delay._equations import excitation, gradients, interpolated
from jaxassoc.fir._layers import Layers, check_layers, layer_settings, per_layer


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layer:
    """One layer of delayed synapses: yⱼ(t) = φ(Σᵢ weights[i, j] xᵢ(t − delays[i, j]) + bias[j]).

    The equations are `interpolated`, `excitation` and `gradients` in `delay/_equations.py`.

    x is interpolated from the lags ⌊τ⌋ and ⌊τ⌋ + 1, or for a delay out of range the nearest two.

    Attributes:
        weights: Shape (inputs, outputs).
        delays: τ, in samples, shape (inputs, outputs).
        bias: Shape (outputs,), or None for a layer without.
        max_delay: The largest delay. It is static: it does not train.
        activation: The name of φ, or a function. It is static too.
    """

    weights: Array
    delays: Array
    bias: Array | None
    max_delay: float = field(metadata={"static": True})
    activation: Activation = field(default="linear", metadata={"static": True})
    dilation: ClassVar[int] = 1  # the equivalent filters have a tap at every lag

    @property
    def shape(self) -> tuple[int, ...]:
        return (math.floor(self.max_delay) + 2, *self.weights.shape)

    def filters(self) -> Array:
        return self.weights[None] * self._interpolation()[0]

    def reads(self) -> Array:
        return self._interpolation()[1] != 0

    def gradient(self, filters: Array, bias: Array) -> Self:
        value, slope = ((filters * part).sum(0) for part in self._interpolation())
        return self._holding(*gradients(self.weights, value, slope), bias)

    def excitation(self, window: Array) -> Array:
        return plus_bias(excitation(self.weights, self._read(window, 0)[0]), self.bias)

    def power(self, window: Array) -> Array:
        return jnp.square(self._read(window, 0)[0]).sum(0)

    def sent_back(self, deltas: Array) -> Array:
        return (self.weights * self._read(deltas, 1)[0]).sum(1)

    def instant_gradient(self, window: Array, delta: Array) -> Self:
        (delayed, slopes), back = self._read(window, 0), -delta[None]
        return self._holding(*gradients(self.weights, delayed * back, slopes * back), -delta)

    def clipped(self) -> Self:
        """This layer with its delays in [0, max_delay]."""
        return replace(self, delays=jnp.clip(finite_or_nan(self.delays), 0, self.max_delay))

    def _holding(self, w: Array, delays: Array, bias: Array) -> Self:
        return replace(self, weights=w, delays=delays, bias=None if self.bias is None else bias)

    def _nearer_lags(self) -> Array:
        return jnp.clip(jnp.floor(self.delays), 0, self.shape[0] - 2)

    def _read(self, lines: Array, axis: int) -> tuple[Array, Array]:
        """What each synapse finds at its delay, and the slope of that against the delay.

        `lines` is (..., taps, units), for the units along this axis of the weights.
        """
        whole, units = self._nearer_lags(), lines.shape[-1]
        unit = lax.broadcasted_iota(jnp.int32, whole.shape, axis)
        places = whole.astype(jnp.int32) * units + unit
        row = lax.collapse(lines, -2)
        nearer, further = (jnp.take(row, at, -1, mode="clip") for at in (places, places + units))
        return interpolated(nearer, further, jnp.broadcast_to(self.delays - whole, nearer.shape))

    def _interpolation(self) -> tuple[Array, Array]:
        """Each tap's share of a synapse's weight, and the slope of that share against the delay."""
        delays, whole = self.delays[None], self._nearer_lags()[None]
        lags = jnp.arange(self.shape[0], dtype=float_dtype(delays))[:, None, None]
        nearer, further = (lags == whole).astype(lags.dtype), (lags == whole + 1).astype(lags.dtype)
        # A delay of NaN matches no lag, but its slopes must not come out as zeros.
        further = jnp.where(jnp.isfinite(delays), further, jnp.nan)
        return interpolated(nearer, further, delays - whole)


def init(
    key: Array,
    sizes: Sequence[int],
    max_delay: float | Sequence[float],
    *,
    bias: bool | Sequence[bool] = True,
    activation: Activation = "tanh",
    output_activation: Activation = "linear",
    dtype: Any = float,
) -> tuple[Layer, ...]:
    """A network with weights of variance 1 / inputs, uniformly random delays and zero biases.

    `max_delay` is the largest delay in samples: one number, or one for each layer of weights. The
    rest is as in `fir.init`.

    Examples:
        >>> [layer.delays.shape for layer in init(jax.random.key(0), (1, 8, 2), max_delay=10)]
        [(1, 8), (8, 2)]
    """
    shapes, activations, biased = layer_settings(sizes, activation, output_activation, bias)
    limits = per_layer(max_delay, "max_delay", len(shapes))
    if any(is_traced(limit) or not 0 <= limit < math.inf for limit in limits):
        raise ValueError(
            f"max_delay is {max_delay}, but must be finite, at least 0 and not traced, "
            "since it sets the length of the delay lines."
        )
    floats = tuple(map(float, limits))
    arrays = _draw(as_key(key), shapes, floats, biased, dtype)
    return tuple(map(Layer, *arrays, floats, activations))


@jit("shapes", "limits", "biased", "dtype")
def _draw(key: Array, shapes: Shapes, limits: Any, biased: tuple[bool, ...], dtype: Any) -> Any:
    keys = jax.vmap(jax.random.split)(jax.random.split(key, len(shapes)))
    shares = draw_each(jax.random.uniform, keys[:, 1], shapes)
    delays = [limit * share.astype(dtype) for limit, share in zip(limits, shares, strict=True)]
    return random_weights(keys[:, 0], shapes, dtype), delays, zero_biases(shapes, biased, dtype)


@jit()
def to_fir(layers: Layers) -> tuple[fir.Layer, ...]:
    """The FIR network that computes the same, for unfolding it or for freeing all its taps.

    Examples:
        >>> layer = Layer(jnp.array([[2.0]]), jnp.array([[1.25]]), jnp.zeros(1), max_delay=2)
        >>> to_fir((layer,))[0].weights.ravel().tolist()
        [0.0, 1.5, 0.5, 0.0]
    """
    check_layers(layers)
    return tuple(fir.Layer(a.filters(), a.bias, a.activation, a.dilation) for a in layers)
