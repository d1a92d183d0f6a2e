"""What every memory offers to recall and analysis."""

import abc
import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxassoc._core.columns import Columns, columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, float_dtype, shape_error
from jaxassoc.bits._packed import pack, unpack
from jaxassoc.bits._twovalued import as_bits


class Traits(NamedTuple):
    """What is known of a rule's memories. Each rule enters its own in `TRAITS`, under its name.

    Attributes:
        whole: Whether weights stay whole numbers, which keeps ties exact, so that the signal is n.
        projects: Whether W is a projection, which keeps any number of patterns stable.
        capacity: memory -> about how many random patterns it stores before the first error.
        add: (memory, X, Y, join) -> the memory with those pairs too, in compiled code.
            `join(old, new)` puts rows together.
        checked: memory -> itself, unless storing is known to have failed.
    """

    whole: bool = False
    projects: bool = False
    capacity: Callable[[Any], Any] | None = None
    add: Callable[..., Any] | None = None
    checked: Callable[[Any], Any] = lambda mem: mem


TRAITS: dict[str, Traits] = {}


class SweepPlan(NamedTuple):
    """How a memory follows its excitation while a few units at a time change.

    Attributes:
        summary: What it keeps about the present states, such as their overlaps with the patterns.
        tables: Arrays with one row per unit. A block is their rows for the units being visited.
        read: (summary, block, the block's bits) -> their excitation, shape (cues, size).
        write: (summary, block, the change in the block's bits) -> the new summary.
        couplings: block -> the weights among its units, shape (size, size). If None, the
            excitation is not linear, and a block is one unit.
    """

    summary: Array
    tables: Any
    read: Callable[[Array, Any, Array], Array]
    write: Callable[[Array, Any, Array], Array]
    couplings: Callable[[Any], Array] | None = None


class Memory(abc.ABC):
    """A pytree that maps states to excitations.

    A new kind needs only `shape`, `valid` and `excite`, to work with `recall` and `analysis`. The
    other methods are shortcuts and extras. All of them take a matrix of states, one per row.
    """

    plan_sweep: Any = None
    """States -> a `SweepPlan`. Without one, a sweep works out every excitation for each unit."""

    unit_names: Columns = ()
    """The names of the inputs, if the patterns were a data frame. Later frames match by them."""

    neutral = 0
    """The state in which an unknown bit sends nothing."""

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]:
        """(inputs, outputs), after any axes that `vmap` has added."""

    @property
    def dtype(self) -> np.dtype:
        """The float type of states and excitations."""
        return float_dtype(*filter(lambda leaf: hasattr(leaf, "dtype"), jax.tree.leaves(self)))

    @property
    @abc.abstractmethod
    def valid(self) -> Array:
        """False if the memory was built from invalid data, under `jit` or `vmap`."""

    @abc.abstractmethod
    def excite(self, states: Array) -> Array:
        """The excitation less the thresholds, for states of ±1, and 0 where unknown."""

    @property
    def traits(self) -> Traits:
        """What is known of the rule that made it."""
        return TRAITS.get(getattr(self, "rule", ""), Traits())

    @property
    def has_targets(self) -> bool:
        """Whether it was made to take its patterns to other states, and not to keep them."""
        return getattr(self, "rule", "") in TRAITS and getattr(self, "self_coupling", 0) is None

    @property
    def signal(self) -> Any:
        """A stored pattern's excitation, without crosstalk: the unit of temperature."""
        return self.shape[0] if self.traits.whole else 1.0

    def drive(self, states: Array) -> Array:
        """The excitation by which the most excited units are chosen."""
        return self.excite(states)

    def excite_packed(self, words: Array) -> Array:
        """`excite`, for states that are packed 32 bits to a word."""
        return self.excite(unpack(words, self.shape[0], self.dtype))

    def respond(self, words: Array) -> Array:
        """The packed outputs for packed states."""
        return pack(self.excite_packed(words) >= 0)

    def excite_backward(self, states: Array) -> Array:
        """The excitation of the inputs by the outputs."""
        raise ValueError(f"mem is a {type(self).__name__}, which cannot be run backward.")

    def energy(self, states: Array) -> Array:
        """The energy of each state."""
        return -(states * self.excite(states)).sum(-1) / 2

    def matrix(self) -> Array:
        """The weights, shape (inputs, outputs)."""
        raise ValueError(
            f"mem is a {type(self).__name__} memory, which is not linear and so has no weight "
            "matrix. Use memory.excitation to see what it makes of a state."
        )

    def in_blocks(self, function: Callable[[Any], Any], rows: Any) -> Any:
        """Apply a row-wise function of cues, to as many at a time as this memory has room for."""
        return function(rows)

    @staticmethod
    def check(mem: Any, name: str = "mem", *, recurrent: bool = False) -> "Memory":
        """`mem`, unless it is not one memory, or is one whose output cannot be fed back."""
        if not isinstance(mem, Memory):
            got = "an array" if isinstance(mem, np.ndarray | Array) else f"a {type(mem).__name__}"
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
        return mem

    @staticmethod
    def as_cues(mem: Any, cues: ArrayLike, name: str, *, recurrent: bool = False) -> Array:
        """Rows as long as the input of `mem`, which is checked too."""
        units = Memory.check(mem, recurrent=recurrent).shape[0]
        cues = as_bits(in_order(cues, mem.unit_names, name), name)
        if cues.shape[-1:] != (units,):  # `check_shape` would take a tenth of a small recall
            remedy = f"Give one value for each unit, and flatten images with .reshape(-1, {units})."
            raise shape_error(name, cues, f"(..., {units})", remedy)
        return cues

    def __repr__(self) -> str:
        return f"<{getattr(self, 'rule', type(self).__name__)} memory of shape {self.shape}>"


def named(mem: Any, patterns: ArrayLike) -> Any:
    """A memory that keeps any names of these patterns' columns, if its kind has room for them."""
    columns = columns_of(patterns)
    return replace(mem, unit_names=columns) if columns and "unit_names" in vars(mem) else mem


def store_pairs(rule: Callable[[Array, Array], Memory], patterns: Array, targets: Array) -> Memory:
    """The memory that a user's choice of rule makes of these pairs."""
    try:
        inspect.signature(rule).bind(patterns, targets)
    except TypeError:
        raise ValueError(
            f"rule is {getattr(rule, '__name__', rule)!r}, but must be a function of patterns "
            "and targets. Use memory.hebbian, memory.pseudoinverse or memory.dense."
        ) from None
    return Memory.check(rule(patterns, targets), "what rule returned")
