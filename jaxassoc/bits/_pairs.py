"""Two-valued patterns with their targets."""

from typing import NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_mask, as_rows, float_dtype, shape_error
from jaxassoc.bits._twovalued import as_bits, checked, read, signs

T = TypeVar("T")


class Pairs(NamedTuple):
    """What a rule is asked to store, with its shapes checked but its values not yet read."""

    patterns: Array
    targets: Array | None
    mask: Array | None

    def read(self) -> tuple[Array, Array, Array]:
        """X and Y as ±1, with zeros in rows that are masked out, and whether both are valid."""
        given = [self.patterns] if self.targets is None else [self.patterns, self.targets]
        dtype, mask = float_dtype(*given), self._rows()
        arrays, valid = [], jnp.ones((), bool)
        for array in given:
            on, two_valued = read(array, by_row=False, known=mask)
            arrays.append(
                signs(on, dtype) if mask is None else jnp.where(mask, signs(on, dtype), 0)
            )
            valid &= two_valued
        return arrays[0], arrays[-1], valid

    def checked(self, result: T, valid: Array) -> T:
        """`result`, unless it is known to come from invalid data."""
        whole = {"patterns": self.patterns, "targets": self.targets}
        return checked(result, valid, whole=whole, known=self._rows())

    def _rows(self) -> Array | None:
        return None if self.mask is None else self.mask[:, None]


def as_bit_rows(x: ArrayLike, name: str) -> Array:
    """A matrix with one two-valued pattern or target in each row."""
    return as_rows(as_bits(x, name), name)


def as_pairs(patterns: ArrayLike, targets: ArrayLike = None, mask: ArrayLike = None) -> Pairs:
    """Check the shapes of what is to be stored."""
    patterns = as_bit_rows(patterns, "patterns")
    if targets is not None:
        targets = as_bit_rows(targets, "targets")
        if len(targets) != len(patterns):
            expected = f"({len(patterns)}, outputs)"
            raise shape_error("targets", targets, expected, "Give one target for each pattern.")
    if mask is not None:
        mask = as_mask(mask, "mask")
        if mask.shape != (len(patterns),):
            raise shape_error(
                "mask", mask, f"({len(patterns)},)", "Give one flag for each pattern."
            )
    return Pairs(patterns, targets, mask)
