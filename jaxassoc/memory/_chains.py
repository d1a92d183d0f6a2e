"""Memories of pairs that are fed back: along a sequence, or to and fro between two sides."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, check_option
from jaxassoc._core.jax import jit, pytree, static
from jaxassoc._core.printing import with_names
from jaxassoc.bits._twovalued import as_bit_rows
from jaxassoc.memory._base import Memory, named, store_pairs
from jaxassoc.memory._equations import Status, sgn
from jaxassoc.memory._recall import of_states, recall
from jaxassoc.memory._rules.hebb import hebbian


def sequence(
    patterns: ArrayLike, *, rule: Callable[[Array, Array], Memory] = hebbian, cyclic: bool = True
) -> Memory:
    """Store each pattern with the next as its target, so that synchronous updates replay them.

    The last leads to the first if `cyclic`, and otherwise to itself. `rule` is any that takes
    targets. Hebb's holds random patterns up to a load of 0.269, and correlated ones need
    `pseudoinverse` or `dense`. A pattern that has two different successors is ambiguous.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = sequence([[1, 1, 1, 1], [1, 1, 0, 0], [1, 0, 1, 0]])
        >>> memory.replay(mem, [1, 1, 1, 1], 2).tolist()
        [[1.0, 1.0, -1.0, -1.0], [1.0, -1.0, 1.0, -1.0]]
    """
    rows = as_bit_rows(patterns, "patterns")
    return named(store_pairs(rule, rows, _successors(rows, bool(cyclic))), patterns)


@jit("cyclic")
def _successors(patterns: Array, cyclic: bool) -> Array:
    return jnp.vstack([patterns[1:], patterns[:1] if cyclic else patterns[-1:]])


@pytree
class RoundTrip(Memory):
    """The "patterns" or "targets" `side` of a `memory` of pairs, excited by way of the other."""

    memory: Memory
    side: str = static()

    has_targets = True

    @property
    def shape(self) -> tuple[int, ...]:
        *stack, inputs, outputs = self.memory.shape
        units = inputs if self.side == "patterns" else outputs
        return *stack, units, units

    @property
    def unit_names(self) -> Any:  # type: ignore[override]
        return self.memory.unit_names if self.side == "patterns" else ()

    @property
    def valid(self) -> Array:
        return self.memory.valid

    @property
    def signal(self) -> float:
        # Where the signal counts the units that feed it, those of the far side feed this one.
        *_, inputs, outputs = self.memory.shape
        counts = self.side == "patterns" and (self.memory.traits.whole or self.memory.signal != 1)
        return self.memory.signal * (outputs / inputs if counts else 1)

    def in_blocks(self, function: Any, rows: Any) -> Any:
        return self.memory.in_blocks(function, rows)

    def across(self, states: Array) -> Array:
        """The states of the far side."""
        there = self.memory.excite if self.side == "patterns" else self.memory.excite_backward
        return sgn(there(states))

    def excite(self, states: Array) -> Array:
        back = self.memory.excite_backward if self.side == "patterns" else self.memory.excite
        return back(self.across(states))


def bidirectional(mem: Memory, side: str = "patterns") -> RoundTrip:
    """One side of a memory of pairs, as a memory of its own for `recall` and `analysis`.

    One update goes to the far side and back. Thresholds act on the targets' side alone.

    Examples:
        >>> from jaxassoc import memory
        >>> bidirectional(memory.hebbian([[1, 1, 0]], [[1, 0]]), "targets").shape
        (2, 2)
    """
    check_option("side", side, ("patterns", "targets"))
    return RoundTrip(Memory.check(mem), side)


class Pair(NamedTuple):
    """The result of `recall_pair`: both sides as ±1, then the fields of `Recall`."""

    pattern: Array
    target: Array
    steps: Array
    status: Array
    converged: Array

    def __repr__(self) -> str:
        return with_names(self, "status", Status)


def recall_pair(
    mem: Memory,
    cues: ArrayLike,
    *,
    side: str = "patterns",
    max_steps: int = 100,
    known: ArrayLike = None,
) -> Pair:
    """Recall both halves of a pair, by y = sgn(xW) and x = sgn(yWᵀ) in turn until they settle.

    The cues resemble one `side`, "patterns" or "targets". `max_steps` counts round trips, and
    `known` is as in `recall`.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = memory.hebbian([[1, 1, 0, 0], [1, 0, 1, 0]], [[1, 1], [1, 0]])
        >>> recall_pair(mem, [1, 0], side="targets").pattern.tolist()
        [1.0, -1.0, 1.0, -1.0]
    """
    trip = bidirectional(mem, side)
    near, *ending = recall(trip, cues, max_steps=max_steps, known=known)
    far = of_states(RoundTrip.across, trip, near)
    return Pair(near, far, *ending) if side == "patterns" else Pair(far, near, *ending)
