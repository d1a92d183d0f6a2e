"""Free-run forecasts, and predictions along a recording."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxassoc._inputs import ArrayLike, as_count, is_traced
from jaxassoc.series._committee import State
from jaxassoc.series._data import read_signal
from jaxassoc.series._intervals import interval
from jaxassoc.series._model import Model
from jaxassoc.series._running import check_model, on_device, predictions, scaled_inputs, signals
from jaxassoc.series._scaling import decode

MEMORY = 2048
"""A forecast from NumPy data reads only so many of the newest measurements of each output."""


class Forecast(NamedTuple):
    """A forecast with its prediction interval. Each array is shaped like y, with a row per step.

    Attributes:
        value: The forecast.
        lower: The lower end of the interval.
        upper: The upper end.
    """

    value: Any
    lower: Any
    upper: Any


def forecast(
    model: Model,
    y: ArrayLike | State,
    steps: int,
    u: ArrayLike | None = None,
    *,
    level: float = 0.9,
) -> Forecast:
    """Run a model freely after the known past: each step reads the predictions before it.

    Lists, NumPy and pandas give NumPy float64. JAX arrays give JAX arrays, and then the function
    works under `jit`, `vmap` and `grad`, with `steps` and `level` static.

    Args:
        model: From `fit`.
        y: The past, (time,) or (time, outputs), with NaN for gaps. Give `model.lags` rows or more
            if you can. It may also be a streaming state, and then u has only the steps to come.
        steps: How far to run.
        u: The inputs, with len(y) + steps rows. u[t] is simultaneous with y[t], further rows are
            ignored, and in a gap the last value holds.
        level: The share of future measurements that the interval should contain.

    Returns:
        `.value`, `.lower` and `.upper`, each shaped like y with `steps` rows.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> y = [2.0 * t for t in range(40)]
        >>> model = series.fit(jax.random.key(0), y)
        >>> series.forecast(model, y, 3).value.round(2).tolist()
        [80.0, 82.0, 84.0]
    """
    steps = as_count("steps", steps)
    if is_traced(level) or not 0 < level < 1:
        raise ValueError(f"level is {level}, but must be a plain number between 0 and 1, as 0.9.")
    if isinstance(y, State):
        check_model(model)
        inputs = None if u is None else read_signal(u, "u", model.input_names).values
        state, past, flat = y, np.zeros((0, model.outputs)), model.outputs == 1
        u, unseen = scaled_inputs(model, inputs, steps, "one for each step"), y.lead
        xp: Any = jnp if on_device(u) or is_traced(unseen) else np
    else:
        signal, past, u = signals(model, y, u, steps)
        _check_known(model, past)
        xp, state, flat = jnp if on_device(past, u) else np, None, signal.flat
        if xp is np:
            start = np.sum((~np.isnan(past))[::-1].cumsum(axis=0).min(axis=1) > MEMORY)
            past, u = past[start:], u[start:]
        known = ~xp.isnan(past)[::-1]
        unseen = (known.cumsum(axis=0) == 0).sum(axis=0)
        unseen = xp.where(known.any(axis=0), unseen, len(model.committee.weights))
    _check_planned(u, steps)
    pad = jnp.pad if on_device(past) else np.pad
    rows = pad(past, ((0, steps), (0, 0)), constant_values=np.nan)
    if xp is jnp and not on_device(rows, u):
        rows = jnp.asarray(rows)
    value = predictions(model.committee, state, rows, u)[-steps:]
    leads = xp.asarray(unseen)[None] + xp.arange(1, steps + 1, dtype=unseen.dtype)[:, None]
    value = value.astype(float) if xp is np else value
    lower, upper = interval(xp, model.intervals, value, leads, level)
    ends = (decode(model.output_scaling, z) for z in (value, lower, upper))
    return Forecast(*(end[:, 0] if flat else end for end in ends))


def predict(model: Model, y: ArrayLike, u: ArrayLike | None = None, *, horizon: int = 1) -> Any:
    """Predict each sample of a recording from the outputs at least `horizon` steps before it.

    Row t is the last value of `forecast(model, y[: t - horizon + 1], horizon, u)`. So a gap in y
    is predicted too.

    Args:
        model: From `fit`.
        y: The recording, (time,) or (time, outputs), with NaN for gaps.
        u: The inputs, one row for each row of y.
        horizon: How many steps ahead each prediction is.

    Returns:
        An array shaped like y, NaN until the past spans `model.lags` rows.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> model = series.fit(jax.random.key(0), [2.0 * t for t in range(40)])
        >>> series.predict(model, [0, 2, 4, float("nan"), 8]).round(2).tolist()
        [nan, nan, 4.0, 6.0, 8.0]
    """
    horizon = as_count("horizon", horizon)
    signal, y, u = signals(model, y, u, 0)
    ahead = predictions(model.committee, None, y, u, horizon)
    xp: Any = jnp if on_device(ahead) else np
    begun = (~xp.isnan(y)).cumsum(axis=0) > 0
    enough = xp.roll(begun.cumsum(axis=0), horizon, axis=0) >= model.lags
    enough &= xp.arange(len(y))[:, None] >= horizon
    z = xp.where(enough, xp.roll(ahead, horizon - 1, axis=0), xp.nan)
    value = decode(model.output_scaling, z)[signal.rows]
    return value[:, 0] if signal.flat else value


def _check_known(model: Model, past: Any) -> None:
    if not model.inputs and not is_traced(past) and np.isnan(past).all():
        raise ValueError(
            f"y holds no measurement to forecast from. Give at least 1 row, and best {model.lags}."
        )


def _check_planned(u: Any, steps: int) -> None:
    if not is_traced(u) and np.any(2 * np.isnan(u)[-steps:].sum(axis=0) > steps + 1):
        raise ValueError(
            f"u is mostly missing in the {steps} steps to forecast, but this model needs {len(u)} "
            "rows of input. Fill in the inputs to come."
        )
