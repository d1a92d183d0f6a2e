"""Adding pairs to a memory whose rule is incremental."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.columns import pair_in_order
from jaxassoc._core.inputs import ArrayLike, check_shape, is_traced
from jaxassoc._core.jax import jit
from jaxassoc.bits._twovalued import as_pairs, marked
from jaxassoc.memory._base import TRAITS, Memory
from jaxassoc.memory._forms import Factors


def add(mem: Memory, patterns: ArrayLike, targets: ArrayLike = None) -> Any:
    """A new memory that holds these pairs too, just as if all had been stored at once.

    `mem` comes from `hebbian`, `storkey` or `dense`. Give targets if and only if it was given some.
    The equations are `hebb` and `storkey` in `memory/_equations.py`.

    Examples:
        >>> from jaxassoc import memory
        >>> memory.weights(add(memory.hebbian([[1, 1]]), [[1, 1]])).tolist()
        [[0.0, 2.0], [2.0, 0.0]]
    """
    if Memory.check(mem).traits.add is None:
        rules = ", ".join(sorted(name for name, traits in TRAITS.items() if traits.add))
        raise ValueError(
            f"mem is a {mem}, but only {rules} memories can be added to. "
            "Store the old and the new patterns together."
        )
    pairs = as_pairs(*pair_in_order(patterns, targets, mem.unit_names))
    if (targets is None) == mem.has_targets:
        wanted = "with targets. Give targets" if targets is None else "without targets. Give none"
        raise ValueError(f"mem was stored {wanted} for the new patterns.")
    for name, array, units in zip(("patterns", "targets"), pairs[:2], mem.shape, strict=True):
        if array is not None:
            check_shape(name, array, (name, units), "Match those already stored.")
    rows = mem.right if isinstance(mem, Factors) else getattr(mem, "patterns", None)
    used, fits = None, False
    if rows is not None and not is_traced(last := _rows_in_use(rows)):
        used = int(last)
        fits = used + 2 * len(pairs.patterns) <= len(rows)  # no rule takes more rows for a pair
    return mem.traits.checked(pairs.run(_add, mem, used, fits=fits))


@jit()
def _rows_in_use(rows: Array) -> Array:
    return jnp.where(rows.any(1), jnp.arange(len(rows)) + 1, 0).max()


def _add(x: Array, y: Array, mem: Any, used: Any, fits: bool) -> Memory:
    def join(old: Array, new: Array) -> Array:
        """A small addition leaves spare rows of zeros, so that the next ones keep the shape."""
        if used is None:
            return jnp.vstack([old, new])
        more = 0 if fits else len(old) // 2 if 8 * len(new) <= len(old) else len(new)
        return lax.dynamic_update_slice_in_dim(jnp.pad(old, [(0, more), (0, 0)]), new, used, 0)

    more = mem.traits.add(mem, x.astype(mem.dtype), y.astype(mem.dtype), join)
    return marked(mem.valid, replace(more, unit_names=mem.unit_names) if mem.unit_names else more)
