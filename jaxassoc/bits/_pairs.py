"""Two-valued patterns with their targets."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_mask, as_rows, float_dtype, shape_error
from jaxassoc._core.jax import jit
from jaxassoc.bits._twovalued import as_bits, checked, read, signs

T = TypeVar("T")


class Pairs(NamedTuple):
    """Patterns and any targets, with their shapes checked, and a column that marks rows to use."""

    patterns: Array
    targets: Array | None
    mask: Array | None

    def run(self, function: Callable[..., T], *args: Any, tuned: bool = True, **static: Any) -> T:
        """Compile and call `function(X, Y, *args, **static)`, with X and Y as ±1.

        Rows that are masked out are zeros, and without targets Y is the very object X. Invalid data
        are refused, or if traced give a result that is `marked`.
        """
        result = _run(tuned, function, self, args, tuple(static.items()))
        named = {"patterns": self.patterns, "targets": self.targets}
        return checked(*result, named, by_row=False, known=self.mask)


@jit("tuned", "function", "static", tuned=lambda tuned, *_: tuned)
def _run(tuned: bool, function: Any, pairs: Pairs, args: tuple, static: tuple) -> tuple[Any, Array]:
    given = [array for array in pairs[:2] if array is not None]
    bits, verdicts = zip(*(read(a, by_row=False, known=pairs.mask) for a in given), strict=True)
    used, valid = True if pairs.mask is None else pairs.mask, verdicts[0] & verdicts[-1]
    rows = [jnp.where(used, signs(on, float_dtype(*given)), 0) for on in bits]
    return marked(valid, function(rows[0], rows[-1], *args, **dict(static))), valid


def marked(valid: Array, tree: T) -> T:
    """The pytree, or unless `valid` one whose floats are NaN and whose flags are false."""
    fill: Any = {"f": jnp.nan, "b": False}
    return jax.tree.map(lambda a: jnp.where(valid, a, fill.get(a.dtype.kind, a)), tree)


def as_bit_rows(x: ArrayLike, name: str) -> Array:
    """A matrix with one two-valued pattern or target in each row."""
    return as_rows(as_bits(x, name), name)


def as_pairs(patterns: ArrayLike, targets: ArrayLike = None, mask: ArrayLike = None) -> Pairs:
    """Check the shapes of what is to be stored."""
    patterns = as_bit_rows(patterns, "patterns")
    targets = None if targets is None else as_bit_rows(targets, "targets")
    mask, count = None if mask is None else as_mask(mask, "mask"), len(patterns)
    if targets is not None and len(targets) != count:
        remedy = "Give one target for each pattern."
        raise shape_error("targets", targets, f"({count}, outputs)", remedy)
    if mask is not None and mask.shape != (count,):
        raise shape_error("mask", mask, f"({count},)", "Give one flag for each pattern.")
    return Pairs(patterns, targets, None if mask is None else mask[:, None])
