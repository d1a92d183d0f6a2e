"""What a model of `series` forecasts, and what it leaves unexplained."""

from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_count, check_option
from jaxassoc.plot._arguments import check_result, on_host
from jaxassoc.plot._canvas import BLUE, GREY, INK, VERMILION, Axes, band, chart, legend, whole_ticks
from jaxassoc.series import Forecast, Model
from jaxassoc.series._data.arguments import signals
from jaxassoc.series._data.recordings import read_signal
from jaxassoc.series._data.time_index import Placed, is_pandas
from jaxassoc.series._model.running import predictions


def forecast(
    result: Forecast,
    past: ArrayLike = None,
    actual: ArrayLike = None,
    *,
    channel: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """A `series.forecast` and its interval, after the past that it started from.

    `past` is the y that was forecast from, or as much of its end as should be shown. If it is a
    pandas object, its index gives the times and its names label the axes. Otherwise the x axis
    counts steps, from 0 at the end of the past. `actual` is what then happened, from the first step
    on, and may be shorter. `channel` is a number, or a name if `past` is a DataFrame.

    Examples:
        >>> ax = forecast(Forecast([3, 4], [2, 2], [4, 6]), past=[1, 2])
        >>> [line.get_xydata().tolist() for line in ax.lines]
        [[[-1.0, 1.0], [0.0, 2.0]], [[1.0, 3.0], [2.0, 4.0]]]
    """
    check_result("result", result, Forecast, "series.forecast")
    value, lower, upper = (on_host(end, "result") for end in result[:3])
    if value.ndim > 2:
        raise ValueError("result is a stack from jax.vmap. Draw one forecast at a time.")
    steps, channels = value.reshape(len(value), -1).shape
    before = None if past is None else read_signal(past, "past", None)
    names = None if before is None else before.names
    column = _column(channel, names, channels)

    def pick(x: Any, name: str) -> np.ndarray:
        x = on_host(x, name).reshape(len(x), -1)
        if x.shape[1] != channels:
            raise ValueError(f"{name} has {x.shape[1]} channels, but the forecast has {channels}.")
        return x[:, column]

    known = np.zeros(0) if before is None else pick(before.values, "past")
    after = None if actual is None else pick(read_signal(actual, "actual", names).values, "actual")
    if before is None or before.placed.index is None:
        times, clock = np.arange(1 - len(known), steps + 1), "steps ahead"
    else:
        times = _times(before.placed, result.times, steps)
        clock = before.placed.index.name or "time"
    quantity = names[column] if names else getattr(past, "name", None)
    default = "y" if channels == 1 else f"y[{column}]"
    ax = chart(ax, str(clock), str(default if quantity is None else quantity), (7.0, 3.2))
    entries = [("past", _past(ax, times[:-steps], known))] if len(known) else []
    ahead = times[-steps:]
    (line,) = ax.plot(ahead, pick(value, "result"), "-" if steps > 1 else "o", color=BLUE)
    ends = pick(lower, "result"), pick(upper, "result")
    interval = band(ax, line, *ends) if steps > 1 else ax.vlines(ahead, *ends, color=BLUE)
    entries += [("forecast", line), ("interval", interval)]
    if after is not None:
        (dots,) = ax.plot(ahead[: len(after)], after[:steps], ".", color=VERMILION, ms=4)
        entries.append(("actual", dots))
    if times.dtype.kind == "i":
        whole_ticks(ax.xaxis)
    elif times.dtype.kind == "M":  # full dates with their hours would run into each other
        from matplotlib.dates import ConciseDateFormatter

        ax.xaxis.set_major_formatter(ConciseDateFormatter(ax.xaxis.get_major_locator()))
    ax.margins(y=0.15)
    legend(ax, entries, loc="upper left", ncols=4, borderaxespad=0)
    return ax


def residuals(
    model: Model,
    y: ArrayLike,
    u: ArrayLike | None = None,
    *,
    lags: int = 25,
    channel: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """The correlation of one-step errors e(t) with e(t − lag), and with each input u(t − lag).

    White errors stay in the band at 99 lags in 100. An input outside it at a positive lag has an
    effect that the model lacks; at a negative lag, it is fed back from the output (Ljung, System
    Identification). Use data that the model was not fitted to.

    `model`, `y` and `u` are as in `series.predict`. `lags` is the largest lag to draw, and
    `channel` the number or the name of the output.

    Examples:
        >>> import jax
        >>> from jaxassoc import series
        >>> y, u = np.random.default_rng(0).normal(size=(2, 100))
        >>> ax = residuals(series.fit(jax.random.key(0), y, u), y, u, lags=2)
        >>> [line.get_xdata().tolist() for line in ax.lines]
        [[1, 2], [-2, -1, 0, 1, 2]]
    """
    lags, (y, u) = as_count(lags, "lags"), map(np.asarray, signals(model, y, u, 0)[1:])
    column = _column(channel, model.output_names, model.outputs)
    errors = (y - predictions(model.committee, y, u))[:, column]
    errors[: np.argmax(~np.isnan(errors)) + model.lags] = np.nan
    if (count := np.sum(~np.isnan(errors))) <= 2 * lags:
        raise ValueError(
            f"y has {count} measurements after the model's first {model.lags}, but {lags} lags "
            f"need more than {2 * lags}. Give a longer recording, or fewer lags."
        )
    ax, around = chart(ax, "lag", "correlation with the residual"), np.arange(-lags, lags + 1)
    numbered = ["u" if model.inputs == 1 else f"u[{i}]" for i in range(model.inputs)]
    inputs = [(name, x, around) for name, x in zip(model.input_names or numbered, u.T, strict=True)]
    entries = []
    for name, x, at in [("residual", errors, around[lags + 1 :]), *inputs]:
        entries.append((name, ax.plot(at, _correlation(errors, x, at), marker=".", lw=1)[0]))
    edge = 2.576 / np.sqrt(count)
    chance = "99% of chance", ax.axhspan(-edge, edge, color=GREY, alpha=0.2, lw=0)
    whole_ticks(ax.xaxis)
    ax.margins(y=0.25)
    legend(ax, [*entries, chance], loc="upper left", ncols=4, borderaxespad=0)
    return ax


def _correlation(e: np.ndarray, x: np.ndarray, lags: np.ndarray) -> np.ndarray:
    """Of e(t) and x(t − lag). A gap adds nothing, and a constant has none."""
    e, x = (np.nan_to_num((a - np.nanmean(a)) / max(np.nanstd(a), 1e-12)) for a in (e, x))
    x = np.pad(x, lags.max())
    return np.array([e @ x[lags.max() - lag :][: len(e)] for lag in lags]) / max(e @ e, 1)


def _past(ax: Axes, times: np.ndarray, known: np.ndarray) -> Any:
    """A line, with a dot for each sample that lies between gaps, which a line would not show."""
    gaps = np.pad(np.isnan(known), 1, constant_values=True)
    alone = np.flatnonzero(gaps[:-2] & ~gaps[1:-1] & gaps[2:]).tolist()
    style = ".-" if alone else "-"
    return ax.plot(times, known, style, markevery=alone, color=INK, linewidth=1)[0]


def _column(channel: int | str, names: tuple[str, ...] | None, channels: int) -> int:
    options = {k: k for k in range(channels)} | {name: k for k, name in enumerate(names or ())}
    check_option("channel", channel, options)
    return options[channel]


def _times(placed: Placed, ahead: Any, steps: int) -> np.ndarray:
    """The time of each row of the past, even if its index omits it, and of each step after."""
    if placed.step is None and ahead is None:
        raise ValueError("past has one row, so its index gives no time step. Give more of it.")
    index = placed.index
    if ahead is None or ahead.dtype.kind != index.dtype.kind:
        ahead = placed.following(steps)
    parts = [index, ahead]
    if placed.rows is not None and placed.rows[-1] >= len(index):
        parts[:1] = index[:1], placed._replace(index=index[:1]).following(placed.rows[-1])
    index = parts[0].append(parts[1:])
    if index.dtype.kind == "m":
        return index.total_seconds().to_numpy()
    index = index.to_timestamp() if is_pandas(index, "PeriodIndex") else index
    return (index.tz_localize(None) if index.dtype.kind == "M" else index).to_numpy()
