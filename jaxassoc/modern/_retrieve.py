"""Mixing the patterns by their scores, a block of queries at a time."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import (
    ArrayLike,
    as_array,
    as_count,
    as_setting,
    check_option,
    float_dtype,
    shape_error,
)
from jaxassoc._core.jax import everywhere, jit
from jaxassoc._core.similarity import contenders, hide, mix, softmax, sparsemax
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.modern._scores import (
    SMALL_STORE,
    Scores,
    are_valid,
    blur,
    in_blocks,
    measure_again,
    score,
)
from jaxassoc.modern._store import Similarity, Source, Store, as_queries, as_source

SHARPNESS = 30.0
LEAST_BLOCK = 256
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
    check_option("separation", separation, SEPARATIONS)
    source = as_source(patterns, similarity, mask)
    if values is not None:
        values, count = as_array(values, "values"), len(source.patterns)
        if values.shape[:1] != (count,):
            raise shape_error("values", values, f"({count}, ...)", "Give one for each pattern.")
    settings, steps = _as_settings(sharpness, beta), as_count("steps", steps)
    queries, known = as_queries(queries, known, source)
    return _retrieve(source, queries, known, values, settings, separation, steps)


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
    source = as_source(patterns, similarity, mask)
    return _energy(source, as_queries(queries, None, source)[0], _as_settings(sharpness, beta))


def _as_settings(sharpness: Any, beta: Any) -> tuple[Any, Any]:
    tiny = float(np.finfo(np.float32).tiny)
    beta = None if beta is None else as_setting("beta", beta, tiny)
    return as_setting("sharpness", sharpness, tiny), beta


def _read(source: Source, settings: Any, *data: Any) -> tuple[Store, Any, Array]:
    """The store, the settings in its dtype, and whether any pattern is left."""
    dtype = float_dtype(source.patterns, *(a for a in data if a is not None))
    store = source.read(dtype, with_beta=True)
    settings = jax.tree.map(lambda a: jnp.asarray(a, dtype), settings)
    if store.mask is None:
        return store, settings, jnp.ones((), bool)
    # An empty bag shows its zeros, so that no NaN reaches the gradient of what bags share.
    filled = store.mask.any()
    return dataclasses.replace(store, mask=store.mask | ~filled), settings, filled


def _beta(scores: Scores, sharpness: Array, beta: Array | None) -> Array:
    """β, in the units of the values."""
    limits = jnp.finfo(scores.top.dtype)
    if beta is not None:
        return jnp.minimum(beta * scores.unit[0] * scores.unit[1], limits.max)
    # This is sharpness / reach, but its derivative does not square a tiny number.
    return sharpness * jnp.exp(-jnp.log(jnp.maximum(scores.reach, limits.tiny**0.8)))


def _floor(settings: Any) -> Any:
    """The distance within which a fixed β gives patterns weight."""
    return 0 if settings[1] is None else lax.rsqrt(lax.stop_gradient(settings[1]))


def _sharpened(
    finish: Any, store: Store, q: Array, known: Any, scores: Scores, settings: Any
) -> Any:
    """`finish(β · (score − best), scores)`. Blurred scores are measured again if it matters."""

    def sharpen(scores: Scores) -> Array:
        exponents = _beta(scores, *settings) * (scores.values - scores.top)
        return finish(hide(exponents, store.mask), scores)

    def ambiguous() -> Array:
        count, _ = contenders(hide(scores.values, store.mask), scores.top - 2 * doubt)
        return blurred & (count > 1)

    if scores.own is None:
        return sharpen(scores)
    blurred = (doubt := blur(scores))[:, 0] > 0
    unsure = lax.cond(everywhere(~blurred), lambda: blurred, ambiguous)

    @jax.checkpoint
    def again() -> Array:
        return sharpen(measure_again(store, q, known, scores, unsure, _floor(settings)))

    return lax.cond(everywhere(~unsure), lambda: sharpen(scores), again)


def _recall(store: Store, q: Array, known: Any, values: Array, settings: Any, separate: Any) -> Any:
    """The weighted mean of the values. Where one has all the weight, a look-up is as exact."""
    scores = score(store, q, known, _floor(settings))

    def blend() -> Array:
        return _sharpened(lambda e, _: mix(separate(e), values), store, q, known, scores, settings)

    if store.patterns.size <= SMALL_STORE:
        return blend()
    negligible = math.log(len(values) / jnp.finfo(q.dtype).eps) / _beta(scores, *settings)
    bar = scores.top - negligible - 2 * blur(scores)
    count, winners = contenders(hide(scores.values, store.mask), bar)
    return lax.cond(
        everywhere(count == 1), lambda: jnp.take(values, winners, 0, mode="clip"), blend
    )


@jit("separation", "steps", tuned=False)
def _retrieve(
    source: Source,
    queries: Array,
    known: Any,
    values: Any,
    settings: Any,
    separation: str,
    steps: int,
) -> Array:
    store, settings, usable = _read(source, settings, queries, values)
    dtype, separate = store.patterns.dtype, SEPARATIONS[separation]
    origin = None if store.origin is None else store.origin.sum(0, keepdims=True).astype(dtype)
    # Only for "dot" do the queries keep the origin, which the patterns have lost.
    early = origin is not None and store.similarity == "dot"
    patterns = store.patterns + origin if early else store.patterns  # type: ignore[operator]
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
def _energy(source: Source, queries: Array, settings: Any) -> Array:
    store, settings, usable = _read(source, settings, queries)

    def free_energy(exponents: Array, scores: Scores) -> Array:
        crowd = jnp.log(softmax(exponents).sum(-1, keepdims=True))
        width = scores.unit[0] / _beta(scores, *settings) * scores.unit[1]
        return -(scores.best + crowd * (width if settings[1] is None else 1 / settings[1]))[:, 0]

    def run(q: Array, _: None) -> Array:
        scores = score(store, q, None, _floor(settings))
        free = _sharpened(free_energy, store, q, None, scores, settings)
        free += (q * q).sum(-1) / 2 if store.similarity == "dot" else 0
        return nan_unless(usable & are_valid(store, q), free)

    return in_blocks(run, store, queries, None, LEAST_BLOCK)
