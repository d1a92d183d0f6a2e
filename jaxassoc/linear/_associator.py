"""The linear associator, and how well a set of weights or a pseudoinverse does its job."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_array, as_setting, check_shape, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc.linear import _equations, _offsets
from jaxassoc.linear._arrays import as_matrix, as_system, floats
from jaxassoc.linear._direct import solve


def hebbian(x: ArrayLike, y: ArrayLike, *, rate: float | Array = 1.0) -> Array:
    """Hebb's weights for real pairs, W = rate · XᵀY, with `x` and `y` as in `solve`.

    Examples:
        >>> hebbian([[1, 0], [0, 2]], [[3], [4]], rate=0.5).tolist()
        [[1.5], [4.0]]
    """
    (x, y), rate = as_system(x, y), as_setting(rate, "rate", -jnp.inf)
    if host := _offsets.in_float64(rate, x=x, y=y):
        return _offsets.rounded(host[2] * (host[0].T @ host[1]))
    return _evaluate(_equations.hebb, x, y, rate)


def associate(weights: ArrayLike, x: ArrayLike) -> Array:
    """The linear associator's output xW, for weights (n, k) or (n,) and inputs (..., n).

    Examples:
        >>> associate([[1.5], [4.0]], [2, 1]).tolist()
        [7.0]
    """
    weights, x = as_array(weights, "weights"), as_array(x, "x")
    if weights.ndim not in (1, 2):
        raise shape_error("weights", weights, "(inputs, outputs)", "Use jax.vmap for many.")
    check_shape("x", x, (..., len(weights)), "Give one value per row of weights.")
    if host := _offsets.in_float64(weights, x=x.reshape(-1, len(weights))):
        return _offsets.rounded(host[0].reshape(x.shape) @ host[1])
    return _evaluate(_equations.associate, x, weights)


def residual(x: ArrayLike, y: ArrayLike, weights: ArrayLike | None = None) -> Array:
    """The squared error ‖XW − Y‖². Without weights, the least that any W can reach.

    Examples:
        >>> round(float(residual([[1], [1]], [0, 2])), 3)
        2.0
    """
    x, y = as_system(x, y)
    if weights is not None:
        weights, expected = as_array(weights, "weights"), x.shape[1:] + y.shape[1:]
        check_shape("weights", weights, expected, "They map a row of x to one of y.")
    if host := _offsets.in_float64(weights, x=x, y=y):
        x, y, weights = host
        weights = _offsets.exact_weights(x, y)[0] if weights is None else weights
        return _offsets.rounded(((x @ weights - y) ** 2).sum())
    return _evaluate(_equations.squared_error, x, y, solve(x, y) if weights is None else weights)


def penrose(x: ArrayLike, p: ArrayLike) -> Array:
    """The relative errors, in the Frobenius norm, of XPX = X, PXP = P, (XP)ᵀ = XP and (PX)ᵀ = PX.

    Examples:
        >>> penrose([[1, 1]], [[1], [0]]).round(2).tolist()  # an inverse, but not the smallest
        [0.0, 0.0, 0.0, 1.0]
    """
    x, p = as_matrix(x, "x"), as_matrix(p, "p")
    check_shape("p", p, x.shape[::-1], "A pseudoinverse is shaped like x.T.")
    return _evaluate(_equations.penrose, x, p)


@jit("equation")
def _evaluate(equation: Any, *arrays: Array) -> Array:
    return finite_or_nan(equation(*floats(*arrays)))
