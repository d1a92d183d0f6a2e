"""The similarities, and accurate ways to score a block of queries against every pattern."""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.jax import everywhere, per_device
from jaxassoc._core.scale import finite_or_nan, magnitude
from jaxassoc._core.sharding import devices_under, varying_like
from jaxassoc._core.similarity import contenders, dot, hide
from jaxassoc.modern._store import FAR, OUTLIER, Store, directions, restored, scaled

EQUATIONS: dict[Any, Callable[[Array, Array], Array]] = {
    "euclidean": lambda q, x: -((q - x) ** 2).sum(),
    "manhattan": lambda q, x: -jnp.abs(q - x).sum(),
    "dot": lambda q, x: (q * x).sum(),
    "cosine": lambda q, x: (directions(q) * directions(x))[:-1].sum(),
}
"""The score of one query and one pattern. `score` gives these for all pairs, with less rounding."""

SMALL_STORE = 2**12  # up to this many numbers, no shortcut is worth its check
FOLDS = 16  # a maximum is vectorised and shared among threads, and `top_k` is not
GROUP = 8  # queries that a CPU measures again together


class Scored(NamedTuple):
    """Each query's scores, which are best + (values − top) · unit[0] · unit[1]."""

    values: Array  # shape (queries, patterns), and finite for hidden patterns too
    top: Array  # the greatest value of a pattern that is not hidden
    best: Array  # the greatest score
    unit: tuple[Any, Any]  # two factors, whose product may be out of a float's range
    reach: Array  # in the units of the values, the default β is the sharpness over this
    own: Array | None = None  # if the values come from expanding ‖q − x‖², the ‖q‖² that may cancel


def in_blocks(function: Any, store: Store, queries: Array, known: Any, least: int = 256) -> Any:
    """`function(queries, known)` for a block of rows at a time, with zeros for what is unknown."""
    units, dtype = store.patterns.shape[1], store.patterns.dtype
    rows = finite_or_nan(queries.reshape(-1, units).astype(dtype))
    if known is not None:
        known = jnp.broadcast_to(known, queries.shape).reshape(-1, units)
        rows = jnp.where(known, rows, 0)
    pairwise = callable(store.similarity) or store.patterns.size <= SMALL_STORE
    per_query = store.patterns.size if pairwise else len(store.patterns)
    # A product wants many queries at a time, or reading the patterns outweighs the arithmetic.
    least = 1 if pairwise else 16 if store.similarity == "manhattan" else least

    def run(most: int) -> Any:
        # Without the checkpoint, the gradient would keep the scores of every block.
        block = jax.checkpoint(function, prevent_cse=False) if len(rows) > most else function
        return map_blocks(lambda both: block(*both), (rows, known), most)

    cpu, accelerator = (min(max(room // per_query, least), len(rows)) for room in (2**20, 2**27))
    result = per_device(run, cpu=cpu, accelerator=accelerator)
    return jax.tree.map(lambda a: a.reshape(queries.shape[:-1] + a.shape[1:]), result)


def are_valid(store: Store, queries: Array) -> Array:
    """For each query, whether it and all the patterns that are not hidden are finite."""
    return ~jnp.isnan(queries).any(-1) & ~jnp.isnan(store.squares).any(where=store.mask)


def is_distance(store: Store, known: Any) -> bool:
    """Whether the scores come from squared distances, as a cosine of whole vectors does."""
    return store.similarity == "euclidean" or (store.similarity == "cosine" and known is None)


def score(store: Store, q: Array, known: Any, floor: Any = 0, rank: int = 1) -> Scored:
    """Compare the known entries of each query with every pattern."""
    if not is_distance(store, known):
        others = {"dot": _by_dot, "cosine": _by_partial_cosine}
        return others.get(store.similarity, _by_pairs)(store, q, known)
    if store.patterns.size <= SMALL_STORE:
        return by_subtraction(store, q, known, floor, rank)
    moved = scaled(_query_points(store, q) - store.centre, store.scale)
    if known is None:  # the last unit of a key is its square, which spares a pass over the values
        values = dot(jnp.pad(2 * moved, ((0, 0), (0, 1)), constant_values=-1), store.keys)
    else:
        moved, keys = jnp.where(known, moved, 0), store.keys[:, :-1]
        values = dot(2 * moved, keys) - dot(known.astype(q.dtype), keys * keys)
    own = (moved * moved).sum(-1, keepdims=True)
    scores = _from_distances(store, q, values, own, store.scale)
    # What underflows is as doubtful as what cancels, and a query near the clip is all doubt.
    own += jnp.finfo(q.dtype).tiny ** 0.5
    return scores._replace(own=jnp.where(own > (FAR / 2**12) ** 2, jnp.inf, own))


def measure_again(unsure: Array, result: Any, exact: Any, q: Array, known: Any) -> Any:
    """The result, or `exact(q, known)` for each small group of queries that has an unsure one."""

    @partial(jax.checkpoint, prevent_cse=False)
    def group(rows: Any) -> Any:
        unsure, result, *queries = rows
        return lax.cond(everywhere(~unsure), lambda: result, lambda: exact(*queries))

    in_groups = partial(map_blocks, group, (unsure, result := varying_like(result, q), q, known))
    again = partial(per_device, in_groups, cpu=min(GROUP, len(q)), accelerator=len(q))
    return lax.cond(everywhere(~unsure), lambda: result, jax.checkpoint(again))


def by_subtraction(
    store: Store, q: Array, known: Any, floor: Any = 0, rank: int = 1, direct: bool = False
) -> Scored:
    """‖q − r‖² − ‖q − x‖² = (x − r) · (2q − x − r), for a pattern r that is about the nearest.

    That cancels neither for a near query nor for a distant one. Each query has a unit of its own,
    in which the `rank` nearest patterns, and all within the distance `floor`, are in range.
    """
    points = directions(store.patterns) if store.similarity == "cosine" else store.patterns
    p = _query_points(store, q)
    known = jnp.ones_like(p, bool) if known is None else known
    fixed = lax.stop_gradient((points, p))
    near = hide(_over_units(_gap, jnp.min, direct, *fixed, known), store.mask)
    nearest, tiny = near.max(-1, keepdims=True), jnp.finfo(q.dtype).tiny
    # Devices that share the patterns would gather for an `argmax`.
    place = contenders(near, nearest)[1] if devices_under(near) > 1 else near.argmax(-1)
    r = jnp.take(fixed[0], place, 0, mode="clip")
    if rank > 1:
        last = -largest(near, rank)[0]
        floor = last.max(-1, where=last < jnp.inf, initial=0, keepdims=True) / 2**25
    size = jnp.clip(jnp.maximum(-nearest, floor), 2**20 * tiny, 1 / tiny)
    unit = magnitude(size, -1) / 2**20

    def term(x: Array, p: Array, r: Array, known: Array, inverse: Array) -> Array:
        apart, both = (jnp.clip(a * inverse, -FAR, FAR) for a in (x - r, (p - x) + (p - r)))
        return jnp.where(known, apart * both, 0)

    rows = p, r, known, jnp.broadcast_to(1 / unit, p.shape)
    values = jnp.maximum(_over_units(term, jnp.sum, direct, points, *rows), -(FAR**2) / 4)
    own = (scaled(p - r, unit) ** 2).sum(-1, where=known, keepdims=True)
    return _from_distances(store, q, values, own, unit)


def largest(values: Array, count: int) -> tuple[Array, Array]:
    """The greatest values of each row, and their places."""
    width, places = values.shape[1] // FOLDS, None
    if width > FOLDS * count and devices_under(values) == 1:
        # Fold the row: the best lie in the columns of greatest maxima, or in what is left over.
        starts = range(0, FOLDS * width, width)
        _, columns = largest(reduce(jnp.maximum, (values[:, i : i + width] for i in starts)), count)
        rest = jnp.arange(FOLDS * width, values.shape[1], dtype=jnp.int32)
        places = jnp.hstack([*(columns + i for i in starts), jnp.tile(rest, (len(values), 1))])
        values = jnp.take_along_axis(values, places, 1)
    # Without the barrier, XLA merges later slices into this one, and then sorts the whole row.
    best, among = map(lax.optimization_barrier, lax.top_k(values, count))
    return best, among if places is None else jnp.take_along_axis(places, among, 1)


def _query_points(store: Store, q: Array) -> Array:
    return directions(q).at[:, -1].set(0) if store.similarity == "cosine" else q


def _top(store: Store, values: Array) -> Array:
    return hide(values, store.mask).max(-1, keepdims=True)


def _from_distances(store: Store, q: Array, values: Any, own: Any, unit: Any) -> Scored:
    """The scores for squared distances of own − values, in this unit."""
    top = _top(store, values)
    nearest, unit = jnp.maximum(own - top, 0), jnp.broadcast_to(unit, top.shape)
    best, units = -nearest * unit * unit, (unit, unit)
    variance = store.variance * jnp.minimum(store.scale / unit, 2.0**40) ** 2
    if store.similarity == "cosine":
        best, units = jnp.where((q == 0).all(-1, keepdims=True), 0, 1 + best / 2), (unit, unit / 2)
        variance *= _strength(best, q)
    reach = jnp.minimum(variance, jnp.maximum(nearest, jnp.finfo(q.dtype).eps * jnp.abs(top)))
    return Scored(values, top, best, units, reach)


def _strength(cosine: Array, q: Array) -> Array:
    """The share of a query that its best match explains. Noise shrinks all gaps between cosines."""
    return jnp.maximum(cosine * cosine, 1 / q.shape[-1])


def _by_partial_cosine(store: Store, q: Array, known: Array) -> Scored:
    x = store.patterns / magnitude(store.patterns, -1)
    squares = dot(known.astype(q.dtype), x * x)
    values = dot(directions(q)[:, :-1], x) * lax.rsqrt(jnp.where(squares == 0, 1, squares))
    top = _top(store, values)
    spread = store.variance * store.scale**2 * _strength(top, q) / 2
    reach = jnp.minimum(spread, jnp.maximum(1 - top, jnp.finfo(q.dtype).eps))
    return Scored(values, top, top, (1, 1), reach)


def _by_dot(store: Store, q: Array, known: Any) -> Scored:
    size = magnitude(q, -1)
    values = dot(q / size, store.keys)
    top = _top(store, values)
    best = top * size * store.scale + dot(q, restored(store, store.centre)[0])
    # Half the squared distance stands in for the shortfall of a product.
    return Scored(values, top, best, (size, store.scale), store.variance / 2 * store.scale / size)


def _by_pairs(store: Store, q: Array, known: Any) -> Scored:
    """Manhattan distance, or the user's function."""
    limits, fixed = jnp.finfo(q.dtype), lax.stop_gradient(q)
    entries = jnp.ones_like(q, bool) if known is None else known
    if callable(function := store.similarity):
        x = store.patterns
        if store.mask is not None:  # hidden rows copy another, since zeros may have no slope
            x = jnp.where(store.mask[:, None], x, x[store.mask.argmax()][None])
        values = jax.vmap(partial(compare, function), (0, None, 0))(q, x, entries)
        itself = jax.vmap(partial(compare, function))(q, q[:, None], entries)
        outside, perfect = jnp.zeros_like(itself), lax.stop_gradient(itself)
    else:
        # What lies well beyond all the patterns adds the same to each distance, and rounds them.
        low, high = store.centre[:1], store.centre[1:]
        margin = high - low + 8 * limits.eps * jnp.abs(high) + limits.tiny**0.8
        inside = jnp.clip(fixed, low - margin, high + margin)
        perfect = outside = jnp.abs(fixed - inside).sum(-1, where=entries, keepdims=True)
        values = _over_units(_gap, jnp.sum, False, store.keys.T, inside + (q - fixed), entries)
    values = jnp.maximum(values, limits.min / 4)
    top = _top(store, values)
    shortfall = jnp.abs(perfect - top)
    usual = ~(hide(values, store.mask) < top - jnp.fmin(OUTLIER**0.5 * shortfall, -limits.min / 2))
    spread = (top - values).mean(-1, where=usual, keepdims=True)
    # Sums over many units differ by a small share of their size.
    reach = jnp.fmin(spread, shortfall) / q.shape[-1] ** 0.5
    return Scored(values, top, top - outside, (1, 1), reach)


def compare(function: Any, query: Array, patterns: Array, known: Array) -> Array:
    """`function(query, pattern)` for each pattern, with zeros for its unknown entries."""
    scores = jax.vmap(function, (None, 0))(query, jnp.where(known[None], patterns, 0))
    if scores.ndim != 1:
        raise ValueError(
            f"similarity gives shape {scores.shape[1:]}, but must give one number for one query "
            "and one pattern, each of shape (units,). Sum over the units."
        )
    return scores.astype(query.dtype)


def _gap(x: Array, q: Array, known: Array) -> Array:
    return jnp.where(known, -jnp.abs(q - x), 0)


def _over_units(term: Any, over: Any, direct: bool, patterns: Array, *rows: Array) -> Array:
    """`over(term(pattern, *row))` for each row and pattern. For `min`, no term is above 0."""
    if direct or patterns.size <= SMALL_STORE:
        return over(term(patterns[None], *(row[:, None] for row in rows)), -1)
    combine = jnp.minimum if over is jnp.min else jnp.add

    # A unit at a time, so that no array has queries × patterns × units entries.
    @partial(jax.checkpoint, prevent_cse=False)
    def part(column: Array, *entries: Array) -> Array:
        return term(column[None], *(entry[:, None] for entry in entries))

    units = [a.T for a in (patterns, *rows)]
    start = jnp.zeros_like(part(*(a[0] for a in units)))
    return lax.scan(lambda a, unit: (combine(a, part(*unit)), None), start, units, unroll=8)[0]
