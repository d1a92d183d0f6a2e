"""A census of where a memory's states end up."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc import bits, memory
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import as_count, as_key, check_option, check_range, is_traced
from jaxassoc._core.jax import jit
from jaxassoc.bits._packed import pack, unpack
from jaxassoc.bits._twovalued import nan_unless

EXACT_UNITS, TRACED_LIMIT = 20, 64
BLOCK_BITS, MOST_BITS = 2**20, 2**31
Tally = tuple[Array, Array, Array]  # packed attractors, periods and sizes, among entries of size 0


class Census(NamedTuple):
    """The result of `census`, with one entry per attractor, the largest basin first.

    Attributes:
        states: The fixed point, or one state of the cycle, shape (attractors, units).
        periods: 1 for a fixed point, and otherwise the length of the cycle.
        sizes: How many of the starts end there.
        shares: The share of all states that end there.
        errors: The standard error of each share, which is 0 in an exact census.
        found: How many attractors were found, including any beyond `limit`.
        unresolved: The share of the starts that were not seen to repeat in time.
    """

    states: Array
    periods: Array
    sizes: Array
    shares: Array
    errors: Array
    found: Array
    unresolved: Array


def census(
    mem: memory.Memory,
    *,
    key: Array | None = None,
    samples: int = 4096,
    update: str = "sync",
    max_steps: int = 256,
    limit: int | None = None,
) -> Census:
    """Find the fixed points and cycles, of any period, and the sizes of their basins.

    Up to 20 units, every state is followed to its end. Beyond, `samples` random starts are, which
    need a `key`, each for up to `max_steps`. Finding a cycle can take three times as many steps as
    reaching it and going round. `update` is as in `memory.recall`, and "async" goes in index order.

    With a `limit`, exactly that many attractors come back, padded with NaN states of size 0. By
    default all of them do, or 64 under `jit` and `vmap`, which need a fixed shape.

    Examples:
        >>> found = census(memory.from_weights([[0, -1], [-1, 0]]))
        >>> found.periods.tolist(), found.sizes.tolist()
        ([2, 1, 1], [2, 1, 1])
    """
    memory.Memory.check(mem, recurrent=True)
    check_option("update", update, ("sync", "async"))
    units, limit = mem.shape[0], None if limit is None else as_count(limit, "limit")
    if units <= EXACT_UNITS:
        starts, tally = 2**units, _enumerated(mem, update)
    elif key is None:
        raise ValueError(
            f"mem has 2^{units} states, but the limit for an exact census is 2^{EXACT_UNITS}. "
            "Pass a key, to sample them."
        )
    else:
        starts, max_steps = as_count(samples, "samples", 2), as_count(max_steps, "max_steps")
        check_range("samples", starts, 2, MOST_BITS // units)
        tally = _sampled(as_key(key), mem, update, starts, max_steps)
    if limit is None:
        limit = TRACED_LIMIT if is_traced(tally[2]) else int(jnp.count_nonzero(tally[2]))
    return _report(mem, tally, starts, limit)


def _successors(mem: memory.Memory, update: str, words: Array) -> Array:
    if update == "sync":
        return mem.in_blocks(mem.respond, words)
    return pack(memory.step(mem, unpack(words, mem.shape[0], mem.dtype) > 0, update=update)[0] > 0)


@jit("update")
def _enumerated(mem: memory.Memory, update: str) -> Tally:
    """Square the map of successors n times, which takes every state 2ⁿ steps, onto its cycle."""
    units = mem.shape[0]
    words = jnp.arange(2**units, dtype=jnp.uint32)[:, None]
    following = map_blocks(partial(_successors, mem, update), words, BLOCK_BITS // units)

    def double(_: int, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        ahead, least = carry
        return ahead[ahead], jnp.minimum(least, least[ahead])

    start = following[:, 0].astype(jnp.int32)
    ahead, least = lax.fori_loop(0, units, double, (start, start))
    attractor, zero = least[ahead], jnp.zeros_like(ahead)
    on_cycle = zero.at[ahead].set(1)
    return words, zero.at[attractor].add(on_cycle), zero.at[attractor].add(1)


@jit("update", "samples", "max_steps")
def _sampled(key: Array, mem: memory.Memory, update: str, samples: int, max_steps: int) -> Tally:
    units = mem.shape[0]

    def follow(numbers: Array) -> tuple[Array, Array]:
        starts = bits.random(jax.random.fold_in(key, numbers[0]), (len(numbers), units))
        return _find_cycles(partial(_successors, mem, update), pack(starts > 0), max_steps)

    words, periods = map_blocks(follow, jnp.arange(samples), max(BLOCK_BITS // units, 64))
    # Sorting by a 64-bit fingerprint brings equal attractors together.
    salt = jax.random.bits(key, (2, 1, words.shape[1]), jnp.uint32) | 1
    mixed = (words[None] ^ (words[None] >> 15)) * salt
    high, low = ((mixed ^ (mixed >> 13)) * salt[::-1]).sum(-1, dtype=jnp.uint32)
    order = jnp.lexsort((low, high, periods))
    words, periods = words[order], periods[order]
    begins = (words != jnp.roll(words, 1, 0)).any(1) | (periods != jnp.roll(periods, 1))
    leader = lax.cummax(jnp.where(begins, jnp.arange(samples), 0))
    return words, periods, jnp.zeros_like(periods).at[leader].add(jnp.int32(periods > 0))


def _find_cycles(successors: Any, words: Array, max_steps: int) -> tuple[Array, Array]:
    """The least state and the period of the cycle that each state reaches, or period 0.

    This is Brent's method: watch for a return to a landmark, which moves up at powers of two.
    """

    def advance(carry: tuple) -> tuple:
        turn, moved, state, landmark, least, period = carry
        turn, new, searching = turn + 1, successors(state), period == 0
        fixed = (new == state).all(1)
        first = (new != least).argmax(1, keepdims=True)
        lower = jnp.take_along_axis(new < least, first, 1, mode="clip")
        least = jnp.where(searching[:, None] & (lower | fixed[:, None]), new, least)
        ended = jnp.where(fixed, 1, jnp.where((new == landmark).all(1), turn - moved, 0))
        period, moves = jnp.where(searching, ended, period), turn & (turn - 1) == 0
        least = jnp.where(moves & (period == 0)[:, None], new, least)
        moved, landmark = jnp.where(moves, turn, moved), jnp.where(moves, new, landmark)
        return turn, moved, new, landmark, least, period

    start = jnp.int32(0), jnp.int32(0), words, words, words, jnp.zeros_like(words[:, 0], jnp.int32)
    return lax.while_loop(lambda c: (c[0] < max_steps) & (c[5] == 0).any(), advance, start)[4:]


@jit("starts", "limit")
def _report(mem: memory.Memory, tally: Tally, starts: int, limit: int) -> Census:
    units, every = mem.shape[0], jnp.where(mem.valid, tally[2], 0)
    sizes, order = lax.top_k(jnp.pad(every, (0, max(limit - starts, 0))), limit)
    words, periods = (jnp.take(a, order, 0, mode="clip") for a in tally[:2])
    states = nan_unless(sizes > 0, unpack(words, units, mem.dtype))
    shares = nan_unless(mem.valid, sizes.astype(mem.dtype) / starts)
    errors = jnp.sqrt(shares * (1 - shares) * int(units > EXACT_UNITS) / (starts - 1))
    found, lost = (every > 0).sum(), (starts - every.sum()).astype(mem.dtype) / starts
    return Census(states, jnp.where(sizes > 0, periods, 0), sizes, shares, errors, found, lost)
