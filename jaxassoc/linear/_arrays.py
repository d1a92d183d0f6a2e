"""The arguments that the functions of `linear` share."""

from typing import Any

import jax
from jax import Array

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, as_array, check_representable, shape_error


def as_matrix(x: ArrayLike, name: str) -> Array:
    """A matrix with at least one entry."""
    x = as_array(x, name)
    if x.ndim != 2 or x.size == 0:
        remedy = "Give at least one row and one column, and use jax.vmap for many matrices."
        raise shape_error(name, x, "(rows, columns)", remedy)
    check_representable(name, x)
    return x


def as_system(x: ArrayLike, y: ArrayLike) -> tuple[Array, Array]:
    """The two sides of XW = Y."""
    x, y = as_matrix(x, "x"), as_array(y, "y")
    if y.ndim not in (1, 2) or len(y) != len(x):
        expected = f"({len(x)},) or ({len(x)}, outputs)"
        raise shape_error("y", y, expected, "Give one row of y for each row of x.")
    check_representable("y", y)
    return x, y


def as_tolerance(value: Any, name: str) -> Any:
    """A setting from 0 up, or None for the default."""
    return None if value is None else inputs.as_setting(value, name, 0)


def floats(*arrays: Any) -> Any:
    """The arrays in their common float dtype. None stays as it is."""
    dtype = inputs.float_dtype(*jax.tree.leaves(arrays))
    return jax.tree.map(lambda a: a.astype(dtype), arrays)
