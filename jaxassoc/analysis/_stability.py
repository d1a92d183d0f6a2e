"""Whether each stored pair is recalled, and with how much to spare."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc import memory
from jaxassoc._core.inputs import ArrayLike, as_setting, float_dtype, shape_error
from jaxassoc._core.jax import jit
from jaxassoc.analysis import _equations as equations
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.bits._twovalued import nan_unless


def crosstalk(patterns: ArrayLike, targets: ArrayLike = None) -> Array:
    """What the other pairs add to each pair's Hebbian excitation.

    Row p is the sum over l ≠ p of (xˡ · xᵖ) yˡ. It is zero for orthogonal patterns (Rojas,
    chapter 12).

    Args:
        patterns: Two-valued inputs, shape (pairs, inputs).
        targets: Two-valued outputs, shape (pairs, outputs). By default, the patterns.

    Returns:
        The crosstalk, shape (pairs, outputs).

    Examples:
        >>> crosstalk([[1, 1, 1], [1, 1, -1]], [[1], [-1]]).tolist()
        [[-1.0], [1.0]]
    """
    pairs = as_pairs(patterns, targets)
    return pairs.checked(*_crosstalk(pairs))


@jit()
def _crosstalk(pairs: Pairs) -> tuple[Array, Array]:
    x, y, valid = pairs.read()
    return nan_unless(valid, equations.crosstalk(x, y)), valid


def guaranteed(
    patterns: ArrayLike, targets: ArrayLike = None, *, self_coupling: float | Array = 0.0
) -> Array:
    """Which pairs Hebb's rule is certain to recall, their crosstalk being below the signal.

    The signal is n, or n − (1 − self_coupling) m without targets. The condition is sufficient but
    not necessary, since crosstalk may help. `stable` gives the exact answer.

    Examples:
        >>> guaranteed([[1, 1, 1, 1], [1, 1, 0, 0]]).tolist()
        [True, True]
    """
    pairs = as_pairs(patterns, targets)
    coupling = as_setting("self_coupling", self_coupling, -jnp.inf) if targets is None else 1.0
    return pairs.checked(*_guaranteed(pairs, coupling))


@jit()
def _guaranteed(pairs: Pairs, self_coupling: Any) -> tuple[Array, Array]:
    x, y, valid = pairs.read()
    return valid & equations.is_certain(x, y, jnp.asarray(self_coupling, x.dtype)), valid


def margins(
    mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike = None, *, normalise: bool = False
) -> Array:
    """Each stored bit times its excitation, shape (pairs, outputs). A negative one will flip.

    Args:
        mem: Any memory.
        patterns: What it should hold, shape (pairs, inputs).
        targets: Their outputs, if they are not the patterns.
        normalise: Divide by the length of each unit's weights, giving the κ of `memory.margin`.
            Otherwise the unit is a stored pattern's signal without crosstalk, which is n for Hebb.

    Examples:
        >>> x = [[1, 1, 1, 1], [1, 1, 0, 0]]
        >>> margins(memory.hebbian(x), x)[0].tolist()
        [0.5, 0.5, 0.5, 0.5]
    """
    pairs = as_stored(mem, patterns, targets)
    return pairs.checked(*_margins(mem, pairs, normalise))


@jit("normalise")
def _margins(mem: memory.Memory, pairs: Pairs, normalise: bool) -> tuple[Array, Array]:
    x, y, valid = pairs.read()
    excitation = memory.excitation(mem, x > 0).astype(float_dtype(mem, x))
    unit = jnp.linalg.norm(memory.weights(mem), axis=0, keepdims=True) if normalise else mem.signal
    unit = jnp.where(unit == 0, 1, unit).astype(excitation.dtype)
    return nan_unless(valid, y.astype(excitation.dtype) * excitation / unit), valid


def stable(mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike = None) -> Array:
    """Which patterns are fixed points, or with targets give exactly their target in one pass.

    Examples:
        >>> stable(memory.hebbian([[1, 1, 1]]), [[1, 1, 1], [0, 0, 0], [1, 1, 0]]).tolist()
        [True, True, False]
    """
    pairs = as_stored(mem, patterns, targets)
    return pairs.checked(*_stable(mem, pairs))


@jit()
def _stable(mem: memory.Memory, pairs: Pairs) -> tuple[Array, Array]:
    x, y, valid = pairs.read()
    return valid & (memory.associate(mem, x > 0).astype(y.dtype) == y).all(1), valid


def as_stored(mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike) -> Pairs:
    """Pairs that fit the memory."""
    pairs = as_pairs(patterns, targets)
    memory.Memory.as_cues(mem, pairs.patterns, "patterns")
    outputs = pairs.patterns if pairs.targets is None else pairs.targets
    if outputs.shape[1] != mem.shape[1]:
        remedy = "Give the targets that the memory was stored with."
        raise shape_error("targets", outputs, f"(pairs, {mem.shape[1]})", remedy)
    return pairs
