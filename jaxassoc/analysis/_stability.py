"""Whether each stored pair is recalled, and with how much to spare."""

import jax.numpy as jnp
from jax import Array

from jaxassoc import memory
from jaxassoc._core.columns import pair_in_order
from jaxassoc._core.inputs import ArrayLike, as_setting, check_shape, float_dtype
from jaxassoc.analysis import _equations as equations
from jaxassoc.bits._twovalued import Pairs, as_pairs


def crosstalk(patterns: ArrayLike, targets: ArrayLike = None) -> Array:
    """What the other pairs add to each pair's Hebbian excitation, shape (pairs, outputs).

    Row p is the sum over l ≠ p of (xˡ · xᵖ) yˡ. It is zero for orthogonal patterns (Rojas,
    chapter 12). The arguments are as in `memory.hebbian`.

    Examples:
        >>> crosstalk([[1, 1, 1], [1, 1, -1]], [[1], [-1]]).tolist()
        [[-1.0], [1.0]]
    """
    return as_pairs(patterns, targets).run(equations.crosstalk)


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
    coupling = as_setting(self_coupling, "self_coupling", -jnp.inf) if targets is None else 1.0
    return as_pairs(patterns, targets).run(equations.is_certain, coupling)


def margins(
    mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike = None, *, normalise: bool = False
) -> Array:
    """Each stored bit times its excitation, shape (pairs, outputs). A negative one will flip.

    The unit is a stored pattern's signal without crosstalk, which is n for Hebb. With `normalise`
    it is the length of each unit's weights, which gives the κ of `memory.margin`.

    Examples:
        >>> x = [[1, 1, 1, 1], [1, 1, 0, 0]]
        >>> margins(memory.hebbian(x), x)[0].tolist()
        [0.5, 0.5, 0.5, 0.5]
    """
    return as_stored(mem, patterns, targets).run(_margins, mem, normalise=bool(normalise))


def _margins(x: Array, y: Array, mem: memory.Memory, normalise: bool) -> Array:
    excitation = memory.excitation(mem, x > 0).astype(float_dtype(mem, x))
    unit = jnp.linalg.norm(memory.weights(mem), axis=0, keepdims=True) if normalise else mem.signal
    unit = jnp.where(unit == 0, 1, unit).astype(excitation.dtype)
    return y.astype(excitation.dtype) * excitation / unit


def stable(mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike = None) -> Array:
    """Which patterns are fixed points, or with targets give exactly their target in one pass.

    Examples:
        >>> stable(memory.hebbian([[1, 1, 1]]), [[1, 1, 1], [0, 0, 0], [1, 1, 0]]).tolist()
        [True, True, False]
    """
    return as_stored(mem, patterns, targets).run(_stable, mem)


def _stable(x: Array, y: Array, mem: memory.Memory) -> Array:
    return (memory.associate(mem, x > 0).astype(y.dtype) == y).all(1)


def as_stored(mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike) -> Pairs:
    """Pairs that fit the memory."""
    pairs = as_pairs(*pair_in_order(patterns, targets, memory.Memory.check(mem).unit_names))
    memory.Memory.as_cues(mem, pairs.patterns, "patterns")
    outputs = pairs.patterns if pairs.targets is None else pairs.targets
    remedy = "Give the targets that the memory was stored with."
    check_shape("targets", outputs, ("pairs", mem.shape[1]), remedy)
    return pairs
