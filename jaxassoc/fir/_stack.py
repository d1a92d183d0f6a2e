"""The settings of a stack of layers, and the checks on it."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, TypeAlias, TypeVar

import jax
import numpy as np

from jaxassoc._core.inputs import as_count, check_option
from jaxassoc._temporal.activations import Activation, check_activation
from jaxassoc._temporal.signals import cast_like

Layer: TypeAlias = Any
"""A dataclass with the members of `fir.Layer`, however it parametrises its filters."""

Layers: TypeAlias = Sequence[Layer]
Stack = TypeVar("Stack", bound=Layers)


def layer_settings(
    sizes: Sequence[int], activation: Activation, output_activation: Activation, bias: Any
) -> tuple[tuple[tuple[int, int], ...], list[Activation], tuple[bool, ...]]:
    """The (inputs, outputs) of each layer, their activations, and which have a bias."""
    sizes = as_sizes(sizes)
    check_activation("activation", activation, sizes[1])
    check_activation("output_activation", output_activation, sizes[-1])
    biased = per_layer("bias", bias, len(sizes) - 1)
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


def as_counts(name: str, value: int | Sequence[int], depth: int) -> list[int]:
    """The taps or the dilation of each layer."""
    return [as_count(name, count) for count in per_layer(name, value, depth)]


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
        as_count("a layer's dilation", layer.dilation)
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


def stack_like(model: Stack, layers: list[Any]) -> Stack:
    """New layers, in the container and the dtypes of the model."""
    return cast_like(jax.tree.unflatten(jax.tree.structure(model), jax.tree.leaves(layers)), model)


def span(layer: Layer) -> int:
    """The lag of a layer's last tap."""
    return (layer.shape[0] - 1) * layer.dilation


def receptive_field(layers: Layers) -> int:
    """How far back one output reaches, in samples: 1 + Σ (taps − 1) · dilation.

    Examples:
        >>> from jaxassoc import fir
        >>> receptive_field(fir.init(jax.random.key(0), (1, 8, 2), taps=(5, 3)))
        7
    """
    check_layers(layers)
    return 1 + sum(map(span, layers))
