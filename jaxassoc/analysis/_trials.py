"""The trials of a sweep at one load: draw patterns, store them, damage them, and recall."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc import bits, memory
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import is_traced
from jaxassoc._core.jax import jit, per_device
from jaxassoc._core.sharding import devices_under
from jaxassoc.analysis._equations import overlap
from jaxassoc.bits._packed import pack, random_subsets, unpack

BATCH_BITS = 2**17, 2**26  # what a batch of trials may hold, on a CPU and on an accelerator
StorageRule: TypeAlias = Callable[..., memory.Memory]


class Design(NamedTuple):
    """What is static in a sweep. `rows` is the number of patterns at its largest load."""

    units: int
    rows: int
    noisy: bool
    cues: int
    update: str
    max_steps: int
    active: int | None


class Setting(NamedTuple):
    """What may be traced in a sweep."""

    pool: Array | None
    noise: Array
    correlation: Any
    activity: Any
    erased: Any


def run_trials(
    keys: Array, rule: StorageRule, count: int, setting: Setting, design: Design
) -> Array:
    """For each trial the mean overlap and the shares exact, refused and wrong, stacked."""
    masked = "mask" in inspect.signature(rule).parameters
    size = None if masked else count

    def one_by_one(store: Callable[..., memory.Memory]) -> Array:
        return jnp.stack([_trial(key, store, rule, size, count, setting, design) for key in keys])

    transformed = any(map(is_traced, jax.tree.leaves((keys, setting)))) or devices_under(keys) > 1
    try:
        if masked or transformed:
            return _together(keys, rule, size, count, setting, design)
        # Only the rule sees a new shape at each load, so nothing else need be compiled with it.
        return one_by_one(_compiled_store)
    except (jax.errors.TracerArrayConversionError, jax.errors.ConcretizationTypeError):
        return one_by_one(_store)


def flips(noise: Array, units: Any) -> Array:
    """Shares of the bits, as whole numbers."""
    return jnp.round(jnp.asarray(noise, jnp.float32) * units)


@jit("rule", "size", "design")
def _together(
    keys: Array, rule: StorageRule, size: int | None, count: Any, setting: Setting, design: Design
) -> Array:
    trial = jax.jit(lambda key: _trial(key, _store, rule, size, count, setting, design))
    bits_each = design.units * (design.rows + design.cues * setting.noise.size)
    cpu, accelerator = (
        min(max(budget // bits_each, 1) * devices_under(keys), len(keys)) for budget in BATCH_BITS
    )
    return per_device(partial(map_blocks, jax.vmap(trial), keys), cpu=cpu, accelerator=accelerator)


def _trial(
    key: Array,
    store: Callable[..., memory.Memory],
    rule: StorageRule,
    size: int | None,
    count: Any,
    setting: Setting,
    design: Design,
) -> Array:
    x, wanted, cues = _problem(key, count, setting, design)
    return _scores(store(rule, size, count, x), wanted, cues, design)


def _store(rule: StorageRule, size: int | None, count: Any, x: Array) -> memory.Memory:
    mem = rule(x, mask=jnp.arange(len(x)) < count) if size is None else rule(x[:size])
    memory.Memory.check(mem, name="what rule returned")
    return mem


_compiled_store = jit("rule", "size")(_store)


@jit("design")
def _problem(key: Array, count: Any, setting: Setting, design: Design) -> tuple[Array, ...]:
    """The patterns, the one behind each cue, and the cues."""
    drawing, damaging = jax.random.split(jax.random.fold_in(key, count))
    x = _draw(drawing, setting, design)
    wanted = x[jnp.arange(design.cues) % count]
    cues = wanted = jnp.broadcast_to(wanted, setting.noise.shape + wanted.shape)
    if setting.erased is not None:
        on = pack(wanted > 0)
        lost = flips(setting.erased, (wanted > 0).sum(-1, jnp.float32)).astype(jnp.uint32)
        on ^= random_subsets(jax.random.fold_in(drawing, 1), lost, design.units, among=on)
        cues = unpack(on, design.units, wanted.dtype)
    if design.noisy:
        cues = bits.corrupt(damaging, cues, flips(setting.noise, design.units)[..., None])
    return x, wanted, cues


def _draw(key: Array, setting: Setting, design: Design) -> Array:
    pool, _, correlation, activity, _ = setting
    if activity is not None:
        off = jnp.zeros((design.rows, design.units), bool)
        return bits.corrupt(key, off, flips(activity, design.units))
    if pool is not None:
        return pool[jax.random.permutation(key, len(pool))[: design.rows]]
    own, shared, choice = jax.random.split(key, 3)
    patterns = bits.random(own, (design.rows, design.units))
    if correlation is None:
        return patterns
    # Two patterns that each copy a share √c of one prototype overlap by c.
    copied = jax.random.uniform(choice, patterns.shape, jnp.float32) ** 2 < jnp.float32(correlation)
    return jnp.where(copied, bits.random(shared, (1, design.units)), patterns)


@jit("design")
def _scores(mem: memory.Memory, wanted: Array, cues: Array, design: Design) -> Array:
    settings: Any = {"update": design.update, "max_steps": design.max_steps}
    state = memory.recall(mem, cues, active=design.active, **settings).state.astype(wanted.dtype)
    right, refused = state == wanted, jnp.isnan(state[..., 0])
    wrong = jnp.where(refused, 0.5, 1 - right.astype(wanted.dtype).mean(-1))
    scores = jnp.nan_to_num(overlap(wanted, state)), right.all(-1), refused, wrong
    return jnp.stack([score.astype(wanted.dtype).mean(-1) for score in scores])
