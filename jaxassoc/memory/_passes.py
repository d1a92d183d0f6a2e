"""What one look at a memory gives: its weights, an excitation, an output or an energy."""

from typing import Any

from jax import Array

from jaxassoc._core.inputs import ArrayLike, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc.bits._packed import pack
from jaxassoc.bits._twovalued import checked, nan_unless, read, signs
from jaxassoc.memory._base import Memory
from jaxassoc.memory._equations import sgn


def weights(mem: Memory) -> Array:
    """The weight matrix, shape (inputs, outputs), formed now if the memory is held as factors.

    Examples:
        >>> from jaxassoc import memory
        >>> weights(memory.hebbian([[1, -1]], [[1, 1, -1]])).tolist()
        [[1.0, 1.0, -1.0], [-1.0, -1.0, 1.0]]
    """
    Memory.check(mem)
    return _weights(mem)


@jit()
def _weights(mem: Memory) -> Array:
    return nan_unless(mem.valid, mem.matrix())


def excitation(mem: Memory, cues: ArrayLike) -> Array:
    """What each output unit takes the sign of: xW − θ for a linear memory.

    The equation is `excitation` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> excitation(memory.hebbian([[1, 1, 1], [1, -1, -1]]), [-1, 1, 1]).tolist()
        [0.0, 2.0, 2.0]
    """
    return _apply_to_rows(_excitation, mem, cues, "cues")


def associate(mem: Memory, cues: ArrayLike) -> Array:
    """One pass, y = sgn(xW − θ), from cues (..., inputs) to ±1 (..., outputs). sgn(0) is +1.

    The equations are `excitation` and `sgn` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = memory.hebbian([[1, 1, 1, 1], [1, 1, 0, 0]], [[1, 0], [0, 1]])
        >>> associate(mem, [1, 1, 0, 0]).tolist()
        [-1.0, 1.0]
    """
    return _apply_to_rows(_associate, mem, cues, "cues")


def energy(mem: Memory, states: ArrayLike) -> Array:
    """The energy of each state: E = −½ sWsᵀ + θ·s for a linear memory.

    Asynchronous recall never raises it, if W is symmetric with no negative diagonal entry. The
    equation is `energy` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> energy(memory.hebbian([[1, 1, 1]]), [[1, 1, 1], [1, 1, -1]]).tolist()
        [-3.0, 1.0]
    """
    return _apply_to_rows(_energy, mem, states, "states")


def _excitation(mem: Memory, on: Array) -> Array:
    return mem.excite_packed(pack(on))


def _associate(mem: Memory, on: Array) -> Array:
    return sgn(_excitation(mem, on))


def _energy(mem: Memory, on: Array) -> Array:
    return mem.energy(signs(on, mem.dtype))


def _apply_to_rows(function: Any, mem: Memory, rows: ArrayLike, name: str) -> Array:
    """Apply `function` to the bits of the rows. Invalid rows are refused, or give NaN if traced."""
    rows = Memory.as_cues(mem, rows, name, recurrent=function is _energy)
    return checked(*_judged_rows(function, mem, rows), {name: rows})


@jit("function")
def _judged_rows(function: Any, mem: Memory, rows: Array) -> tuple[Array, Array]:
    on, valid = read(rows.reshape(-1, rows.shape[-1]), by_row=True)
    result = mem.in_blocks(lambda on: function(mem, on), on)
    result = nan_unless(valid & mem.valid, result).astype(float_dtype(mem, rows))
    return result.reshape(rows.shape[:-1] + result.shape[1:]), valid.all()
