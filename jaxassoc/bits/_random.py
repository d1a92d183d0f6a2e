"""Drawing many random bits cheaply."""

import math

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc.bits._packed import num_words, pack


def random_words(key: Array, shape: tuple[int, ...]) -> Array:
    """What `jax.random.bits` gives for a default key: Threefry-2x32 (Salmon et al., 2011).

    JAX runs its rounds as a loop on a CPU. Written out they are one kernel, about three times as
    fast. XLA repeats that kernel inside whatever broadcasts its result, so use it elementwise.
    """
    first, second, *_ = jax.random.key_data(key)
    keys = first, second, first ^ second ^ np.uint32(0x1BD11BDA)
    a, b = first, second + lax.iota(np.uint32, math.prod(shape)).reshape(shape)
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            a = a + b
            b = ((b << turn) | (b >> (32 - turn))) ^ a
        a, b = a + keys[group % 3], b + keys[(group + 1) % 3] + group
    return a ^ b


def choose(key: Array, counts: Array, units: int) -> Array:
    """Packed rows with exactly `counts` bits on, in about log₂(units) rounds and with no sort.

    Each round splits the undecided bits by fair coins. If all of the heads fit in what is still
    wanted they are taken, and otherwise the tails are dropped. No bit is favoured.
    """
    State = tuple[Array, Array, Array, Array]

    def split(state: State) -> State:
        turn, wanted, undecided, chosen = state
        coins = random_words(jax.random.fold_in(key, turn), undecided.shape)
        heads = undecided & coins
        count = lax.population_count(heads).sum(-1, keepdims=True, dtype=jnp.uint32)
        fits = count <= wanted
        return (
            turn + 1,
            jnp.where(fits, wanted - count, wanted),
            jnp.where(fits, undecided ^ heads, heads),
            jnp.where(fits, chosen | heads, chosen),
        )

    none = jnp.zeros_like(counts, shape=(*counts.shape, num_words(units)))
    everything = none | pack(jnp.ones((1,) * counts.ndim + (units,), bool))
    start = (jnp.int32(0), counts[..., None], everything, none)
    return lax.while_loop(lambda state: state[1].any(), split, start)[3]
