"""One asynchronous sweep, taken a block of units at a time.

Within a block, unit j's excitation depends only on the changes of the units before it. Iterating
that strictly triangular update settles at least one more unit each turn, and its only fixed point
is the result of visiting the units one by one. It usually takes one or two turns.
"""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import jit, matmul, per_device
from jaxassoc._core.loops import scan
from jaxassoc.bits._twovalued import signs
from jaxassoc.memory._base import Memory, SweepPlan

# An accelerator pays for each turn of a loop, and hardly for the size of a block.
CPU_BLOCK, ACCELERATOR_BLOCK = 32, 256


@jit()
def sweep(mem: Memory, states: Array, bars: Array | None, order: Array | None) -> Array:
    """`equations.update_in_turn`, for a memory with a plan. None is no bars, or index order."""
    plan = mem.plan_sweep(states)
    most = 1 if plan.couplings is None else states.shape[1]
    blocked = partial(by_blocks, plan, states, bars, order)
    return per_device(blocked, cpu=min(most, CPU_BLOCK), accelerator=min(most, ACCELERATOR_BLOCK))


def by_blocks(plan: SweepPlan, states: Array, bars: Any, order: Any, size: int) -> Array:
    """`sweep`, with this many units in a block."""
    cues, units = states.shape
    blocks = -(-units // size)

    def split(table: Array, axis: int) -> Array:
        # The padding comes last in the last block, where it can affect no real unit.
        table = table if order is None else jnp.take(table, order, axis, mode="clip")
        table = jnp.pad(table, [(0, (a == axis) * (-units % size)) for a in range(table.ndim)])
        table = table.reshape(*table.shape[:axis], blocks, size, *table.shape[axis + 1 :])
        return jnp.moveaxis(table, axis, 0)

    def visit(summary: Array, inputs: Any) -> tuple[Array, Array]:
        block, old, bar = inputs
        bar = 0 if bar is None else bar
        excitation = plan.read(summary, block, old)
        new = signs(excitation >= bar, old.dtype)
        if plan.couplings is not None:
            earlier = jnp.triu(plan.couplings(block), 1)

            def revise(guess: tuple[Array, Array]) -> tuple[Array, Array]:
                revised = signs(excitation + matmul(guess[0] - old, earlier) >= bar, old.dtype)
                return revised, (revised != guess[0]).any()

            new, _ = lax.while_loop(lambda guess: guess[1], revise, (new, (new != old).any()))
        return plan.write(summary, block, new - old), new > 0

    tables = jax.tree.map(lambda table: split(table, 0), plan.tables)
    inputs = tables, split(states, 1), None if bars is None else split(bars, 1)
    _, on = scan(visit, plan.summary, inputs)
    on = jnp.moveaxis(on, 0, 1).reshape(cues, blocks * size)[:, :units]
    on = on if order is None else jnp.take(on, jnp.argsort(order), 1, mode="clip")
    return signs(on, states.dtype)
