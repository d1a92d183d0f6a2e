"""The basin of a pattern: how far a cue may stray and still come back."""

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc import memory
from jaxassoc._core import inputs
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.columns import pair_in_order
from jaxassoc._core.inputs import ArrayLike, check_shape
from jaxassoc._core.jax import jit
from jaxassoc.analysis._equations import basin_index, basin_shares
from jaxassoc.bits._packed import random_subsets
from jaxassoc.bits._twovalued import nan_unless, recode

ENUMERATED_UNITS = 16  # up to here, every cue is tried
MOST_DISTANCES = 512  # beyond this many, some are measured and the rest interpolated
MOST_SAMPLES = 2**20
BLOCK_BITS = 2**20


class Basin(NamedTuple):
    """The result of `basin`. Arrays have one entry for each distance h from 0 to n/2.

    Attributes:
        shares: pₕ, the share of the cues at distance h that end on the pattern.
        index: I = Σ h pₕ.
        errors: The standard error of each share. It counts one more hit and one more miss, so that
            it is 0 only where the share is exact.
        index_error: The standard error of the index.
        exact: Which shares come from trying every cue.
    """

    shares: Array
    index: Array  # type: ignore[assignment]  # hides tuple.index
    errors: Array
    index_error: Array
    exact: Array


def basin(
    key: Array,
    mem: memory.Memory,
    pattern: ArrayLike,
    *,
    recurrent: bool = True,
    target: ArrayLike = None,
    samples: int = 200,
    update: str = "sync",
    max_steps: int = 100,
) -> Basin:
    """The share of the cues at each Hamming distance from a pattern that end on it.

    Up to 16 units it is exact. Beyond, each distance with more than `samples` cues is sampled.
    Beyond 1,024 units, about 512 evenly spaced distances are measured, and the rest interpolated.

    `pattern` is one two-valued row, and `target` where its cues should end, if not on it. With
    `recurrent` they must come to rest there, and otherwise reach it in one pass. `update` and
    `max_steps` are as in `memory.recall`, and "async" goes in index order.

    Examples:
        >>> x = [[1] * 10, [1] * 6 + [0] * 4]
        >>> round(float(basin(jax.random.key(0), memory.hebbian(x), x[0]).index) * 30)
        127
    """
    inputs.check_option("update", update, ("sync", "async"))
    pattern, target = pair_in_order(pattern, target, memory.Memory.check(mem).unit_names)
    pattern = recode(memory.Memory.as_cues(mem, pattern, "pattern", recurrent=recurrent), "pattern")
    target = pattern if target is None else recode(target, "target")
    for name, row, units in zip(("pattern", "target"), (pattern, target), mem.shape, strict=True):
        check_shape(name, row, (units,), "Give one row, and use jax.vmap for many.")
    inputs.check_range("samples", samples := inputs.as_count(samples, "samples"), 2, MOST_SAMPLES)
    how = (update, inputs.as_count(max_steps, "max_steps")) if recurrent else None
    return _basin(inputs.as_key(key), mem, pattern, target, samples, how)


def _enumerate(units: int, samples: int) -> list[np.ndarray]:
    """For each distance that is small enough, every mask of that many bits to flip."""
    shells = []
    for distance in range(units // 2 + 1):
        if units > ENUMERATED_UNITS and math.comb(units, distance) > samples:
            break
        chosen = np.array(list(itertools.combinations(range(units), distance)), int)
        shells.append(np.zeros((len(chosen), units), bool))
        np.put_along_axis(shells[-1], chosen, True, 1)
    return shells


@jit("samples", "how")
def _basin(key: Array, mem: Any, pattern: Array, target: Array, samples: int, how: Any) -> Basin:
    """`how` is the update and the most steps of a recall, or None for one pass."""
    units, dtype = len(pattern), pattern.dtype
    shells, every = _enumerate(units, samples), np.arange(units // 2 + 1)
    sampled = every[len(shells) :]
    sampled = np.union1d(sampled[:: max(-(-units // 2 // MOST_DISTANCES), 1)], sampled[-1:])
    counts = np.array([len(shell) for shell in shells] + [samples] * len(sampled))
    measured = np.concatenate([every[: len(shells)], sampled])
    listed = np.vstack(shells)

    def arrives(block: tuple[Array, Array]) -> Array:
        number, distance = block
        # An enumerated cue has its flips listed, and a sampled one has none listed.
        flips = jnp.take(listed, number, 0, mode="fill", fill_value=False)
        if len(sampled):
            drawn, among = jnp.where(number < len(listed), 0, distance), jnp.ones(units, bool)
            flips |= random_subsets(jax.random.fold_in(key, number[0]), drawn, among)
        cues = flips ^ (pattern[None] > 0)
        if how is None:
            return ((memory.associate(mem, cues) > 0) == (target[None] > 0)).all(1)
        end = memory.recall(mem, cues, update=how[0], max_steps=how[1])
        return end.converged & ((end.state > 0) == (target[None] > 0)).all(1)

    shell = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    rows = jnp.arange(len(shell)), jnp.asarray(measured[shell])
    # The barrier stops XLA from slowly rearranging these constants while it compiles.
    arrived = map_blocks(arrives, lax.optimization_barrier(rows), max(BLOCK_BITS // units, 64))
    trials = jnp.asarray(counts, dtype)
    valid = mem.valid & ~jnp.isnan(pattern[0]) & ~jnp.isnan(target[0])
    shares = nan_unless(valid, basin_shares(arrived, shell, trials))
    hedged = (shares * trials + 1) / (trials + 2)
    variances = hedged * (1 - hedged) * jnp.asarray((measured >= len(shells)) / samples, dtype)
    # How much each measured share counts in the index, through those interpolated from it.
    weights = np.array([np.interp(every, measured, measured == h) @ every for h in measured])
    index_error = jnp.sqrt((jnp.asarray(weights**2, dtype) * variances).sum())
    errors = jnp.sqrt(variances)
    if len(measured) < len(every):
        spread = partial(jnp.interp, every.astype(dtype), measured.astype(dtype))
        shares, errors = spread(shares), spread(errors)
    return Basin(shares, basin_index(shares), errors, index_error, jnp.asarray(every < len(shells)))
