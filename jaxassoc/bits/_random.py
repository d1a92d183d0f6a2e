"""Drawing a given number of bits from each row."""

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc.bits._packed import num_words, pack


def random_subsets(key: Array, counts: Array, units: int) -> Array:
    """Packed rows with exactly `counts` bits on, in about log₂(units) rounds and with no sort.

    Each round splits the undecided bits by fair coins. If all of the heads fit in what is still
    wanted they are taken, and otherwise the tails are dropped. No bit is favoured.
    """
    State = tuple[Array, Array, Array, Array]

    def split(state: State) -> State:
        turn, wanted, undecided, chosen = state
        coins = jax.random.bits(jax.random.fold_in(key, turn), undecided.shape, jnp.uint32)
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
