"""The layers of a FIR network: how they start, and the checks on a stack of them."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, Self, TypeAlias, TypeVar

import jax
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import as_count, as_key, check_option
from jaxassoc._core.jax import jit
from jaxassoc._temporal.activations import Activation, check_activation
from jaxassoc._temporal.arguments import check_signal
from jaxassoc._temporal.signals import affine, cast_like, plus_bias, short_sum
from jaxassoc._temporal.weights import Shapes, random_weights, zero_biases

Layers: TypeAlias = Sequence[Any]
"""Dataclasses with the members of `Layer`, however they parametrise their filters."""

Stack = TypeVar("Stack", bound=Layers)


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

    def reads(self) -> Any:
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
) -> tuple[Layer, ...]:
    """A tuple of layers, with random weights of variance 1 / (taps · inputs) and zero biases.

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

    Examples:
        >>> [layer.weights.shape for layer in init(jax.random.key(0), (1, 8, 2), taps=(5, 3))]
        [(5, 1, 8), (3, 8, 2)]
    """
    synapses, activations, biased = layer_settings(sizes, activation, output_activation, bias)
    counts = as_counts(taps, "taps", len(synapses))
    shapes = tuple((n, *s) for n, s in zip(counts, synapses, strict=True))
    spacings = as_counts(dilations, "dilations", len(shapes))
    return tuple(map(Layer, *_draw(as_key(key), shapes, biased, dtype), activations, spacings))


@jit("shapes", "biased", "dtype")
def _draw(key: Array, shapes: Shapes, biased: tuple[bool, ...], dtype: Any) -> tuple[Any, Any]:
    keys = jax.random.split(key, len(shapes))
    return random_weights(keys, shapes, dtype), zero_biases(shapes, biased, dtype)


def layer_settings(
    sizes: Sequence[int], activation: Activation, output_activation: Activation, bias: Any
) -> tuple[tuple[tuple[int, int], ...], list[Activation], tuple[bool, ...]]:
    """The (inputs, outputs) of each layer, their activations, and which have a bias."""
    sizes = as_sizes(sizes)
    check_activation("activation", activation, sizes[1])
    check_activation("output_activation", output_activation, sizes[-1])
    biased = per_layer(bias, "bias", len(sizes) - 1)
    for value in biased:
        check_option("bias", value, (True, False))
    activations = [activation] * (len(sizes) - 2) + [output_activation]
    return tuple(pairwise(sizes)), activations, tuple(map(bool, biased))


def as_sizes(sizes: Sequence[int]) -> list[int]:
    """The units in each layer, from the inputs to the outputs."""
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise ValueError(
            f"sizes is {sizes!r}, but must list the inputs, any hidden layers and the outputs, "
            "such as (1, 8, 1)."
        )
    return [as_count(size, "each of sizes") for size in sizes]


def per_layer(value: Any, name: str, depth: int) -> list[Any]:
    """A setting that was given once, or once for each layer."""
    values = list(value) if np.ndim(value) else [value] * depth
    if len(values) != depth:
        raise ValueError(
            f"{name} has {len(values)} entries, but the network has {depth} layers of weights. "
            "Give one number, or one for each."
        )
    return values


def as_counts(value: int | Sequence[int], name: str, depth: int) -> list[int]:
    """The taps or the dilation of each layer."""
    return [as_count(count, name) for count in per_layer(value, name, depth)]


def check_layers(layers: Layers) -> None:
    """Refuse what is not a single network whose layers fit each other."""
    if not (isinstance(layers, Sequence) and layers and all(hasattr(a, "filters") for a in layers)):
        raise ValueError(
            f"layers is a {type(layers).__name__}, but must be a tuple of layers, as init returns."
        )
    if any(isinstance(value, list | tuple) for layer in layers for value in vars(layer).values()):
        raise ValueError("layers hold lists, but must hold arrays. Convert them with jnp.asarray.")
    if any(np.iscomplexobj(leaf) for leaf in jax.tree.leaves(layers)):
        raise ValueError("layers are complex, but must be real. Give each part its own channel.")
    for layer in layers:
        as_count(layer.dilation, "a layer's dilation")
    shapes = [layer.shape for layer in layers]
    if any(len(shape) != 3 for shape in shapes):
        raise ValueError(
            f"layers have filters of shapes {shapes}, but each must be (taps, inputs, outputs). "
            "Use jax.vmap for a stack of networks."
        )
    biases = [layer.shape[2:] if layer.bias is None else layer.bias.shape for layer in layers]
    outputs = [shape[2:] for shape in shapes]
    if biases != outputs or [shape[1:2] for shape in shapes[1:]] != outputs[:-1]:
        raise ValueError(
            f"layers have (taps, inputs, outputs) of {shapes} and biases of shapes {biases}. "
            "Give each output one bias, and one input in the next layer."
        )


def check_input(layers: Layers, x: Array) -> None:
    """Refuse a signal that this network cannot take."""
    check_layers(layers)
    check_signal("x", x, layers[0].shape[1])


def stack_like(model: Stack, layers: list[Any]) -> Stack:
    """New layers, in the container and the dtypes of the model."""
    return cast_like(jax.tree.unflatten(jax.tree.structure(model), jax.tree.leaves(layers)), model)


def span(layer: Layer) -> int:
    """The lag of a layer's last tap."""
    return (layer.shape[0] - 1) * layer.dilation


def receptive_field(layers: Layers) -> int:
    """How far back one output reaches, in samples: 1 + Σ (taps − 1) · dilation.

    Examples:
        >>> receptive_field(init(jax.random.key(0), (1, 8, 2), taps=(5, 3)))
        7
    """
    check_layers(layers)
    return 1 + sum(map(span, layers))
