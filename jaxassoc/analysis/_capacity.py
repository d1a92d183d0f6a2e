"""Sweeps of recall over load and noise."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc import bits, memory
from jaxassoc._core import inputs
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import ArrayLike, as_count, is_traced, shape_error
from jaxassoc._core.jax import afresh, jit, per_device, pytree, static
from jaxassoc._core.progress import progress_bar
from jaxassoc._core.sharding import devices_under
from jaxassoc.analysis._equations import overlap
from jaxassoc.bits._packed import random_subsets
from jaxassoc.bits._twovalued import as_bit_rows, failed, recode

BATCH_BITS = 2**17, 2**26  # what a batch of trials may hold, on a CPU and on an accelerator
MOST_BITS = 2**31


class Capacity(NamedTuple):
    """The result of `capacity`. Measurements have shape (loads,), or (loads, noise levels).

    Attributes:
        loads: The loads, rounded to whole patterns.
        noise: The shares of bits flipped, rounded to whole bits.
        overlap: The mean overlap of the result with its pattern: the share of its on bits that
            fire, less that of its off bits. So it is 0 with all units off, however sparse.
        overlap_error: Its standard error, over the trials.
        exact: The share of the cues that gave exactly their pattern.
        exact_error: Its standard error, over the trials.
        refused: The share of the trials in which the rule gave no valid memory.
        wrong: The share of the bits that came out wrong, which `bit_error` also gives.
        wrong_error: Its standard error, over the trials.
        activity: The share of the bits that are on, for a pool or a given activity.
    """

    loads: Array
    noise: Array
    overlap: Array
    overlap_error: Array
    exact: Array
    exact_error: Array
    refused: Array
    wrong: Array | None = None
    wrong_error: Array | None = None
    activity: Array | None = None

    @property
    def bit_error(self) -> Array:
        """The share of the bits that came out wrong."""
        return (1 - self.overlap) / 2 if self.wrong is None else self.wrong


@pytree
class Design:
    """The arguments of `capacity`. `shape` is that of the patterns at the largest load."""

    pool: Array | None
    noise: Array
    correlation: Any
    activity: Any
    erased: Any
    shape: tuple[int, int] = static()
    cues: int = static()
    noisy: bool = static()
    recall_options: tuple = static()


def capacity(
    key: Array,
    rule: Callable[..., memory.Memory],
    source: int | ArrayLike,
    loads: ArrayLike,
    *,
    noise: ArrayLike = 0.0,
    correlation: float | Array = 0.0,
    activity: float | Array | None = None,
    erased: float | Array = 0.0,
    active: int | None = None,
    trials: int = 20,
    cues: int = 32,
    update: str = "sync",
    max_steps: int = 100,
    progress: bool = True,
) -> Capacity:
    """Store more and more patterns, damage them, and measure how well they come back.

    A trial in which the rule refuses its patterns counts as overlap 0, with nothing recalled.

    Args:
        key: One key. Or one for each trial, which may be sharded to spread the trials over devices.
        rule: A function from patterns to a memory, such as `memory.hebbian`. If it takes a `mask`,
            as built-in rules do, it gets the rows for the largest load and must store only those
            marked, and the sweep compiles once. Any other, in NumPy too, runs one trial at a time.
        source: The number of units, for random patterns. Or a pool of two-valued rows, from which
            each trial draws its own.
        loads: The patterns per unit to try.
        noise: The share of the bits to flip in each cue: one number, or several.
        correlation: The mean overlap between random patterns, from 0 to 1.
        activity: The share of the bits that are on in each random pattern, to the nearest bit.
        erased: The share of its on bits that each cue loses, before any noise.
        active: As in `memory.recall`.
        trials: How many memories to build at each load.
        cues: How many cues to recall in each, taken from its patterns in turn.
        update: As in `memory.recall`. "async" goes in index order.
        max_steps: As in `memory.recall`. With 1, the sweep measures a single update.
        progress: Whether to show a progress bar on a terminal or in a notebook.

    Examples:
        >>> sweep = capacity(jax.random.key(0), memory.hebbian, 200, [0.02, 0.4], trials=4)
        >>> sweep.exact.tolist()
        [1.0, 0.0]
    """
    inputs.check_option("update", update, ("sync", "async"))
    correlation = inputs.as_optional_setting(correlation, "correlation", 1)
    activity = None if activity is None else inputs.as_setting(activity, "activity", 0, 1)
    pool = None if np.ndim(source) == 0 else recode(as_bit_rows(source, "source"), "source")
    units = as_count(source, "source") if pool is None else pool.shape[1]
    if sum(given is not None for given in (pool, correlation, activity)) > 1:
        raise ValueError("A pool, correlation and activity each set the patterns. Give only one.")
    counts = _counts(loads, units, pool).tolist()
    noise = inputs.as_array(noise, "noise")
    inputs.check_range("noise", noise, 0, 1)
    if noise.ndim > 1:
        raise shape_error("noise", noise, "() or (levels,)", "Give one share, or a list of them.")
    noisy = is_traced(noise) or bool(np.any(np.asarray(noise)))
    if not jnp.issubdtype(inputs.as_key(key).dtype, jax.dtypes.prng_key):
        key = jax.random.wrap_key_data(key)
    keys = key if key.ndim else jax.random.split(key, as_count(trials, "trials"))
    erased, cues = inputs.as_optional_setting(erased, "erased", 1), as_count(cues, "cues")
    active, shape = None if active is None else as_count(active, "active"), (max(counts), units)
    options = update, as_count(max_steps, "max_steps"), active
    design = Design(pool, noise, correlation, activity, erased, shape, cues, noisy, options)
    rule, rows = afresh(rule), []
    with progress_bar(len(counts), "capacity", progress and not is_traced(keys)) as bar:
        for count in counts:
            rows.append(jax.block_until_ready(_run_trials(keys, rule, count, design)))
            bar.update()
    sweep, usable = _summarise(rows, np.float32(np.divide(counts, units)), design)
    if failed(usable):
        raise ValueError(
            "rule gave no valid memory in any trial. Call it on some patterns to see why: its "
            "weights may not be finite, or every load may be beyond it."
        )
    return sweep


def _counts(loads: ArrayLike, units: int, pool: Array | None) -> np.ndarray:
    loads = inputs.as_array(loads, "loads")
    if is_traced(loads):
        raise ValueError("loads is traced, but sets the size of the memories. Close over it.")
    if loads.ndim > 1 or loads.size == 0:
        raise shape_error("loads", loads, "(loads,)", "Give a list of patterns per unit.")
    inputs.check_range("loads", loads, 0)
    if (size := float(np.max(loads)) * units**2) > MOST_BITS:
        raise ValueError(
            f"loads asks for {size:.3g} bits in one memory, but the limit is {MOST_BITS:.3g}. "
            "A load is patterns per unit, such as 0.1."
        )
    counts = np.maximum(np.round(np.asarray(loads, float).ravel() * units), 1).astype(int)
    if pool is not None and counts.max() > len(pool):
        raise ValueError(
            f"loads asks for {counts.max()} patterns, but source has {len(pool)}. "
            f"Keep the loads within {len(pool) / units:.3g}."
        )
    return counts


@jit(summed=True)
def _summarise(rows: list[Array], loads: ArrayLike, design: Design) -> tuple[Capacity, Array]:
    """The sweep from each load's trials, and whether any trial had a valid memory."""
    results, units = jnp.stack(rows, 2), design.shape[1]
    mean, error = results.mean(0), results.std(0, ddof=1) / len(results) ** 0.5
    activity = design.activity if design.pool is None else (design.pool.mean() + 1) / 2
    measured = mean[0], error[0], mean[1], error[1], mean[2], mean[3], error[3], activity
    return Capacity(loads, _flips(design.noise, units) / units, *measured), (mean[2] < 1).any()


def _run_trials(keys: Array, rule: Any, count: int, design: Design) -> Array:
    """For each trial the mean overlap and the shares exact, refused and wrong, stacked."""
    size = None if "mask" in inspect.signature(rule).parameters else count

    def one_by_one(store: Any) -> Array:
        return jnp.stack([_trial(partial(store, rule, size), count, design, key) for key in keys])

    transformed = any(map(is_traced, jax.tree.leaves((keys, design)))) or devices_under(keys) > 1
    try:
        if size is None or transformed:
            return _together(keys, rule, size, count, design)
        # Only the rule sees a new shape at each load, so nothing else need be compiled with it.
        return one_by_one(_compiled_store)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
        return one_by_one(_store)


def _flips(noise: Array, units: Any) -> Array:
    """Shares of the bits, as whole numbers."""
    return jnp.round(jnp.asarray(noise, jnp.float32) * units)


@jit("rule", "size")
def _together(keys: Array, rule: Any, size: int | None, count: Any, design: Design) -> Array:
    trials = jax.vmap(jax.jit(partial(_trial, partial(_store, rule, size), count, design)))
    each = design.shape[1] * (design.shape[0] + design.cues * design.noise.size)
    cpu, other = (min(max(most // each, 1) * devices_under(keys), len(keys)) for most in BATCH_BITS)
    return per_device(partial(map_blocks, trials, keys), cpu=cpu, accelerator=other)


def _trial(store: Any, count: Any, design: Design, key: Array) -> Array:
    x, wanted, cues = _problem(key, count, design)
    return _scores(store(count, x), wanted, cues, design.recall_options)


def _store(rule: Any, size: int | None, count: Any, x: Array) -> memory.Memory:
    mem = rule(x, mask=jnp.arange(len(x)) < count) if size is None else rule(x[:size])
    return memory.Memory.check(mem, "what rule returned")


_compiled_store = jit("rule", "size")(_store)


@jit()
def _problem(key: Array, count: Any, design: Design) -> tuple[Array, ...]:
    """The patterns, the one behind each cue, and the cues."""
    drawing, damaging = jax.random.split(jax.random.fold_in(key, count))
    x = _draw(drawing, design)
    wanted = x[jnp.arange(design.cues) % count]
    cues = wanted = jnp.broadcast_to(wanted, design.noise.shape + wanted.shape)
    if design.erased is not None:
        lost = _flips(design.erased, (cues > 0).sum(-1, jnp.float32))
        cues = jnp.where(random_subsets(jax.random.fold_in(drawing, 1), lost, cues > 0), -1, cues)
    if design.noisy:
        cues = bits.corrupt(damaging, cues, _flips(design.noise, x.shape[1])[..., None])
    return x, wanted, cues


def _draw(key: Array, design: Design) -> Array:
    rows, units = design.shape
    if design.activity is not None:
        return bits.corrupt(key, jnp.zeros(design.shape, bool), _flips(design.activity, units))
    if design.pool is not None:
        return design.pool[jax.random.permutation(key, len(design.pool))[:rows]]
    own, shared, choice = jax.random.split(key, 3)
    x = bits.random(own, design.shape)
    if design.correlation is None:
        return x
    # Two patterns that each copy a share √c of one prototype overlap by c.
    copied = jax.random.uniform(choice, x.shape, jnp.float32) ** 2 < jnp.float32(design.correlation)
    return jnp.where(copied, bits.random(shared, (1, units)), x)


@jit("options")
def _scores(mem: memory.Memory, wanted: Array, cues: Array, options: tuple) -> Array:
    end = memory.recall(mem, cues, update=options[0], max_steps=options[1], active=options[2])
    state = end.state.astype(wanted.dtype)
    right, refused = state == wanted, jnp.isnan(state[..., 0])
    wrong = jnp.where(refused, 0.5, 1 - right.astype(wanted.dtype).mean(-1))
    scores = jnp.nan_to_num(overlap(wanted, state)), right.all(-1), refused, wrong
    return jnp.stack([score.astype(wanted.dtype).mean(-1) for score in scores])
