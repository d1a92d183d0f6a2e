"""Working through many rows a block at a time."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.sharding import devices_under


def map_blocks(function: Callable[[Any], Any], rows: Any, most: int) -> Any:
    """Apply a row-wise `function` of pytrees to at most `most` rows at a time.

    All blocks have one size, so it compiles once. Each takes every so-many-th row, so that rows
    that are spread over devices stay so within a block.
    """
    count = len(jax.tree.leaves(rows)[0])
    if count <= most:
        return function(rows)
    fewest, devices = -(-count // most), devices_under(jax.tree.leaves(rows)[0])
    # Blocks that divide the rows exactly, on each device too, need no padding and no exchange.
    exact = (b for b in range(fewest, 2 * fewest + 1) if count % (b * devices) == 0)
    blocks = next(exact, fewest)
    size = -(-count // blocks)

    def split(a: Array) -> Array:
        if spare := size * blocks - count:
            a = jnp.concatenate([a, a[:spare]])
        return a.reshape(size, blocks, *a.shape[1:]).swapaxes(0, 1)

    def join(a: Array) -> Array:
        return a.swapaxes(0, 1).reshape(size * blocks, *a.shape[2:])[:count]

    return jax.tree.map(join, lax.map(function, jax.tree.map(split, rows)))
