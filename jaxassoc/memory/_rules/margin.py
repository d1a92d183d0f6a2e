"""Margin learning: each unit learns to tell its own bit from the others, as safely as it can.

Unit j minimises Σₗ exp(−gₗ) + ½ λ‖w‖², where gₗ = xₗⱼ (xₗ · w) and w leaves out unit j. Its weights
are a mix of the patterns, W = XᵀA off the diagonal, so training finds A and never forms W.
"""

from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc._core.jax import jit, matmul
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.memory._base import TRAITS, Traits
from jaxassoc.memory._forms import Factors, Matrix, from_product

# A smaller λ gives a wider least margin, and a larger one wider basins. It starts here, and falls
# for each unit that ends short of its margin.
PENALTY, PENALTY_STEP, LEAST_PENALTY = 1e-3, 0.1, 1e-20
TOLERANCE = 0.05  # a bound on the relative error of the weights

TRAITS["margin"] = Traits(capacity=lambda mem: 1.5 * mem.shape[0])  # short of Gardner's 2


def margin(
    patterns: ArrayLike,
    *,
    kappa: float | Array = 0.0,
    max_steps: int = 2000,
    mask: ArrayLike = None,
) -> Matrix | Factors:
    """Train weights, with no diagonal, until every stored bit has xⱼ (xW)ⱼ > κ ‖Wⱼ‖.

    Training goes on past κ, to widen the basins. Random patterns can be stored up to
    `theory.gardner_load(kappa)`, which is 2 at κ = 0. W is not symmetric.

    Args:
        patterns: Two-valued rows, shape (patterns, units).
        kappa: The margin κ to reach.
        max_steps: The most steps of training.
        mask: Which patterns to store, shape (patterns,).

    Returns:
        A memory whose `converged` says whether every bit reached the margin. None can where two
        patterns differ in a single bit.

    Examples:
        >>> margin([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [1, 1, 0, 0, 1]]).converged.item()
        True
    """
    pairs = as_pairs(patterns, None, mask)
    kappa, max_steps = as_setting("kappa", kappa, 0), as_count("max_steps", max_steps)
    return pairs.checked(*_margin(pairs, kappa, max_steps))


class _Vector(NamedTuple):
    """One weight vector for each unit, as the mix Σₗ shareₗ xₗⱼ xₗ, with the g that it gives."""

    shares: Array
    gaps: Array

    def dot(self, other: "_Vector") -> Array:
        return (self.shares * other.gaps).sum(0, keepdims=True)

    def plus(self, times: Array, other: "_Vector") -> "_Vector":
        return _Vector(self.shares + times * other.shares, self.gaps + times * other.gaps)


class _Training(NamedTuple):
    weights: _Vector
    direction: _Vector
    slope: _Vector
    penalty: Array
    resting: Array
    steps: Array


@jit("max_steps")
def _margin(pairs: Pairs, kappa: Any, max_steps: int) -> tuple[Matrix | Factors, Array]:
    x, _, valid = pairs.read()
    stored, kappa = x != 0, jnp.asarray(kappa, x.dtype)
    gram = matmul(x, x.T) if len(x) < 2 * x.shape[1] else None

    def vector(shares: Array) -> _Vector:
        mix = shares * x
        product = matmul(x, matmul(x.T, mix)) if gram is None else matmul(gram, mix)
        return _Vector(shares, x * (product - x * shares.sum(0, keepdims=True)))

    def least(values: Array, where: Array = stored) -> Array:
        return values.min(0, keepdims=True, where=where, initial=jnp.inf)

    def reached(w: _Vector) -> Array:
        return least(w.gaps) > kappa * jnp.sqrt(jnp.abs(w.dot(w)))

    def train(state: _Training) -> _Training:
        """A step of conjugate gradients. Slopes are in units of λ, which keeps them in range."""
        w, previous = state.weights, state.slope
        pull = jnp.where(stored, jnp.exp(-w.gaps) / state.penalty, 0)
        slope = vector(pull - w.shares)
        steepness = slope.dot(slope)
        momentum = (steepness - slope.dot(previous)) / previous.dot(previous)
        d = slope.plus(
            jnp.where(jnp.isfinite(momentum), jnp.maximum(momentum, 0), 0), state.direction
        )
        newton = slope.dot(d) / ((pull * d.gaps**2).sum(0, keepdims=True) + d.dot(d))
        # The exponential outgrows Newton's parabola, so no bit may fall far below the worst.
        safe = least((w.gaps - least(w.gaps) + 1) / jnp.abs(d.gaps), stored & (d.gaps * newton < 0))
        settled = steepness <= TOLERANCE**2 * w.dot(w)
        size = jnp.where(settled | ~jnp.isfinite(newton), 0, jnp.clip(newton, -safe, safe))
        # A unit whose loss is still above 1 once λ hardly matters cannot be separated at all.
        loss = (pull * state.penalty).sum(0, keepdims=True)
        hopeless = (state.penalty * w.dot(w) < 1e-3 * loss) | (state.penalty < LEAST_PENALTY)
        resting = settled & (reached(w) | hopeless)
        penalty = jnp.where(settled & ~resting, PENALTY_STEP, 1) * state.penalty
        slope = _Vector(*(jnp.where(settled, 0, a) for a in slope))  # restarts the directions
        return _Training(w.plus(size, d), d, slope, penalty, resting, state.steps + 1)

    zero, row = _Vector(jnp.zeros_like(x), jnp.zeros_like(x)), jnp.zeros_like(x[:1])
    start = _Training(zero, zero, zero, row + PENALTY, row != 0, jnp.int32(0))
    end = lax.while_loop(lambda s: ~s.resting.all() & (s.steps < max_steps), train, start)
    w = vector(end.weights.shares)
    signal = w.gaps.sum(0, keepdims=True) / jnp.abs(x).sum(0, keepdims=True)
    right = w.shares * x / jnp.where(signal > 0, signal, 1)
    return from_product(x, right, 0, valid, "margin", converged=valid & reached(w).all()), valid
