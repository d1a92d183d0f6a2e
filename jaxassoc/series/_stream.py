"""Running a fitted model on a stream, sample by sample."""

from typing import Any

from jaxassoc._core.inputs import ArrayLike, float_dtype
from jaxassoc.series._data.arguments import check_model, check_state, samples, signals
from jaxassoc.series._data.backends import on_device
from jaxassoc.series._data.scaling import decode
from jaxassoc.series._model.committee import State
from jaxassoc.series._model.model import Model
from jaxassoc.series._model.running import at_rest, run_one, run_over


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
    dtype = float_dtype(model.committee.weights)
    y, u = (x.astype(dtype) if on_device(x) else x for x in signals(model, y, u, 0)[1:])
    return run_over(model.committee, None, y, u)[0]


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
            A row of a DataFrame, or a dict, is matched by name.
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
    check_state(model, state)
    flat, y, u = samples(model, y_t, u_t)
    state, z = run_one(model.committee, state, y, u)
    prediction = decode(model.output_scaling, z)
    return state, prediction.reshape(())[()] if flat else prediction
