"""Mixing the patterns by their scores, a block of queries at a time."""

import dataclasses
import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, as_setting, shape_error
from jaxassoc._core.jax import everywhere, jit
from jaxassoc._core.similarity import contenders, hide, mix, softmax, sparsemax
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.modern import _scores
from jaxassoc.modern._scores import SMALL_STORE, Scored, are_valid, in_blocks, measure_again, score
from jaxassoc.modern._store import Similarity, Store, as_queries, as_store, prepared, restored

SHARPNESS = 30.0
TINY = 2.0**-126
DOUBT = 1e3  # a squared distance must be this many times its rounding error to be trusted
SEPARATIONS = {"softmax": softmax, "sparsemax": sparsemax}


def retrieve(
    patterns: ArrayLike | Store,
    queries: ArrayLike,
    values: ArrayLike = None,
    *,
    similarity: Similarity | None = None,
    sharpness: float | Array = SHARPNESS,
    beta: float | Array | None = None,
    steps: int = 1,
    known: ArrayLike = None,
    mask: ArrayLike = None,
    separation: str = "softmax",
) -> Array:
    """Mix the patterns, weighing each x by softmax(β · score(q, x)) (Ramsauer et al., 2020).

    Args:
        patterns: Real rows, shape (patterns, units), or a `store` of them.
        queries: Shape (..., units), which the result has too unless there are `values`.
        values: What to mix in place of the patterns, shape (patterns, ...).
        similarity: The score, by default the store's or "euclidean", which is −‖q − x‖².
            "manhattan" is −Σ|q − x|, "cosine" ignores length, and "dot" is q · x, as in attention.
            Or a function from one query and one pattern to a number.
        sharpness: β is this over the squared distance from q to its nearest pattern, or over the
            patterns' variance if that is less. From 1 to 5 it blends neighbours, as training needs.
        beta: A fixed β, in place of `sharpness`. That of `memory.dense` multiplies the overlap, so
            `dense(beta=b)` is `beta=b` here with "dot", and `beta=b / 2` with "euclidean".
        steps: How many times to retrieve, each time from the last result.
        known: Which entries to compare and keep, shape (units,) or like `queries`.
        mask: Which patterns to use, shape (patterns,). The others may hold anything.
        separation: "softmax", or "sparsemax", which gives all but the best a weight of exactly 0.

    Examples:
        >>> retrieve([[1, 1], [2, 2], [100, 100]], [1.2, 0.9]).round(3).tolist()
        [1.0, 1.0]
    """
    inputs.check_option("separation", separation, SEPARATIONS)
    store = as_store(patterns, similarity, mask)
    if values is not None:
        values, count = inputs.as_array(values, "values"), len(store.patterns)
        if values.shape[:1] != (count,):
            raise shape_error("values", values, f"({count}, ...)", "Give one for each pattern.")
    sharp, steps = _as_sharpness(sharpness, beta), inputs.as_count(steps, "steps")
    queries, known = as_queries(queries, known, store)
    return _retrieve(store, queries, known, values, sharp, SEPARATIONS[separation], steps)


def energy(
    patterns: ArrayLike | Store,
    queries: ArrayLike,
    *,
    similarity: Similarity | None = None,
    sharpness: float | Array = SHARPNESS,
    beta: float | Array | None = None,
    mask: ArrayLike = None,
) -> Array:
    """E(q) = −log Σ exp(β · score(q, x)) / β, plus ½‖q‖² for "dot". Arguments are as in `retrieve`.

    With a fixed `beta`, a step of "euclidean" or "dot" retrieval never raises it.

    Examples:
        >>> energy([[0, 0], [9, 9]], [1, 2], beta=1.0).round(3).item()
        5.0
    """
    store = as_store(patterns, similarity, mask)
    return _energy(store, as_queries(queries, None, store)[0], _as_sharpness(sharpness, beta))


class _Sharpness(NamedTuple):
    relative: Any
    fixed: Any

    def beta(self, scores: Scored) -> Array:
        """β, in the units of the values."""
        limits = jnp.finfo(scores.top.dtype)
        if self.fixed is not None:
            return jnp.minimum(self.fixed * scores.unit[0] * scores.unit[1], limits.max)
        # This is sharpness / reach, but its derivative does not square a tiny number.
        return self.relative * jnp.exp(-jnp.log(jnp.maximum(scores.reach, limits.tiny**0.8)))

    def floor(self) -> Any:
        """The distance within which a fixed β gives patterns weight."""
        return 0 if self.fixed is None else lax.rsqrt(lax.stop_gradient(self.fixed))


def _as_sharpness(sharpness: Any, beta: Any) -> _Sharpness:
    beta = None if beta is None else as_setting(beta, "beta", TINY)
    return _Sharpness(as_setting(sharpness, "sharpness", TINY), beta)


def _read(store: Store, sharp: Any, *data: Any) -> tuple[Store, Any, Any]:
    """The store, the sharpness in its dtype, and whether any pattern is left."""
    store = prepared(store, data)
    sharp = jax.tree.map(lambda a: jnp.asarray(a, store.keys.dtype), sharp)
    if store.mask is None:
        return store, sharp, jnp.ones((), bool)
    # An empty bag shows its zeros, so that no NaN reaches the gradient of what bags share.
    return dataclasses.replace(store, mask=store.mask | ~store.mask.any()), sharp, store.mask.any()


def _blur(scores: Scored) -> Any:
    """How far cancellation may have moved the values near the top, or 0 if that is negligible."""
    if scores.own is None:
        return 0
    doubt = DOUBT * jnp.finfo(scores.top.dtype).eps * scores.own
    return jnp.where(scores.own - scores.top <= doubt, doubt, 0)


def _sharpen(store: Store, q: Array, known: Any, scores: Scored, sharp: Any) -> Any:
    """β · (score − best), and the scores, measured again where the blur hides a rival."""
    if scores.own is not None:
        blurred, bar = _blur(scores)[:, 0] > 0, scores.top - 2 * _blur(scores)
        unsure = lax.cond(
            everywhere(~blurred),
            lambda: blurred,
            lambda: blurred & (contenders(hide(scores.values, store.mask), bar)[0] > 1),
        )
        exact = partial(_scores.by_subtraction, store, floor=sharp.floor())
        scores = measure_again(unsure, scores._replace(own=None), exact, q, known)
    return hide(sharp.beta(scores) * (scores.values - scores.top), store.mask), scores


def _recall(store: Store, q: Array, known: Any, values: Array, sharp: Any, separate: Any) -> Any:
    """The weighted mean of the values. Where one has all the weight, a look-up is as exact."""
    scores = score(store, q, known, sharp.floor())

    def blend() -> Array:
        return mix(separate(_sharpen(store, q, known, scores, sharp)[0]), values)

    if store.patterns.size <= SMALL_STORE:
        return blend()
    negligible = math.log(len(values) / jnp.finfo(q.dtype).eps) / sharp.beta(scores)
    bar = scores.top - negligible - 2 * _blur(scores)
    count, winners = contenders(hide(scores.values, store.mask), bar)
    return lax.cond(everywhere(count == 1), lambda: values.take(winners, 0, mode="clip"), blend)


@jit("separate", "steps", tuned=False)
def _retrieve(
    store: Store, queries: Array, known: Any, values: Any, sharp: Any, separate: Any, steps: int
) -> Array:
    store, sharp, usable = _read(store, sharp, queries, values)
    patterns, rest = restored(store, store.patterns)
    if values is not None:
        table = values.reshape(len(values), -1).astype(patterns.dtype)
        if store.mask is not None:
            table = jnp.where((store.mask & usable)[:, None], table, 0)
        usable &= jnp.isfinite(table).all()

    def run(q: Array, known: Array | None) -> Array:
        def update(state: Array, compared: Array | None) -> Array:
            mixed = _recall(store, state, compared, patterns, sharp, separate)
            return mixed if known is None else jnp.where(known, q, mixed)

        updates = steps - (values is not None)
        state = update(q, known) if updates else q
        if updates > 1:
            state = lax.fori_loop(1, updates, lambda _, state: update(state, None), state)
        if values is not None:
            state = _recall(store, state, None if updates else known, table, sharp, separate)
            state = state.reshape(len(state), *values.shape[1:])
        return nan_unless(usable & are_valid(store, q), state + rest if values is None else state)

    return in_blocks(run, store, queries, known)


@jit(tuned=False)
def _energy(store: Store, queries: Array, sharp: Any) -> Array:
    store, sharp, usable = _read(store, sharp, queries)

    def run(q: Array, _: None) -> Array:
        exponents, scores = _sharpen(store, q, None, score(store, q, None, sharp.floor()), sharp)
        crowd = jnp.log(softmax(exponents).sum(-1, keepdims=True))
        width = scores.unit[0] / sharp.beta(scores) * scores.unit[1]
        free = -(scores.best + crowd * (width if sharp.fixed is None else 1 / sharp.fixed))[:, 0]
        free += (q * q).sum(-1) / 2 if store.similarity == "dot" else 0
        return nan_unless(usable & are_valid(store, q), free)

    return in_blocks(run, store, queries, None)
