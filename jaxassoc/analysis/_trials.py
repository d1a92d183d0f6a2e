"""The trials of a sweep at one load: draw patterns, store them, damage them, and recall."""

import dataclasses
import inspect
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc import bits, memory
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import is_traced
from jaxassoc._core.jax import jit, per_device
from jaxassoc._core.sharding import devices_under
from jaxassoc.analysis._equations import overlap
from jaxassoc.bits._packed import random_subsets

BATCH_BITS = 2**17, 2**26  # what a batch of trials may hold, on a CPU and on an accelerator


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Design:
    """The arguments of `capacity`. `shape` is that of the patterns at the largest load."""

    pool: Array | None
    noise: Array
    correlation: Any
    activity: Any
    erased: Any
    shape: tuple[int, int] = dataclasses.field(metadata={"static": True})
    cues: int = dataclasses.field(metadata={"static": True})
    noisy: bool = dataclasses.field(metadata={"static": True})
    recall_options: tuple = dataclasses.field(metadata={"static": True})


def run_trials(keys: Array, rule: Any, count: int, design: Design) -> Array:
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


def flips(noise: Array, units: Any) -> Array:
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
    memory.Memory.check(mem, name="what rule returned")
    return mem


_compiled_store = jit("rule", "size")(_store)


@jit()
def _problem(key: Array, count: Any, design: Design) -> tuple[Array, ...]:
    """The patterns, the one behind each cue, and the cues."""
    drawing, damaging = jax.random.split(jax.random.fold_in(key, count))
    x = _draw(drawing, design)
    wanted = x[jnp.arange(design.cues) % count]
    cues = wanted = jnp.broadcast_to(wanted, design.noise.shape + wanted.shape)
    if design.erased is not None:
        lost = flips(design.erased, (cues > 0).sum(-1, jnp.float32))
        cues = jnp.where(random_subsets(jax.random.fold_in(drawing, 1), lost, cues > 0), -1, cues)
    if design.noisy:
        cues = bits.corrupt(damaging, cues, flips(design.noise, x.shape[1])[..., None])
    return x, wanted, cues


def _draw(key: Array, design: Design) -> Array:
    rows, units = design.shape
    if design.activity is not None:
        return bits.corrupt(key, jnp.zeros(design.shape, bool), flips(design.activity, units))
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
