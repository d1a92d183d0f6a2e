"""Margin learning: each unit learns to tell its own bit from the others, as safely as it can.

Unit j minimises Σₗ exp(−gₗ) + ½ λ‖w‖², where gₗ = xₗⱼ (xₗ · w) and w leaves out unit j. Its weights
are a mix of the patterns, W = XᵀA off the diagonal, so training finds A and never forms W.
"""

import dataclasses
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc._core.jax import matmul
from jaxassoc.bits._twovalued import as_pairs
from jaxassoc.memory._base import TRAITS, Traits, named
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

    Training goes on past κ, to widen the basins, for at most `max_steps`. The memory's `converged`
    says whether every bit reached κ, which none can where two patterns differ in that bit alone.
    Random patterns can be stored up to `theory.gardner_load(kappa)`, which is 2 at κ = 0. W is not
    symmetric. `patterns` and `mask` are as in `hebbian`.

    Examples:
        >>> margin([[1, 1, 1, 1, 1], [1, 1, 1, 0, 0], [1, 1, 0, 0, 1]]).converged.item()
        True
    """
    kappa, max_steps = as_setting(kappa, "kappa", 0), as_count(max_steps, "max_steps")
    return named(as_pairs(patterns, None, mask).run(_margin, kappa, max_steps=max_steps), patterns)


class _Vector(NamedTuple):
    """One weight vector for each unit, as the mix Σₗ shareₗ xₗⱼ xₗ, with the g that it gives."""

    shares: Array
    gaps: Array

    def dot(self, other: "_Vector") -> Array:
        return (self.shares * other.gaps).sum(0, keepdims=True)

    def plus(self, times: Array, other: "_Vector") -> "_Vector":
        return _Vector(self.shares + times * other.shares, self.gaps + times * other.gaps)


def _margin(x: Array, _: Array, kappa: Any, max_steps: int) -> Matrix | Factors:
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

    def train(state: tuple) -> tuple:
        """A step of conjugate gradients. Slopes are in units of λ, which keeps them in range."""
        steps, _, w, direction, previous, penalty = state
        pull = jnp.where(stored, jnp.exp(-w.gaps) / penalty, 0)
        slope = vector(pull - w.shares)
        steepness = slope.dot(slope)
        momentum = (steepness - slope.dot(previous)) / previous.dot(previous)
        d = slope.plus(jnp.where(jnp.isfinite(momentum), jnp.maximum(momentum, 0), 0), direction)
        newton = slope.dot(d) / ((pull * d.gaps**2).sum(0, keepdims=True) + d.dot(d))
        # The exponential outgrows Newton's parabola, so no bit may fall far below the worst.
        safe = least((w.gaps - least(w.gaps) + 1) / jnp.abs(d.gaps), stored & (d.gaps * newton < 0))
        settled = steepness <= TOLERANCE**2 * w.dot(w)
        size = jnp.where(settled | ~jnp.isfinite(newton), 0, jnp.clip(newton, -safe, safe))
        # A unit whose loss is still above 1 once λ hardly matters cannot be separated at all.
        loss = (pull * penalty).sum(0, keepdims=True)
        hopeless = (penalty * w.dot(w) < 1e-3 * loss) | (penalty < LEAST_PENALTY)
        resting = settled & (reached(w) | hopeless)
        penalty = jnp.where(settled & ~resting, PENALTY_STEP, 1) * penalty
        slope = _Vector(*(jnp.where(settled, 0, a) for a in slope))  # restarts the directions
        return steps + 1, resting, w.plus(size, d), d, slope, penalty

    zero, row = _Vector(jnp.zeros_like(x), jnp.zeros_like(x)), jnp.zeros_like(x[:1])
    start = jnp.int32(0), row != 0, zero, zero, zero, row + PENALTY
    w = vector(lax.while_loop(lambda s: (s[0] < max_steps) & ~s[1].all(), train, start)[2].shares)
    signal = w.gaps.sum(0, keepdims=True) / jnp.abs(x).sum(0, keepdims=True)
    right = w.shares * x / jnp.where(signal > 0, signal, 1)
    return dataclasses.replace(from_product(x, right, 0, "margin"), converged=reached(w).all())
