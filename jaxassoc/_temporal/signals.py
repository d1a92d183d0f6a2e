"""Arithmetic that all temporal networks share. A signal is (..., time, channels)."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import float_dtype
from jaxassoc._core.jax import matmul
from jaxassoc._core.scale import finite_or_nan

Tree = TypeVar("Tree")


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
