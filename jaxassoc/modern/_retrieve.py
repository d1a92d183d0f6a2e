"""Mixing the patterns by their scores, a block of queries at a time."""

import dataclasses
import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, as_setting, shape_error
from jaxassoc._core.jax import everywhere, jit
from jaxassoc._core.similarity import contenders, hide, mix, softmax, sparsemax
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.modern import _scores
from jaxassoc.modern._scores import SMALL_STORE, Scored, are_valid, in_blocks, measure_again, score
from jaxassoc.modern._store import Similarity, Store, as_queries, as_store, prepared

SHARPNESS = 30.0
LEAST_BLOCK = 256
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
        queries: Shape (..., units).
        values: What to mix in place of the patterns, shape (patterns, ...).
        similarity: The score, by default the store's or "euclidean", which is −‖q − x‖².
            "manhattan" is −Σ|q − x|, "cosine" ignores length, and "dot" is q · x, as in attention,
            which favours long patterns. Or a function from one query and one pattern to a number.
        sharpness: Sets β from the data, whatever their scale and offset: β is the sharpness over
            the squared distance from q to its nearest pattern, or over the patterns' variance if
            that is less. So a stored pattern retrieves itself. Values from 1 to 5 blend neighbours,
            and give the gradients that a trained layer needs.
        beta: A fixed β, in place of `sharpness`. That of `memory.dense` multiplies the overlap, so
            `dense(beta=b)` is `beta=b` here with "dot", and `beta=b / 2` with "euclidean".
        steps: How many times to retrieve, each time from the last result.
        known: A boolean mask, shape (units,) or like `queries`. Those entries are compared and
            kept. The others are filled in, whatever the query has there.
        mask: Which patterns to use, shape (patterns,). The others and their values may hold
            anything, and reach neither the result, nor β, nor a gradient. With none, it is NaN.
        separation: "softmax", or "sparsemax", which gives all but the best a weight of exactly 0.

    Returns:
        Shape (..., units), or (...,) followed by the shape of a value.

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
    settings, steps = _as_settings(sharpness, beta), inputs.as_count("steps", steps)
    queries, known = as_queries(queries, known, store)
    return _retrieve(store, queries, known, values, settings, SEPARATIONS[separation], steps)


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
    return _energy(store, as_queries(queries, None, store)[0], _as_settings(sharpness, beta))


def _as_settings(sharpness: Any, beta: Any) -> tuple[Any, Any]:
    tiny = float(np.finfo(np.float32).tiny)
    beta = None if beta is None else as_setting("beta", beta, tiny)
    return as_setting("sharpness", sharpness, tiny), beta


def _read(store: Store, settings: Any, *data: Any) -> tuple[Store, Any, Array]:
    """The store, the settings in its dtype, and whether any pattern is left."""
    store = prepared(store, data)
    settings = jax.tree.map(lambda a: jnp.asarray(a, store.keys.dtype), settings)
    if store.mask is None:
        return store, settings, jnp.ones((), bool)
    # An empty bag shows its zeros, so that no NaN reaches the gradient of what bags share.
    filled = store.mask.any()
    return dataclasses.replace(store, mask=store.mask | ~filled), settings, filled


def _beta(scores: Scored, sharpness: Array, beta: Array | None) -> Array:
    """β, in the units of the values."""
    limits = jnp.finfo(scores.top.dtype)
    if beta is not None:
        return jnp.minimum(beta * scores.unit[0] * scores.unit[1], limits.max)
    # This is sharpness / reach, but its derivative does not square a tiny number.
    return sharpness * jnp.exp(-jnp.log(jnp.maximum(scores.reach, limits.tiny**0.8)))


def _floor(settings: Any) -> Any:
    """The distance within which a fixed β gives patterns weight."""
    return 0 if settings[1] is None else lax.rsqrt(lax.stop_gradient(settings[1]))


def _blur(scores: Scored) -> Any:
    """How far cancellation may have moved the values near the top, or 0 if that is negligible."""
    if scores.own is None:
        return 0
    doubt = DOUBT * jnp.finfo(scores.top.dtype).eps * scores.own
    return jnp.where(scores.own - scores.top <= doubt, doubt, 0)


def _sharpen(store: Store, q: Array, known: Any, scores: Scored, settings: Any) -> Any:
    """β · (score − best), and the scores, measured again where the blur hides a rival."""
    if scores.own is not None:
        blurred, bar = _blur(scores)[:, 0] > 0, scores.top - 2 * _blur(scores)
        unsure = lax.cond(
            everywhere(~blurred),
            lambda: blurred,
            lambda: blurred & (contenders(hide(scores.values, store.mask), bar)[0] > 1),
        )
        exact = partial(_scores.by_subtraction, store, floor=_floor(settings))
        scores = measure_again(unsure, scores._replace(own=None), exact, q, known)
    return hide(_beta(scores, *settings) * (scores.values - scores.top), store.mask), scores


def _recall(store: Store, q: Array, known: Any, values: Array, settings: Any, separate: Any) -> Any:
    """The weighted mean of the values. Where one has all the weight, a look-up is as exact."""
    scores = score(store, q, known, _floor(settings))

    def blend() -> Array:
        return mix(separate(_sharpen(store, q, known, scores, settings)[0]), values)

    if store.patterns.size <= SMALL_STORE:
        return blend()
    negligible = math.log(len(values) / jnp.finfo(q.dtype).eps) / _beta(scores, *settings)
    bar = scores.top - negligible - 2 * _blur(scores)
    count, winners = contenders(hide(scores.values, store.mask), bar)
    look_up = partial(jnp.take, values, winners, 0, mode="clip")
    return lax.cond(everywhere(count == 1), look_up, blend)


@jit("separate", "steps", tuned=False)
def _retrieve(
    store: Store, queries: Array, known: Any, values: Any, settings: Any, separate: Any, steps: int
) -> Array:
    store, settings, usable = _read(store, settings, queries, values)
    dtype = store.keys.dtype
    origin = None if store.origin is None else store.origin.sum(0, keepdims=True).astype(dtype)
    # Only for "dot" do the queries keep the origin, which the patterns have lost.
    early = origin is not None and store.similarity == "dot"
    patterns = store.patterns + origin if early else store.patterns
    if values is not None:
        table = values.reshape(len(values), -1).astype(dtype)
        if store.mask is not None:
            table = jnp.where((store.mask & usable)[:, None], table, 0)
        usable &= jnp.isfinite(table).all()

    def run(q: Array, known: Array | None) -> Array:
        def update(state: Array, compared: Array | None) -> Array:
            mixed = _recall(store, state, compared, patterns, settings, separate)
            return mixed if known is None else jnp.where(known, q, mixed)

        updates = steps - (values is not None)
        state = update(q, known) if updates else q
        if updates > 1:
            state = lax.fori_loop(1, updates, lambda _, state: update(state, None), state)
        if values is not None:
            state = _recall(store, state, None if updates else known, table, settings, separate)
            state = state.reshape(len(state), *values.shape[1:])
        elif origin is not None and not early:
            state += origin
        return nan_unless(usable & are_valid(store, q), state)

    return in_blocks(run, store, queries, known, LEAST_BLOCK)


@jit(tuned=False)
def _energy(store: Store, queries: Array, settings: Any) -> Array:
    store, settings, usable = _read(store, settings, queries)

    def run(q: Array, _: None) -> Array:
        scores = score(store, q, None, _floor(settings))
        exponents, scores = _sharpen(store, q, None, scores, settings)
        crowd = jnp.log(softmax(exponents).sum(-1, keepdims=True))
        width = scores.unit[0] / _beta(scores, *settings) * scores.unit[1]
        free = -(scores.best + crowd * (width if settings[1] is None else 1 / settings[1]))[:, 0]
        free += (q * q).sum(-1) / 2 if store.similarity == "dot" else 0
        return nan_unless(usable & are_valid(store, q), free)

    return in_blocks(run, store, queries, None, LEAST_BLOCK)
