"""The pseudoinverse and least squares, by descending the error E = ‖XW − Y‖² from W = 0."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jaxassoc._core import optimize
from jaxassoc._core.inputs import ArrayLike, as_count, as_float, is_traced
from jaxassoc._core.jax import everywhere, jit, matmul
from jaxassoc._core.loops import scan
from jaxassoc._core.scale import magnitude
from jaxassoc.linear import _equations, _offsets
from jaxassoc.linear._arrays import as_matrix, as_system, as_tolerance, floats
from jaxassoc.linear._direct import least_squares
from jaxassoc.linear._pivoting import are_alike

MAX_STEPS = 10_000
OPTIMIZER_TOLERANCE = 32  # in units of rounding. Conjugate gradients reach 1
# The error that is updated step by step drifts from the true one, by which the result is judged.
DRIFT = 32
STALLED = 8


class Descent(NamedTuple):
    """The result of `pinv_gd` or `solve_gd`.

    Attributes:
        value: The pseudoinverse or the weights.
        steps: How many steps were taken.
        converged: Whether `value` is the least-norm minimiser, to the tolerance.
        losses: With `history=True`, E before each step and after the last, shape (max_steps + 1,).
    """

    value: Array
    steps: Array
    converged: Array
    losses: Array | None


def pinv_gd(
    x: ArrayLike,
    *,
    optimizer: optax.GradientTransformation | None = None,
    max_steps: int = MAX_STEPS,
    tol: float | Array | None = None,
    history: bool = False,
) -> Descent:
    """The pseudoinverse by gradient descent: `solve_gd` with the identity as Y.

    Examples:
        >>> result = pinv_gd([[1, 0], [0, 1], [1, 1]])
        >>> (3 * result.value).round(3).tolist(), bool(result.converged)
        ([[2.0, -1.0, 1.0], [-1.0, 2.0, 1.0]], True)
    """
    return by_descent(*_as_problem(as_matrix(x, "x"), None, max_steps, tol, optimizer, history))


def solve_gd(
    x: ArrayLike,
    y: ArrayLike,
    *,
    optimizer: optax.GradientTransformation | None = None,
    max_steps: int = MAX_STEPS,
    tol: float | Array | None = None,
    history: bool = False,
) -> Descent:
    """The smallest W that minimises E = ‖XW − Y‖², by gradient descent from W = 0.

    The gradient is `_equations.gradient` (Rojas, chapter 12). The value has `solve`'s derivatives.

    Args:
        x: Inputs, shape (m, n).
        y: Desired outputs, shape (m, k) or (m,).
        optimizer: By default, conjugate gradients, which need no rate and work in any units. An
            optax optimizer gets the gradient 2Xᵀ(XW − Y). Whatever it adds to W outside the row
            space of X, as Adam does, has no effect on E and is removed at the end.
        max_steps: The most steps to take.
        tol: Stop once W is the exact answer for data within this relative distance of those given.
            The default is near rounding error.
        history: Record the loss curve, in a `lax.scan` of `max_steps` steps.

    Examples:
        >>> result = solve_gd([[1, 1]], [2], optimizer=optax.sgd(0.1), max_steps=50, history=True)
        >>> result.value.round(3).tolist(), result.losses[0].item()
        ([1.0, 1.0], 4.0)
    """
    x, y = as_system(x, y)
    rest = as_float(y, "y"), max_steps, tol, optimizer, history
    if optimizer is None and (host := _offsets.in_float64(y, tol, x=x)):
        level = _offsets.levelled(host[0])
        result = by_descent(*_as_problem(np.float32(level), *rest))
        if not is_traced(result.value):
            return result._replace(value=_offsets.solve(host[0], level @ np.asarray(result.value)))
    return by_descent(*_as_problem(x, *rest))


def _as_problem(x: Any, y: Any, max_steps: int, tol: Any, optimizer: Any, history: bool) -> Any:
    settings = as_count(max_steps, "max_steps", 0), as_tolerance(tol, "tol"), optimizer, history
    alike = _columns_alike(x := as_float(x, "x"))  # if known, it spares compiling the direct solver
    return x, y, *settings, is_traced(alike) or not alike


@jit()
def _columns_alike(x: Array) -> Array:
    return are_alike(jnp.abs(x).max(0))


@jit("max_steps", "optimizer", "history", "any_units", tuned=False)
def by_descent(
    x: Array,
    y: Array | None,
    max_steps: int = MAX_STEPS,
    tol: Any = None,
    optimizer: Any = None,
    history: bool = False,
    any_units: bool = False,
) -> Descent:
    """`solve_gd` without the checks, for columns of like size unless `any_units`. None is Y = I."""
    system = floats(x, y)
    x, y = lax.stop_gradient(system)
    units, eps = 1 if optimizer is None else OPTIMIZER_TOLERANCE, jnp.finfo(x.dtype).eps
    tol = lax.stop_gradient(jnp.asarray(units * eps if tol is None else tol, x.dtype))
    alike = _columns_alike(x) if any_units else np.True_
    sizes = jnp.where(alike, magnitude(x), magnitude(x, 0))
    # (Xᵀ)⁺ = (X⁺)ᵀ has fewer columns to find, but another loss curve.
    flip = y is None and x.shape[0] > x.shape[1] and optimizer is None and not history
    b = jnp.eye(x.shape[flip], dtype=x.dtype) if y is None else y.reshape(len(y), -1)
    if optimizer is None:
        a = (x / sizes).T if flip else x / sizes
        result = _conjugate_gradients(_equations.gradient, a, b, max_steps, tol, history)
    else:
        result = _optimise(_equations.gradient, optimizer, x, b, sizes, max_steps, tol, history)
    value = (result.value.T if flip else result.value) / sizes.T
    exact = partial(least_squares, any_units=any_units)

    def smallest() -> Array:
        return matmul(matmul(exact(x, None), x), value) if y is None else exact(x, matmul(x, value))

    if any_units:  # the smallest answer for scaled columns is not the smallest in the user's units
        value = jnp.where(alike, value, lax.cond(everywhere(alike), lambda: value, smallest))
    value = value if y is None else value.reshape(x.shape[1:] + y.shape[1:])
    answer: Any = jax.custom_jvp(lambda value, x, y: value)
    answer.defjvp(lambda at, change: (answer(*at), jax.jvp(exact, at[1:], change[1:])[1]))
    return result._replace(value=answer(value, *system))


def _squares(a: Array) -> Array:
    return (a * a).sum(0, keepdims=True)


def _solved(x2: Array, w2: Array, error2: Array, slope2: Array, tol: Array) -> Array:
    """Paige and Saunders' test, on the squared norms of X, W, Y − XW and Xᵀ(Y − XW)."""
    return (error2 <= tol**2 * x2 * w2) | (slope2 <= tol**2 * x2 * error2)


class _Position(NamedTuple):
    weights: Array
    loss: Array
    done: Array
    rest: Any


def _run(step: Any, start: _Position, max_steps: int, history: bool) -> tuple[_Position, Any, Any]:
    """The last position, the number of steps and the losses."""

    def going(state: Any) -> Array:
        return ~state[0].done.all() & ~jnp.isnan(state[0].loss) & (state[1] < max_steps)

    def advance(state: Any) -> Any:
        return step(state[0]), state[1] + 1

    def record(state: Any, _: None) -> Any:
        return lax.cond(going(state), advance, lambda state: state, state), state[0].loss

    state = start, jnp.zeros_like(start.loss, jnp.int32)
    if not history:
        return *lax.while_loop(going, advance, state), None
    state, losses = scan(record, state, length=max_steps + 1)
    return *state, losses


def _conjugate_gradients(
    gradient: Any, x: Array, y: Array, max_steps: int, tol: Array, history: bool
) -> Descent:
    """Each column has its own step size, and rests once solved: more steps would amplify noise."""
    y_scale = magnitude(y, axis=0)
    y, x2 = y / y_scale, (x * x).sum()
    slack = tol + DRIFT * jnp.finfo(x.dtype).eps

    def assess(w: Array, error: Array, direction: Array, before: Array) -> _Position:
        """Find the next direction. `before` is the squared slope that the last one began with."""
        slope = gradient(x, error) / 2  # downhill, since this error is Y − XW
        error2, slope2 = _squares(error), _squares(slope)
        # A step leaves no slope along its direction, until the slope is all rounding error.
        stalled = jnp.abs((direction * slope).sum(0, keepdims=True)) > before / STALLED
        done = _solved(x2, _squares(w), error2, slope2, jnp.where(stalled, slack, tol))
        direction = slope + jnp.where(done, 0, slope2 / before) * direction
        return _Position(w, (error2 * y_scale**2).sum(), done, (error, direction, slope2))

    def step(at: _Position) -> _Position:
        error, direction, slope2 = at.rest
        image = matmul(x, direction)
        size = jnp.where(at.done, 0, slope2 / _squares(image))
        after = assess(at.weights + size * direction, error - size * image, direction, slope2)
        return after._replace(done=after.done | at.done)

    zero = 0 * matmul(x.T, y)  # NaN where the data are
    end, steps, losses = _run(step, assess(zero, y, zero, y_scale), max_steps, history)
    w = end.weights
    drift2 = _squares(y - matmul(x, w) - end.rest[0])
    converged = end.done & (drift2 <= slack**2 * (x2 * _squares(w) + _squares(y)))
    return Descent(w * y_scale, steps, converged.all(), losses)


def _optimise(
    gradient: Any, optimizer: Any, x: Any, y: Any, sizes: Any, most: int, tol: Any, history: bool
) -> Descent:
    """The optimizer works in the user's units. It is judged, and answers, for X / sizes."""
    loss, scaled, y_scale = partial(_equations.squared_error, x, y), x / sizes, magnitude(y)
    limits: Any = jnp.finfo(x.dtype)

    def assess(w: Array, state: optax.OptState) -> _Position:
        grad = gradient(x, error := matmul(x, w) - y)
        parts = scaled, w * sizes.T / y_scale, error / y_scale, grad / sizes.T / y_scale / 2
        x2, w2, error2, slope2 = ((a * a).sum() for a in parts)
        done = _solved(x2, w2, error2, slope2, tol) & jnp.isfinite(w2 + error2)
        # A gradient too small for a float is no sign of a minimum.
        done &= (sizes.min() * y_scale.min() > limits.tiny**0.75) | (error2 == 0)
        return _Position(w, loss(w), done, (grad, state))

    def step(at: _Position) -> _Position:
        grad, state = at.rest
        return assess(*optimize.step(optimizer, at.weights, state, at.loss, grad, loss))

    zero = 0 * matmul(x.T, y)
    end, steps, losses = _run(step, assess(zero, optimizer.init(zero)), most, history)
    outputs = matmul(x, end.weights)
    smallest = _conjugate_gradients(gradient, scaled, outputs, MAX_STEPS, limits.eps, False)
    return Descent(smallest.value, steps, end.done & smallest.converged, losses)
