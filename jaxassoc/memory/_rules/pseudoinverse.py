"""The rule W = X⁺Y (Rojas, chapter 12), where X⁺ is `linear._equations.pseudoinverse`."""

import dataclasses
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, as_optional_setting, as_setting, is_traced
from jaxassoc.bits._twovalued import as_pairs, marked
from jaxassoc.linear._descent import by_descent
from jaxassoc.linear._direct import least_squares
from jaxassoc.memory._base import TRAITS, Traits, named
from jaxassoc.memory._forms import Factors, Matrix, from_product

TRAITS["pseudoinverse"] = Traits(projects=True, capacity=lambda mem: mem.shape[0] - 1)


def pseudoinverse(
    patterns: ArrayLike,
    targets: ArrayLike = None,
    *,
    ridge: float | Array = 0.0,
    self_coupling: float | Array = 0.15,
    solver: str = "direct",
    mask: ArrayLike = None,
) -> Matrix | Factors:
    """Store pairs by least squares, W = X⁺Y, so that correlated patterns are stored exactly.

    Without targets, W projects on the span of the patterns. Patterns that span all the units are
    refused unless there is a `ridge`, a penalty on ‖W‖², since every cue would be stable. Patterns
    may repeat or be dependent. A little `self_coupling` damps 2-cycles, and all of it freezes wrong
    bits. With `solver="descent"`, gradient descent finds W, and the memory's `converged` says
    whether it did. The other arguments are as in `hebbian`.

    Examples:
        >>> pseudoinverse([[1, 1]], self_coupling=1).matrix().round(3).tolist()
        [[0.5, 0.5], [0.5, 0.5]]
    """
    inputs.check_option("solver", solver, ("direct", "descent"))
    ridge = as_optional_setting(ridge, "ridge")
    coupling = as_setting(self_coupling, "self_coupling", -jnp.inf)
    pairs = as_pairs(patterns, targets, mask)
    mem, spans = pairs.run(_pseudoinverse, ridge, coupling, solver=solver, tuned=False)
    if not is_traced(spans) and spans:
        raise ValueError(
            f"patterns span all {mem.shape[0]} units, so the projection on them would call every "
            "cue stable. Store fewer, or use memory.dense, which holds more patterns than units."
        )
    return named(mem, patterns)


def _pseudoinverse(x: Array, y: Array, ridge: Any, coupling: Any, solver: str) -> tuple[Any, Array]:
    """W = X⁺Y, and whether it projects on everything."""
    (inverse, converged), spans = _invert(x, ridge, solver), jnp.zeros((), bool)
    if y is not x:
        mem = from_product(inverse.T, y, None, "pseudoinverse", two_valued=False)
    else:  # X⁺X is symmetric, so the patterns can be its left factor, where they are packed
        mem = from_product(x, inverse.T, coupling, "pseudoinverse")
    if y is x and len(x) >= x.shape[1]:
        spans = ((x * inverse.T).sum() > x.shape[1] - 0.5) & (ridge is None or ridge == 0)
    valid = jnp.isfinite(inverse[0, 0]) & ~spans
    return marked(valid, dataclasses.replace(mem, converged=converged)), spans


def _invert(x: Array, ridge: Any, solver: str) -> tuple[Array, Array | None]:
    if solver == "direct":
        return least_squares(x, None, ridge), None
    pairs, units = x.shape
    if ridge is not None:
        # The ridge answer is a corner of the pseudoinverse of X, extended by √λ I.
        extension = jnp.sqrt(jnp.asarray(ridge, x.dtype)) * jnp.eye(min(x.shape), dtype=x.dtype)
        x = jnp.concatenate([x, extension], axis=int(pairs <= units))
    result = by_descent(x, None)
    return result.value[:units, :pairs], result.converged
