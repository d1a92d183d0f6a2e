"""Unfolding in time: a FIR network as a static one, with copies of units in place of delays.

It follows Haykin, chapter 13. The equation is `unfolded_synapses` in `_equations.py`.
"""

import math
import operator
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_float, check_option, check_shape
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.losses import error_signal, squared_error
from jaxassoc._temporal.signals import cast_like, usable
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._layers import Layer, Layers, as_counts, as_sizes, check_layers


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Unfolded:
    """A static network, from one receptive field of input to the present output.

    Attributes:
        copies: The layers, with a first axis of copies: `copies[k].weights[c]` is a copy of the
            shared `layers[k].weights`, and likewise `.bias`.
        direction: "forward" or "backward".
    """

    copies: tuple[Layer, ...]
    direction: str = field(metadata={"static": True})

    @property
    def num_weights(self) -> int:
        """The number of connections. Biases are not counted."""
        return sum(math.prod(layer.weights.shape[-4:]) for layer in self.copies)

    @property
    def lags(self) -> tuple[np.ndarray, ...]:
        """For each layer, how many steps ago each copy stands for: shape (copies,)."""
        lags = [np.zeros(1, int)]
        for layer in self.copies[:0:-1]:
            read = _read(layer, lags[0]).ravel()
            lags.insert(0, np.unique(read) if self.direction == "forward" else read)
        return tuple(lags)

    @property
    def sources(self) -> tuple[np.ndarray, ...]:
        """For each layer, what feeds each tap of each copy: shape (copies, taps).

        That is a copy in the layer below or, for the first layer, a row of the window.
        """
        lags = self.lags
        first, *others = map(_read, self.copies, lags)
        if self.direction == "forward":
            return first, *map(np.searchsorted, lags, others)
        return first, *(np.arange(read.size).reshape(read.shape) for read in others)


def unfolded_size(
    sizes: Sequence[int],
    taps: int | Sequence[int],
    direction: str,
    *,
    dilations: int | Sequence[int] = 1,
) -> int:
    """The number of weights that `unfold` would make of `init`'s network, without making them.

    Examples:
        >>> [unfolded_size((5, 5, 5, 1), 11, way) for way in ("forward", "backward")]
        [8855, 36355]
    """
    sizes = as_sizes(sizes)
    taps = as_counts(taps, "taps", len(sizes) - 1)
    copies = _count_copies(taps, as_counts(dilations, "dilations", len(taps)), direction)
    return sum(map(math.prod, zip(copies, taps, sizes[:-1], sizes[1:], strict=True)))


@jit("direction", "max_weights", max_weights=as_count)
def unfold(layers: Layers, direction: str, *, max_weights: int = 2**27) -> Unfolded:
    """Replace the delays of a FIR network by copies of its units, for `apply_unfolded`.

    "forward" keeps one copy of a unit for each time at which it is needed, and grows as delays ×
    weights. "backward" gives each tap its own copy of all below it, and grows geometrically with
    depth. More than `max_weights` are refused before anything is allocated.

    Examples:
        >>> from jaxassoc import fir
        >>> layers = fir.init(jax.random.key(0), (2, 2, 2, 1), taps=3)
        >>> unfold(layers, "forward").num_weights, unfold(layers, "backward").num_weights
        (102, 150)
    """
    check_layers(layers)
    if not all(isinstance(layer, Layer) for layer in layers):
        raise ValueError("layers must be FIR layers. Convert learned delays with delay.to_fir.")
    taps, inputs, outputs = zip(*(layer.shape for layer in layers), strict=True)
    dilations = [layer.dilation for layer in layers]
    size = unfolded_size((inputs[0], *outputs), taps, direction, dilations=dilations)
    if size > max_weights:
        raise ValueError(
            f"The {direction} unfolding has {size:,} weights, but the limit is {max_weights:,}. "
            "Raise max_weights, unfold forward, or use temporal_backprop, which needs no copies."
        )
    counts = zip(layers, _count_copies(taps, dilations, direction), strict=True)
    copies = (jax.tree.map(partial(lax.broadcast, sizes=(n,)), layer) for layer, n in counts)
    return Unfolded(tuple(copies), direction)


@jit()
def fold(grads: Unfolded) -> Layers:
    """The gradient of the shared weights: the sum of the gradients of their copies.

    Examples:
        >>> from jaxassoc import fir
        >>> net = unfold(fir.init(jax.random.key(0), (1, 1, 1), taps=2), "forward")
        >>> [layer.bias.item() for layer in fold(jax.tree.map(jnp.ones_like, net))]
        [2.0, 1.0]
    """
    _check_unfolded("grads", grads)
    return jax.tree.map(lambda copies: copies.sum(0), grads.copies)


@jit(windows=as_float)
def apply_unfolded(net: Unfolded, windows: ArrayLike) -> Array:
    """The output of an unfolded network, which is the FIR network's once its delay lines are full.

    `windows` is (..., receptive field, inputs), as from `fir.windows`; the output (..., outputs).

    Examples:
        >>> synapse = Layer(jnp.array([1.0, 2.0]).reshape(2, 1, 1), jnp.zeros(1))
        >>> apply_unfolded(unfold((synapse, synapse), "backward"), [[0], [1], [0]]).item()
        4.0
    """
    return _forward(net, windows)[0]


@jit(windows=as_float, targets=as_float)
def backprop_unfolded(
    net: Unfolded, windows: ArrayLike, targets: ArrayLike
) -> tuple[Array, Unfolded]:
    """The error E = ½ Σ (d − y)² and its gradient for each copy, by ordinary backpropagation.

    `windows` is as in `apply_unfolded`, and `targets` (..., outputs), NaN where there is none. The
    gradient is shaped like `net`, and `fold` makes it that of the shared weights. The equation is
    `unfolded_synapses` in `fir/_equations.py`.

    Examples:
        >>> silent = Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1))
        >>> error, grads = backprop_unfolded(unfold((silent,), "forward"), [[2], [1]], [3])
        >>> error.item(), fold(grads)[0].weights.ravel().tolist()
        (4.5, [-6.0, -3.0])
    """
    if windows.shape[:-2] == targets.shape[:-1] and targets.ndim:
        # As in temporal_backprop, a gap is harmless unless an output that reads it has a target.
        windows = jnp.where(jnp.isnan(targets).all(-1)[..., None, None], 0, windows)
    y, kept = _forward(net, windows)
    error, errors = error_signal(squared_error, y, targets)
    _, grads = equations.backward(kept, errors[..., None, :])
    return error, cast_like(replace(net, copies=tuple(grads)), net)


def _read(copies: Layer, lags: np.ndarray) -> np.ndarray:
    """The lag that each tap of each copy reads: shape (copies, taps)."""
    return np.add.outer(lags, copies.dilation * np.arange(copies.weights.shape[-3]))


def _count_copies(taps: Sequence[int], dilations: Sequence[int], direction: str) -> list[int]:
    check_option("direction", direction, ("forward", "backward"))
    if direction == "backward":
        return [math.prod(taps[k + 1 :]) for k in range(len(taps))]
    needed = [1]  # for each layer, a bit for each lag at which it is needed
    for count, r in zip(taps[:0:-1], dilations[:0:-1], strict=True):
        needed.insert(0, reduce(operator.or_, (needed[0] << tap * r for tap in range(count))))
    return [lags.bit_count() for lags in needed]


def _check_unfolded(name: str, net: Unfolded) -> None:
    if not isinstance(net, Unfolded) or net.copies[0].weights.ndim != 4:
        raise ValueError(f"{name} must be one network as unfold gives. Use jax.vmap for a stack.")


def _forward(net: Unfolded, windows: Array) -> tuple[Array, list[Any]]:
    """The output, and what each layer's backward pass needs."""
    _check_unfolded("net", net)
    field, inputs = int(net.sources[0].max()) + 1, net.copies[0].weights.shape[2]
    remedy = f"Cut a signal into windows with fir.windows(x, {field})."
    check_shape("windows", windows, (..., field, inputs), remedy)
    copies, y = usable(net.copies, windows.dtype), finite_or_nan(windows)
    y, kept = equations.forward(copies, y, equations.unfolded_synapses, net.sources)
    return y[..., 0, :], kept
