"""The pseudoinverse and least squares, computed directly, with derivatives in closed form."""

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_optional_setting, as_setting, is_traced
from jaxassoc._core.jax import jit, matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear import _offsets
from jaxassoc.linear._arrays import as_matrix, as_system, floats
from jaxassoc.linear._factorise import apply_pseudoinverse, refined


def pinv(x: ArrayLike, *, rtol: float | Array | None = None) -> Array:
    """The Moore–Penrose pseudoinverse X⁺, for any shape and rank (Rojas, chapter 12).

    Its equation is `_equations.pseudoinverse`.

    Args:
        x: A real matrix, shape (m, n).
        rtol: Singular values below rtol · σ_max count as zero. By default the rank is judged with
            the columns scaled alike, whatever their units, at eps · max(8, √max(m, n)).

    Returns:
        X⁺, shape (n, m). It is all NaN if an entry of `x` is not finite.

    Examples:
        >>> (25 * pinv([[1, 2], [2, 4]])).round(3).tolist()
        [[1.0, 2.0], [2.0, 4.0]]
    """
    return _fit(as_matrix(x, "x"), None, None, rtol)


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
    return _fit(*as_system(x, y), as_optional_setting("ridge", ridge), rtol)


def _fit(x: Array, y: Array | None, ridge: Any, rtol: Any) -> Array:
    rtol = None if rtol is None else as_setting("rtol", rtol, 0)
    if y is not None and is_traced(y) and _offsets.has_offset(x) and y.dtype == jnp.float32:
        return matmul(_fit(x, None, ridge, rtol), y)
    if host := _offsets.in_float64(ridge, rtol, x=x, y=y):
        return _offsets.solve(*host)
    if not any(map(is_traced, (x, y, ridge, rtol))):
        # Most matrices need only the first method, which spares them compiling the others.
        weights, trusted = _first_method(x, y, ridge, rtol)
        if not is_traced(trusted) and trusted:
            return weights
    return least_squares(x, y, ridge, rtol, any_units=rtol is None)


@jit("any_units", tuned=False)
def least_squares(
    x: Array, y: Array | None, ridge: Any = None, rtol: Any = None, any_units: bool = False
) -> Array:
    """`solve` without the checks, for columns of like size unless `any_units`.

    A `y` of None stands for the identity.
    """
    return _solve(ridge is not None, any_units, *_in_floats(x, y, ridge, rtol))


@jit(tuned=False)
def _first_method(x: Array, y: Array | None, ridge: Any, rtol: Any) -> tuple[Array, Array]:
    return apply_pseudoinverse(*_in_floats(x, y, ridge, rtol), rtol is None, quick=True)


def _in_floats(x: Array, y: Array | None, ridge: Any, rtol: Any) -> tuple[Array, Any, Array, Array]:
    x, y = floats(x, y)
    if rtol is None:
        rtol = float(jnp.finfo(x.dtype).eps) * max(8, math.sqrt(max(x.shape)))
    ridge, rtol = (jnp.asarray(v, x.dtype) for v in (0 if ridge is None else ridge, rtol))
    return x, y, jnp.where(ridge >= 0, ridge, jnp.nan), rtol


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def _solve(
    penalised: bool, any_units: bool, x: Array, y: Array | None, ridge: Array, rtol: Array
) -> Array:
    return apply_pseudoinverse(x, y, ridge, rtol, any_units)[0]


@_solve.defjvp
def _solve_jvp(
    penalised: bool, any_units: bool, primals: Any, tangents: Any
) -> tuple[Array, Array]:
    (x, y, ridge, rtol), (dx, dy, dridge, _) = primals, tangents
    # The derivative goes as the inverse square of the scale, and would leave a float's range.
    shrink = 1 / magnitude(jnp.maximum(jnp.abs(x).max(), jnp.sqrt(ridge)))
    x, dx, ridge, dridge = (
        x * shrink,
        dx * shrink,
        ridge * shrink * shrink,
        dridge * shrink * shrink,
    )
    tall = x.shape[0] > x.shape[1]

    def turn(a: Array) -> Array:
        return a.T if tall else a

    p = whole = _solve(penalised, any_units, x, None, ridge, rtol)
    extended = x
    if penalised:  # P is a corner of the plain pseudoinverse of X extended by √λ I
        extension = jnp.sqrt(ridge) * jnp.eye(min(x.shape), dtype=x.dtype)
        extended = jnp.concatenate([x, extension], int(not tall))
        whole = _solve(False, any_units, extended, None, jnp.zeros_like(ridge), rtol)
    dp = turn(_wide_change(turn(x), turn(dx), dridge, turn(p), turn(extended), turn(whole)))
    if y is None:
        return p * shrink, dp * shrink
    y, dy = y * shrink, dy * shrink
    return refined(x, y, ridge, partial(matmul, p)), matmul(dp, y) + matmul(p, dy)


def _wide_change(
    x: Array, dx: Array, dridge: Array, p: Array, extended: Array, whole: Array
) -> Array:
    """The change in P = Xᵀ(XXᵀ + λI)⁺ (Golub and Pereyra, 1973), with no n × n product."""
    eye = jnp.eye(len(x), dtype=x.dtype)
    inverse_gram, unreached = matmul(whole.T, whole), eye - matmul(extended, whole)
    # At full rank this is rounding error, which columns of unlike size would magnify.
    unreached = jnp.where(jnp.trace(unreached) < 0.5, 0, unreached)
    moved = matmul(dx, p)
    inner = (
        matmul(moved.T, unreached) - moved - matmul(matmul(x, dx.T) + dridge * eye, inverse_gram)
    )
    return matmul(p, inner) + matmul(dx.T, inverse_gram)
