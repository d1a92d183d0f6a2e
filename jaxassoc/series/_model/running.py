"""Driving a committee over signals of any length."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.inputs import float_dtype, is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.loops import on_cpu, scan
from jaxassoc.series._data.backends import cast, on_device
from jaxassoc.series._families.regression import PolynomialNet
from jaxassoc.series._model.at_once import predict_at_once
from jaxassoc.series._model.committee import Committee, State, advance, blank_state, run

CHUNK = 256
"""NumPy data run in chunks of this length, so that a new length needs no new compilation."""
MOST_ROWS_IN_NUMPY = 2048
"""A model that `fit` left in NumPy arrays runs so many rows in NumPy faster than it compiles."""

at_rest = jit()(blank_state)


def run_over(
    committee: Committee, state: State | None, y: Any, u: Any, horizon: int = 1
) -> tuple[State, Any]:
    """The state after the rows of u, and for each row t the prediction of y[t + horizon − 1].

    That reads the rows of y before t. Past its end, y is unknown.
    """
    if on_device(y, u) or (state is not None and is_traced(state.lead)):
        dtype = float_dtype(*[x for x in (y, u) if on_device(x)] or [committee.weights])
        y, u = (x if on_device(x) else x.astype(dtype) for x in (y, u))
        return _run_whole(committee, state, y, u, horizon)
    (rows, inputs), outputs, dtype = u.shape, y.shape[1], float_dtype(committee.weights)
    both = np.full((rows + CHUNK + horizon, outputs + inputs), np.nan)
    both[: len(y), :outputs], both[:rows, outputs:] = y, u
    on_host = isinstance(committee.weights, np.ndarray) and _has_regressions_only(committee)
    if horizon == 1 and rows <= MOST_ROWS_IN_NUMPY and on_host:
        return _run_in_numpy(committee, state, both[:rows, :outputs], u)
    # Beyond this, squares would overflow. It is as gross an outlier as it was.
    both, parts = np.clip(both, -1e15, 1e15).astype(dtype), []
    with on_cpu():  # a GPU takes longer over each small step
        state = at_rest(committee) if state is None else state
        for t in range(0, max(rows, 1), CHUNK):
            chunk, count = both[t : t + CHUNK + horizon - 1], np.int32(min(CHUNK, rows - t))
            state, part = _run_chunk(committee, state, chunk, count, horizon)
            parts.append(part)
    return state, np.concatenate(parts, dtype=np.float64)[:rows]


def predictions(committee: Committee, y: Any, u: Any, horizon: int = 1) -> Any:
    """Those of `run_over` from a blank state, which mean little until the delay lines are full."""
    plain = horizon == 1 and len(y) and not on_device(y, u) and not is_traced(committee.weights)
    plain = plain and committee.smoothers is None and _has_regressions_only(committee)
    found = predict_at_once(committee, y, u) if plain else None
    return run_over(committee, None, y, u, horizon)[1] if found is None else found


def run_one(committee: Committee, state: State, y: Any, u: Any) -> tuple[State, Any]:
    """`advance`, in the dtype of the state. The prediction is JAX's only if it must be."""
    state, z = _run_sample(committee, state, y, u)
    if on_device(y, u) or is_traced(z):
        return state, z.astype(float_dtype(*(x for x in (y, u, z) if on_device(x))))
    return state, np.asarray(z).astype(np.float64)


def _has_regressions_only(committee: Committee) -> bool:
    nets = (candidate.nets for candidate in committee.candidates)
    simple = all(isinstance(net, PolynomialNet) and len(net.bias) == 1 for net in nets)
    return simple and committee.watch is not None


def _run_in_numpy(committee: Committee, state: Any, y: Any, u: Any) -> tuple[State, Any]:
    dtype, predictions = float_dtype(committee.weights), np.empty(y.shape)
    committee, state = cast(jax.device_get((committee, state)), np.float64)
    state = state or blank_state(committee, np)
    with np.errstate(over="ignore"):  # of a sentinel's square, which is not used
        for t in range(len(y)):
            state, predictions[t] = advance(committee, state, y[t], u[t], np)
        return cast(state, dtype), predictions


@jit()
def _run_sample(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    return advance(*cast((committee, state, y, u), state.input_line.dtype))


@jit("horizon")
def _run_whole(
    committee: Committee, state: State | None, y: Array, u: Array, horizon: int
) -> tuple[State, Array]:
    start = blank_state(committee) if state is None else state
    y = jnp.pad(y, ((0, len(u) - len(y)), (0, 0)), constant_values=jnp.nan)
    u = jnp.pad(u, ((0, horizon - 1), (0, 0)))
    committee, start, y, u = cast((committee, start, y, u), float_dtype(y, u))
    return _run_ahead(committee, start, y, u, horizon)


@jit("horizon")
def _run_chunk(
    committee: Committee, state: State, chunk: Any, count: Any, horizon: int
) -> tuple[State, Array]:
    """Of outputs and inputs side by side. At horizon 1, only the first `count` rows are run."""
    committee, state = cast((committee, state), chunk.dtype)
    y, u = jnp.split(chunk, [len(state.lead)], axis=1)
    if horizon > 1:
        return _run_ahead(committee, state, y[:CHUNK], u, horizon)

    def one(t: Array, carry: tuple[State, Array]) -> tuple[State, Array]:
        state, prediction = advance(committee, carry[0], y[t], u[t])
        return state, lax.dynamic_update_index_in_dim(carry[1], prediction, t, 0)

    return lax.fori_loop(jnp.zeros_like(count), count, one, (state, jnp.zeros_like(y)))


def _run_ahead(
    committee: Committee, state: State, y: Array, u: Array, horizon: int
) -> tuple[State, Array]:
    """Here u has horizon − 1 more rows than y."""
    if horizon == 1:
        return run(committee, state, y, u)

    def keep(state: State, x: Any) -> tuple[State, State]:
        return advance(committee, state, *x)[0], state

    def free_run(state: State, t: Array) -> Array:
        unknown = jnp.full((horizon, y.shape[1]), jnp.nan, y.dtype)
        return run(committee, state, unknown, lax.dynamic_slice_in_dim(u, t, horizon))[1][-1]

    last, states = scan(keep, state, (y, u[: len(y)]))
    return last, jax.vmap(free_run)(states, jnp.arange(len(y)))
