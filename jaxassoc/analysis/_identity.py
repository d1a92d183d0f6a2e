"""Comparing states with the stored patterns."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.columns import columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, check_shape, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc._core.printing import Code, with_names
from jaxassoc.bits import _packed
from jaxassoc.bits._twovalued import as_bit_rows, as_bits, checked, nan_unless, read


class Kind(Code):
    """What a state is: a stored pattern, the inverse of one, neither, or not two-valued."""

    STORED = 0
    INVERSE = 1
    SPURIOUS = 2
    INVALID = 3


class Identity(NamedTuple):
    """The result of `identify`, with one of each field per state.

    Attributes:
        kind: A `Kind`.
        pattern: The row of the pattern that is nearest, itself or inverted. It is −1 if invalid.
        distance: The Hamming distance to that pattern or its inverse.
        inverted: Whether it is the inverse that is nearest.
    """

    kind: Array
    pattern: Array
    distance: Array
    inverted: Array

    def __repr__(self) -> str:
        return with_names(self, "kind", Kind)


def overlaps(patterns: ArrayLike, states: ArrayLike = None) -> Array:
    """The overlap s · x / n of each state with each pattern, shape (..., patterns).

    It is 1 for equal rows, −1 for inverse ones, and about ±1/√n for random ones. Without states,
    the patterns are compared with each other.

    Examples:
        >>> overlaps([[1, 1, 1, 1], [1, 1, 1, 0]]).tolist()
        [[1.0, 0.5], [0.5, 1.0]]
    """
    return _checked(_overlaps, patterns, patterns if states is None else states)


def identify(patterns: ArrayLike, states: ArrayLike) -> Identity:
    """Name each state: a stored pattern, its inverse, or spurious, and what it is nearest to.

    A tie goes to a pattern before an inverse, and then to the earlier row.

    Examples:
        >>> name = identify([[1, 1, 1, 1], [1, 1, 0, 0]], [0, 0, 1, 1])
        >>> Kind(name.kind).name, name.pattern.item(), name.distance.item()
        ('INVERSE', 1, 0.0)
    """
    return _checked(_identify, patterns, states)


def _checked(function: Any, patterns: ArrayLike, states: ArrayLike) -> Any:
    states = in_order(states, columns_of(patterns), "states")
    patterns, states = as_bit_rows(patterns, "patterns"), as_bits(states, "states")
    check_shape("states", states, (..., patterns.shape[1]), "Make each state as long as a pattern.")
    result, valid = _compare(function, patterns, states)
    checked(result, valid, {"patterns": patterns}, by_row=False)
    return checked(result, valid, {"states": states})


@jit("function")
def _compare(function: Any, patterns: Array, states: Array) -> tuple[Any, Array]:
    units, dtype = patterns.shape[1], float_dtype(patterns, states)
    stored, usable = read(patterns, by_row=False)
    on, valid = read(states.reshape(-1, units), by_row=True)

    def compare(block: tuple[Array, Array]) -> Any:
        products = _packed.overlaps(block[0], _packed.pack(stored), units).astype(dtype)
        return function(nan_unless(block[1], products), units)

    result = map_blocks(compare, (_packed.pack(on), valid & usable), max(2**24 // len(stored), 1))
    result = jax.tree.map(lambda a: a.reshape(states.shape[:-1] + a.shape[1:]), result)
    return result, valid.all() & usable


def _overlaps(products: Array, units: int) -> Array:
    # XLA would multiply by 1/n, which can leave n/n just short of 1.
    return jnp.where(jnp.abs(products) == units, jnp.sign(products), products / units)


def _identify(products: Array, units: int) -> Identity:
    nearest = (jnp.abs(products) - jnp.where(products < 0, 0.5, 0)).argmax(1)  # inverses lose ties
    best = jnp.take_along_axis(products, nearest[:, None], 1, mode="clip")[:, 0]
    tests = [best == units, best == -units, jnp.abs(best) < units, jnp.isnan(best)]
    kind, nearest = jnp.stack(tests).argmax(0), jnp.where(tests[Kind.INVALID], -1, nearest)
    return Identity(jnp.int32(kind), jnp.int32(nearest), (units - jnp.abs(best)) / 2, best < 0)
