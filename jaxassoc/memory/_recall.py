"""Recurrent recall: to the end, one step at a time, or with every state recorded."""

from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.columns import in_order
from jaxassoc._core.inputs import ArrayLike, as_count, is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.printing import with_names
from jaxassoc.bits._twovalued import as_counts, checked, nan_unless, signs
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import Memory
from jaxassoc.memory._dynamics import Dynamics
from jaxassoc.memory._equations import Status
from jaxassoc.memory._fast.settle import sooner

MOST_RECORDED = 2**31  # 8 GiB in float32


class Recall(NamedTuple):
    """The result of `recall`, with one of each field per cue.

    Attributes:
        state: The last state, as ±1. It is NaN if the status is `INVALID`.
        steps: How many updates (for "async", sweeps) changed the state.
        status: A `Status`.
        converged: Whether the state is a fixed point.
    """

    state: Array
    steps: Array
    status: Array
    converged: Array

    def __repr__(self) -> str:
        return with_names(self, "status", Status)


class Trajectory(NamedTuple):
    """The result of `trajectory`.

    Attributes:
        states: The cue, with 0 for unknown bits, and each later state: (..., steps + 1, units).
        energies: The energy of each, shape (..., steps + 1).
    """

    states: Array
    energies: Array


def recall(
    mem: Memory,
    cues: ArrayLike,
    *,
    update: str | None = None,
    key: Array | None = None,
    max_steps: int | None = None,
    known: ArrayLike = None,
    temperature: ArrayLike = None,
    active: ArrayLike = None,
) -> Recall:
    """Feed the output back, s ← sgn(sW − θ), until each cue rests or cycles (Rojas, chapter 12).

    The equations are `update_together`, `update_in_turn` and `settle` in `memory/_equations.py`.

    Args:
        mem: A memory with as many outputs as inputs.
        cues: Two-valued rows, shape (..., units).
        update: "sync" changes all units at once, and "async" sweeps over them one at a time. The
            default is "sync". With a temperature it is "async", which alone lowers the energy as
            it cools, unless the memory has targets.
        key: Gives each sweep a fresh random order, shared by the cues. Without it, index order.
        max_steps: The most updates, or sweeps, to make. By default 100, or a whole schedule.
        known: A boolean mask, shape (units,) or like `cues`. Those bits are held, and the others
            start neutral, whatever the cue has there.
        temperature: Makes the updates Glauber's: a unit turns on with probability
            1/(1 + exp(−2h/T)), where a stored pattern's excitation h is 1. One number runs for
            `max_steps`. A sequence is a cooling schedule, with one update for each entry.
        active: Lets the k most excited units fire, in place of those above their threshold. One k,
            or one for each cue. Known bits that are on count towards it.

    Examples:
        >>> from jaxassoc import memory
        >>> result = recall(memory.hebbian([[1, 1, 0, 0, 1]]), [1, 0, 0, 0, 1])
        >>> result.state.tolist(), result.steps.item(), Status(result.status).name
        ([1.0, 1.0, -1.0, -1.0, 1.0], 1, 'FIXED_POINT')
    """
    how = _as_dynamics(mem, cues, "cues", update, key, known, temperature, active)
    max_steps = _length(how, "max_steps", max_steps, 100)
    return checked(*_recall(how, max_steps), {"cues": how.cues}, known=how.known)


@jit("max_steps", tuned=lambda how, _: how.sync)
def _recall(how: Dynamics, max_steps: int) -> tuple[Recall, Array]:
    run, valid = how.start()
    if how.temperature is None:
        run = sooner(partial(equations.settle, max_steps=max_steps), how, run)
    else:
        run = how.end_at_rest(how.walk(run, max_steps)[0])
    converged = run.status == Status.FIXED_POINT.value
    return Recall(*how.output(run, run.state, run.steps, run.status, converged)), valid


def recall_once(mem: Memory, cues: Any, update: str, known: Any, active: Any) -> Recall:
    """`recall`, for a caller that will not repeat it, and so waits mostly for it to compile."""
    how = replace(_as_dynamics(mem, cues, "cues", update, None, known, None, active), once=True)
    return checked(*_recall(how, 100), {"cues": how.cues}, known=how.known)


def trajectory(
    mem: Memory,
    cues: ArrayLike,
    steps: int | None = None,
    *,
    update: str | None = None,
    key: Array | None = None,
    known: ArrayLike = None,
    temperature: ArrayLike = None,
    active: ArrayLike = None,
    flips: bool = False,
) -> Trajectory:
    """The states that `recall` goes through in `steps` updates, and their energies.

    By default there are 10, or a whole schedule. With `flips`, the updates are asynchronous sweeps,
    and a state is recorded after each single flip. A cue with fewer flips than another repeats its
    last state, and under `jit` there is room for every unit to flip in every sweep. The other
    arguments are those of `recall`.

    Examples:
        >>> from jaxassoc import memory
        >>> trajectory(memory.from_weights([[0, -1], [-1, 0]]), [1, 1], 2).states.tolist()
        [[1.0, 1.0], [-1.0, -1.0], [1.0, 1.0]]
    """
    update = update or ("async" if flips else None)
    how = _as_dynamics(mem, cues, "cues", update, key, known, temperature, active)
    if flips and how.sync:
        raise ValueError('update is "sync", but single flips need "async". Leave it out.')
    steps = _fitting(how, _length(how, "steps", steps, 10))
    states = checked(*_states(how, steps), {"cues": how.cues}, known=how.known)
    if flips:
        most = steps * mem.shape[0]
        if not is_traced(states):
            most = int(np.sum(np.abs(np.diff(states, axis=-2)) > 0, (-2, -1)).max(initial=0))
        states = _single_flips(how, states, _fitting(how, most))
    return Trajectory(states, of_states(type(mem).energy, mem, states))


@jit("steps", "first")
def _states(how: Dynamics, steps: int, first: int = 0) -> tuple[Array, Array]:
    run, valid = how.start()
    later = signs(how.walk(run, steps)[1].swapaxes(0, 1), how.mem.dtype)
    return how.output(run, jnp.hstack([run.state[:, None], later])[:, first:])[0], valid


@jit("method")
def of_states(method: Any, mem: Memory, states: Array) -> Array:
    """A method of `mem`, for states that recall gave. It is NaN for those that are invalid."""
    rows = states.reshape(-1, states.shape[-1]).astype(mem.dtype)
    result = nan_unless(~jnp.isnan(rows[:, 0]), mem.in_blocks(partial(method, mem), rows))
    return result.astype(states.dtype).reshape(states.shape[:-1] + result.shape[1:])


@jit("flips")
def _single_flips(how: Dynamics, states: Array, flips: int) -> Array:
    """The states after each flip, from those after each sweep and the order of its visits."""
    sweeps = jnp.arange(states.shape[-2] - 1, dtype=jnp.int32)
    orders = lax.map(lambda turn: how.at(turn).order(), sweeps)  # `vmap` changes some keys' draws

    def spread(states: Array) -> Array:
        changes = jnp.take_along_axis(jnp.diff(states, axis=0), orders, 1).ravel()
        frames = jnp.zeros_like(states, shape=(flips + 1, states.shape[1]))
        frames = frames.at[jnp.cumsum(changes != 0), orders.ravel()].add(changes, mode="drop")
        return states[:1] + frames.cumsum(0)

    return jnp.vectorize(spread, signature="(t,n)->(f,n)")(states)


def replay(mem: Memory, cues: ArrayLike, steps: int) -> Array:
    """The `steps` states that follow each cue, shape (..., steps, units).

    Examples:
        >>> from jaxassoc import memory
        >>> replay(memory.sequence([[1, 1], [1, 0]], cyclic=True), [1, 1], 3).tolist()
        [[1.0, -1.0], [1.0, 1.0], [1.0, -1.0]]
    """
    how = _as_dynamics(mem, cues, "cues", "sync", None, None, None, None)
    return checked(*_states(how, _fitting(how, as_count(steps, "steps", 0)), 1), {"cues": how.cues})


def step(
    mem: Memory,
    state: ArrayLike,
    key: Array | None = None,
    *,
    update: str | None = None,
    known: ArrayLike = None,
    temperature: float | Array | None = None,
    active: ArrayLike = None,
) -> tuple[Array, Array]:
    """One update or sweep: the next state as ±1, and whether it differs from the last.

    With `mem` bound, it is a function for `lax.scan`. The arguments are those of `recall`, except
    that the bits outside `known` keep their values at the start, since a step continues a run.

    Examples:
        >>> from jaxassoc import memory
        >>> state, changed = step(memory.hebbian([[1, 1, 1]]), [1, 1, -1])
        >>> state.tolist(), changed.item()
        ([1.0, 1.0, 1.0], True)
    """
    temperature = None if temperature is None else inputs.as_setting(temperature, "temperature", 0)
    how = _as_dynamics(mem, state, "state", update, key, known, temperature, active)
    return checked(*_step(how), {"state": how.cues})


@jit()
def _step(how: Dynamics) -> tuple[Any, Array]:
    run, valid = how.start(neutral=False)
    run = run.move(how.update(run))
    return tuple(how.output(run, run.state, run.steps > 0)), valid


def _as_dynamics(
    mem: Memory, cues: Any, name: str, update: Any, key: Any, known: Any, heat: Any, active: Any
) -> Dynamics:
    given, cues, most = cues, Memory.as_cues(mem, cues, name, recurrent=True), 0
    if update is None:
        update = "sync" if heat is None or mem.has_targets else "async"
    inputs.check_option("update", update, ("sync", "async"))
    if known is not None:
        known = inputs.as_known(in_order(known, mem.unit_names, "known", given), cues)
    if heat is not None:
        heat = inputs.as_array(heat, "temperature")
        inputs.check_range("temperature", heat, 0, float(np.finfo(np.float32).max))
        if heat.ndim > 1 or heat.size == 0:
            remedy = "Give one number, or a schedule with one for each update."
            raise inputs.shape_error("temperature", heat, "() or (steps,)", remedy)
        if key is None:
            raise ValueError("key is None, but a temperature needs one. Pass jax.random.key(seed).")
    if active is not None:
        if update != "sync" or heat is not None:
            raise ValueError('active picks its units at once, so needs "sync" and no temperature.')
        active = as_counts(active, "active", 1, cues)
        most = cues.shape[-1] if is_traced(active) else int(np.max(np.asarray(active), initial=1))
    key = None if key is None or (update == "sync" and heat is None) else inputs.as_key(key)
    equation = equations.update_together if update == "sync" else equations.update_in_turn
    return Dynamics(mem, cues, equation, key, known, heat, active, most)


def _length(how: Dynamics, name: str, steps: int | None, default: int) -> int:
    """How many updates to make, or for "max_steps" at most to make."""
    # Neutral bits need one update to become ±1.
    count = default if steps is None else as_count(steps, name, int(how.known is not None))
    if how.temperature is None or not how.temperature.ndim:
        return min(count, 2**30) if name == "max_steps" else count  # turns are counted in 32 bits
    schedule = len(how.temperature)
    if steps is not None and (count < schedule if name == "max_steps" else count != schedule):
        raise ValueError(
            f"{name} is {steps}, but temperature is a schedule of {schedule} updates. Leave "
            f"{name} out, or give a schedule of that length."
        )
    return schedule


def _fitting(how: Dynamics, steps: int) -> int:
    """`steps`, unless the states of that many could not be held."""
    if (size := steps * how.cues.size) > MOST_RECORDED:
        raise ValueError(
            f"{steps:,} states for each cue have {size:,} entries, but the limit is "
            f"{MOST_RECORDED:,}. Take fewer steps or cues, or keep just the end, with recall."
        )
    return steps
