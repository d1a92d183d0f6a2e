"""The pseudoinverse and least squares, computed directly, with derivatives in closed form."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_optional_setting, is_traced
from jaxassoc._core.jax import jit, matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear import _equations, _offsets
from jaxassoc.linear._arrays import as_matrix, as_system, as_tolerance, floats
from jaxassoc.linear._factorise import in_front_of, refined


def pinv(x: ArrayLike, *, rtol: float | Array | None = None) -> Array:
    """The Moore–Penrose pseudoinverse X⁺, for any shape and rank (Rojas, chapter 12).

    Args:
        x: A real matrix, shape (m, n). X⁺ has shape (n, m), and is all NaN unless `x` is finite.
        rtol: Singular values below rtol · σ_max count as zero. By default the rank is judged with
            the columns scaled alike, whatever their units, at eps · max(8, √max(m, n)).

    Examples:
        >>> (25 * pinv([[1, 2], [2, 4]])).round(3).tolist()
        [[1.0, 2.0], [2.0, 4.0]]
    """
    problem = as_matrix(x, "x"), None, None, as_tolerance(rtol, "rtol")
    found = _shortcut(*problem)
    return least_squares(*problem, any_units=rtol is None) if found is None else found


def solve(
    x: ArrayLike, y: ArrayLike, *, ridge: float | Array = 0.0, rtol: float | Array | None = None
) -> Array:
    """The weights W that minimise ‖XW − Y‖² + ridge · ‖W‖², and of those the smallest.

    Without a ridge that is X⁺Y, the least-squares linear associator.

    Args:
        x: Inputs, shape (m, n).
        y: Desired outputs, shape (m, k) or (m,). W has shape (n, k) or (n,).
        ridge: The penalty on the weights, at least 0.
        rtol: As in `pinv`.

    Examples:
        >>> solve([[1, 0], [0, 1], [1, 1]], [1, 2, 3]).round(3).tolist()
        [1.0, 2.0]
    """
    problem = *as_system(x, y), as_optional_setting(ridge, "ridge"), as_tolerance(rtol, "rtol")
    found = _shortcut(*problem)
    return least_squares(*problem, any_units=rtol is None) if found is None else found


@jit("any_units", tuned=False)
def least_squares(
    x: Array, y: Array | None, ridge: Any = None, rtol: Any = None, any_units: bool = False
) -> Array:
    """`solve` without the checks, for columns of like size unless `any_units`. None is Y = I."""

    @jax.custom_jvp
    def weights(*problem: Any) -> Array:
        return in_front_of(_equations.pseudoinverse, any_units, *problem)[0]

    weights.defjvp(partial(_with_change, ridge is not None, any_units))
    return weights(*_in_floats(x, y, ridge, rtol))


def _shortcut(x: Array, y: Array | None, ridge: Any, rtol: Any) -> Array | None:
    """The answer where seeing the data helps: to keep an offset, or to compile just one method."""
    if y is not None and is_traced(y) and _offsets.has_offset(x) and y.dtype == jnp.float32:
        return None if (p := _shortcut(x, None, ridge, rtol)) is None else matmul(p, y)
    if host := _offsets.in_float64(ridge, rtol, x=x, y=y):
        return _offsets.solve(*host)
    if any(map(is_traced, (x, y, ridge, rtol))):
        return None
    weights, trusted = _first_method(x, y, ridge, rtol)
    return weights if not is_traced(trusted) and trusted else None


@jit(tuned=False)
def _first_method(x: Array, y: Array | None, ridge: Any, rtol: Any) -> tuple[Array, Array]:
    return in_front_of(None, rtol is None, *_in_floats(x, y, ridge, rtol))


def _in_floats(x: Array, y: Array | None, ridge: Any, rtol: Any) -> tuple[Array, Any, Array, Array]:
    x, y = floats(x, y)
    if rtol is None:
        rtol = float(jnp.finfo(x.dtype).eps) * max(8, max(x.shape) ** 0.5)
    ridge, rtol = (jnp.asarray(v, x.dtype) for v in (0 if ridge is None else ridge, rtol))
    return x, y, jnp.where(ridge >= 0, ridge, jnp.nan), rtol


def _with_change(penalised: bool, any_units: bool, primals: Any, tangents: Any) -> Any:
    """PY and its change, for P = Xᵀ(XXᵀ + λI)⁺ (Golub and Pereyra, 1973)."""
    (x, y, ridge, rtol), (dx, dy, dridge, _) = primals, tangents
    # The derivative goes as the inverse square of the scale, and would leave a float's range.
    shrink = 1 / magnitude(jnp.maximum(jnp.abs(x).max(), jnp.sqrt(ridge)))
    x, dx = x * shrink, dx * shrink
    ridge, dridge = ridge * shrink * shrink, dridge * shrink * shrink
    tall, eye = x.shape[0] > x.shape[1], jnp.eye(min(x.shape), dtype=x.dtype)
    p = whole = least_squares(x, None, ridge if penalised else None, rtol, any_units)
    extended = x
    if penalised:  # P is a corner of the plain pseudoinverse of X extended by √λ I
        extended = jnp.concatenate([x, jnp.sqrt(ridge) * eye], int(not tall))
        whole = least_squares(extended, None, None, rtol, any_units)
    # Written for a wide matrix A, whose pseudoinverse is B, this needs only small squares.
    a, da, b, extended, whole = (m.T if tall else m for m in (x, dx, p, extended, whole))
    inverse_gram, unreached = matmul(whole.T, whole), eye - matmul(extended, whole)
    # At full rank this is rounding error, which columns of unlike size would magnify.
    unreached = jnp.where(jnp.trace(unreached) < 0.5, 0, unreached)
    moved, grown = matmul(da, b), matmul(a, da.T) + dridge * eye
    inner = matmul(moved.T, unreached) - moved - matmul(grown, inverse_gram)
    db = matmul(b, inner) + matmul(da.T, inverse_gram)
    dp = db.T if tall else db
    if y is None:
        return p * shrink, dp * shrink
    y, dy = y * shrink, dy * shrink
    return refined(x, y, ridge, (p,)), matmul(dp, y) + matmul(p, dy)
