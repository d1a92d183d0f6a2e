"""Two-valued rows, packed 32 to a word. Bit j of word w is unit 32w + j, and spare bits are 0."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxassoc._core.jax import einsum
from jaxassoc.bits._twovalued import signs

WORD = 32
PLACES = np.arange(WORD, dtype=np.uint32)


def pack(on: Array) -> Array:
    """Booleans (..., units) to words (..., words)."""
    on = jnp.pad(on, [(0, 0)] * (on.ndim - 1) + [(0, -on.shape[-1] % WORD)])
    on = on.reshape(*on.shape[:-1], on.shape[-1] // WORD, WORD).astype(jnp.uint32)
    return (on << np.array(PLACES, ndmin=on.ndim)).sum(-1, dtype=jnp.uint32)


def unpack(words: Array, units: int, dtype: DTypeLike) -> Array:
    """Words (..., words) to ±1 (..., units)."""
    on = (words[..., None] >> np.array(PLACES, ndmin=words.ndim + 1)) & 1 == 1
    return lax.collapse(signs(on, dtype), -2)[..., :units]


def overlaps(states: Array, patterns: Array, units: int) -> Array:
    """The exact dot product of each packed state with each packed pattern, in float32."""
    count, multiply = (partial(f, units=units) for f in (overlaps_by_counting, overlaps_by_product))
    return lax.platform_dependent(states, patterns, cpu=count, default=multiply)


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


def random_subsets(key: Array, counts: Array, among: Array) -> Array:
    """Booleans that pick exactly `counts` of each row's true bits, in about log₂ n rounds.

    Each round splits the undecided bits by fair coins. If all of the heads fit in what is still
    wanted they are taken, and otherwise the tails are dropped. No bit is favoured.
    """

    def split(state: tuple) -> tuple:
        turn, wanted, undecided, chosen = state
        coins = jax.random.bits(jax.random.fold_in(key, turn), undecided.shape, jnp.uint32)
        heads = undecided & coins
        count = lax.population_count(heads).sum(-1, keepdims=True, dtype=jnp.uint32)
        fits = count <= wanted
        wanted, taken = jnp.where(fits, wanted - count, wanted), jnp.where(fits, heads, 0)
        return turn + 1, wanted, jnp.where(fits, undecided ^ heads, heads), chosen | taken

    wanted = counts[..., None].astype(jnp.uint32)
    undecided = pack(jnp.array(among, ndmin=wanted.ndim)) | jnp.zeros_like(wanted)
    start = jnp.int32(0), wanted, undecided, jnp.zeros_like(undecided)
    chosen = lax.while_loop(lambda state: state[1].any(), split, start)[3]
    return unpack(chosen, among.shape[-1], jnp.float32) > 0
