"""Checks and arithmetic that all temporal networks share. A signal is (..., time, channels)."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_float, float_dtype, shape_error
from jaxassoc._core.jax import matmul
from jaxassoc._core.scale import finite_or_nan

Tree = TypeVar("Tree")


def as_signal(x: ArrayLike, name: str) -> Array:
    """A signal of any number of channels, as floats."""
    if (x := as_float(x, name)).ndim < 2:
        remedy = f"Give a single channel its axis with {name}[..., None]."
        raise shape_error(name, x, "(..., time, channels)", remedy)
    return x


def check_signal(name: str, x: Array, channels: int) -> None:
    """Refuse what is not a signal with this many channels."""
    if x.ndim < 2 or x.shape[-1] != channels:
        remedy = (
            f"Give a single channel its axis with {name}[..., None]."
            if channels == 1
            else "Put time before channels, with one channel for each input of the network."
        )
        raise shape_error(name, x, f"(..., time, {channels})", remedy)


def check_sample(name: str, x: Array, channels: int) -> None:
    """Refuse what is not one sample with this many channels."""
    if x.shape[-1:] != (channels,):
        remedy = "Pass one sample, with its channels on the last axis even if there is only one."
        raise shape_error(name, x, f"(..., {channels})", remedy)


def check_targets(targets: Array, shape: tuple[int, ...]) -> None:
    """Refuse targets that are not shaped like the output, which would broadcast silently."""
    if targets.shape != shape:
        remedy = "Give one target for each output, with NaN wherever there is none."
        raise shape_error("targets", targets, str(shape), remedy)


def check_rows(targets: Any, shape: tuple[int, ...]) -> None:
    """Refuse targets, of any loss, that do not have a row for each sample of this (..., time)."""
    for leaf in jax.tree.leaves(targets):
        if leaf.shape[: len(shape)] != shape:
            expected = f"({', '.join(map(str, shape))}, ...)"
            raise shape_error("targets", leaf, expected, "Give one for each sample.")


def check_state(state: Any, expected: Any, source: str) -> None:
    """Refuse a state whose arrays are not shaped like the expected ones."""
    got, wanted = ([jnp.shape(a) for a in jax.tree.leaves(tree)] for tree in (state, expected))
    if got != wanted:
        raise ValueError(
            f"state has shapes {got}, but must have {wanted}. Start from {source}, "
            "or pass the state that the last call returned."
        )


def cast(tree: Tree, dtype: Any) -> Tree:
    """Every leaf as an array of this dtype."""
    return jax.tree.map(lambda a: jnp.asarray(a, dtype), tree)


def cast_like(tree: Tree, model: Any) -> Tree:
    """Every leaf in the floating dtype of the model's leaf, as gradients and loop states need."""
    return jax.tree.map(lambda a, b: a.astype(float_dtype(b)), tree, model)


def usable(params: Tree, dtype: Any) -> Tree:
    """Parameters in the dtype of a signal, with infinities as NaN."""
    return jax.tree.map(finite_or_nan, cast(params, dtype))


def spoil(y: Array, spoiled: Array) -> Array:
    """NaN where the mask says so. It is added, so that `jax.grad` does not pass over it."""
    return y + jnp.where(spoiled, jnp.nan, 0).astype(y.dtype)


def delayed(x: Array, lag: int, axis: int = -2) -> Array:
    """x(t − lag) along an axis, with zeros coming in. A negative lag looks ahead."""
    widths = [(0, 0, 0)] * x.ndim
    lag = max(-x.shape[axis], min(lag, x.shape[axis]))
    widths[axis] = (lag, -lag, 0)
    return lax.pad(x, jnp.zeros((), x.dtype), widths)


def shifts(x: Array, reach: int) -> Callable[[Any], Array]:
    """`delayed` as a function of a lag that may be traced, and lies between 0 and `reach`."""
    time = x.shape[-2]
    before, after = (max(0, min(n, time)) for n in (reach, -reach))
    padded = jnp.pad(x, [(0, 0)] * (x.ndim - 2) + [(before, after), (0, 0)])
    return lambda lag: lax.dynamic_slice_in_dim(padded, jnp.maximum(before - lag, 0), time, -2)


def count_recent(marked: Array, length: int) -> Array:
    """At each time, how many of the newest `length` samples are marked in any channel."""
    so_far = jnp.cumsum(marked.any(-1, keepdims=True), -2, jnp.int32)
    return so_far - delayed(so_far, length)


def pad_time(x: Array, length: int, fill: float = 0) -> Array:
    """A signal made up to this length."""
    widths = [(0, 0)] * (x.ndim - 2) + [(0, length - x.shape[-2]), (0, 0)]
    return jnp.pad(x, widths, constant_values=fill)


def affine(x: Array, weights: Array, bias: Array | None) -> Array:
    """The product x · weights + bias."""
    return plus_bias(matmul(x, weights), bias)


def plus_bias(v: Array, bias: Array | None) -> Array:
    """An excitation with its bias, if there is one."""
    return v if bias is None else v + jnp.broadcast_to(bias, v.shape)


def short_sum(a: Array) -> Array:
    """`a.sum()`, for the loops of one sample. XLA sums an axis longer than 32 in slow stages."""
    if not 32 < a.size <= 32**2:
        return a.sum()
    first, *others = jnp.pad(a.ravel(), (0, -a.size % 32)).reshape(-1, 32)
    return sum(others, first).sum()


def output_errors(y: Array, targets: Array) -> Array:
    """The errors e = d − y, and zero wherever the target d is NaN."""
    check_targets(targets, y.shape)
    targets = targets.astype(y.dtype)
    return jnp.where(jnp.isnan(targets), 0, finite_or_nan(targets) - y)


def half_square(errors: Array) -> Array:
    """E = ½ Σ e²."""
    return jnp.sum(jnp.square(errors)) / 2
