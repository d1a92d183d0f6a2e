"""Forecasts, with their intervals."""

from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike
from jaxassoc.plot._arguments import check_result, on_host
from jaxassoc.plot._canvas import (
    BLUE,
    INK,
    VERMILION,
    Axes,
    Entries,
    band,
    chart,
    legend,
    whole_ticks,
)
from jaxassoc.series import Forecast
from jaxassoc.series._data.recordings import read_signal
from jaxassoc.series._data.time_index import Placed, is_pandas


def forecast(
    result: Forecast,
    past: ArrayLike = None,
    actual: ArrayLike = None,
    *,
    channel: int | str = 0,
    ax: Axes | None = None,
) -> Axes:
    """A forecast and its interval, after the past that it started from.

    If `past` is a pandas object, its index gives the times and its names label the axes. Otherwise
    the x axis counts steps, from 0 at the end of the past.

    Args:
        result: From `series.forecast`.
        past: The y that was forecast from, or as much of its end as should be shown.
        actual: What then happened, from the first step of the forecast on. It may be shorter.
        channel: The number of the channel to draw, or its name if `past` is a DataFrame.
        ax: Where to draw. By default, a new figure.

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
    entries: Entries = []
    if len(known):
        entries.append(("past", _past(ax, times[:-steps], known)))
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


def _past(ax: Axes, times: np.ndarray, known: np.ndarray) -> Any:
    """A line, with a dot for each sample that lies between gaps, which a line would not show."""
    gaps = np.pad(np.isnan(known), 1, constant_values=True)
    alone = np.flatnonzero(gaps[:-2] & ~gaps[1:-1] & gaps[2:]).tolist()
    style = ".-" if alone else "-"
    return ax.plot(times, known, style, markevery=alone, color=INK, linewidth=1)[0]


def _column(channel: int | str, names: tuple[str, ...] | None, channels: int) -> int:
    options = {k: k for k in range(channels)} | {name: k for k, name in enumerate(names or ())}
    if channel not in options:
        raise ValueError(f"channel is {channel!r}, but must be one of {list(options)}.")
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
