"""The pseudoinverse and least squares, computed directly, with derivatives in closed form."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_optional_setting, as_setting
from jaxassoc._core.jax import jit, matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear._arrays import as_matrix, as_system, float_system
from jaxassoc.linear._factorise import apply_pseudoinverse


def pinv(x: ArrayLike, *, rtol: float | Array | None = None) -> Array:
    """The Moore–Penrose pseudoinverse X⁺, for any shape and rank.

    Args:
        x: A real matrix, shape (m, n).
        rtol: Singular values below rtol · σ_max count as zero. The default is
            eps · max(8, √max(m, n)).

    Returns:
        X⁺, shape (n, m). It is all NaN if an entry of `x` is not finite.

    Examples:
        >>> (25 * pinv([[1, 2], [2, 4]])).round(3).tolist()
        [[1.0, 2.0], [2.0, 4.0]]
    """
    return least_squares(as_matrix(x, "x"), None, None, _as_rtol(rtol))


def solve(
    x: ArrayLike, y: ArrayLike, *, ridge: float | Array = 0.0, rtol: float | Array | None = None
) -> Array:
    """The weights W that minimise ‖XW − Y‖² + ridge · ‖W‖², and of those the smallest.

    Without a ridge that is X⁺Y, the least-squares linear associator.

    Args:
        x: Inputs, shape (m, n).
        y: Desired outputs, shape (m, k) or (m,).
        ridge: The penalty on the weights, at least 0.
        rtol: As in `pinv`.

    Returns:
        W, shape (n, k) or (n,).

    Examples:
        >>> solve([[1, 0], [0, 1], [1, 1]], [1, 2, 3]).round(3).tolist()
        [1.0, 2.0]
    """
    x, y = as_system(x, y)
    return least_squares(x, y, as_optional_setting("ridge", ridge), _as_rtol(rtol))


def _as_rtol(rtol: float | Array | None) -> Any:
    return None if rtol is None else as_setting("rtol", rtol, 0)


@jit()
def least_squares(x: Array, y: Array | None, ridge: Any = None, rtol: Any = None) -> Array:
    """`solve` without the checks. A `y` of None stands for the identity."""
    x, y = float_system(x, y)
    if rtol is None:
        rtol = float(jnp.finfo(x.dtype).eps) * max(8, math.sqrt(max(x.shape)))
    penalised = ridge is not None
    ridge, rtol = (jnp.asarray(v, x.dtype) for v in (ridge if penalised else 0, rtol))
    return _solve(penalised, x, y, jnp.where(ridge >= 0, ridge, jnp.nan), rtol)


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _solve(penalised: bool, x: Array, y: Array | None, ridge: Array, rtol: Array) -> Array:
    return apply_pseudoinverse(x, y, ridge, rtol)


@_solve.defjvp
def _solve_jvp(penalised: bool, primals: Any, tangents: Any) -> tuple[Array, Array]:
    (x, y, ridge, rtol), (dx, dy, dridge, _) = primals, tangents
    # The derivative goes as the inverse square of the scale, and would leave a float's range.
    shrink = 1 / magnitude(jnp.maximum(jnp.abs(x).max(), jnp.sqrt(ridge)))
    x, dx, ridge, dridge = (
        x * shrink,
        dx * shrink,
        ridge * shrink * shrink,
        dridge * shrink * shrink,
    )
    if x.shape[0] > x.shape[1]:
        p, dp = (a.T for a in _wide_jvp(penalised, x.T, dx.T, ridge, dridge, rtol))
    else:
        p, dp = _wide_jvp(penalised, x, dx, ridge, dridge, rtol)
    if y is None:
        return p * shrink, dp * shrink
    return matmul(p, y * shrink), matmul(dp, y * shrink) + matmul(p, dy * shrink)


def _wide_jvp(
    penalised: bool, x: Array, dx: Array, ridge: Array, dridge: Array, rtol: Array
) -> tuple[Array, Array]:
    """P = Xᵀ(XXᵀ + λI)⁺ and its change (Golub and Pereyra, 1973), with no n × n product.

    P is the top of the plain pseudoinverse of [X, √λ I], so one formula serves every λ.
    """
    eye = jnp.eye(len(x), dtype=x.dtype)
    p = whole = _solve(penalised, x, None, ridge, rtol)
    extended = x
    if penalised:
        extended = jnp.hstack([x, jnp.sqrt(ridge) * eye])
        whole = _solve(False, extended, None, jnp.zeros_like(ridge), rtol)
    inverse_gram, unreached = matmul(whole.T, whole), eye - matmul(extended, whole)
    moved = matmul(dx, p)
    inner = (
        matmul(moved.T, unreached) - moved - matmul(matmul(x, dx.T) + dridge * eye, inverse_gram)
    )
    return p, matmul(p, inner) + matmul(dx.T, inverse_gram)
