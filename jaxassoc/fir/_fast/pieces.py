"""Large jobs in pieces, which bounds the memory and keeps a CPU's work in its cache."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax


class Cut(NamedTuple):
    """Pieces of the recordings (axis 0) or of time (axis 1).

    A piece of time starts `overlap` samples early, to fill the delay lines. A batch of small
    products runs on one core, so two pieces `together` keep a second busy.
    """

    pieces: int = 1
    axis: int = 0
    overlap: int = 0
    together: int = 2

    def sizes(self, recordings: int, time: int) -> list[int]:
        """The recordings and the time in one piece."""
        sizes = [recordings, time]
        sizes[self.axis] = self.overlap - (self.overlap - sizes[self.axis]) // self.pieces
        return sizes


def joined(function: Callable[[Array], Array], cut: Cut, x: Array) -> Array:
    """The signal `function(x)`, piece by piece."""
    if cut.pieces == 1:
        return function(x)
    y = _map(lambda _, piece: function(piece), cut, [x], [0])
    if cut.axis == 0:
        y = lax.collapse(y, 0, 2)
    else:
        y = jnp.concatenate([y[0], lax.collapse(y[1:, :, cut.overlap :].swapaxes(0, 1), 1, 3)], 1)
    return y[: math.prod(x.shape[:-2]), : x.shape[-2]].reshape(*x.shape[:-1], y.shape[-1])


def summed(
    function: Callable[..., Any], cut: Cut, x: Array, spoiled: Array, targets: Any, none: float
) -> Any:
    """The sum of `function(x, spoiled, targets)` over pieces. A target of `none` adds nothing."""
    if cut.pieces == 1:
        return function(x, spoiled, targets)

    def piece(start: Array, x: Array, spoiled: Array, targets: Array) -> Any:
        if cut.overlap:
            t = lax.broadcasted_iota(start.dtype, targets.shape, 1)
            targets = jnp.where((t >= cut.overlap) | (start == 0), targets, none)
        return function(x, spoiled, targets)

    each = _map(piece, cut, [x, spoiled, targets.astype(x.dtype)], [0, False, none])
    return jax.tree.map(lambda a: a.sum(0), each)


def _map(function: Callable[..., Any], cut: Cut, arrays: list[Array], fills: list[Any]) -> Any:
    """Stack `function(start, *pieces)`, for arrays that begin with the axes of the first."""
    *batch, time, _ = arrays[0].shape
    length = cut.sizes(math.prod(batch), time)[cut.axis]
    stride = length - cut.overlap

    def padded(a: Array, fill: Any) -> Array:
        a = a.reshape(math.prod(batch), *a.shape[len(batch) :])
        widths = [(0, 0)] * a.ndim
        widths[cut.axis] = 0, cut.overlap + cut.pieces * stride - a.shape[cut.axis]
        return jnp.pad(a, widths, constant_values=fill)

    def piece(_: None, start: Array) -> tuple[None, Any]:
        parts = (lax.dynamic_slice_in_dim(a, start, length, cut.axis) for a in arrays)
        return None, function(start, *parts)

    arrays = list(map(padded, arrays, fills))
    return lax.scan(piece, None, stride * jnp.arange(cut.pieces), unroll=cut.together)[1]
