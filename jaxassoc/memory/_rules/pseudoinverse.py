"""The rule W = X⁺Y (Rojas, chapter 12), where X⁺ is `linear._equations.pseudoinverse`."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_optional_setting, as_setting, check_option
from jaxassoc._core.jax import jit
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.bits._twovalued import failed
from jaxassoc.linear._descent import by_descent
from jaxassoc.linear._direct import least_squares
from jaxassoc.memory._base import TRAITS, Traits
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
    refused unless there is a ridge, since every cue would be stable.

    Args:
        patterns: Two-valued inputs, shape (pairs, inputs). They may repeat or be dependent.
        targets: Two-valued outputs, shape (pairs, outputs). By default, the patterns themselves.
        ridge: A penalty on ‖W‖², as in `linear.solve`.
        self_coupling: Scales the diagonal of W. A little of it damps 2-cycles, and all of it
            freezes wrong bits. It has no effect when targets are given.
        solver: "direct", or "descent" for gradient descent. After that, the memory's `converged`
            says whether the descent did.
        mask: Which pairs to store, shape (pairs,).

    Examples:
        >>> pseudoinverse([[1, 1]], self_coupling=1).matrix().round(3).tolist()
        [[0.5, 0.5], [0.5, 0.5]]
    """
    check_option("solver", solver, ("direct", "descent"))
    pairs = as_pairs(patterns, targets, mask)
    coupling = as_setting("self_coupling", self_coupling, -jnp.inf)
    mem, valid, selective = _pseudoinverse(
        pairs, as_optional_setting("ridge", ridge), coupling, solver
    )
    pairs.checked(mem, valid)
    if failed(selective):
        raise ValueError(
            f"patterns span all {mem.shape[0]} units, so the projection on them would call every "
            "cue stable. Store fewer, or use memory.dense, which holds more patterns than units."
        )
    return mem


@jit("solver", tuned=False)
def _pseudoinverse(
    pairs: Pairs, ridge: Any, self_coupling: Any, solver: str
) -> tuple[Matrix | Factors, Array, Array]:
    x, y, two_valued = pairs.read()
    inverse, converged = _invert(x, ridge, solver)
    valid = two_valued & jnp.isfinite(inverse[0, 0])
    selective = jnp.ones((), bool)
    auto = pairs.targets is None
    if auto and len(x) >= x.shape[1]:
        rank = (x * inverse.T).sum()
        selective = ~(rank > x.shape[1] - 0.5) | (False if ridge is None else ridge > 0)
    valid &= selective
    # X⁺X is symmetric, so the patterns can be its left factor, where they are packed.
    left, right, coupling = (x, inverse.T, self_coupling) if auto else (inverse.T, y, None)
    mem = from_product(
        left, right, coupling, valid, "pseudoinverse", converged=converged, two_valued=auto
    )
    return mem, two_valued, selective


def _invert(x: Array, ridge: Any, solver: str) -> tuple[Array, Array | None]:
    if solver == "direct":
        return least_squares(x, None, ridge), None
    pairs, inputs = x.shape
    if ridge is not None:
        # The ridge answer is a corner of the pseudoinverse of X, extended by √λ I.
        extension = jnp.sqrt(jnp.asarray(ridge, x.dtype)) * jnp.eye(min(x.shape), dtype=x.dtype)
        x = jnp.concatenate([x, extension], axis=int(pairs <= inputs))
    result = by_descent(x, None)
    return result.value[:inputs, :pairs], result.converged
