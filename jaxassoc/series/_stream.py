"""Running a fitted model on a stream, sample by sample."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from jaxassoc._inputs import ArrayLike, float_dtype, is_traced
from jaxassoc.series._committee import State
from jaxassoc.series._data import read_sample
from jaxassoc.series._model import Model
from jaxassoc.series._running import (
    at_rest,
    check_model,
    on_device,
    run_one,
    scaled_inputs,
    scaled_outputs,
    signals,
    state_after,
)
from jaxassoc.series._scaling import decode


def initial_state(model: Model, y: ArrayLike | None = None, u: ArrayLike | None = None) -> State:
    """The state to start `step` from: after a known past, or else with every signal at its mean.

    Args:
        model: From `fit`.
        y: The past, as in `forecast`.
        u: Its inputs, one row for each row of y.

    Returns:
        A pytree of fixed size. `forecast` takes it in place of the past.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> model = series.fit(jax.random.key(0), [2.0 * t for t in range(40)])
        >>> state = series.initial_state(model, [10, 12, 14])
        >>> series.forecast(model, state, 2).value.round(2).tolist()
        [16.0, 18.0]
    """
    check_model(model)
    if y is None and u is not None:
        raise ValueError("u is given without y. Pass y too, with NaN where it was not measured.")
    if y is None:
        return at_rest(model.committee)
    return state_after(model.committee, *signals(model, y, u, 0)[1:])


def step(
    model: Model, state: State, y_t: ArrayLike | None = None, u_t: ArrayLike | None = None
) -> tuple[State, Any]:
    """Predict y(t) from the state and u(t), and then take in its measurement.

    The prediction does not read `y_t`. To have it before the measurement arrives, call with
    `y_t=None` and discard the new state. Keep that state to run freely.

    Args:
        model: From `fit`.
        state: From `initial_state`, or from the last call.
        y_t: The measurement, a number or (outputs,). NaN or None where there is none.
        u_t: The input at the same time, a number or (inputs,).

    Returns:
        The next state, and the prediction, shaped like `y_t`. It is what `predict` gives.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> model = series.fit(jax.random.key(0), [2.0 * t for t in range(40)])
        >>> state, prediction = series.step(model, series.initial_state(model, [10, 12]), 14.5)
        >>> round(float(prediction), 2)
        14.0
    """
    check_model(model)
    if not isinstance(state, State) or len(state.members) != len(model.names):
        raise ValueError("state must come from series.initial_state or series.step of this model.")
    unmeasured = np.full(model.outputs, np.nan).squeeze()
    y = read_sample(unmeasured if y_t is None else y_t, "y_t", model.output_names)
    u = None if u_t is None else read_sample(u_t, "u_t", model.input_names).reshape(1, -1)
    scaled = scaled_outputs(model, y.reshape(1, -1), "y_t")[0]
    u = scaled_inputs(model, u, 1, "that of this step", "u_t")[0]
    z: Any
    state, z = run_one(model.committee, state, scaled, u)
    if on_device(scaled, u) or is_traced(z):
        z = jnp.asarray(z, float_dtype(*(x for x in (scaled, u) if on_device(x)), z))
    else:
        z = np.asarray(z)
    return state, decode(model.output_scaling, z).reshape(y.shape)[()]
