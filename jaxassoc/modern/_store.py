"""Preparing real patterns once, so that queries of any scale and offset compare accurately."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.columns import columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, check_shape, float_dtype, is_traced
from jaxassoc._core.jax import afresh, jit, matmul, pytree, static
from jaxassoc._core.scale import finite_or_nan, magnitude, quartiles

Similarity: TypeAlias = str | Callable[[Array, Array], Array]

FAR = 2.0**52  # scaled differences are clipped here, so that their squares stay in range
OUTLIER = 1e4  # a row whose squared distance is this many times the usual is left out of β
OFFSET = 16  # a column's offset is taken out on the host from this many times its spread


@pytree
class Store:
    """The result of `store`, a pytree. Its fields are not for outside use."""

    patterns: Any  # less the origin. Once prepared, zero where hidden
    mask: Any
    origin: Any  # a large offset of host data, as the sum of two rows
    similarity: Any = static()
    columns: Any = static(default=())  # a frame's names
    keys: Any = None  # moved by the centre and divided by the scale. For Manhattan, just transposed
    centre: Any = None  # for Manhattan, the least and the greatest of each unit
    scale: Any = None
    squares: Any = None  # of each key, and NaN for one that is not finite
    variance: Any = None  # of the keys

    def __repr__(self) -> str:
        return f"Store(shape={jnp.shape(self.patterns)}, similarity={self.similarity!r})"


def store(
    patterns: ArrayLike, *, similarity: Similarity = "euclidean", mask: ArrayLike = None
) -> Store:
    """Prepare patterns once for `search`, `retrieve` and `energy`, which take this in their place.

    The arguments are as in `retrieve`. The store carries them, so later calls need not.

    Examples:
        >>> store([[1, 1], [2, 2], [9, 9]], similarity="manhattan")
        Store(shape=(3, 2), similarity='manhattan')
    """
    return prepared(as_store(patterns, similarity, mask))


def as_store(patterns: Any, similarity: Similarity | None, mask: Any, ranks: bool = False) -> Store:
    """Check what is stored. A further mask changes a store's β, but not how distance `ranks`."""
    if not isinstance(given := patterns, Store):
        given = Store(patterns, None, None, similarity, columns_of(patterns))
    if similarity not in (None, given.similarity):
        raise ValueError(
            f"similarity is {similarity!r}, but the store was made for {given.similarity!r}. "
            "Leave it out, or make another store."
        )
    kind = "euclidean" if given.similarity is None else given.similarity
    if callable(kind):
        kind = afresh(kind)
    else:
        inputs.check_option("similarity", kind, ("euclidean", "cosine", "dot", "manhattan"))
    rows, origin = inputs.as_rows(given.patterns, "patterns"), given.origin
    if mask is not None:
        remedy = "Give one flag for each pattern, and use jax.vmap for many bags."
        check_shape("mask", mask := inputs.as_mask(mask, "mask"), rows.shape[:1], remedy)
        mask = mask if given.mask is None else mask & given.mask
        given = replace(given, mask=mask, keys=given.keys if ranks and kind != "dot" else None)
    if inputs.is_wide(rows):
        shown = rows if mask is None or is_traced(mask) else rows[np.asarray(mask)]
        inputs.check_representable("patterns", shown)
        if kind not in ("euclidean", "dot", "manhattan"):
            inputs.as_float(shown, "patterns")  # an offset must stay, so one too large is refused
        elif len(shown):
            origin = _origin(shown)
        rows = rows if origin is None else (rows - origin.sum(0, dtype=float)).astype(np.float32)
    return replace(given, patterns=rows, origin=origin, similarity=kind)


def _origin(rows: Any) -> Any:
    """The offset of each column that has a large one, to take out before rounding to float32."""
    low, middle, high = spread = quartiles(rows)
    rounds = (np.abs(middle) > 2**16) | (spread % 1 != 0).any(0)  # small whole numbers lose nothing
    large = (OFFSET * (high - low) < np.abs(middle)) & rounds
    flat = large & (low == high)  # that may be padding, in most rows
    large[flat] = ~(OFFSET * np.abs(rows[:, flat] - middle[flat]) > np.abs(middle[flat])).any(0)
    offset = np.where(large & (np.abs(middle) < 2.0**120), middle, 0)
    return np.array([offset, offset - np.float32(offset)], np.float32) if offset.any() else None


def as_queries(given: Any, known: Any, store: Store) -> tuple[Any, Any]:
    """Check the queries, match a frame's columns by name, and take the patterns' origin out."""
    queries = inputs.as_array(in_order(given, store.columns, "queries"), "queries")
    units, origin = store.patterns.shape[1], store.origin
    remedy = "Make each query as long as a pattern, and flatten images."
    check_shape("queries", queries, (..., units), remedy)
    if known is not None:
        known = inputs.as_known(in_order(known, store.columns, "known", given), queries)
    if origin is not None and store.similarity != "dot":
        if is_traced(origin) or is_traced(queries):
            high, low = jnp.expand_dims(origin, range(1, queries.ndim))
            queries = queries.astype(float_dtype(queries)) - high - low
        else:
            queries = np.float32(np.asarray(queries) - np.asarray(origin).sum(0, dtype=float))
    return queries, known


def restored(store: Store, rows: Array) -> tuple[Array, Any]:
    """Rows as the queries see them, which keep the origin only for "dot", and what they lack."""
    origin = 0 if store.origin is None else store.origin.sum(0, rows.dtype, keepdims=True)
    return (rows + origin, 0) if store.similarity == "dot" else (rows, origin)


def directions(rows: Array) -> Array:
    """Unit vectors, whose squared distance is 2 − 2 cos. A last unit marks the rows of zeros."""
    rows = rows / magnitude(rows, -1)
    squares = (rows * rows).sum(-1, keepdims=True)
    units = rows * lax.rsqrt(jnp.where(squares == 0, 1, squares))
    return jnp.concatenate([units, (squares == 0).astype(rows.dtype)], -1)


def scaled(differences: Array, scale: Array) -> Array:
    """In units of the scale, a power of two. A fill value becomes merely very far."""
    return jnp.clip(finite_or_nan(differences) * (1 / scale), -FAR, FAR)


def _median(rows: Array) -> Array:
    """Nearly the median of nine: that of the medians of three threes."""
    for threes in (3, 1):
        rows = rows.reshape(threes, 3, -1)
        rows = jnp.minimum(rows, jnp.roll(rows, 1, 1)).max(1)
    return rows


def prepared(store: Store, *data: Any) -> Store:
    """The store, ready for these data."""
    dtype = float_dtype(store.patterns, *jax.tree.leaves(data))
    return store if store.keys is not None and store.keys.dtype == dtype else _prepare(store, dtype)


@jit("dtype")
def _prepare(store: Store, dtype: Any) -> Store:
    patterns, mask, similarity = store.patterns.astype(dtype), store.mask, store.similarity
    places: Any = np.arange(9) * len(patterns) // 9
    if mask is not None:
        patterns = jnp.where(mask[:, None], patterns, 0)
        ranks = jnp.arange(9, dtype=jnp.int32) * mask.sum(dtype=jnp.int32) // 9
        places = (mask.cumsum(dtype=jnp.int32)[None] <= ranks[:, None]).sum(1)
    points = directions(patterns) if similarity == "cosine" else patterns
    # The centre and scale matter only to rounding, so a few rows serve, and outvote an outlier.
    few = jnp.take(lax.stop_gradient(points), places, 0, mode="clip")
    few = jnp.where(jnp.isfinite(few), few, 0)
    centre = _median(few)
    peaks = jnp.abs(few - centre).max(1)
    usual = _median(peaks)
    scale = magnitude(jnp.where(usual > 0, usual, peaks.max()))
    keys = scaled(points - centre, scale)
    squares = (keys * keys).sum(1)
    limit = OUTLIER * _median((scaled(few - centre, scale) ** 2).sum(1))[0]
    counted = ~(squares > jnp.where(limit > 0, limit, jnp.inf)) & (True if mask is None else mask)
    weights = counted.astype(keys.dtype) / jnp.maximum(counted.sum(dtype=keys.dtype), 1)
    variance = (weights * squares).sum() - (matmul(weights, keys) ** 2).sum()
    if similarity in ("euclidean", "cosine"):
        keys = jnp.concatenate([keys, squares[:, None]], 1)
    elif similarity == "manhattan":
        shown = jnp.isfinite(patterns) & (True if mask is None else mask[:, None])
        fixed = jnp.where(shown, lax.stop_gradient(patterns), centre)
        keys, centre = patterns.T, jnp.stack([fixed.min(0), fixed.max(0)])
    labels = store.origin, similarity, store.columns
    return Store(patterns, mask, *labels, keys, centre, scale, squares, variance)
