"""The covariance rule for sparse patterns (Tsodyks and Feigel'man, 1988).

Here a bit ξ is 1 or 0, so that a unit that is off sends nothing.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_setting
from jaxassoc._core.jax import pytree, static
from jaxassoc.bits._twovalued import as_pairs, nan_unless
from jaxassoc.memory._base import TRAITS, Memory, SweepPlan, Traits, named
from jaxassoc.memory._forms import Factors


@pytree
class Covariance(Memory):
    """A memory whose excitation is ξW − θ − g · (the other units that are on). It never forms W.

    Attributes:
        centred: The patterns less their activity, ξ − a, with rows of zeros where masked out.
        activity: a.
        threshold: θ. NaN marks an invalid memory.
        inhibition: g.
    """

    centred: Array
    activity: Array
    threshold: Array
    inhibition: Array
    unit_names: tuple[str, ...] = static(default=())

    rule, neutral = "covariance", -1

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.centred.shape[:-2], self.centred.shape[-1], self.centred.shape[-1]

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.threshold)

    @property
    def signal(self) -> Array:
        return self.shape[0] * self.activity * (1 - self.activity) / 2

    def _factors(self, left: Array, right: Array) -> Factors:
        diagonal = (left * right).sum(0)
        return Factors(left, right, diagonal, self.shape[0], self.rule, 0 * self.activity)

    def matrix(self) -> Array:
        return self._factors(self.centred, self.centred).matrix()

    def drive(self, states: Array) -> Array:
        return self._factors(self.centred, self.centred).excite((states + 1) / 2)

    def excite(self, states: Array) -> Array:
        on = (states + 1) / 2
        others = on.sum(-1, keepdims=True) - on
        return self.drive(states) - self.threshold - self.inhibition * others

    def energy(self, states: Array) -> Array:
        return -((states + 1) / 2 * (self.excite(states) - self.threshold)).sum(-1) / 2

    def plan_sweep(self, states: Array) -> SweepPlan:
        ones = jnp.ones_like(self.centred[:1])
        sides = (jnp.vstack([self.centred, row]) for row in (ones, -self.inhibition * ones))
        plan: Any = self._factors(*sides).plan_sweep((states + 1) / 2)
        return plan._replace(
            read=lambda summary, block, s: plan.read(summary, block, (s + 1) / 2) - self.threshold,
            write=lambda summary, block, change: plan.write(summary, block, change / 2),
            couplings=lambda block: plan.couplings(block) / 2,
        )


def covariance(
    patterns: ArrayLike, *, threshold: float | Array | None = None, mask: ArrayLike = None
) -> Covariance:
    """Store sparse patterns by W = (ξ − a)ᵀ(ξ − a), with no diagonal. A share a of all bits is on.

    Units fire where ξW ≥ θ. Unless a fixed `threshold` is given, θ lies midway between a stored
    pattern's on and off units, at n a (1 − a) (½ − a), and half of it grows with the units that
    are on, so that a part of a pattern is enough to start it. Where each pattern has k bits on,
    recall is best with `active=k`. `patterns` and `mask` are as in `hebbian`.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = covariance([[1, 1, 1, 0, 0, 0, 0, 0], [0, 0, 0, 0, 0, 1, 1, 1]])
        >>> (memory.recall(mem, [1, 1, 0, 0, 0, 0, 0, 0], active=3).state > 0).tolist()
        [True, True, True, False, False, False, False, False]
    """
    threshold = None if threshold is None else as_setting(threshold, "threshold", -jnp.inf)
    return named(as_pairs(patterns, None, mask).run(_covariance, threshold), patterns)


def _covariance(x: Array, _: Array, threshold: Any) -> Covariance:
    on, stored = (x + 1) / 2, x != 0
    a = on.mean(where=stored)
    inhibition = (1 - a) * (0.5 - a) / 2 if threshold is None else jnp.zeros_like(a)
    threshold = jnp.maximum(x.shape[1] * a, 1) * inhibition if threshold is None else threshold
    threshold = nan_unless(stored.any(), jnp.asarray(threshold, x.dtype))
    return Covariance(jnp.where(stored, on - a, 0), a, threshold, inhibition)


# At this capacity, normal crosstalk would spoil about one bit in n².
TRAITS["covariance"] = Traits(
    capacity=lambda mem: mem.shape[0] / (16 * mem.activity * np.log(mem.shape[0] + 1))
)
