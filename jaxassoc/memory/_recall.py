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
    shape_error,
)
from jaxassoc._core.jax import jit
from jaxassoc._core.loops import scan
from jaxassoc._core.printing import with_names
from jaxassoc._core.sharding import varying_like
from jaxassoc.bits._twovalued import checked, nan_unless, read, signs
from jaxassoc.memory._base import Memory
from jaxassoc.memory._dynamics import Dynamics
from jaxassoc.memory._equations import Run, Status
from jaxassoc.memory._fast.settle import settle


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
    update: str = "sync",
    key: Array | None = None,
    max_steps: int = 100,
    known: ArrayLike = None,
    temperature: ArrayLike = None,
) -> Recall:
    """Feed the output back, s ← sgn(sW − θ), until each cue rests or cycles (Rojas, chapter 12).

    Args:
        mem: A memory with as many outputs as inputs.
        cues: Two-valued rows, shape (..., units).
        update: "sync" changes all units at once. "async" sweeps over them one at a time.
        key: Gives each sweep a fresh random order, shared by the cues. Without it, index order.
        max_steps: The most updates, or sweeps, to make.
        known: A boolean mask, shape (units,) or like `cues`. Those bits are held, and the others
            start neutral, whatever the cue has there.
        temperature: Makes the updates Glauber's: a unit turns on with probability
            1/(1 + exp(−2h/T)), where a stored pattern's excitation h is 1. One number runs for
            `max_steps`. A sequence is a cooling schedule, with one update for each entry.

    Examples:
        >>> from jaxassoc import memory
        >>> result = recall(memory.hebbian([[1, 1, 0, 0, 1]]), [1, 0, 0, 0, 1])
        >>> result.state.tolist(), result.steps.item(), Status(result.status).name
        ([1.0, 1.0, -1.0, -1.0, 1.0], 1, 'FIXED_POINT')
    """
    request, sync = _request(mem, cues, "cues", update, key, known, temperature)
    max_steps = request.length("max_steps", max_steps)
    return request.checked(*_recall(mem, request, sync, max_steps), "cues")


def trajectory(
    mem: Memory,
    cues: ArrayLike,
    steps: int = 10,
    *,
    update: str = "sync",
    key: Array | None = None,
    known: ArrayLike = None,
    temperature: ArrayLike = None,
) -> Trajectory:
    """The states that `recall` goes through in `steps` updates, and their energies.

    The other arguments are those of `recall`.

    Examples:
        >>> from jaxassoc import memory
        >>> trajectory(memory.from_weights([[0, -1], [-1, 0]]), [1, 1], 2).states.tolist()
        [[1.0, 1.0], [-1.0, -1.0], [1.0, 1.0]]
    """
    request, sync = _request(mem, cues, "cues", update, key, known, temperature)
    return request.checked(*_trajectory(mem, request, sync, request.length("steps", steps)), "cues")


def replay(mem: Memory, cues: ArrayLike, steps: int) -> Array:
    """The `steps` states that follow each cue, shape (..., steps, units).

    Examples:
        >>> from jaxassoc import memory
        >>> replay(memory.sequence([[1, 1], [1, 0]], cyclic=True), [1, 1], 3).tolist()
        [[1.0, -1.0], [1.0, 1.0], [1.0, -1.0]]
    """
    request, _ = _request(mem, cues, "cues", "sync", None, None, None)
    return request.checked(*_replay(mem, request, request.length("steps", steps)), "cues")


def step(
    mem: Memory,
    state: ArrayLike,
    key: Array | None = None,
    *,
    update: str = "sync",
    known: ArrayLike = None,
    temperature: float | Array | None = None,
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
    request, sync = _request(mem, state, "state", update, key, known, temperature)
    result, valid = _step(mem, request, sync)
    return request._replace(known=None).checked(result, valid, "state")


class _Request(NamedTuple):
    cues: Array
    key: Array | None
    known: Array | None
    temperature: Array | None

    def length(self, name: str, steps: int) -> int:
        if self.temperature is not None and self.temperature.ndim:
            return len(self.temperature)
        # Neutral bits need one update to become ±1.
        return as_count(name, steps, minimum=int(self.known is not None))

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
        status = jnp.where(usable, Status.MAX_STEPS.value, Status.INVALID.value).astype(jnp.int32)
        state = signs(on, mem.dtype)
        state = jnp.where(known, state, 0) if neutral and known is not None else state
        run = Run(state, state, known, jnp.zeros_like(status), status)
        seed = None if self.key is None else jax.random.key_data(self.key)
        return varying_like(run, status, seed), valid.all()

    def unflatten(self, x: Array) -> Array:
        return x.reshape(self.cues.shape[:-1] + x.shape[1:])

    def output(self, mem: Memory, run: Run, x: Array) -> Array:
        usable = run.status != Status.INVALID.value
        return self.unflatten(nan_unless(usable, x).astype(float_dtype(mem, self.cues)))


def _request(
    mem: Memory, cues: Any, name: str, update: str, key: Any, known: Any, temperature: Any
) -> tuple[_Request, bool]:
    check_option("update", update, ("sync", "async"))
    cues = Memory.as_cues(mem, cues, name, recurrent=True)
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
    return _Request(cues, key if key is None else as_key(key), known, temperature), update == "sync"


def _walk(dynamics: Dynamics, run: Run, steps: int, temperature: Array | None) -> tuple[Run, Array]:
    """Make exactly `steps` updates, and record which units are on, shape (steps, cues, units)."""

    def advance(carry: tuple[Run, Array], _: None) -> tuple[tuple[Run, Array], Array]:
        run, turn = carry
        heat = temperature if temperature is None or not temperature.ndim else temperature[turn]
        run = run.move(dynamics.at(turn).update(run, heat))
        return (run, turn + 1), run.state > 0

    (run, _), on = scan(advance, (run, jnp.int32(0)), length=steps)
    return run, on


@jit("sync", "max_steps")
def _recall(mem: Memory, request: _Request, sync: bool, max_steps: int) -> tuple[Recall, Array]:
    dynamics = Dynamics(mem, sync, request.key)
    run, valid = request.start(mem, neutral=True)
    if request.temperature is None:
        run = settle(dynamics, run, max_steps)  # `equations.settle`, by the fastest plan
    else:
        run, _ = _walk(dynamics, run, max_steps, request.temperature)
        run = run.end(dynamics.is_fixed(run), Status.FIXED_POINT)
    state, status = request.output(mem, run, run.state), request.unflatten(run.status)
    converged = status == Status.FIXED_POINT.value
    return Recall(state, request.unflatten(run.steps), status, converged), valid


@jit("sync", "steps")
def _trajectory(mem: Memory, request: _Request, sync: bool, steps: int) -> tuple[Trajectory, Array]:
    run, valid = request.start(mem, neutral=True)
    _, later = _walk(Dynamics(mem, sync, request.key), run, steps, request.temperature)
    states = jnp.hstack([run.state[:, None], signs(later.swapaxes(0, 1), mem.dtype)])
    energies = mem.in_blocks(mem.energy, lax.collapse(states, 0, 2)).reshape(states.shape[:2])
    return Trajectory(request.output(mem, run, states), request.output(mem, run, energies)), valid


@jit("steps")
def _replay(mem: Memory, request: _Request, steps: int) -> tuple[Array, Array]:
    """Compiled apart from `_trajectory`, so that no energy is worked out."""
    run, valid = _trajectory(mem, request, True, steps)
    return run.states[..., 1:, :], valid


@jit("sync")
def _step(mem: Memory, request: _Request, sync: bool) -> tuple[tuple[Array, Array], Array]:
    run, valid = request.start(mem, neutral=False)
    run = run.move(Dynamics(mem, sync, request.key).update(run, request.temperature))
    return (request.output(mem, run, run.state), request.unflatten(run.steps > 0)), valid
