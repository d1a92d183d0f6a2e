"""A small FIR layer as one matrix, whose long rows make the loops of one sample fast."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import matmul
from jaxassoc._temporal.activations import Activation
from jaxassoc._temporal.signals import short_sum
from jaxassoc.fir._layers import Layers

MOST_WEIGHTS = 2**13  # beyond this, a layer is as fast in its own shape
LONGEST_PLAIN_SUM = 32  # XLA makes one row's product a sum, and takes a longer one in slow stages


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Rows:
    """What on-line learning needs of a layer. `weights` has a row per unit: taps, then bias."""

    weights: Array
    shape: tuple[int, ...] = field(metadata={"static": True})
    activation: Activation = field(metadata={"static": True})
    dilation: int = field(metadata={"static": True})

    @property
    def bias(self) -> Array:
        """As in `Layer`."""
        return self.weights[:, -1]

    def filters(self) -> Array:
        """The impulse response of every synapse."""
        return self.weights[:, :-1].T.reshape(self.shape)

    def excitation(self, window: Array) -> Array:
        """As in `Layer`."""
        if len(self.weights) == 1 and max(window.shape) <= LONGEST_PLAIN_SUM:
            return (self.weights[0, :-1].reshape(window.shape) * window).sum() + self.bias
        return matmul(self.weights, _with_one(window))

    def power(self, window: Array) -> Array:
        """As in `Layer`."""
        return short_sum(window**2)

    def sent_back(self, deltas: Array) -> Array:
        """As in `Layer`."""
        taps, inputs, outputs = self.shape
        # As a plain sum, this reads the rows where they lie. A product would first transpose them.
        by_unit = self.weights[:, :-1].reshape(outputs, taps, inputs)
        return (by_unit * deltas.T[:, :, None]).sum((0, 1))

    def instant_gradient(self, window: Array, delta: Array) -> Self:
        """As in `Layer`."""
        return replace(self, weights=jnp.outer(-delta, _with_one(window)))


def suits_rows(layers: Layers) -> bool:
    """Whether a network has hidden units, biases, and few weights, which are its taps."""
    taps = all(a.reads() is None and a.bias is not None for a in layers)
    small = all(math.prod(a.shape) <= MOST_WEIGHTS for a in layers)
    narrow = all(a.shape[2] <= LONGEST_PLAIN_SUM for a in layers[1:])
    return len(layers) > 1 and taps and small and narrow


def to_rows(layer: Any) -> Rows:
    """The matrix of a layer."""
    columns = jnp.concatenate([lax.collapse(layer.filters(), 0, 2), layer.bias[None]])
    return Rows(columns.T, layer.shape, layer.activation, layer.dilation)


def from_rows(model: Any, rows: Rows) -> Any:
    """A layer like the model, with these parameters."""
    return replace(model, weights=rows.filters(), bias=rows.bias)


def _with_one(window: Array) -> Array:
    return jnp.pad(window.ravel(), (0, 1), constant_values=1)
