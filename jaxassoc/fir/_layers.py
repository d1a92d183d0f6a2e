"""The FIR multilayer perceptron: its layers, and how they start."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self, TypeAlias

import jax
from jax import Array, lax

from jaxassoc._core.inputs import as_key
from jaxassoc._core.jax import jit
from jaxassoc._temporal.activations import Activation
from jaxassoc._temporal.signals import affine, plus_bias, short_sum
from jaxassoc._temporal.weights import Shapes, random_weights, zero_biases
from jaxassoc.fir._stack import as_counts, layer_settings


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Layer:
    """One layer of FIR synapses: y(t) = φ(Σₗ x(t − l · dilation) weights[l] + bias).

    Attributes:
        weights: Shape (taps, inputs, outputs). `weights[l]` multiplies the input l taps ago.
        bias: Shape (outputs,), or None for a layer without.
        activation: The name of φ, or a function. It is static: it does not train.
        dilation: The samples from one tap to the next. It is static too.
    """

    weights: Array
    bias: Array | None
    activation: Activation = field(default="linear", metadata={"static": True})
    dilation: int = field(default=1, metadata={"static": True})

    @property
    def shape(self) -> tuple[int, ...]:
        """(taps, inputs, outputs)."""
        return self.weights.shape

    def filters(self) -> Array:
        """The impulse response of every synapse."""
        return self.weights

    def reads(self) -> None:
        """A mask of the taps that are read, or None for all: a NaN under others is harmless."""

    def gradient(self, filters: Array, bias: Array) -> Self:
        """The gradient of this layer, given those of its impulse responses and its bias."""
        return replace(self, weights=filters, bias=None if self.bias is None else bias)

    def excitation(self, window: Array) -> Array:
        """V at one instant, from the inputs (..., taps, inputs), newest first."""
        if self.shape == (*window.shape, 1):
            return plus_bias(short_sum(window * self.weights[..., 0])[None], self.bias)
        return affine(lax.collapse(window, -2), lax.collapse(self.weights, 0, 2), self.bias)

    def power(self, window: Array) -> Array:
        """The summed squares of what each unit reads from the inputs (taps, inputs)."""
        return short_sum(window**2)

    def sent_back(self, deltas: Array) -> Array:
        """−∂E/∂x at one instant, from the δ (taps, outputs) of that instant and the later ones."""
        return (self.weights * deltas[:, None]).sum((0, 2))

    def instant_gradient(self, window: Array, delta: Array) -> Self:
        """The term of the gradient that one instant's inputs (taps, inputs) and δ give."""
        return self.gradient(window[..., None] * -delta[None, None], -delta)


Layers: TypeAlias = tuple[Layer, ...]


def init(
    key: Array,
    sizes: Sequence[int],
    taps: int | Sequence[int],
    *,
    dilations: int | Sequence[int] = 1,
    bias: bool | Sequence[bool] = True,
    activation: Activation = "tanh",
    output_activation: Activation = "linear",
    dtype: Any = float,
) -> Layers:
    """A FIR network with random weights of variance 1 / (taps · inputs), and zero biases.

    Args:
        key: A JAX random key.
        sizes: The number of units in each layer, from the inputs to the outputs.
        taps: Coefficients in each synapse: one number, or one for each layer of weights.
        dilations: The samples from one tap to the next, likewise. With 1, 2, 4, … few reach far.
        bias: Whether the units have one, likewise. Without, `.bias` is None.
        activation: Of the hidden units: "tanh", "logistic", "relu", "softplus", "linear", or a
            function that acts on each element alone.
        output_activation: Of the output units.
        dtype: Of the parameters. By default float32, or float64 in JAX's x64 mode.

    Returns:
        A tuple of layers, each with `.weights` (taps, inputs, outputs) and `.bias`.

    Examples:
        >>> [layer.weights.shape for layer in init(jax.random.key(0), (1, 8, 2), taps=(5, 3))]
        [(5, 1, 8), (3, 8, 2)]
    """
    synapses, activations, biased = layer_settings(sizes, activation, output_activation, bias)
    counts = as_counts("taps", taps, len(synapses))
    shapes = tuple((n, *s) for n, s in zip(counts, synapses, strict=True))
    spacings = as_counts("dilations", dilations, len(shapes))
    return tuple(map(Layer, *_draw(as_key(key), shapes, biased, dtype), activations, spacings))


@jit("shapes", "biased", "dtype")
def _draw(key: Array, shapes: Shapes, biased: tuple[bool, ...], dtype: Any) -> tuple[Any, Any]:
    keys = jax.random.split(key, len(shapes))
    return random_weights(keys, shapes, dtype), zero_biases(shapes, biased, dtype)
