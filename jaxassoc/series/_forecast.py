"""Free-run forecasts, and predictions along a recording."""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count, is_traced
from jaxassoc.series._data.arguments import check_model, scaled_inputs, signals
from jaxassoc.series._data.backends import numpy_or_jax, on_device
from jaxassoc.series._data.recordings import read_signal
from jaxassoc.series._data.scaling import Scaling, decode
from jaxassoc.series._model.committee import Committee, State
from jaxassoc.series._model.intervals import Intervals, NonNegative, interval
from jaxassoc.series._model.model import Model
from jaxassoc.series._model.running import run_over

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
        u = scaled_inputs(model, inputs, steps, "one for each step")
    else:
        signal, past, u = signals(model, y, u, steps)
        _check_known(model, past)
        state, flat = None, signal.flat
    _check_planned(u, steps)
    if state is None and not on_device(past, u):
        start = _first_row_needed(model.committee, past, u)
        past, u = past[start:], u[start:]
    last, run = run_over(model.committee, state, past, u)
    lead = last.lead if on_device(run) else np.asarray(last.lead)
    return _with_interval(
        model.output_scaling, model.intervals, run, lead, steps, float(level), flat
    )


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
    run = run_over(model.committee, None, y, u, horizon)[1]
    value = _aligned(model.output_scaling, run, y, horizon, model.lags, signal.flat)
    return value if isinstance(signal.rows, slice) else value[signal.rows]


def _first_row_needed(committee: Committee, past: np.ndarray, u: np.ndarray) -> int:
    """Delay lines hold nothing from before a stretch with no gap. A recurrent state only fades."""
    if not any(candidate.nets.fades for candidate in committee.candidates):
        start = max(len(past) - 1 - max(int(c.lags) for c in committee.candidates), 0)
        if not (np.isnan(past[start:]).any() or np.isnan(u[start : len(past)]).any()):
            return start
    return int(np.sum((~np.isnan(past))[::-1].cumsum(axis=0).min(axis=1) > MEMORY))


@numpy_or_jax("steps", "level", "flat")
def _with_interval(
    xp: Any,
    scaling: Scaling,
    intervals: Intervals | NonNegative,
    run: Any,
    last_lead: Any,
    steps: int,
    level: float,
    flat: bool,
) -> Forecast:
    """The last steps of a run, in the user's units."""
    leads = last_lead[None] + xp.arange(1 - steps, 1, dtype=last_lead.dtype)[:, None]
    ends = interval(xp, intervals, scaling, run[-steps:], leads, level)
    return Forecast(*(end[:, 0] if flat else end for end in ends))


@numpy_or_jax("horizon", "lags", "flat")
def _aligned(
    xp: Any, scaling: Scaling, run: Any, y: Any, horizon: int, lags: int, flat: bool
) -> Any:
    """Each prediction in the row of the sample that it predicts, in the user's units."""
    begun = (~xp.isnan(y)).cumsum(axis=0) > 0
    enough = xp.roll(begun.cumsum(axis=0), horizon, axis=0) >= lags
    enough &= xp.arange(len(y))[:, None] >= horizon
    value = decode(scaling, xp.where(enough, xp.roll(run, horizon - 1, axis=0), xp.nan))
    return value[:, 0] if flat else value


def _check_known(model: Model, past: Any) -> None:
    if not model.inputs and not is_traced(past) and np.isnan(np.asarray(past)).all():
        raise ValueError(
            f"y holds no measurement to forecast from. Give at least 1 row, and best {model.lags}."
        )


def _check_planned(u: Any, steps: int) -> None:
    if not is_traced(u) and np.any(2 * np.isnan(np.asarray(u)[-steps:]).sum(axis=0) > steps + 1):
        raise ValueError(
            f"u is mostly missing in the {steps} steps to forecast, but this model needs {len(u)} "
            "rows of input. Fill in the inputs to come."
        )
