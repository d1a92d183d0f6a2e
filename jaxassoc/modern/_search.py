"""The patterns nearest to a query, exactly."""

import dataclasses
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count
from jaxassoc._core.jax import jit
from jaxassoc._core.similarity import hide
from jaxassoc.modern import _scores
from jaxassoc.modern._store import Similarity, Store, as_queries, as_store, prepared, restored

SPARE = 8  # how many more than the k best are measured again, in case rounding misplaced them


class Matches(NamedTuple):
    """The result of `search`: the best patterns' rows and their scores, each of shape (..., k).

    An index of −1 has a score of −∞ if too few are unmasked, and NaN if the data are not finite.
    """

    indices: Array
    scores: Array


def search(
    patterns: ArrayLike | Store,
    queries: ArrayLike,
    k: int = 1,
    *,
    similarity: Similarity | None = None,
    mask: ArrayLike = None,
    known: ArrayLike = None,
) -> Matches:
    """The k patterns most like each query, best first, by an exact search.

    The other arguments are as in `retrieve`. For a few queries, a `store` is much faster.

    Examples:
        >>> found = search([[0, 0], [3, 4], [1, 0]], [3, 3], k=2)
        >>> found.indices.tolist(), found.scores.tolist()
        ([1, 2], [-1.0, -13.0])
    """
    store, k = as_store(patterns, similarity, mask, ranks=True), as_count(k, "k")
    if k > len(store.patterns):
        raise ValueError(f"k is {k}, but must be at most the {len(store.patterns)} patterns.")
    return _search(store, *as_queries(queries, known, store), k)


@jit("k", tuned=False)
def _search(store: Store, queries: Array, known: Array | None, k: int) -> Matches:
    store = prepared(store, queries)

    def run(q: Array, known: Array | None) -> Matches:
        values, places = _shortlist(*lax.stop_gradient((store, q)), known, k)
        valid = (_scores.are_valid(store, q) & ~jnp.isnan(values).any(-1))[:, None]
        found = values > -jnp.inf
        places = jnp.where(found, places, places[:, :1])
        scores = jax.vmap(partial(_plain_scores, store))(q, known, places)
        if _scores.is_distance(store, known):
            values = _told_apart(*lax.stop_gradient((store, q, scores)), known, places)
        scores, values = (jnp.where(found, a, -jnp.inf) for a in (scores, values))
        indices, scores = jax.vmap(partial(_rank, k))(jnp.where(found, places, -1), scores, values)
        return Matches(jnp.where(valid, indices, -1), jnp.where(valid, scores, jnp.nan))

    return _scores.in_blocks(run, store, queries, known, least=128)


def _shortlist(store: Store, q: Array, known: Any, k: int) -> tuple[Array, Array]:
    """The values and places of a few patterns, among which are surely the k best."""
    count = min(k + SPARE, len(store.patterns))

    def best(scores: _scores.Scored) -> tuple[Array, Array]:
        return _scores.largest(hide(scores.values, store.mask), count)

    scores = _scores.score(store, q, known, rank=count)
    values, places = best(scores)
    if scores.own is None:
        return values, places
    own, kth = scores.own[:, 0], values[:, k - 1]
    distance = jnp.maximum(own - kth, 0)
    error = (4 + q.shape[1] ** 0.5) * jnp.finfo(q.dtype).eps * (8 * own + 2 * distance)
    # Where little cancels, whatever the product misplaces is a tie within rounding.
    unsure = (kth - values[:, -1] <= error) & (own > 4 * distance)
    # The product cannot tell apart the patterns that were clipped, nor anything for such a query.
    unsure |= jnp.isinf(own) | (jnp.isfinite(kth) & (distance > 2.0**100))
    exact = partial(_scores.by_subtraction, store, rank=count)
    return _scores.measure_again(unsure, (values, places), lambda *a: best(exact(*a)), q, known)


def _plain_scores(store: Store, q: Array, known: Any, places: Array) -> Array:
    """One query's shortlist, scored by the equation."""
    rows = restored(store, store.patterns.take(places, 0, mode="clip"))[0]
    function = _scores.EQUATIONS.get(store.similarity, store.similarity)
    return _scores.compare(function, q, rows, jnp.ones_like(q, bool) if known is None else known)


def _told_apart(store: Store, q: Array, scores: Array, known: Any, places: Array) -> Array:
    """Values in the true order: the scores, or where rounding could swap two, finer ones."""
    limits, rising = jnp.finfo(q.dtype), jnp.sort(scores)
    size = 1 if store.similarity == "cosine" else -rising[:, :-1]
    error = (4 + q.shape[1] ** 0.5) * limits.eps * size + limits.tiny**0.5
    unsure = ~(jnp.diff(rising) > error).all(1)

    def finer(q: Array, rest: Any) -> Array:
        few = dataclasses.replace(store, patterns=store.patterns[rest[1]], mask=None)
        entries = None if known is None else rest[0][None]
        return _scores.by_subtraction(few, q[None], entries, direct=True).values[0]

    return _scores.measure_again(unsure, scores, jax.vmap(finer), q, (known, places))


def _rank(k: int, places: Array, scores: Array, values: Array) -> tuple[Array, Array]:
    """The k best of one query's shortlist, in order."""
    order = jnp.lexsort((places, -lax.stop_gradient(scores), -lax.stop_gradient(values)))[:k]
    scores = scores[order]
    falling = lax.cummin(lax.stop_gradient(scores))  # rounding must not put them out of order
    return places[order], jnp.where(scores > falling, falling, scores)
