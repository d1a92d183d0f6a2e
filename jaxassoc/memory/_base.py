"""What every memory offers to recall and analysis."""

import abc
from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc.bits._packed import pack, unpack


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

    A new kind of memory needs only `shape`, `dtype`, `valid` and `excite`, to work with `recall`
    and `jaxassoc.analysis`. The other methods are shortcuts and extras. All of them take a matrix
    of states, one per row.
    """

    @property
    @abc.abstractmethod
    def shape(self) -> tuple[int, ...]:
        """(inputs, outputs), after any axes that `vmap` has added."""

    @property
    @abc.abstractmethod
    def dtype(self) -> np.dtype:
        """The float type of states and excitations."""

    @property
    @abc.abstractmethod
    def valid(self) -> Array:
        """False if the memory was built from invalid data, under `jit` or `vmap`."""

    @abc.abstractmethod
    def excite(self, states: Array) -> Array:
        """The excitation less the thresholds, for states of ±1, and 0 where unknown."""

    @property
    def signal(self) -> float:
        """A stored pattern's excitation, without crosstalk: the unit of temperature."""
        return 1.0

    def excite_packed(self, words: Array) -> Array:
        """`excite`, for packed states."""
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

    def plan_sweep(self, states: Array) -> SweepPlan:
        """Plan an asynchronous sweep. This plain one computes every excitation for each unit."""
        return SweepPlan(
            states,
            jnp.arange(self.shape[0]),
            read=lambda states, unit, _: self.excite(states)[:, unit],
            write=lambda states, unit, change: states.at[:, unit].add(change),
        )

    def __repr__(self) -> str:
        return f"<{getattr(self, 'rule', type(self).__name__)} memory of shape {self.shape}>"
