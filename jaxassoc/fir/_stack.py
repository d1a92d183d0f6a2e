"""What a layer of filters offers, and the checks on a stack of them."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, Protocol, Self, TypeAlias, TypeVar

import jax
import numpy as np
from jax import Array

from jaxassoc._core.inputs import as_count
from jaxassoc._temporal.activations import Activation, check_activation
from jaxassoc._temporal.signals import cast_like


class Layer(Protocol):
    """A pytree whose synapses are finite impulse responses, however it parametrises them."""

    @property
    def bias(self) -> Array:
        """Shape (outputs,)."""

    @property
    def activation(self) -> Activation:
        """The units' φ."""

    @property
    def shape(self) -> tuple[int, ...]:
        """(taps, inputs, outputs)."""

    def filters(self) -> Array:
        """The impulse responses, of that shape."""

    def reads(self) -> Array | None:
        """A mask of the taps that are read, or None for all. A NaN under the others is harmless."""

    def gradient(self, filters: Array, bias: Array) -> Self:
        """The gradient of the parameters, given those of the impulse responses and the bias."""

    def excitation(self, window: Array) -> Array:
        """V at one instant, from the inputs (..., taps, inputs), newest first."""

    def sent_back(self, deltas: Array) -> Array:
        """−∂E/∂x at one instant, from the δ (taps, outputs) of that instant and the later ones."""

    def instant_gradient(self, window: Array, delta: Array) -> Self:
        """The term of the gradient that one instant's inputs (taps, inputs) and δ give."""


Layers: TypeAlias = Sequence[Layer]
Stack = TypeVar("Stack", bound=Layers)


def layer_plan(
    sizes: Sequence[int], activation: Activation, output_activation: Activation
) -> tuple[tuple[tuple[int, int], ...], list[Activation]]:
    """The (inputs, outputs) of each layer, and their activations."""
    sizes = as_sizes(sizes)
    check_activation("activation", activation)
    check_activation("output_activation", output_activation)
    return tuple(pairwise(sizes)), [activation] * (len(sizes) - 2) + [output_activation]


def as_sizes(sizes: Sequence[int]) -> list[int]:
    """The units in each layer, from the inputs to the outputs."""
    if np.ndim(sizes) != 1 or len(sizes) < 2:
        raise ValueError(
            f"sizes is {sizes!r}, but must list the inputs, any hidden layers and the outputs, "
            "such as (1, 8, 1)."
        )
    return [as_count("each of sizes", size) for size in sizes]


def per_layer(name: str, value: Any, depth: int) -> list[Any]:
    """A setting that was given once, or once for each layer."""
    values = list(value) if np.ndim(value) else [value] * depth
    if len(values) != depth:
        raise ValueError(
            f"{name} has {len(values)} entries, but the network has {depth} layers of weights. "
            "Give one number, or one for each."
        )
    return values


def as_taps(taps: int | Sequence[int], depth: int) -> list[int]:
    """The taps of each layer."""
    return [as_count("taps", count) for count in per_layer("taps", taps, depth)]


def check_layers(layers: Layers) -> None:
    """Refuse what is not a single network whose layers fit each other."""
    if not (isinstance(layers, Sequence) and layers and all(hasattr(a, "filters") for a in layers)):
        raise ValueError(
            f"layers is a {type(layers).__name__}, but must be a tuple of layers, as init returns."
        )
    if any(isinstance(value, list | tuple) for layer in layers for value in vars(layer).values()):
        raise ValueError("layers hold lists, but must hold arrays. Convert them with jnp.asarray.")
    shapes = [layer.shape for layer in layers]
    if any(len(shape) != 3 for shape in shapes):
        raise ValueError(
            f"layers have filters of shapes {shapes}, but each must be (taps, inputs, outputs). "
            "Use jax.vmap for a stack of networks."
        )
    biases = [layer.bias.shape for layer in layers]
    outputs = [shape[2:] for shape in shapes]
    if biases != outputs or [shape[1:2] for shape in shapes[1:]] != outputs[:-1]:
        raise ValueError(
            f"layers have (taps, inputs, outputs) of {shapes} and biases of shapes {biases}. "
            "Give each output one bias, and one input in the next layer."
        )


def stack_like(model: Stack, layers: list[Any]) -> Stack:
    """New layers, in the container and the dtypes of the model."""
    return cast_like(jax.tree.unflatten(jax.tree.structure(model), jax.tree.leaves(layers)), model)


def receptive_field(layers: Layers) -> int:
    """How many input samples one output can depend on."""
    return 1 + sum(layer.shape[0] - 1 for layer in layers)
