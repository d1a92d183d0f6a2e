"""The random numbers that networks start from."""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

Shapes: TypeAlias = tuple[tuple[int, ...], ...]


def draw_each(draw: Callable[..., Array], keys: Array, shapes: Shapes) -> list[Array]:
    """`draw(key, shape, float32)` for each key and shape, as one draw: each is slow to compile."""
    most = max(map(math.prod, shapes))
    rows = jax.vmap(lambda key: draw(key, (most,), jnp.float32))(keys)
    return [row[: math.prod(shape)].reshape(shape) for row, shape in zip(rows, shapes, strict=True)]


def random_weights(keys: Array, shapes: Shapes, dtype: Any) -> list[Array]:
    """Normal weights of variance 1 / fan-in. A key gives the same ones in every dtype."""
    if not jnp.issubdtype(dtype, jnp.floating):
        raise ValueError(f"dtype is {jnp.dtype(dtype)}, but must be real and floating, as float32.")
    normals = draw_each(jax.random.normal, keys, shapes)
    return [(w * max(math.prod(w.shape[:-1]), 1) ** -0.5).astype(dtype) for w in normals]


def zero_biases(shapes: Shapes, biased: tuple[bool, ...], dtype: Any) -> list[Array | None]:
    """Zeros for each layer's outputs, or None where it has no bias."""
    return [jnp.zeros(s[-1], dtype) if b else None for s, b in zip(shapes, biased, strict=True)]
