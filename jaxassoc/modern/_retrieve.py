"""Mixing the patterns by their scores, a block of queries at a time."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import (
    ArrayLike,
    as_array,
    as_count,
    as_known,
    as_rows,
    as_setting,
    check_option,
    check_representable,
    float_dtype,
    shape_error,
)
from jaxassoc._core.jax import by_device, everywhere, jit, matmul
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.modern._store import SMALL_STORE, Store, prepare

SHARPNESS = 30.0
LEAST_BLOCK = 256  # with fewer queries at a time, reading the patterns outweighs the arithmetic


def retrieve(
    patterns: ArrayLike,
    queries: ArrayLike,
    values: ArrayLike = None,
    *,
    similarity: str = "euclidean",
    sharpness: float | Array = SHARPNESS,
    beta: float | Array | None = None,
    steps: int = 1,
    known: ArrayLike = None,
) -> Array:
    """Mix the patterns, weighing each x by softmax(β · score(q, x)).

    Args:
        patterns: Real rows, shape (patterns, units).
        queries: Shape (..., units).
        values: What to mix in place of the patterns, shape (patterns, ...).
        similarity: The score: "euclidean" is −‖q − x‖², "cosine" ignores length, and "dot" is
            q · x, as in attention, which favours long patterns.
        sharpness: Sets β from the data, whatever their scale and offset: β is the sharpness over
            the squared distance from q to its nearest pattern, or over the patterns' variance if
            that is less. So a stored pattern retrieves itself. Values from 1 to 5 blend neighbours,
            and give the gradients that a trained layer needs.
        beta: A fixed β, in place of `sharpness`.
        steps: How many times to retrieve, each time from the last result.
        known: A boolean mask, shape (units,) or like `queries`. Those entries are compared and
            kept. The others are filled in, whatever the query has there.

    Returns:
        Shape (..., units), or (...,) followed by the shape of a value.

    Examples:
        >>> retrieve([[1, 1], [2, 2], [100, 100]], [1.2, 0.9]).round(3).tolist()
        [1.0, 1.0]
    """
    arguments = _arguments(patterns, queries, similarity, sharpness, beta, known)
    if values is not None and similarity == "euclidean":
        arguments = *_centred_on_host(*arguments[:2]), *arguments[2:]
    if values is not None:
        values, count = as_array(values, "values"), len(arguments[0])
        if values.shape[:1] != (count,):
            raise shape_error("values", values, f"({count}, ...)", "Give one for each pattern.")
    return _retrieve(*arguments, values, similarity, as_count("steps", steps))


def energy(
    patterns: ArrayLike,
    queries: ArrayLike,
    *,
    similarity: str = "euclidean",
    sharpness: float | Array = SHARPNESS,
    beta: float | Array | None = None,
) -> Array:
    """E(q) = −log Σ exp(β · score(q, x)) / β, plus ½‖q‖² for "dot". Arguments are as in `retrieve`.

    With a fixed `beta`, a step of "euclidean" or "dot" retrieval never raises it.

    Examples:
        >>> energy([[0, 0], [9, 9]], [1, 2], beta=1.0).round(3).item()
        5.0
    """
    return _energy(*_arguments(patterns, queries, similarity, sharpness, beta, None), similarity)


def _arguments(
    patterns: Any, queries: Any, similarity: str, sharpness: Any, beta: Any, known: Any
) -> tuple[Array, Array, Array | None, Any, Any]:
    check_option("similarity", similarity, ("euclidean", "cosine", "dot"))
    patterns, queries = as_rows(patterns, "patterns"), as_array(queries, "queries")
    if queries.shape[-1:] != patterns.shape[1:]:
        remedy = "Make each query as long as a pattern, and flatten images."
        raise shape_error("queries", queries, f"(..., {patterns.shape[1]})", remedy)
    check_representable("patterns", patterns)
    tiny = float(np.finfo(np.float32).tiny)
    beta = None if beta is None else as_setting("beta", beta, tiny)
    known = None if known is None else as_known(known, queries)
    return patterns, queries, known, as_setting("sharpness", sharpness, tiny), beta


def _centred_on_host(patterns: Any, queries: Any) -> tuple[Any, Any]:
    """Take out an offset before float64 data are rounded to float32."""
    if not all(isinstance(a, np.ndarray) and a.dtype == np.float64 for a in (patterns, queries)):
        return patterns, queries
    centre = np.median(patterns[:: -(-len(patterns) // 9)], 0)
    return patterns - centre, queries - centre


def _mix(store: Store, queries: Array, known: Array | None, values: Array) -> Array:
    """The weighted mean of the values. Where one has all the weight, a look-up is as exact."""
    scores = store.score(queries, known)

    def blend() -> Array:
        shares = store.weigh(scores, known).shares
        return matmul(shares, values) / shares.sum(-1, keepdims=True)

    if store.keys.size <= SMALL_STORE:
        return blend()
    alone, winners = store.winners(scores)
    return lax.cond(everywhere(alone), lambda: jnp.take(values, winners, 0, mode="clip"), blend)


def _in_blocks(function: Any, patterns: Array, queries: Array, known: Array | None) -> Array:
    units = patterns.shape[1]
    known = None if known is None else jnp.broadcast_to(known, queries.shape).reshape(-1, units)
    rows = queries.reshape(-1, units).astype(patterns.dtype), known
    per_query = patterns.size if patterns.size <= SMALL_STORE else len(patterns)
    most = max(by_device(cpu=2**20, accelerator=2**27) // per_query, LEAST_BLOCK)
    if len(rows[0]) > most:  # or the gradient would keep the scores of every block
        function = jax.checkpoint(function, prevent_cse=False)
    result = map_blocks(lambda block: function(*block), rows, most)
    return result.reshape(queries.shape[:-1] + result.shape[1:])


@jit("similarity", "steps")
def _retrieve(
    patterns: Array,
    queries: Array,
    known: Array | None,
    sharpness: Any,
    beta: Any,
    values: Array | None,
    similarity: str,
    steps: int,
) -> Array:
    dtype = float_dtype(patterns, queries, patterns if values is None else values)
    patterns = patterns.astype(dtype)
    store = prepare(patterns, similarity, sharpness, beta)

    def run(queries: Array, known: Array | None) -> Array:
        def update(state: Array, compared: Array | None) -> Array:
            mixed = _mix(store, state, compared, patterns)
            return mixed if known is None else jnp.where(known, queries, mixed)

        updates = steps - (values is not None)
        state = update(queries, known) if updates else queries
        if updates > 1:
            state = lax.fori_loop(1, updates, lambda _, state: update(state, None), state)
        if values is None:
            return state
        table = values.reshape(len(values), -1).astype(dtype)
        mixed = _mix(store, state, None if updates else known, table)
        return nan_unless(jnp.isfinite(table).all(), mixed).reshape(len(mixed), *values.shape[1:])

    return _in_blocks(run, patterns, queries, known)


@jit("similarity")
def _energy(
    patterns: Array, queries: Array, known: Array | None, sharpness: Any, beta: Any, similarity: str
) -> Array:
    patterns = patterns.astype(float_dtype(patterns, queries))
    store = prepare(patterns, similarity, sharpness, beta)

    def run(queries: Array, known: Array | None) -> Array:
        shares, best, beta = store.weigh(store.score(queries, known), known)
        free = -best - jnp.log(shares.sum(-1, keepdims=True)) / beta
        return free[:, 0] + ((queries**2).sum(-1) / 2 if similarity == "dot" else 0)

    return _in_blocks(run, patterns, queries, known)
