"""Sequences: each pattern's target is the next pattern."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike
from jaxassoc._core.jax import jit
from jaxassoc.bits._pairs import as_bit_rows
from jaxassoc.memory._base import Memory, store_pairs
from jaxassoc.memory._rules.hebb import hebbian


def sequence(
    patterns: ArrayLike, *, rule: Callable[[Array, Array], Memory] = hebbian, cyclic: bool = True
) -> Memory:
    """Store each pattern with the next as its target, so that synchronous updates replay them.

    A pattern that occurs twice, with different successors, is ambiguous under any rule.

    Args:
        patterns: Two-valued rows, shape (patterns, units), in order.
        rule: Any rule that takes patterns and targets. Hebb holds random patterns up to a load of
            0.269. For correlated ones, use `pseudoinverse` or `dense`.
        cyclic: Whether the last pattern leads to the first. Otherwise it leads to itself.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = sequence([[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 1, 0]])
        >>> memory.replay(mem, [1, 1, 1, 1], 2).tolist()
        [[1.0, 1.0, -1.0, -1.0], [1.0, -1.0, 1.0, -1.0]]
    """
    patterns = as_bit_rows(patterns, "patterns")
    return store_pairs(rule, patterns, _successors(patterns, bool(cyclic)))


@jit("cyclic")
def _successors(patterns: Array, cyclic: bool) -> Array:
    return jnp.vstack([patterns[1:], patterns[:1] if cyclic else patterns[-1:]])
