"""Two-valued rows, packed 32 to a word. Bit j of word w is unit 32w + j, and spare bits are 0."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxassoc._core.jax import einsum
from jaxassoc.bits._twovalued import signs

WORD = 32


def num_words(units: int) -> int:
    """How many words hold a row."""
    return -(-units // WORD)


def pack(on: Array) -> Array:
    """Booleans (..., units) to words (..., words)."""
    *batch, units = on.shape
    words = num_words(units)
    on = jnp.pad(on, [(0, 0)] * len(batch) + [(0, words * WORD - units)])
    on = on.reshape(*batch, words, WORD)
    return (on.astype(jnp.uint32) << _places(on.ndim)).sum(-1, dtype=jnp.uint32)


def unpack(words: Array, units: int, dtype: DTypeLike) -> Array:
    """Words (..., words) to ±1 (..., units)."""
    on = (words[..., None] >> _places(words.ndim + 1)) & 1 == 1
    return signs(on, dtype).reshape(*words.shape[:-1], words.shape[-1] * WORD)[..., :units]


def _places(ndim: int) -> np.ndarray:
    return np.arange(WORD, dtype=np.uint32).reshape((1,) * (ndim - 1) + (WORD,))


def overlaps(states: Array, patterns: Array, units: int) -> Array:
    """The exact dot product of each packed state with each packed pattern, in float32."""
    return lax.platform_dependent(
        states,
        patterns,
        cpu=lambda s, x: overlaps_by_counting(s, x, units),
        default=lambda s, x: overlaps_by_product(s, x, units),
    )


def overlaps_by_counting(states: Array, patterns: Array, units: int) -> Array:
    """Count differing bits. Unrolled over the words, since XLA vectorises a reduction badly."""

    def differing(state_word: Array, pattern_word: Array) -> Array:
        return lax.population_count(state_word[:, None] ^ pattern_word[None, :])

    s, x = states.T, patterns.T
    zero = jnp.zeros_like(differing(s[0], x[0]))
    distance, _ = lax.scan(lambda d, w: (d + differing(*w), None), zero, (s, x), unroll=32)
    return units - 2 * distance.astype(jnp.float32)


def overlaps_by_product(states: Array, patterns: Array, units: int) -> Array:
    """Use an accelerator's matrix unit, for which ±1 is exact in bfloat16."""
    s, x = unpack(states, units, jnp.bfloat16), unpack(patterns, units, jnp.bfloat16)
    return einsum("si,xi->sx", s, x, preferred_element_type=jnp.float32)


def random_subsets(key: Array, counts: Array, units: int, among: Array | None = None) -> Array:
    """Packed rows with exactly `counts` bits on, in about log₂(units) rounds and with no sort.

    Each round splits the undecided bits, at first all or those `among`, by fair coins. If all of
    the heads fit in what is still wanted they are taken, and otherwise the tails are dropped. No
    bit is favoured.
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
    among = pack(jnp.ones((1,) * counts.ndim + (units,), bool)) if among is None else among
    start = (jnp.int32(0), counts[..., None], none | among, none)
    return lax.while_loop(lambda state: state[1].any(), split, start)[3]
