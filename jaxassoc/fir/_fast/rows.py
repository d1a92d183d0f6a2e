"""A small FIR layer with a row for each unit. Long rows make the loops of one sample fast."""

from dataclasses import dataclass, field
from typing import Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import matmul
from jaxassoc._temporal.signals import plus_bias
from jaxassoc.fir._layers import Layer, Layers

MOST_WEIGHTS = 2**13  # beyond this, a layer is as fast in its own shape


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows(Layer):
    """A layer for on-line learning, whose weights are (outputs, taps · inputs)."""

    taps: int = field(default=1, metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        return self.taps, self.weights.shape[1] // self.taps, len(self.weights)

    def filters(self) -> Array:
        return self.weights.T.reshape(self.shape)

    def excitation(self, window: Array) -> Array:
        return plus_bias(matmul(self.weights, window.ravel()), self.bias)

    def sent_back(self, deltas: Array) -> Array:
        return matmul(deltas.T.ravel(), self.weights.reshape(-1, self.shape[1]))

    def instant_gradient(self, window: Array, delta: Array) -> Self:
        return self.gradient(jnp.outer(-delta, window.ravel()), -delta)


def as_rows(layers: Layers) -> list[Rows]:
    """The layers as rows, if they are small FIR layers with hidden units. Or else none."""
    if len(layers) > 1 and all(type(a) is Layer and a.weights.size <= MOST_WEIGHTS for a in layers):
        return [
            Rows(lax.collapse(a.weights, 0, 2).T, a.bias, a.activation, a.dilation, len(a.weights))
            for a in layers
        ]
    return []
