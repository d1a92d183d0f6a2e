"""Updating each cue until it rests or cycles."""

import enum
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.sharding import devices_under
from jaxassoc.memory._update import Dynamics, same

# The last cues still moving are gathered into a smaller batch, at a cost in compile time.
SHRINK, SMALLEST_BATCH = 4, 8
_INSIDE: Any = {"mode": "promise_in_bounds", "wrap_negative_indices": False}  # less to compile


class Status(enum.IntEnum):
    """How the recall of one cue ended.

    Attributes:
        FIXED_POINT: An update would not change the state.
        CYCLE: The state alternates with one other.
        MAX_STEPS: It was still moving, or is on a longer cycle.
        INVALID: The cue or the stored patterns were not two-valued, under `jit` or `vmap`.
    """

    FIXED_POINT = 0
    CYCLE = 1
    MAX_STEPS = 2
    INVALID = 3


class Run(NamedTuple):
    """Packed cues on their way. Those still moving have the status MAX_STEPS."""

    state: Array
    previous: Array
    held: Array | None
    steps: Array
    status: Array

    @property
    def moving(self) -> Array:
        return self.status == Status.MAX_STEPS.value

    def end(self, where: Array, status: Status) -> "Run":
        """Give this status to the moving cues that are marked."""
        return self._replace(status=jnp.where(self.moving & where, status.value, self.status))

    def move(self, new: Array, allowed: Array | bool = True) -> "Run":
        """Take the moving cues to their new states, and count a step for those that change."""
        moves = self.moving & allowed & ~same(new, self.state)
        return self._replace(
            state=jnp.where(moves[:, None], new, self.state),
            previous=self.state,
            steps=self.steps + moves.astype(jnp.int32),
        )


def settle(dynamics: Dynamics, run: Run, turn: Array, max_steps: int, stages: int) -> Run:
    """Update from `turn` on. The turn numbered `max_steps` only looks for fixed points.

    `stages` is how many times the batch may shrink.
    """
    cues = len(run.state)
    # Gathering cues that are spread over devices would cost more than it saves.
    shrinks = stages and cues >= SHRINK * SMALLEST_BATCH and devices_under(run.state) == 1
    rest = cues // SHRINK if shrinks else 0

    def advance(carry: tuple[Run, Array]) -> tuple[Run, Array]:
        run, turn = carry
        new = dynamics.at(turn).update(run.state, run.held)
        allowed, returns = turn < max_steps, same(new, run.previous)
        run = run.end(same(new, run.state), Status.FIXED_POINT).move(new, allowed)
        if dynamics.key is None:  # in a random order, coming back once is no cycle
            run = run.end(returns & allowed, Status.CYCLE)
        if not dynamics.sync:  # far cheaper than a sweep that changes nothing
            run = run.end(dynamics.is_fixed(run.state, run.held), Status.FIXED_POINT)
        return run, turn + 1

    def busy(carry: tuple[Run, Array]) -> Array:
        return (carry[0].moving.sum() > rest) & (carry[1] <= max_steps)

    run, turn = lax.while_loop(busy, advance, (run, turn))
    if not rest:
        return run
    # Cues that have ended fill the spare places, and stay as they are.
    _, slow = lax.top_k(run.moving.astype(jnp.float32), rest)
    finished = settle(
        dynamics,
        jax.tree.map(lambda a: a.at[slow].get(**_INSIDE), run),
        turn,
        max_steps,
        stages - 1,
    )
    return jax.tree.map(lambda a, part: a.at[slow].set(part, **_INSIDE), run, finished)
