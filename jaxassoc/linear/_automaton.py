"""The eigenvector automaton: a linear associator whose output is fed back."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, as_array, as_count, is_traced, shape_error
from jaxassoc._core.jax import everywhere, jit
from jaxassoc._core.loops import scan
from jaxassoc._core.printing import Code, with_names
from jaxassoc._core.scale import magnitude
from jaxassoc._core.sharding import varying_like
from jaxassoc.linear._arrays import as_matrix, as_tolerance, floats
from jaxassoc.linear._equations import associate, direction, feed_back

DRIFT = 4  # a slow turn makes tiny steps, so the last twentieth of the run must be nearly as still
TOLERANCE = 64  # units of rounding
# A cycle must close to this share of one step, which a state that spirals in does not.
CLOSURE = 1e-3
# A run is made in this many stretches. One that moves no state by more than rounding is its last.
STRETCHES, ROUNDING = 32, 4


class Outcome(Code):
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

    def __repr__(self) -> str:
        return with_names(self, "outcome", Outcome)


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
    if (n := len(weights)) != weights.shape[1]:
        raise shape_error("weights", weights, "square", "The output is fed back as the input.")
    inputs.check_shape("start", start, (..., n), "Give one value per row of weights.")
    inputs.check_representable("start", start)
    if not is_traced(start) and not np.asarray(start).any(-1).all():
        raise ValueError("start has a zero vector, which has no direction. Give a non-zero one.")
    return _automaton(weights, start, as_count(steps, "steps"), as_tolerance(tol, "tol"))


@jit("steps")
def _automaton(weights: Array, start: Array, steps: int, tol: Array | None) -> Automaton:
    weights, start = floats(weights, start)
    tol = jnp.asarray(TOLERANCE * jnp.finfo(start.dtype).eps if tol is None else tol, start.dtype)
    scale = magnitude(weights)
    weights = weights / scale
    first = varying_like(direction(start.reshape(-1, len(weights))), start, weights)
    path = _orbit(steps, first, weights, tol)
    x, length = path[:, -1], partial(jnp.linalg.norm, axis=-1)
    following, earlier = feed_back(x, weights), path[:, -1 - steps // 20]
    movement, drift = (jnp.minimum(length(y - x), length(y + x)) for y in (following, earlier))
    settled = (movement <= tol) & (drift <= DRIFT * tol)

    def find_period() -> Array:
        gaps = length(path[:, -2::-1] - x[:, None])
        returned = gaps <= jnp.minimum(tol, CLOSURE * movement)[:, None]
        return jnp.where(~settled & returned.any(1), returned.argmax(1) + 1, 0).astype(jnp.int32)

    period = lax.cond(everywhere(settled), lambda: jnp.zeros_like(settled, jnp.int32), find_period)
    outcome = jnp.where(period > 0, Outcome.CYCLE.value, Outcome.NEITHER.value)
    outcome = jnp.where(settled, Outcome.SETTLED.value, outcome).astype(jnp.int32)
    fields = x, (associate(x, weights) * x * scale).sum(-1), settled, period, outcome, path
    return Automaton(*(a.reshape(start.shape[:-1] + a.shape[1:]) for a in fields))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _orbit(steps: int, start: Array, weights: Array, tol: Array) -> Array:
    """The states, shape (starts, steps + 1, units), with no more work once they are still."""
    stretch = 2 * (steps // (2 * STRETCHES) + 1)  # even, since the sign may alternate
    rounding = ROUNDING * jnp.minimum(tol / STRETCHES, jnp.finfo(start.dtype).eps)

    def record(time: Array, carry: Any) -> Any:
        x, path = carry
        return feed_back(x, weights), lax.dynamic_update_index_in_dim(path, x, time, 1)

    def advance(carry: Any) -> Any:
        time, before, path, _ = carry
        end = jnp.minimum(time + stretch, steps + 1)
        x, path = lax.fori_loop(time, end, record, (before, path))
        moved = jnp.linalg.norm(jnp.stack([x - before, x - path[:, end - 2]]), axis=-1).max(0)
        # An entry too small to move the state may yet be growing toward another eigenvector.
        growing = (jnp.abs(x) > (1 + 1 / STRETCHES) * jnp.abs(before)).any(-1)
        return end, x, path, everywhere((moved <= rounding) & ~growing)

    path = jnp.repeat(start[:, None], steps + 1, 1)
    carry = jnp.int32(0), start, path, everywhere(jnp.zeros_like(start, bool))
    end, x, path, _ = lax.while_loop(lambda c: (c[0] <= steps) & ~c[3], advance, carry)
    time = lax.broadcasted_iota(jnp.int32, path.shape, 1)
    return jnp.where(time < end, path, jnp.where(time % 2 == 0, x[:, None], path[:, end - 1, None]))


@_orbit.defjvp
def _every_step(steps: int, primals: Any, tangents: Any) -> Any:
    """A derivative goes on changing after its state is still."""

    def plain(start: Array, weights: Array) -> Array:
        _, path = scan(lambda x, _: (feed_back(x, weights), x), start, length=steps + 1)
        return path.swapaxes(0, 1)

    return jax.jvp(plain, primals[:2], tangents[:2])
