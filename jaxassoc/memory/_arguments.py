"""Calling a rule that the user chose."""

import inspect
from collections.abc import Callable

from jax import Array

from jaxassoc.memory._base import Memory


def store_pairs(rule: Callable[[Array, Array], Memory], patterns: Array, targets: Array) -> Memory:
    """The memory that a user's choice of rule makes of these pairs."""
    try:
        mem = rule(patterns, targets)
    except TypeError:
        try:
            inspect.signature(rule).bind(patterns, targets)
        except TypeError:
            raise ValueError(
                f"rule is {getattr(rule, '__name__', rule)!r}, but must be a function of patterns "
                "and targets. Use memory.hebbian, memory.pseudoinverse or memory.dense."
            ) from None
        raise
    Memory.check(mem, name="what rule returned")
    return mem
