"""Driving a model over signals of any length, and checking that they suit it."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._inputs import ArrayLike, float_dtype
from jaxassoc._jax import jit
from jaxassoc.series._committee import Committee, State, advance, blank_state, run
from jaxassoc.series._data import Signal, check_finite, read_pair
from jaxassoc.series._model import Model
from jaxassoc.series._scaling import encode

CHUNK = 128
"""NumPy data run in chunks of this length, so that a new length needs no new compilation."""


def check_model(model: Model) -> None:
    """Refuse what is not one fitted model."""
    if not isinstance(model, Model):
        raise ValueError(f"model is a {type(model).__name__}, but must come from series.fit.")


def signals(model: Model, y: ArrayLike, u: ArrayLike | None, steps: int) -> tuple[Signal, Any, Any]:
    """The user's y, and then y and the len(y) + steps rows of u in the networks' units."""
    check_model(model)
    outputs, inputs = read_pair(y, u, model.output_names, model.input_names)
    rows = len(outputs.values) + steps
    why = f"{rows - steps} of y and {steps} steps" if steps else "one for each row of y"
    u = scaled_inputs(model, None if inputs is None else inputs.values, rows, why)
    return outputs, scaled_outputs(model, outputs.values), u


def scaled_outputs(model: Model, y: Any, name: str = "y") -> Any:
    """Checked outputs (time, channels) in the networks' units."""
    _check_channels(name, y, model.outputs)
    return encode(model.output_scaling, check_finite(y, name))


def scaled_inputs(model: Model, u: Any, rows: int, why: str, name: str = "u") -> Any:
    """The first rows of checked inputs (time, channels), in the networks' units."""
    if u is None and not model.inputs:
        return np.zeros((rows, 0))
    if not model.inputs:
        raise ValueError(f"{name} is given, but the model was fitted without inputs. Leave it out.")
    if u is None or len(u) < rows:
        got = "is missing" if u is None else f"has {len(u)} rows"
        raise ValueError(f"{name} {got}, but this model needs {rows} rows of input: {why}.")
    _check_channels(name, u, model.inputs)
    return encode(model.input_scaling, check_finite(u[:rows], name))


def _check_channels(name: str, x: Any, count: int) -> None:
    if x.shape[1] != count:
        raise ValueError(
            f"{name} has {x.shape[1]} channels, but the model was fitted with {count}. "
            "Time runs along the first axis, and channels along the second."
        )


def on_device(*arrays: Any) -> bool:
    """Whether any of the arrays is JAX's, so that the result must be too."""
    return any(isinstance(array, jax.Array) for array in arrays)


def predictions(committee: Committee, state: State | None, y: Any, u: Any, horizon: int = 1) -> Any:
    """Row t predicts y[t + horizon − 1] from the rows of y before t."""
    if on_device(y, u):
        dtype = float_dtype(*(x for x in (y, u) if on_device(x)))
        y, u = jnp.asarray(y, dtype), jnp.asarray(u, dtype)
        u = jnp.pad(u, ((0, horizon - 1), (0, 0)))
        return run_ahead(committee, state, y, u, horizon)[1]
    rows, dtype, parts = len(y), float_dtype(committee.weights), [y[:0]]
    y, u = (np.pad(x, ((0, CHUNK + horizon), (0, 0))).astype(dtype) for x in (y, u))
    state = at_rest(committee) if state is None else state
    for t in range(0, rows, CHUNK):
        chunk = y[t : t + CHUNK], u[t : t + CHUNK + horizon - 1]
        state, part = run_ahead(committee, state, *chunk, horizon)
        parts.append(part)
    return np.concatenate(parts)[:rows]


def state_after(committee: Committee, y: Any, u: Any) -> State:
    """The state that has read y and u."""
    state, dtype = at_rest(committee), float_dtype(committee.weights)
    y, u = y.astype(dtype), u.astype(dtype)
    if on_device(y, u):
        return run_ahead(committee, state, y, u, 1)[0]
    whole = len(y) - len(y) % CHUNK
    for t in range(0, whole, CHUNK):
        state, _ = run_ahead(committee, state, y[t : t + CHUNK], u[t : t + CHUNK], 1)
    for t in range(whole, len(y)):
        state, _ = run_one(committee, state, y[t], u[t])
    return state


at_rest = jit()(blank_state)


@jit()
def run_one(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    """`advance`, in the dtype of the state."""
    return advance(*_cast((committee, state, y, u), state.input_line.dtype))


@jit("horizon")
def run_ahead(
    committee: Committee, state: State | None, y: Array, u: Array, horizon: int
) -> tuple[State, Array]:
    """The state after y, and `predictions` in the dtype of y. u has horizon − 1 more rows."""
    state = blank_state(committee) if state is None else state
    committee, state = _cast((committee, state), y.dtype)
    if horizon == 1:
        return run(committee, state, y, u)

    def keep(state: State, x: Any) -> tuple[State, State]:
        return advance(committee, state, *x)[0], state

    def free_run(state: State, t: Array) -> Array:
        unknown = jnp.full((horizon, y.shape[1]), jnp.nan, y.dtype)
        return run(committee, state, unknown, lax.dynamic_slice_in_dim(u, t, horizon))[1][-1]

    last, states = lax.scan(keep, state, (y, u[: len(y)]))
    return last, jax.vmap(free_run)(states, jnp.arange(len(y)))


def _cast(tree: Any, dtype: Any) -> Any:
    return jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, tree)
