"""The equations that measure a memory (Rojas, *Neural Networks*, chapter 12).

Rows are ±1. The chance that crosstalk flips a bit is `theory.one_step_error`.
"""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import einsum


def crosstalk(x: Array, y: Array) -> Array:
    """For each pair p, Σ (xˡ · xᵖ) yˡ over the other pairs l. The pair's own term is n yᵖ."""
    return einsum("pi,li,lj->pj", x, x, y) - x.shape[1] * y


def is_certain(x: Array, y: Array, self_coupling: Array) -> Array:
    """Whether all of a pair's crosstalk is below its signal, n − (1 − c) m for a diagonal of c."""
    m, n = x.shape
    return jnp.abs(crosstalk(x, y)).max(1) < n - (1 - jnp.asarray(self_coupling, x.dtype)) * m


def basin_shares(arrived: Array, shell: Any, trials: Array) -> Array:
    """pₕ, the share of the `trials` cues at distance h that end on the pattern. `shell` is h."""
    hits = jax.ops.segment_sum(arrived.astype(trials.dtype), shell, len(trials))
    return jnp.where(hits == trials, 1, hits / trials)  # XLA's division may fall short of 1


def basin_index(shares: Array) -> Array:
    """I = Σ h pₕ."""
    return (jnp.arange(len(shares), dtype=shares.dtype) * shares).sum()


def overlap(x: Array, s: Array) -> Array:
    """Σ (ξ − a) σ / (n a (1 − a)) in bits of 0 and 1, where a share a of the pattern ξ is on.

    It is 1 for the pattern, −1 for its inverse and 0 with all units off, whatever a is (Tsodyks and
    Feigel'man, 1988). For a = ½, and for a pattern with no second value, it is s · x / n.
    """
    on, fires = x > 0, (s + 1) / 2
    difference = fires.mean(-1, where=on) - fires.mean(-1, where=~on)
    return jnp.where(jnp.isnan(difference), (s * x).mean(-1), difference)


def is_sparse(activity: Any) -> bool:
    """Whether so few bits are on that what holds for random ±1 patterns says nothing."""
    return bool(activity < 0.2)
