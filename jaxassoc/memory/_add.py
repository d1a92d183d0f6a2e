"""Adding pairs to a memory whose rule is incremental."""

from typing import Any

from jax import Array

from jaxassoc._core.inputs import ArrayLike, shape_error
from jaxassoc._core.jax import jit
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.memory._base import TRAITS, Memory
from jaxassoc.memory._forms import Factors, Matrix


def add(mem: Matrix | Factors, patterns: ArrayLike, targets: ArrayLike = None) -> Matrix | Factors:
    """A new memory that holds these pairs too, just as if all had been stored at once.

    Args:
        mem: A memory made by `hebbian` or `storkey`. It is not changed.
        patterns: More inputs, shape (pairs, inputs).
        targets: Their outputs, if and only if the memory was given targets.

    Examples:
        >>> from jaxassoc import memory
        >>> memory.weights(add(memory.hebbian([[1, 1]]), [[1, 1]])).tolist()
        [[0.0, 2.0], [2.0, 0.0]]
    """
    Memory.check(mem)
    if mem.traits.add is None:
        rules = ", ".join(sorted(name for name, traits in TRAITS.items() if traits.add))
        raise ValueError(
            f"mem is a {mem}, but only {rules} memories can be added to. "
            "Store the old and the new patterns together."
        )
    pairs = as_pairs(patterns, targets)
    if (targets is None) == (mem.self_coupling is None):
        wanted = "with targets. Give targets" if targets is None else "without targets. Give none"
        raise ValueError(f"mem was stored {wanted} for the new patterns.")
    for name, array, units in zip(("patterns", "targets"), pairs[:2], mem.shape, strict=True):
        if array is not None and array.shape[1] != units:
            raise shape_error(name, array, f"({name}, {units})", "Match those already stored.")
    return mem.traits.checked(pairs.checked(*_add(mem, pairs)))


@jit()
def _add(mem: Any, pairs: Pairs) -> tuple[Matrix | Factors, Array]:
    x, y, valid = pairs.read()
    x, y = x.astype(mem.dtype), y.astype(mem.dtype)
    return mem.traits.add(mem, x, y, valid & mem.valid), valid
