"""Free-run forecasts, and predictions along a recording."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count, is_traced
from jaxassoc.series._data.arguments import check_state, scaled_inputs, signals
from jaxassoc.series._data.backends import numpy_or_jax, on_device
from jaxassoc.series._data.recordings import read_signal
from jaxassoc.series._data.scaling import Scaling, decode
from jaxassoc.series._model.committee import Committee, State
from jaxassoc.series._model.intervals import Run, interval
from jaxassoc.series._model.model import Model
from jaxassoc.series._model.running import predictions, run_over

MEMORY, WATCHED = 2048, 256
"""A forecast from NumPy data reads so many of the newest measurements of each output: for a state
that only fades, and to follow an offset. Smoothers read as many as they were fitted on."""


class _Ends(NamedTuple):
    value: Any
    lower: Any
    upper: Any


class Forecast(_Ends):
    """A forecast with its prediction interval: a tuple of three arrays shaped like y.

    Attributes:
        value: The forecast, with a row for each step.
        lower: The lower end of the interval.
        upper: The upper end.
        times: The pandas index of those rows, if y had one.
        outliers: The (row, channel) of the latest samples of y that were taken as gaps, 16 at most
            in a channel. None for JAX arrays and for a state.
    """

    times: Any = None
    outliers: Any = None
    _saved = ("value", "lower", "upper", "outliers", "stamps")

    def __new__(
        cls, value: Any, lower: Any, upper: Any, *, outliers: Any = None, stamps: Any = None
    ) -> "Forecast":
        self = super().__new__(cls, value, lower, upper)
        self.outliers = outliers
        if stamps is not None:
            import pandas

            self.times = pandas.Index(stamps[0], name=stamps[2]).astype(stamps[1])
        return self

    @property
    def stamps(self) -> Any:
        """The times as text, with their dtype and name, for a saved file."""
        times = self.times
        return None if times is None else (list(map(str, times)), str(times.dtype), times.name)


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
        `.value`, `.lower` and `.upper`, each shaped like y with `steps` rows, and their `.times`.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> y = [2.0 * t for t in range(40)]
        >>> model = series.fit(jax.random.key(0), y)
        >>> series.forecast(model, y, 3).value.round(2).tolist()
        [80.0, 82.0, 84.0]
    """
    steps = as_count(steps, "steps")
    if is_traced(level) or not 0 < level < 1:
        raise ValueError(f"level is {level}, but must be a plain number between 0 and 1, as 0.9.")
    if isinstance(y, State):
        check_state(model, y)
        inputs = None if u is None else read_signal(u, "u", model.input_names, model.time_step)
        u = scaled_inputs(model, inputs and inputs.values, steps, "one for each step")
        _check_planned(u, steps)
        last, run = run_over(model.committee, y, np.zeros((0, model.outputs)), u)
        return _with_interval(model, last, run, u, float(level), model.outputs == 1)
    signal, past, u = signals(model, y, u, steps)
    if not model.inputs and not is_traced(past) and np.isnan(np.asarray(past)).all():
        raise ValueError(
            f"y holds no measurement to forecast from. Give at least 1 row, and best {model.lags}."
        )
    _check_planned(u, steps)
    start = 0 if on_device(past, u) else _first_row_needed(model.committee, past, u)
    last, run = run_over(model.committee, None, past[start:], u[start:])
    ahead = _with_interval(model, last, run[-steps:], u[-steps:], float(level), signal.flat)
    ahead.times = signal.placed.following(steps)
    if not on_device(run):
        ago = np.zeros((0, 1), int) if last.watched is None else np.asarray(last.watched.outliers)
        rows, channels = len(u) - ago[ago > 0], np.nonzero(ago)[1]
        ahead.outliers = np.c_[rows, channels][np.argsort(rows, kind="stable")]
    return ahead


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
    horizon = as_count(horizon, "horizon")
    signal, y, u = signals(model, y, u, 0)
    run = predictions(model.committee, y, u, horizon)
    value = _aligned(model.output_scaling, run, y, horizon, model.lags, signal.flat)
    return value if isinstance(signal.rows, slice) else value[signal.rows]


def _first_row_needed(committee: Committee, past: np.ndarray, u: np.ndarray) -> int:
    """Delay lines hold nothing from before a stretch with no gap. Other states only fade."""
    candidates, smoothers = committee.candidates, committee.smoothers
    lags = max((int(candidate.lags) for candidate in candidates), default=0)
    if smoothers is None and not any(candidate.nets.fades for candidate in candidates):
        start = max(len(past) - 1 - lags - WATCHED * (committee.watch is not None), 0)
        if not (np.isnan(past[start:]).any() or np.isnan(u[start : len(past)]).any()):
            return start
    memory = max(MEMORY, 2 * lags, 0 if smoothers is None else int(smoothers.memory))
    return int(np.sum((~np.isnan(past))[::-1].cumsum(axis=0).min(axis=1) > memory))


def _with_interval(model: Model, last: State, z: Any, u: Any, level: float, flat: bool) -> Forecast:
    """The steps z of a free run under the inputs u, in the user's units."""
    xp, watched = jnp if on_device(z) else np, last.watched
    lead, age = xp.asarray(last.lead), xp.asarray(last.age)
    lead = xp.where(age > 0, lead, lead - len(model.committee.weights))  # see `blank_state`
    seen = map(xp.asarray, (watched.error, watched.doubt, watched.range)) if watched else [None] * 3
    run = Run(z, u, lead, age, *seen)
    return Forecast(*interval(model.intervals, model.output_scaling, run, level, flat))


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


def _check_planned(u: Any, steps: int) -> None:
    if not is_traced(u) and np.any(2 * np.isnan(np.asarray(u)[-steps:]).sum(axis=0) > steps + 1):
        raise ValueError(
            f"u is mostly missing in the {steps} steps to forecast, but this model needs {len(u)} "
            "rows of input. Fill in the inputs to come."
        )
