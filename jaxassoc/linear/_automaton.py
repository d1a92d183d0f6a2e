"""The eigenvector automaton: a linear associator whose output is fed back."""

import enum
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_array, as_count, as_setting, is_traced, shape_error
from jaxassoc._core.jax import everywhere, jit, matmul
from jaxassoc._core.scale import magnitude
from jaxassoc._core.sharding import varying_like
from jaxassoc.linear._arrays import as_matrix, floats

DRIFT = 4  # a slow turn makes tiny steps, so the last twentieth of the run must be nearly as still
TOLERANCE = 64  # units of rounding
# A cycle must close to this share of one step, which a state that spirals in does not.
CLOSURE = 1e-3
# A run is made in this many stretches. One that moves a state by mere rounding is its last.
STRETCHES, ROUNDING = 32, 4


class Outcome(enum.IntEnum):
    """How an automaton's run ended."""

    SETTLED = 0
    CYCLE = 1
    NEITHER = 2


class Automaton(NamedTuple):
    """The result of `automaton`, with one of each field per start.

    Attributes:
        direction: The last state, of unit length.
        eigenvalue: The eigenvalue of that direction. Unless settled, only its Rayleigh quotient.
        converged: Whether the direction settled. A negative eigenvalue still flips its sign.
        period: The length of the cycle, or 0 if there is none.
        outcome: An `Outcome`.
        trajectory: Every state, the start first, shape (..., steps + 1, n).
    """

    direction: Array
    eigenvalue: Array
    converged: Array
    period: Array
    outcome: Array
    trajectory: Array


def automaton(
    weights: ArrayLike, start: ArrayLike, *, steps: int = 1000, tol: float | Array | None = None
) -> Automaton:
    """Iterate x ← xW / ‖xW‖, which turns toward the dominant eigenvector if there is one.

    Args:
        weights: W, shape (n, n).
        start: Non-zero vectors, shape (..., n).
        steps: How many steps to run.
        tol: Unit vectors this close count as equal. The default is 64 units of rounding.

    Examples:
        >>> result = automaton([[2, 0], [0, 1]], [1, 5])
        >>> result.direction.round(3).tolist(), result.eigenvalue.item()
        ([1.0, 0.0], 2.0)
        >>> automaton([[0, 1], [-1, 0]], [1, 0]).period.item()
        4
    """
    weights, start = as_matrix(weights, "weights"), as_array(start, "start")
    n = len(weights)
    if weights.shape != (n, n):
        raise shape_error("weights", weights, "square", "The output is fed back as the input.")
    if start.shape[-1:] != (n,):
        raise shape_error("start", start, f"(..., {n})", "Give one value per row of weights.")
    if not is_traced(start) and not np.asarray(start).any(-1).all():
        raise ValueError("start has a zero vector, which has no direction. Give a non-zero one.")
    tol = None if tol is None else as_setting("tol", tol, 0)
    return _automaton(weights, start, as_count("steps", steps), tol)


def _length(x: Array) -> Array:
    return jnp.sqrt((x * x).sum(-1))


def _unit(x: Array) -> Array:
    x = x / lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True))
    return x / _length(x)[..., None]


def _follow(weights: Array, x: Array) -> Array:
    y = matmul(x, weights)
    # A state that W sends to zero is an eigenvector, of eigenvalue 0.
    return _unit(jnp.where((y == 0).all(-1, keepdims=True), x, y))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _orbit(steps: int, weights: Array, start: Array, tol: Array) -> Array:
    """The states, shape (starts, steps + 1, n). Once all are still, the last two just repeat."""
    stretch = 2 * (steps // (2 * STRETCHES) + 1)  # even, since the sign may alternate
    rounding = jnp.minimum(tol / STRETCHES * ROUNDING, ROUNDING * jnp.finfo(start.dtype).eps)

    Carry = tuple[Array, Array, Array, Array]

    def record(time: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        x, path = carry
        return _follow(weights, x), lax.dynamic_update_index_in_dim(path, x, time, 1)

    def advance(carry: Carry) -> Carry:
        time, before, path, _ = carry
        end = jnp.minimum(time + stretch, steps + 1)
        x, path = lax.fori_loop(time, end, record, (before, path))
        moved = jnp.maximum(_length(x - before), _length(x - path[:, end - 2]))
        # An entry too small to move the state may yet be growing toward another eigenvector.
        growing = (jnp.abs(x) > (1 + 1 / STRETCHES) * jnp.abs(before)).any(-1)
        return end, x, path, everywhere((moved <= rounding) & ~growing)

    start = varying_like(start, start, weights)
    path = jnp.broadcast_to(start[:, None], (len(start), steps + 1, len(weights)))
    carry = jnp.int32(0), start, path, everywhere(jnp.zeros_like(start, bool))
    end, x, path, _ = lax.while_loop(lambda c: (c[0] <= steps) & ~c[3], advance, carry)
    time = jnp.arange(steps + 1, dtype=jnp.int32)[None, :, None]
    return jnp.where(time < end, path, jnp.where(time % 2 == 0, x[:, None], path[:, end - 1, None]))


@_orbit.defjvp
def _orbit_jvp(steps: int, primals: Any, tangents: Any) -> Any:
    """A derivative goes on changing after its state is still, so it needs every step."""

    def iterate(weights: Array, start: Array) -> Array:
        _, path = lax.scan(lambda x, _: (_follow(weights, x), x), start, length=steps + 1)
        return path.swapaxes(0, 1)

    return jax.jvp(iterate, primals[:2], tangents[:2])


@jit("steps")
def _automaton(weights: Array, start: Array, steps: int, tol: Array | None) -> Automaton:
    weights, start = floats(weights, start)
    tol = jnp.asarray(TOLERANCE * jnp.finfo(start.dtype).eps if tol is None else tol, start.dtype)
    scale = magnitude(weights)
    weights = weights / scale

    path = _orbit(steps, weights, _unit(start.reshape(-1, len(weights))), tol)
    x = path[:, -1]
    following = _follow(weights, x)
    earlier = path[:, -1 - steps // 20]
    movement, drift = (jnp.minimum(_length(y - x), _length(y + x)) for y in (following, earlier))
    settled = (movement <= tol) & (drift <= DRIFT * tol)

    def find_period() -> Array:
        gaps = _length(path[:, -2::-1] - x[:, None])
        returned = gaps <= jnp.minimum(tol, CLOSURE * movement)[:, None]
        return jnp.where(~settled & returned.any(1), returned.argmax(1) + 1, 0).astype(jnp.int32)

    period = lax.cond(everywhere(settled), lambda: jnp.zeros_like(settled, jnp.int32), find_period)
    outcome = jnp.where(period > 0, Outcome.CYCLE.value, Outcome.NEITHER.value)
    result = Automaton(
        direction=x,
        eigenvalue=(matmul(x, weights) * x * scale).sum(-1),
        converged=settled,
        period=period,
        outcome=jnp.where(settled, Outcome.SETTLED.value, outcome).astype(jnp.int32),
        trajectory=path,
    )
    return Automaton(*(a.reshape(start.shape[:-1] + a.shape[1:]) for a in result))
