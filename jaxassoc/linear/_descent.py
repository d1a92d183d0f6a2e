"""The pseudoinverse and least squares, by descending the error E = ‖XW − Y‖² from W = 0."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc._core.jax import jit, matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear._arrays import as_matrix, as_system, float_system
from jaxassoc.linear._direct import least_squares

MAX_STEPS = 10_000
# Default tolerances, in units of rounding. Optimizers stall well before conjugate gradients do.
CONJUGATE_TOLERANCE = 1
OPTIMIZER_TOLERANCE = 32
# The error that is updated step by step drifts from the true one, by which the result is judged.
DRIFT = 32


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
    return descend(as_matrix(x, "x"), None, *_settings(max_steps, tol), optimizer, history)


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

    Derivatives of the value are those of the exact answer.

    Args:
        x: Inputs, shape (m, n).
        y: Desired outputs, shape (m, k) or (m,).
        optimizer: By default, conjugate gradients, which need no rate and work at any scale. An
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
    return descend(*as_system(x, y), *_settings(max_steps, tol), optimizer, history)


def _settings(max_steps: int, tol: float | Array | None) -> tuple[int, Any]:
    return as_count("max_steps", max_steps, 0), None if tol is None else as_setting("tol", tol, 0)


@jit("max_steps", "optimizer", "history")
def descend(
    x: Array,
    y: Array | None,
    max_steps: int = MAX_STEPS,
    tol: Any = None,
    optimizer: optax.GradientTransformation | None = None,
    history: bool = False,
) -> Descent:
    """`solve_gd` without the checks. A `y` of None stands for the identity."""
    x, y = float_system(x, y)
    # (Xᵀ)⁺ = (X⁺)ᵀ has fewer columns to find, but another loss curve.
    flip = y is None and x.shape[0] > x.shape[1] and optimizer is None and not history
    a = x.T if flip else x
    b = jnp.eye(len(a), dtype=a.dtype) if y is None else y.reshape(len(y), -1)
    if tol is None:
        units = CONJUGATE_TOLERANCE if optimizer is None else OPTIMIZER_TOLERANCE
        tol = units * jnp.finfo(x.dtype).eps
    a, b, tol = lax.stop_gradient((a, b, jnp.asarray(tol, x.dtype)))
    if optimizer is None:
        result = _conjugate_gradients(a, b, max_steps, tol, history)
    else:
        result = _optimise(a, b, max_steps, tol, history, optimizer)
    value = result.value.T if flip else result.value
    value = value if y is None else value.reshape(x.shape[1:] + y.shape[1:])
    return result._replace(value=_as_exact_answer(value, x, y))


@jax.custom_jvp
def _as_exact_answer(value: Array, x: Array, y: Array | None) -> Array:
    return value


@_as_exact_answer.defjvp
def _as_exact_answer_jvp(primals: Any, tangents: Any) -> tuple[Array, Array]:
    return _as_exact_answer(*primals), jax.jvp(least_squares, primals[1:], tangents[1:])[1]


def _squares(a: Array) -> Array:
    return (a * a).sum(0, keepdims=True)


def _solved(x2: Array, w2: Array, error2: Array, slope2: Array, tol: Array) -> Array:
    """Paige and Saunders' test, on the squared norms of X, W, Y − XW and Xᵀ(Y − XW)."""
    return (error2 <= tol**2 * x2 * w2) | (slope2 <= tol**2 * x2 * error2)


class _Search(NamedTuple):
    weights: Array
    loss: Array
    done: Array
    rest: Any


def _run(
    step: Callable[[_Search], _Search], start: _Search, max_steps: int, history: bool
) -> tuple[_Search, Array, Array | None]:
    def going(state: tuple[_Search, Array]) -> Array:
        search, steps = state
        return ~search.done.all() & ~jnp.isnan(search.loss) & (steps < max_steps)

    def advance(state: tuple[_Search, Array]) -> tuple[_Search, Array]:
        return step(state[0]), state[1] + 1

    def record(state: tuple[_Search, Array], _: None) -> tuple[tuple[_Search, Array], Array]:
        return lax.cond(going(state), advance, lambda state: state, state), state[0].loss

    state = start, jnp.zeros_like(start.loss, jnp.int32)
    if not history:
        return *lax.while_loop(going, advance, state), None
    state, losses = lax.scan(record, state, length=max_steps + 1)
    return *state, losses


def _conjugate_gradients(x: Array, y: Array, max_steps: int, tol: Array, history: bool) -> Descent:
    """Each column has its own step size, and rests once solved: more steps would amplify noise."""
    x_scale, y_scale = magnitude(x), magnitude(y, axis=0)
    x, y = x / x_scale, y / y_scale
    x2 = (x * x).sum()

    def assess(w: Array, error: Array, tol: Array) -> tuple[Array, Array, Array, Array]:
        slope = matmul(x.T, error)
        error2, slope2 = _squares(error), _squares(slope)
        done = _solved(x2, _squares(w), error2, slope2, tol)
        return (error2 * y_scale**2).sum(), done, slope, slope2

    def step(search: _Search) -> _Search:
        error, direction, previous2 = search.rest
        image = matmul(x, direction)
        size = jnp.where(search.done, 0, previous2 / _squares(image))
        w, error = search.weights + size * direction, error - size * image
        loss, done, slope, slope2 = assess(w, error, tol)
        direction = slope + jnp.where(done, 0, slope2 / previous2) * direction
        return _Search(w, loss, done, (error, direction, slope2))

    zero = 0 * matmul(x.T, y)  # NaN where the data are
    loss, done, slope, slope2 = assess(zero, y, tol)
    end, steps, losses = _run(
        step, _Search(zero, loss, done, (y, slope, slope2)), max_steps, history
    )
    w = end.weights
    error = y - matmul(x, w)
    slack = tol + DRIFT * jnp.finfo(x.dtype).eps
    drift2 = _squares(error - end.rest[0])
    converged = end.done & (drift2 <= slack**2 * (x2 * _squares(w) + _squares(y)))
    return Descent(w * y_scale / x_scale, steps, converged.all(), losses)


def _optimise(
    x: Array,
    y: Array,
    max_steps: int,
    tol: Array,
    history: bool,
    optimizer: optax.GradientTransformation,
) -> Descent:
    optimizer = optax.with_extra_args_support(optimizer)
    x_scale, y_scale = magnitude(x), magnitude(y)

    def loss(w: Array) -> Array:
        return ((matmul(x, w) - y) ** 2).sum()

    def assess(w: Array, state: optax.OptState) -> _Search:
        error = matmul(x, w) - y
        slope = matmul((x / x_scale).T, error / y_scale)
        scaled = x / x_scale, w * x_scale / y_scale, error / y_scale, slope
        x2, w2, error2, slope2 = ((a * a).sum() for a in scaled)
        done = _solved(x2, w2, error2, slope2, tol) & jnp.isfinite(w2 + error2)
        return _Search(w, (error**2).sum(), done, (2 * slope * x_scale * y_scale, state))

    def step(search: _Search) -> _Search:
        w, (grad, state) = search.weights, search.rest
        with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
            change, state = optimizer.update(
                grad, state, w, value=search.loss, grad=grad, value_fn=loss
            )
        return assess(optax.apply_updates(w, change), state)

    zero = 0 * matmul(x.T, y)
    end, steps, losses = _run(step, assess(zero, optimizer.init(zero)), max_steps, history)
    rounding = jnp.asarray(CONJUGATE_TOLERANCE * jnp.finfo(x.dtype).eps, x.dtype)
    smallest = _conjugate_gradients(x, matmul(x, end.weights), MAX_STEPS, rounding, False)
    return Descent(smallest.value, steps, end.done & smallest.converged, losses)
