"""Checking and reading the arguments that the functions of `memory` share."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax.numpy as jnp
from jax import Array
from numpy import ndarray

from jaxassoc._core.inputs import ArrayLike, as_array, as_mask, as_rows, float_dtype, shape_error
from jaxassoc.bits._twovalued import failed, read, refuse_invalid, signs
from jaxassoc.memory._base import Memory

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
        if failed(valid):
            refuse_invalid(
                patterns=self.patterns, targets=self.targets, by_row=False, known=self._rows()
            )
        return result

    def _rows(self) -> Array | None:
        return None if self.mask is None else self.mask[:, None]


def as_pairs(patterns: ArrayLike, targets: ArrayLike = None, mask: ArrayLike = None) -> Pairs:
    """Check the shapes of what is to be stored."""
    patterns = as_rows(patterns, "patterns")
    if targets is not None:
        targets = as_rows(targets, "targets")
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
    check_memory(mem, name="what rule returned")
    return mem


def check_memory(mem: Any, *, recurrent: bool = False, name: str = "mem") -> None:
    """Refuse what is not one memory, or one whose output cannot be fed back."""
    if not isinstance(mem, Memory):
        got = "an array" if isinstance(mem, ndarray | Array) else f"a {type(mem).__name__}"
        raise ValueError(
            f"{name} is {got}, but must be a memory. Build one with a rule such "
            "as memory.hebbian, or with memory.from_weights."
        )
    *stack, inputs, outputs = mem.shape
    if stack:
        raise ValueError(f"mem is a stack of memories, of shape {tuple(stack)}. Use jax.vmap.")
    if recurrent and inputs != outputs:
        raise ValueError(
            f"mem maps {inputs} units to {outputs}, but its output must be fit to feed back. "
            "Use memory.associate for one pass."
        )


def as_states(mem: Memory, states: ArrayLike, name: str, *, recurrent: bool = False) -> Array:
    """Rows as long as the memory's input."""
    check_memory(mem, recurrent=recurrent)
    states, units = as_array(states, name), mem.shape[0]
    if states.shape[-1:] != (units,):
        remedy = f"Give one value for each unit, and flatten images with .reshape(-1, {units})."
        raise shape_error(name, states, f"(..., {units})", remedy)
    return states
