"""Several reductions in one pass over the data."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.sharding import devices_under


class Term(NamedTuple):
    """An array of integers, and how to reduce it."""

    values: Array
    combine: Callable[[Array, Array], Array]
    identity: Any


def total(values: Array) -> Term:
    """The sum. Booleans are counted."""
    return Term(values.astype(jnp.int32), lax.add, np.int32(0))


def greatest(values: Array, where: Array | None = None) -> Term:
    """The maximum of the marked values."""
    return _masked(values, where, lax.max, np.iinfo(values.dtype).min)


def least(values: Array, where: Array | None = None) -> Term:
    """The minimum of the marked values."""
    return _masked(values, where, lax.min, np.iinfo(values.dtype).max)


def _masked(values: Array, where: Array | None, combine: Any, identity: int) -> Term:
    neutral = values.dtype.type(identity)
    return Term(values if where is None else jnp.where(where, values, neutral), combine, neutral)


def together(terms: Sequence[Term]) -> list[Array]:
    """Reduce arrays of one shape along their last axis.

    On a CPU, XLA makes one vectorised kernel of two or more terms and the work that leads to them.
    A lone reduction first writes its operand out, and is split into several kernels.
    """
    values, combiners, identities = zip(*terms, strict=True)
    last = [values[0].ndim - 1]
    if devices_under(values[0]) > 1:  # devices can share only a lone reduction without gathering
        return [lax.reduce(t.values, t.identity, t.combine, last) for t in terms]

    def combine(a: Any, b: Any) -> tuple[Array, ...]:
        return tuple(f(i, j) for f, i, j in zip(combiners, a, b, strict=True))

    return list(lax.reduce(values, identities, combine, last))
