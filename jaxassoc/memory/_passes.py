"""What one look at a memory gives: its weights, an excitation, an output or an energy."""

from typing import Any

from jax import Array

from jaxassoc._core.inputs import ArrayLike, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc.bits._packed import pack
from jaxassoc.bits._twovalued import checked, nan_unless, read, signs
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import Memory
from jaxassoc.memory._forms import Matrix


@jit(mem=Memory.check)
def weights(mem: Memory) -> Array:
    """The weight matrix, shape (inputs, outputs), formed now if the memory is held as factors.

    Examples:
        >>> from jaxassoc import memory
        >>> weights(memory.hebbian([[1, -1]], [[1, 1, -1]])).tolist()
        [[1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]]
    """
    return nan_unless(mem.valid, mem.matrix())


def excitation(mem: Memory, cues: ArrayLike) -> Array:
    """What each output unit takes the sign of: xW − θ for a linear memory.

    The equation is `excitation` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> excitation(memory.hebbian([[1, 1, 1], [1, -1, -1]]), [-1, 1, 1]).tolist()
        [0.0, 2.0, 2.0]
    """
    cues = Memory.as_cues(mem, cues, "cues")
    return checked(*_one_pass(mem, cues, False), {"cues": cues})


def associate(mem: Memory, cues: ArrayLike) -> Array:
    """One pass, y = sgn(xW − θ), from cues (..., inputs) to ±1 (..., outputs). sgn(0) is +1.

    The equations are `excitation` and `sgn` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = memory.hebbian([[1, 1, 1, 1], [1, 1, 0, 0]], [[1, 0], [0, 1]])
        >>> associate(mem, [1, 1, 0, 0]).tolist()
        [-1.0, 1.0]
    """
    cues = Memory.as_cues(mem, cues, "cues")
    return checked(*_one_pass(mem, cues, True), {"cues": cues})


def energy(mem: Memory, states: ArrayLike) -> Array:
    """The energy of each state: E = −½ sWsᵀ + θ·s for a linear memory.

    Asynchronous recall never raises it, if W is symmetric with no negative diagonal entry. The
    equation is `energy` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> energy(memory.hebbian([[1, 1, 1]]), [[1, 1, 1], [1, 1, -1]]).tolist()
        [-3.0, 1.0]
    """
    states = Memory.as_cues(mem, states, "states", recurrent=True)
    return checked(*_energy(mem, states), {"states": states})


@jit("fire")
def _one_pass(mem: Memory, cues: Array, fire: bool) -> tuple[Array, Array]:
    def respond(on: Array) -> Array:
        if type(mem) is Matrix:
            v = equations.excitation(signs(on, mem.dtype), mem.weights, mem.thresholds)
        else:  # other forms can count their overlaps in packed bits
            v = mem.excite_packed(pack(on))
        return equations.sgn(v) if fire else v

    return _by_rows(respond, mem, cues)


@jit()
def _energy(mem: Memory, states: Array) -> tuple[Array, Array]:
    def energy(on: Array) -> Array:
        if type(mem) is Matrix:
            return equations.energy(signs(on, mem.dtype), mem.weights, mem.thresholds)
        return mem.energy(signs(on, mem.dtype))

    return _by_rows(energy, mem, states)


def _by_rows(function: Any, mem: Memory, rows: Array) -> tuple[Array, Array]:
    """`function` of the rows' bits, with NaN for those that are invalid, and whether none is."""
    on, valid = read(rows.reshape(-1, rows.shape[-1]), by_row=True)
    result = nan_unless(valid & mem.valid, mem.in_blocks(function, on))
    shape = rows.shape[:-1] + result.shape[1:]
    return result.astype(float_dtype(mem, rows)).reshape(shape), valid.all()
