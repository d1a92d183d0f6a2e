"""The basin of a pattern: how far a cue may stray and still come back."""

import itertools
import math
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc import memory
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import (
    ArrayLike,
    as_count,
    as_key,
    check_option,
    check_range,
    shape_error,
)
from jaxassoc._core.jax import jit
from jaxassoc.analysis._equations import basin_index
from jaxassoc.bits._packed import random_subsets, unpack
from jaxassoc.bits._twovalued import as_bits, nan_unless, recode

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

    Args:
        key: Draws the cues.
        mem: Any memory.
        pattern: One two-valued row. Use `jax.vmap` for many.
        recurrent: Whether a cue must come to rest on the pattern, or reach it in one pass.
        target: Where cues should end, if not on the pattern.
        samples: The cues to draw at each distance.
        update: As in `memory.recall`. "async" goes in index order.
        max_steps: As in `memory.recall`.

    Examples:
        >>> x = [[1] * 10, [1] * 6 + [0] * 4]
        >>> round(float(basin(jax.random.key(0), memory.hebbian(x), x[0]).index) * 30)
        127
    """
    check_option("update", update, ("sync", "async"))
    pattern = memory.Memory.as_cues(mem, pattern, "pattern", recurrent=recurrent)
    target = pattern if target is None else as_bits(target, "target")
    for name, row, units in zip(("pattern", "target"), (pattern, target), mem.shape, strict=True):
        if row.shape != (units,):
            raise shape_error(name, row, f"({units},)", "Give one row, and use jax.vmap for many.")
    settings = as_count("samples", samples, 2), update, as_count("max_steps", max_steps)
    check_range("samples", samples, 2, MOST_SAMPLES)
    pattern, target = recode(pattern, "pattern"), recode(target, "target")
    return _basin(as_key(key), mem, pattern, target, bool(recurrent), *settings)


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


@jit("recurrent", "samples", "update", "max_steps")
def _basin(
    key: Array,
    mem: memory.Memory,
    pattern: Array,
    target: Array,
    recurrent: bool,
    samples: int,
    update: str,
    max_steps: int,
) -> Basin:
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
            drawn = jnp.where(number < len(listed), 0, distance).astype(jnp.uint32)
            chosen = random_subsets(jax.random.fold_in(key, number[0]), drawn, units)
            flips |= unpack(chosen, units, dtype) > 0
        cues = flips ^ (pattern[None] > 0)
        if not recurrent:
            return ((memory.associate(mem, cues) > 0) == (target[None] > 0)).all(1)
        end = memory.recall(mem, cues, update=update, max_steps=max_steps)
        return end.converged & ((end.state > 0) == (target[None] > 0)).all(1)

    shell = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    rows = jnp.arange(len(shell)), jnp.asarray(measured[shell])
    # The barrier stops XLA from slowly rearranging these constants while it compiles.
    arrived = map_blocks(arrives, lax.optimization_barrier(rows), max(BLOCK_BITS // units, 64))
    trials = jnp.asarray(counts, dtype)
    hits = jax.ops.segment_sum(arrived.astype(dtype), shell, len(counts))
    valid = mem.valid & ~jnp.isnan(pattern[0]) & ~jnp.isnan(target[0])
    shares = nan_unless(valid, jnp.where(hits == trials, 1, hits / trials))
    hedged = nan_unless(valid, (hits + 1) / (trials + 2))
    variances = hedged * (1 - hedged) * jnp.asarray((measured >= len(shells)) / samples, dtype)
    # How much each measured share counts in the index, through those interpolated from it.
    weights = [np.interp(every, measured, measured == h) @ every for h in measured]
    weight = jnp.asarray(weights, dtype)

    def spread(values: Array) -> Array:
        if len(measured) == len(every):
            return values
        return jnp.interp(every.astype(dtype), measured.astype(dtype), values)

    return Basin(
        spread(shares),
        basin_index(spread(shares)),
        spread(jnp.sqrt(variances)),
        jnp.sqrt((weight**2 * variances).sum()),
        jnp.asarray(every < len(shells)),
    )
