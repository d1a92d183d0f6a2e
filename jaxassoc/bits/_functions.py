"""The public functions of `bits`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.columns import columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, as_key, check_shape, float_dtype, shape_error
from jaxassoc._core.jax import einsum, jit
from jaxassoc._core.reduce import together, total
from jaxassoc.bits import _twovalued
from jaxassoc.bits._packed import WORD, random_subsets, unpack
from jaxassoc.bits._twovalued import checked, extremes, nan_unless, read, recode, signs


def bipolar(x: ArrayLike) -> Array:
    """Two-valued data in any coding, as ±1 floats.

    Examples:
        >>> bipolar([0, 255, 255]).tolist()
        [-1.0, 1.0, 1.0]
    """
    return recode(x, "x")


def binary(x: ArrayLike) -> Array:
    """Two-valued data in any coding, as 0/1 floats.

    Examples:
        >>> binary([-1, 1, 1]).tolist()
        [0.0, 1.0, 1.0]
    """
    return recode(x, "x", off=0)


def random(key: Array, shape: int | Sequence[int], *, activity: float | Array = 0.5) -> Array:
    """Independent ±1 bits in float32, each of which is on with probability `activity`.

    For rows with exactly k bits on, use `corrupt(key, np.zeros(shape), k)`.

    Examples:
        >>> random(jax.random.key(0), (3, 100)).shape
        (3, 100)
    """
    activity = inputs.as_setting(activity, "activity", 0, 1)
    fair = not inputs.is_traced(activity) and activity == 0.5
    return _random_signs(as_key(key), inputs.as_shape(shape, "shape"), None if fair else activity)


@jit("shape")
def _random_signs(key: Array, shape: tuple[int, ...], activity: Any) -> Array:
    if activity is not None:
        on = jax.random.uniform(key, shape, jnp.float32) < jnp.float32(activity)
        return nan_unless((activity >= 0) & (activity <= 1), signs(on, jnp.float32))
    *batch, units = shape or (1,)
    words = jax.random.bits(key, (*batch, -(-units // WORD)), jnp.uint32)
    return unpack(words, units, jnp.float32).reshape(shape)


def corrupt(key: Array, x: ArrayLike, flips: ArrayLike) -> Array:
    """Rows (..., units) as ±1, each with exactly `flips` bits flipped, chosen uniformly and afresh.

    `flips` is a whole number from 0 to units, or one for each row. It may be traced.

    Examples:
        >>> x = jnp.ones((2, 100))
        >>> hamming(x, corrupt(jax.random.key(0), x, 7)).tolist()
        [7.0, 7.0]
    """
    x = _as_rows(x, "x")
    flips = _twovalued.as_counts(flips, "flips", 0, x)
    return checked(*_corrupt(as_key(key), x, flips), {"x": x})


@jit()
def _corrupt(key: Array, x: Array, flips: Array) -> tuple[Array, Array]:
    (on, valid), (flips, possible) = read(x, by_row=True), _twovalued.read_counts(flips, 0, x)
    damaged = signs(on ^ random_subsets(key, flips, jnp.ones(x.shape[-1], bool)), float_dtype(x))
    return nan_unless(valid & possible, damaged), valid.all()


def hamming(a: ArrayLike, b: ArrayLike) -> Array:
    """The number of bits that differ, (n − a · b)/2, along the last axis. The others broadcast.

    Examples:
        >>> hamming([[1, 1, 0], [0, 0, 0]], [1, -1, -1]).tolist()
        [1.0, 1.0]
    """
    a, b = _as_rows(a, "a"), _as_rows(in_order(b, columns_of(a), "b"), "b")
    check_shape("b", b, (..., a.shape[-1]), "Compare rows of equal length.")
    try:
        lax.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        expected = f"broadcastable with {a.shape}"
        raise shape_error("b", b, expected, "For all pairs, use hamming(a[:, None], b).") from None
    return checked(*_hamming(a, b), {"a": a, "b": b})


def _distance(a: Array, b: Array) -> Array:
    """The Hamming distance of ±1 vectors, (n − a·b)/2 (Rojas, chapter 12)."""
    return (a.shape[-1] - einsum("...i,...i->...", a, b)) / 2


@jit()
def _hamming(a: Array, b: Array) -> tuple[Array, Array]:
    dtype, ndim = float_dtype(a, b), max(a.ndim, b.ndim)
    a, b = (jnp.array(x, float_dtype(x), ndmin=ndim) for x in (a, b))
    if np.broadcast_shapes(a.shape, b.shape) not in (a.shape, b.shape):  # all pairs: a product
        (a, a_valid), (b, b_valid) = read(a, by_row=True), read(b, by_row=True)
        distance = _distance(signs(a, dtype), signs(b, dtype))
        valid = a_valid & b_valid
    else:
        a, b = jnp.broadcast_arrays(a, b)
        distance, *ends = together([total((a > 0) != (b > 0)), *extremes(a), *extremes(b)])
        valid = _twovalued.are_two_values(*ends[:4]) & _twovalued.are_two_values(*ends[4:])
    return nan_unless(valid, distance.astype(dtype)), valid.all()


def _as_rows(x: ArrayLike, name: str) -> Array:
    x = _twovalued.as_bits(x, name)
    if x.ndim == 0 or x.shape[-1] == 0:
        raise shape_error(name, x, "(..., units)", "Give at least one bit, along the last axis.")
    return x
