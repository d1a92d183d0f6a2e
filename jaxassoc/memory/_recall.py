"""Recurrent recall: to the end, one step at a time, or with every state recorded."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import (
    ArrayLike,
    as_array,
    as_count,
    as_key,
    as_known,
    as_setting,
    check_option,
    check_range,
    float_dtype,
    is_traced,
    shape_error,
)
from jaxassoc._core.jax import jit
from jaxassoc._core.loops import scan
from jaxassoc._core.printing import with_names
from jaxassoc._core.sharding import varying_like
from jaxassoc.bits._twovalued import as_counts, checked, nan_unless, read, read_counts, signs
from jaxassoc.memory._base import Memory
from jaxassoc.memory._dynamics import Dynamics
from jaxassoc.memory._equations import Run, Status
from jaxassoc.memory._fast.settle import settle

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
    request, mode = _request(mem, cues, "cues", update, key, known, temperature, active)
    max_steps = request.length("max_steps", max_steps, 100, exactly=False)
    compiled = _recall_sync if mode.sync else _recall_async
    return request.checked(*compiled(mem, request, mode, max_steps), "cues")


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
    request, mode = _request(mem, cues, "cues", update, key, known, temperature, active)
    if flips and mode.sync:
        raise ValueError('update is "sync", but single flips need "async". Leave it out.')
    steps = request.frames(request.length("steps", steps, 10))
    path, valid = _trajectory(mem, request, mode, steps)
    if flips:
        most = steps * mem.shape[0]
        if not is_traced(path.states):
            most = int(np.sum(np.abs(np.diff(path.states, axis=-2)) > 0, (-2, -1)).max(initial=0))
        path = _single_flips(mem, path.states, request.key, request.frames(most))
    return request.checked(path, valid, "cues")


def replay(mem: Memory, cues: ArrayLike, steps: int) -> Array:
    """The `steps` states that follow each cue, shape (..., steps, units).

    Examples:
        >>> from jaxassoc import memory
        >>> replay(memory.sequence([[1, 1], [1, 0]], cyclic=True), [1, 1], 3).tolist()
        [[1.0, -1.0], [1.0, 1.0], [1.0, -1.0]]
    """
    request, _ = _request(mem, cues, "cues", "sync")
    steps = request.frames(as_count("steps", steps, minimum=0))
    return request.checked(*_replay(mem, request, steps), "cues")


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
    """One update or sweep. With `mem` bound, it is a function for `lax.scan`.

    The arguments are those of `recall`, except that the bits outside `known` keep their values as
    the starting point, since a step continues a run.

    Returns:
        The next state as ±1, and whether it differs from the last.

    Examples:
        >>> from jaxassoc import memory
        >>> state, changed = step(memory.hebbian([[1, 1, 1]]), [1, 1, -1])
        >>> state.tolist(), changed.item()
        ([1.0, 1.0, 1.0], True)
    """
    temperature = None if temperature is None else as_setting("temperature", temperature, 0)
    request, mode = _request(mem, state, "state", update, key, known, temperature, active)
    result, valid = _step(mem, request, mode)
    return request._replace(known=None).checked(result, valid, "state")


class _Mode(NamedTuple):
    sync: bool = True
    most_active: int = 0


class _Request(NamedTuple):
    cues: Array
    key: Array | None
    known: Array | None
    temperature: Array | None
    active: Array | None

    def length(self, name: str, steps: int | None, default: int, exactly: bool = True) -> int:
        """How many updates to make, or at most to make."""
        # Neutral bits need one update to become ±1.
        count = default if steps is None else as_count(name, steps, int(self.known is not None))
        if self.temperature is None or not self.temperature.ndim:
            return count if exactly else min(count, 2**30)  # turns are counted in 32 bits
        schedule = len(self.temperature)
        if steps is not None and (count != schedule if exactly else count < schedule):
            raise ValueError(
                f"{name} is {steps}, but temperature is a schedule of {schedule} updates. Leave "
                f"{name} out, or give a schedule of that length."
            )
        return schedule

    def frames(self, steps: int) -> int:
        """`steps`, unless the states of that many could not be held."""
        if (size := steps * self.cues.size) > MOST_RECORDED:
            raise ValueError(
                f"{steps:,} states for each cue have {size:,} entries, but the limit is "
                f"{MOST_RECORDED:,}. Take fewer steps or cues, or keep just the end, with recall."
            )
        return steps

    def checked(self, result: Any, valid: Array, name: str) -> Any:
        return checked(result, valid, rows={name: self.cues}, known=self.known)

    def start(self, mem: Memory, *, neutral: bool) -> tuple[Run, Array]:
        """The run before any update, and whether all the cues are valid."""
        cues = self.cues.reshape(-1, self.cues.shape[-1])
        known = self.known
        if known is not None:
            known = jnp.broadcast_to(known, self.cues.shape).reshape(cues.shape)
        on, valid = read(cues, by_row=True, known=known if neutral else None)
        usable = valid & mem.valid
        if self.temperature is not None:
            usable &= (jnp.isfinite(self.temperature) & (self.temperature >= 0)).all()
        active = self.active
        if active is not None:
            active, possible = read_counts(active, 1, self.cues)
            active, usable = active.ravel().astype(jnp.int32), usable & possible.ravel()
        status = jnp.where(usable, Status.MAX_STEPS.value, Status.INVALID.value).astype(jnp.int32)
        state = signs(on, mem.dtype)
        state = jnp.where(known, state, mem.neutral) if neutral and known is not None else state
        run = Run(state, state, known, jnp.zeros_like(status), status, active)
        seed = None if self.key is None else jax.random.key_data(self.key)
        return varying_like(run, status, seed), valid.all()

    def unflatten(self, x: Array) -> Array:
        return x.reshape(self.cues.shape[:-1] + x.shape[1:])

    def output(self, mem: Memory, run: Run, x: Array) -> Array:
        usable = run.status != Status.INVALID.value
        return self.unflatten(nan_unless(usable, x).astype(float_dtype(mem, self.cues)))


def _request(
    mem: Memory,
    cues: Any,
    name: str,
    update: str | None,
    key: Any = None,
    known: Any = None,
    temperature: Any = None,
    active: Any = None,
) -> tuple[_Request, _Mode]:
    cues = Memory.as_cues(mem, cues, name, recurrent=True)
    if update is None:
        update = "sync" if temperature is None or mem.has_targets else "async"
    check_option("update", update, ("sync", "async"))
    known = None if known is None else as_known(known, cues)
    if temperature is not None:
        temperature = as_array(temperature, "temperature")
        check_range("temperature", temperature, 0, float(np.finfo(np.float32).max))
        if temperature.ndim > 1 or temperature.size == 0:
            remedy = "Give one number, or a schedule with one for each update."
            raise shape_error("temperature", temperature, "() or (steps,)", remedy)
        if key is None:
            raise ValueError("key is None, but a temperature needs one. Pass jax.random.key(seed).")
    elif update == "sync":
        key = None
    most = 0
    if active is not None:
        if update != "sync" or temperature is not None:
            raise ValueError('active picks its units at once, so needs "sync" and no temperature.')
        active = as_counts("active", active, 1, cues)
        most = cues.shape[-1] if is_traced(active) else int(np.max(np.asarray(active), initial=1))
    key = key if key is None else as_key(key)
    return _Request(cues, key, known, temperature, active), _Mode(update == "sync", most)


def _walk(dynamics: Dynamics, run: Run, steps: int, temperature: Array | None) -> tuple[Run, Array]:
    """Make exactly `steps` updates, and record which units are on, shape (steps, cues, units)."""

    def advance(carry: tuple[Run, Array], _: None) -> tuple[tuple[Run, Array], Array]:
        run, turn = carry
        heat = temperature if temperature is None or not temperature.ndim else temperature[turn]
        run = run.move(dynamics.at(turn).update(run, heat))
        return (run, turn + 1), run.state > 0

    (run, _), on = scan(advance, (run, jnp.int32(0)), length=steps)
    return run, on


def _recall(mem: Memory, request: _Request, mode: _Mode, max_steps: int) -> tuple[Recall, Array]:
    dynamics = Dynamics(mem, mode.sync, request.key, mode.most_active)
    run, valid = request.start(mem, neutral=True)
    if request.temperature is None:
        # This is `_equations.settle`, over `update_together` or `update_in_turn`, by a fast plan.
        run = settle(dynamics, run, max_steps)
    else:
        run, _ = _walk(dynamics, run, max_steps, request.temperature)
        run = run.end(dynamics.is_fixed(run), Status.FIXED_POINT)
    state, status = request.output(mem, run, run.state), request.unflatten(run.status)
    converged = status == Status.FIXED_POINT.value
    return Recall(state, request.unflatten(run.steps), status, converged), valid


_recall_sync = jit("mode", "max_steps")(_recall)
_recall_async = jit("mode", "max_steps", tuned=False)(_recall)


@jit("mode", "steps")
def _trajectory(
    mem: Memory, request: _Request, mode: _Mode, steps: int
) -> tuple[Trajectory, Array]:
    run, valid = request.start(mem, neutral=True)
    _, later = _walk(
        Dynamics(mem, mode.sync, request.key, mode.most_active), run, steps, request.temperature
    )
    states = jnp.hstack([run.state[:, None], signs(later.swapaxes(0, 1), mem.dtype)])
    return _with_energies(mem, request.output(mem, run, states)), valid


def _with_energies(mem: Memory, states: Array) -> Trajectory:
    energies = mem.in_blocks(mem.energy, lax.collapse(states, 0, -1).astype(mem.dtype))
    return Trajectory(states, energies.reshape(states.shape[:-1]).astype(states.dtype))


@jit("flips")
def _single_flips(mem: Memory, states: Array, key: Array | None, flips: int) -> Trajectory:
    """The states after each flip, from those after each sweep and the order of its visits."""
    sweeps = jnp.arange(states.shape[-2] - 1, dtype=jnp.int32)
    # Under `vmap`, some kinds of key would draw other orders.
    orders = lax.map(lambda turn: Dynamics(mem, False, key).at(turn).order(), sweeps)

    def spread(states: Array) -> Array:
        changes = jnp.take_along_axis(jnp.diff(states, axis=0), orders, 1).ravel()
        frames = jnp.zeros_like(states, shape=(flips + 1, states.shape[1]))
        frames = frames.at[jnp.cumsum(changes != 0), orders.ravel()].add(changes, mode="drop")
        return states[:1] + frames.cumsum(0)

    return _with_energies(mem, jnp.vectorize(spread, signature="(t,n)->(f,n)")(states))


@jit("steps")
def _replay(mem: Memory, request: _Request, steps: int) -> tuple[Array, Array]:
    """Compiled apart from `_trajectory`, so that no energy is worked out."""
    run, valid = _trajectory(mem, request, _Mode(), steps)
    return run.states[..., 1:, :], valid


@jit("mode")
def _step(mem: Memory, request: _Request, mode: _Mode) -> tuple[tuple[Array, Array], Array]:
    run, valid = request.start(mem, neutral=False)
    run = run.move(
        Dynamics(mem, mode.sync, request.key, mode.most_active).update(run, request.temperature)
    )
    return (request.output(mem, run, run.state), request.unflatten(run.steps > 0)), valid
