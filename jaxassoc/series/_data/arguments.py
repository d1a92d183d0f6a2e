"""Checking that signals suit a model, and putting them in its networks' units."""

from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike
from jaxassoc.series._data.recordings import Signal, check_finite, read_pair, read_sample
from jaxassoc.series._data.scaling import encode
from jaxassoc.series._model.committee import State
from jaxassoc.series._model.model import Model


def check_model(model: Model) -> None:
    if not isinstance(model, Model):
        raise ValueError(f"model is a {type(model).__name__}, but must come from series.fit.")


def check_state(model: Model, state: State) -> None:
    check_model(model)
    committee = model.committee
    wanted = len(committee.candidates), committee.smoothers is None, committee.watch is None
    is_state = isinstance(state, State)
    if not is_state or (len(state.members), state.belief is None, state.watched is None) != wanted:
        raise ValueError("state must come from series.initial_state or series.step of this model.")


def signals(model: Model, y: ArrayLike, u: ArrayLike | None, steps: int) -> tuple[Signal, Any, Any]:
    """The user's y, and then y and the len(y) + steps rows of u in the networks' units."""
    check_model(model)
    outputs, inputs = read_pair(y, u, model.output_names, model.input_names, model.time_step, steps)
    rows = len(outputs.values) + steps
    why = f"{rows - steps} of y and {steps} steps" if steps else "one for each row of y"
    u = scaled_inputs(model, None if inputs is None else inputs.values, rows, why)
    _check_channels("y", outputs.values.shape[1], model.outputs)
    return outputs, encode(model.output_scaling, check_finite(outputs.values, "y")), u


def scaled_inputs(model: Model, u: Any, rows: int, why: str) -> Any:
    """The first rows of checked inputs (time, channels), in the networks' units."""
    _check_wanted(model, "u", u)
    if not model.inputs:
        return np.zeros((rows, 0))
    if u is None or len(u) < rows:
        got = "is missing" if u is None else f"has {len(u)} rows"
        raise ValueError(f"u {got}, but this model needs {rows} rows of input: {why}.")
    _check_channels("u", u.shape[1], model.inputs)
    return encode(model.input_scaling, check_finite(u[:rows] if len(u) > rows else u, "u"))


def samples(model: Model, y_t: ArrayLike | None, u_t: ArrayLike | None) -> tuple[bool, Any, Any]:
    """Whether y_t is one number, and then y_t and u_t as (channels,) in the networks' units."""
    _check_wanted(model, "u_t", u_t)
    outputs, inputs = model.outputs, model.inputs
    if inputs and u_t is None:
        raise ValueError("u_t is missing, but this model needs the input of each step.")
    y_t = np.full(outputs, np.nan).squeeze() if y_t is None else y_t
    y = check_finite(read_sample(y_t, "y_t", model.output_names), "y_t")
    _check_channels("y_t", y.size, outputs)
    u = np.zeros(0)
    if inputs:
        u = check_finite(read_sample(u_t, "u_t", model.input_names), "u_t")
        _check_channels("u_t", u.size, inputs)
        u = encode(model.input_scaling, u)
    return y.ndim == 0, encode(model.output_scaling, y), u


def _check_wanted(model: Model, name: str, u: Any) -> None:
    if u is not None and not model.inputs:
        raise ValueError(f"{name} is given, but the model was fitted without inputs. Leave it out.")


def _check_channels(name: str, channels: int, wanted: int) -> None:
    if channels != wanted:
        raise ValueError(
            f"{name} has {channels} channels, but the model was fitted with {wanted}. "
            "Time runs along the first axis, and channels along the second."
        )
