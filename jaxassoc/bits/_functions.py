"""The public functions of `bits`."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import (
    ArrayLike,
    as_array,
    as_count,
    as_key,
    broadcasts_to,
    check_range,
    float_dtype,
    is_traced,
    shape_error,
)
from jaxassoc._core.jax import einsum, jit
from jaxassoc._core.reduce import together, total
from jaxassoc.bits._packed import num_words, random_subsets, unpack
from jaxassoc.bits._twovalued import (
    are_two_values,
    as_bits,
    checked,
    extremes,
    nan_unless,
    read,
    recode,
    signs,
)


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


def random(key: Array, shape: int | Sequence[int]) -> Array:
    """Independent, equally likely ±1 bits, in float32.

    Examples:
        >>> random(jax.random.key(0), (3, 100)).shape
        (3, 100)
    """
    sizes: Any = shape if np.ndim(shape) else (shape,)
    return _random_signs(as_key(key), tuple(as_count("shape", size, minimum=0) for size in sizes))


@jit("shape")
def _random_signs(key: Array, shape: tuple[int, ...]) -> Array:
    *batch, units = shape or (1,)
    words = jax.random.bits(key, (*batch, num_words(units)), jnp.uint32)
    return unpack(words, units, jnp.float32).reshape(shape)


def corrupt(key: Array, x: ArrayLike, flips: ArrayLike) -> Array:
    """Flip exactly `flips` bits of each row, chosen uniformly and afresh for each row.

    Args:
        key: A random key.
        x: Two-valued rows, shape (..., units).
        flips: A whole number from 0 to units, or one for each row. It may be traced.

    Returns:
        The damaged rows, as ±1.

    Examples:
        >>> x = jnp.ones((2, 100))
        >>> hamming(x, corrupt(jax.random.key(0), x, 7)).tolist()
        [7.0, 7.0]
    """
    x, flips = _as_rows(x, "x"), as_array(flips, "flips")
    check_range("flips", flips, 0, x.shape[-1])
    if not is_traced(flips) and np.any(np.asarray(flips) % 1):
        raise ValueError(f"flips is {flips}, but must count bits. Use round(share * units).")
    rows = x.shape[:-1]
    if not broadcasts_to(flips.shape, rows):
        raise shape_error("flips", flips, f"() or {rows}", "Give one number, or one for each row.")
    return checked(*_corrupt(as_key(key), x, flips), rows={"x": x})


@jit()
def _corrupt(key: Array, x: Array, flips: Array) -> tuple[Array, Array]:
    on, valid = read(x, by_row=True)
    units = x.shape[-1]
    flips = jnp.broadcast_to(flips.astype(jnp.float32), x.shape[:-1])
    possible = (flips >= 0) & (flips <= units) & (flips % 1 == 0)
    chosen = random_subsets(key, jnp.where(possible, flips, 0).astype(jnp.uint32), units)
    damaged = signs(on, float_dtype(x)) * -unpack(chosen, units, float_dtype(x))
    return nan_unless(valid & possible, damaged), valid.all()


def hamming(a: ArrayLike, b: ArrayLike) -> Array:
    """The number of bits that differ, (n − a · b)/2, along the last axis. The others broadcast.

    Examples:
        >>> hamming([[1, 1, 0], [0, 0, 0]], [1, -1, -1]).tolist()
        [1.0, 1.0]
    """
    a, b = _as_rows(a, "a"), _as_rows(b, "b")
    if a.shape[-1] != b.shape[-1]:
        raise shape_error("b", b, f"(..., {a.shape[-1]})", "Compare rows of equal length.")
    try:
        lax.broadcast_shapes(a.shape, b.shape)
    except ValueError:
        expected = f"broadcastable with {a.shape}"
        raise shape_error("b", b, expected, "For all pairs, use hamming(a[:, None], b).") from None
    return checked(*_hamming(a, b), rows={"a": a, "b": b})


@jit()
def _hamming(a: Array, b: Array) -> tuple[Array, Array]:
    dtype, ndim = float_dtype(a, b), max(a.ndim, b.ndim)
    a, b = (jnp.array(x, float_dtype(x), ndmin=ndim) for x in (a, b))
    if np.broadcast_shapes(a.shape, b.shape) not in (a.shape, b.shape):  # all pairs: a product
        (a, a_valid), (b, b_valid) = read(a, by_row=True), read(b, by_row=True)
        distance = (a.shape[-1] - einsum("...i,...i->...", signs(a, dtype), signs(b, dtype))) / 2
        valid = a_valid & b_valid
    else:
        a, b = jnp.broadcast_arrays(a, b)
        distance, *ends = together([total((a > 0) != (b > 0)), *extremes(a), *extremes(b)])
        valid = are_two_values(*ends[:4]) & are_two_values(*ends[4:])
    return nan_unless(valid, distance.astype(dtype)), valid.all()


def _as_rows(x: ArrayLike, name: str) -> Array:
    x = as_bits(x, name)
    if x.ndim == 0 or x.shape[-1] == 0:
        raise shape_error(name, x, "(..., units)", "Give at least one bit, along the last axis.")
    return x
