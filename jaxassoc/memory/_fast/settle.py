"""Ways to settle many cues sooner than `equations.settle` alone does, with the same result."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import per_device
from jaxassoc._core.sharding import devices_under
from jaxassoc.bits._packed import pack, unpack
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._dynamics import Dynamics
from jaxassoc.memory._equations import Run

SHRINK, SMALLEST_BATCH = 4, 8
# Below this many products in an update, an accelerator waits mostly for its kernels to launch.
SMALL_WORK = 2**28
_INSIDE: Any = {"mode": "promise_in_bounds", "wrap_negative_indices": False}  # less to compile


class Plan(NamedTuple):
    """How to settle. The defaults are the plain way.

    Attributes:
        packed: Whether states are held 32 bits to a word, so that overlaps are counts of bits.
        stages: How many times the cues still moving may be gathered into a smaller batch.
        stride: The updates between two looks at whether to stop, each of which costs an
            accelerator a copy to the host.
    """

    packed: bool = False
    stages: int = 0
    stride: int = 1


def sooner(settle: Callable, dynamics: Dynamics, run: Run) -> Run:
    """Apply `settle` by the plan that suits the job and the device."""
    cues, sync = len(run.state), dynamics.sync
    # Gathering cues that are spread over devices would cost more than it saves.
    gathers = cues >= SHRINK * SMALLEST_BATCH and devices_under(run.state) == 1
    usual = Plan(packed=True, stages=gathers * (1 + sync))
    work = max(cues, 16) * sum(jnp.size(leaf) for leaf in jax.tree.leaves(dynamics.mem))
    if dynamics.once and work < SMALL_WORK:  # a plan would take longer to compile than it saves
        return by_plan(settle, dynamics, run, Plan())
    launching = Plan(stride=4 if sync else 1) if work < SMALL_WORK else usual
    return per_device(partial(by_plan, settle, dynamics, run), cpu=usual, accelerator=launching)


class Packed(Dynamics):
    """The same dynamics, on states that are packed 32 bits to a word."""

    def update(self, run: Run) -> Array:
        if not self.sync or run.active is not None:
            known = None if run.known is None else self.unpack(run.known) > 0
            return pack(super().update(run._replace(state=self.unpack(run.state), known=known)) > 0)
        new = self.mem.in_blocks(self.mem.respond, run.state)
        return new if run.known is None else (run.state & run.known) | (new & ~run.known)

    def unpack(self, words: Array) -> Array:
        return unpack(words, self.mem.shape[0], self.mem.dtype)


def by_plan(settle: Callable, dynamics: Dynamics, run: Run, plan: Plan) -> Run:
    """`sooner`, by any plan."""
    turn, packed = jnp.int32(0), Packed(**vars(dynamics))
    if not plan.packed:
        return _in_stages(settle, dynamics, run, turn, plan)
    words = jax.tree.map(lambda a: pack(a == a.dtype.type(1)) if a.ndim == 2 else a, run)
    if run.known is not None:  # a state with zeros cannot be packed. It moves, and never returns
        new = pack(dynamics.at(turn).update(run) > 0)
        whole = equations.same(words.state, pack(run.state >= 0))[:, None]
        old = jnp.where(whole, words.state, ~new)
        words = equations.feed_back(words._replace(state=old), new, True, repeats=False)
        words, turn = words._replace(previous=jnp.where(whole, old, new)), turn + 1
    words = _in_stages(settle, packed, words, turn, plan)
    return run._replace(state=packed.unpack(words.state), steps=words.steps, status=words.status)


def _in_stages(settle: Callable, dynamics: Dynamics, run: Run, turn: Array, plan: Plan) -> Run:
    rest = len(run.state) // SHRINK
    leave = rest if plan.stages and rest >= SMALLEST_BATCH else 0
    run, turn = settle(dynamics.advance, run, turn, leave=leave, stride=plan.stride)
    if not leave:
        return run
    # Cues that have ended fill the spare places, and stay as they are.
    _, slow = lax.top_k(run.moving.astype(jnp.float32), leave)
    few = jax.tree.map(lambda a: a.at[slow].get(**_INSIDE), run)
    few = _in_stages(settle, dynamics, few, turn, plan._replace(stages=plan.stages - 1))
    return jax.tree.map(lambda a, part: a.at[slow].set(part, **_INSIDE), run, few)
