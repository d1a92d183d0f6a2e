"""Working through many rows a block at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.sharding import devices_under

MOST_ROWS_SCANNED = 2**15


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


def scan_blocks(
    function: Callable[[Any, Any], Any], carry: Any, rows: Any, blank: Array, unroll: int
) -> Any:
    """`lax.scan`, for very many cheap steps, whose outputs stack to an array like `blank`.

    XLA may share the writing of one row of a large output among threads, at each step. The outputs
    of a block are too small for that.
    """
    count, scan = len(blank), partial(lax.scan, function, unroll=unroll)
    if count <= MOST_ROWS_SCANNED:
        return scan(carry, rows)
    size = MOST_ROWS_SCANNED // 8
    blocks, rest = divmod(count, size)

    def run(length: int, block: Any, before: tuple[Any, Array]) -> tuple[Any, Array]:
        part = jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, block * size, length), rows)
        carry, outputs = scan(before[0], part)
        return carry, lax.dynamic_update_slice_in_dim(before[1], outputs, block * size, 0)

    return run(rest, blocks, lax.fori_loop(0, blocks, partial(run, size), (carry, blank)))
