"""The time step of an index: which grid its times lie on, and how that grid goes on.

Every function here is given a pandas index, so pandas is already loaded.
"""

import warnings
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

MOST_GAPS_PER_ROW = 10
JITTER = 0.02  # of a step
HOUR, DAY, YEAR = 3600, 86400, 365.25 * 86400
EVERY_DAY = "1111111"


class TimeStep(NamedTuple):
    """So many units, in plain values that can be saved.

    The unit is "number", "second", "period", "month", "opening" (with a mask of weekdays and the
    seconds of the day), or the name of a pandas offset (with its arguments).
    """

    unit: str
    size: float
    details: tuple = ()
    seconds: float = 0.0  # about, or 0 where the index holds plain numbers

    def __str__(self) -> str:
        sizes = {"year": YEAR, "month": YEAR / 12, "day": DAY, "hour": HOUR, "minute": 60}
        if not self.seconds:
            return f"{self.size:g}"
        name = next((name for name, size in sizes.items() if size < 1.1 * self.seconds), "second")
        size = sizes.get(name, 1)
        count = round(self.seconds / size) if size > DAY else float(f"{self.seconds / size:.3g}")
        return f"{count:g} {name}{'s' * (count != 1)}"


def place(index: Any, name: str, fitted: TimeStep | None) -> tuple[np.ndarray, TimeStep | None]:
    """Each time's steps after the first, and the step: the model's, or else the index's own."""
    if fitted and (fitted.unit == "number") != (index.dtype.kind in "iuf"):
        fitted = None  # numbers say nothing about dates
    if len(index) == 1:
        return np.zeros(1, int), fitted or next(_offsets(index), None)
    if fitted and (rows := _rows(fitted, index, 100_000)) is not None:
        return rows, fitted
    best = None
    for step in _guesses(index):  # the first that leaves the fewest gaps
        if (rows := _rows(step, index)) is not None and (best is None or rows[-1] < best[0][-1]):
            best = rows, step
            if rows[-1] < len(index):
                break
    if best is None:
        gaps = np.diff(_numbers(index))
        odd = np.argmin(np.cos(2 * np.pi * gaps / np.median(gaps)) + 1e-9 * gaps / gaps.max())
        raise ValueError(
            f"The index of {name} is irregular, as from {index[odd]} to {index[odd + 1]}, but its "
            "times must lie on a regular grid. Drop stray rows, use .resample(step).mean(), or "
            "pass .to_numpy() to ignore the times."
        )
    rows, step = best
    if step.unit != "number":
        step = step._replace(seconds=float(np.median(np.diff(_seconds(index)) / np.diff(rows))))
    if fitted and not (step.seconds and 0.8 < step.seconds / fitted.seconds < 1.25):
        raise ValueError(
            f"The index of {name} has a step of {step}, but the model was fitted with one of "
            f"{fitted}. Resample it to that step, or pass .to_numpy() to ignore the times."
        )
    if fitted and step.unit in ("second", "opening"):
        raise ValueError(
            f"The index of {name} has times off the grid that the model was fitted on, with its "
            f"step of {fitted}. Drop those rows, or pass .to_numpy() to ignore the times."
        )
    return rows, step


def following(step: TimeStep, index: Any, count: int) -> Any:
    """The next times after the last of an index."""
    import pandas as pd

    last, ahead = index[-1], step.size * np.arange(1, count + 1)
    if step.unit == "number":
        whole = index.dtype.kind in "iu" and step.size == int(step.size)
        times = pd.Index(int(last) + ahead.astype(np.int64) if whole else last + ahead)
    elif step.unit == "period":
        times = pd.PeriodIndex.from_ordinals(last.ordinal + ahead.astype(int), freq=index.freq)
    elif step.unit == "second":
        times = last + pd.to_timedelta(np.round(1e9 * step.size) * np.arange(1, count + 1))
    elif step.unit == "month":
        times = pd.DatetimeIndex([last + pd.DateOffset(months=int(k)) for k in ahead])
        times = times + pd.offsets.MonthEnd(0) if index.is_month_end.all() else times
    elif step.unit == "opening":
        (day,), (second,) = _days(index[-1:])
        mask, slots = step.details[0], np.array(step.details[1] or [second])
        days, slot = np.divmod(np.searchsorted(slots, second) + ahead.astype(int), len(slots))
        days = np.busday_offset(day, days, "forward", mask)
        times = pd.DatetimeIndex(days) + pd.to_timedelta(slots[slot], "s")
        times = times.tz_localize(index.tz, np.ones(count, bool), "shift_forward")
    else:
        times = pd.date_range(last + _offset(step), periods=count, freq=_offset(step))
    if index.dtype.kind in "mM" and (times.as_unit(index.unit) == times).all():
        times = times.as_unit(index.unit)
    return times.rename(index.name)


def calendar(index: Any, rows: np.ndarray) -> tuple[float, ...]:
    """The steps in a day, a week and a year, where those are at least two."""
    if index.dtype.kind in "iuf" or len(index) < 2:
        return ()
    seconds = _seconds(index.tz_localize(None) if getattr(index, "tz", None) else index)
    cycles = []
    for length in DAY, 7 * DAY:
        _, later, earlier = np.intersect1d(seconds, seconds + length, return_indices=True)
        cycles.append(float(np.median(rows[later] - rows[earlier])) if len(later) else 0)
    year, by_weeks = float(rows[-1] * YEAR / seconds[-1]), cycles[1] * YEAR / (7 * DAY)
    year = by_weeks if abs(year - by_weeks) < 0.01 * year else round(year) if year < 25 else year
    return tuple(period for period in (*cycles, year) if period >= 2)


def _guesses(index: Any) -> Iterator[TimeStep]:
    """The steps that an index may have: pandas' own first."""
    import pandas as pd

    gaps = np.diff(_numbers(index))
    if index.dtype.kind in "iuf":
        yield TimeStep("number", _usual(gaps))
    elif isinstance(index, pd.PeriodIndex):
        yield TimeStep("period", _usual(gaps), (index.freq.base.freqstr,))
    elif index.dtype.kind == "m":
        yield TimeStep("second", _usual(gaps))
    else:
        yield from _offsets(index)
        if gaps.min() > 12 * DAY:
            yield from (TimeStep(kind, 1) for kind in ("SemiMonthBegin", "SemiMonthEnd"))
            months = np.diff(_days(index)[0].astype("datetime64[M]").astype(int))
            for kind in "MonthBegin", "MonthEnd", "BusinessMonthBegin", "BusinessMonthEnd", "month":
                yield TimeStep(kind, _usual(months))
        daily = gaps.min() > 22 * HOUR
        if not daily:
            yield TimeStep("second", _usual(gaps))
        yield from _openings(index, daily)
        yield TimeStep("second", _usual(gaps))


def _openings(index: Any, daily: bool) -> Iterator[TimeStep]:
    """Opening hours and working weeks: a time that never comes is closed, and is no gap."""
    days, seconds = _days(index)
    slots, counts = np.unique(seconds, return_counts=True)
    opened = len(np.unique(days))
    if not daily:
        shut = 1 - len(slots) * np.diff(slots, append=slots[0] + DAY).min() / DAY
        if opened < 3 or counts.min() < opened / 2 or 1e-9 < shut < 1 / 8:
            return  # too few days to tell, a stray row, or rows that are missing by chance
    masks = [EVERY_DAY, "1111100"]
    if np.ptp(days) >= np.timedelta64(20, "D") and index.day_of_week.nunique() > 1:
        masks.append("".join("01"[day in index.day_of_week] for day in range(7)))
    for mask in masks:
        step = TimeStep("opening", 1, (mask, () if daily else tuple(slots.tolist())))
        if (ticks := _ticks(step, index)) is not None:
            count = _usual(np.diff(ticks))
            yield step._replace(size=count if daily or mask == EVERY_DAY else 1)


def _offsets(index: Any) -> Iterator[TimeStep]:
    """The frequency that pandas holds or infers, unless it is a plain length of time."""
    import pandas as pd

    if index.dtype.kind != "M":
        return
    with warnings.catch_warnings(action="ignore"):  # that its text will become an offset
        offset = index.freq or pd.tseries.frequencies.to_offset(index.inferred_freq)
    if offset is None or isinstance(offset, pd.offsets.Tick | pd.offsets.Day | pd.offsets.Week):
        return
    details = [
        (key, tuple(str(v)[: 10 if key == "holidays" else 5] for v in value))
        if key in ("holidays", "start", "end")
        else (key, value)
        for key, value in offset.kwds.items()
        if value is not None and key not in ("calendar", "offset")
    ]
    yield TimeStep(type(offset).__name__, offset.n, tuple(details))


def _offset(step: TimeStep) -> Any:
    import pandas as pd

    return getattr(pd.offsets, step.unit)(int(step.size), **dict(step.details))


def _usual(gaps: np.ndarray) -> float:
    """The shortest gap that is common. A stray row makes only two."""
    gaps = np.sort(gaps)
    alike = np.searchsorted(gaps, 1.1 * gaps, "right") - np.arange(len(gaps))
    first = np.argmax((alike == alike.max()) | ((alike > 2) & (alike > 0.15 * len(gaps))))
    return float(np.median(gaps[first : first + alike[first]]))


def _rows(step: TimeStep, index: Any, most: int = 0) -> np.ndarray | None:
    """None if some time is off the grid, or if nearly all of the grid is empty."""
    if step.size <= 0 or (ticks := _ticks(step, index)) is None:
        return None
    steps = np.diff(ticks) / step.size
    whole = np.round(steps)
    # Local midnights, written in UTC, move by an hour when the clocks change.
    slack = HOUR / step.size * (step.unit == "second" and step.size % DAY == 0)
    if whole.min() < 1 or np.abs(steps - whole).max() > JITTER + slack:
        return None
    if whole.sum() > max(most, MOST_GAPS_PER_ROW * len(index)):
        return None
    return np.concatenate([[0], np.cumsum(whole)]).astype(int)


def _ticks(step: TimeStep, index: Any) -> np.ndarray | None:
    """The times in the step's unit, or None if some are not of that kind."""
    import pandas as pd

    if step.unit == "period":
        alike = isinstance(index, pd.PeriodIndex) and step.details == (index.freq.base.freqstr,)
        return _numbers(index) if alike else None
    if step.unit in ("number", "second"):
        return _seconds(index) if step.unit == "second" else _numbers(index)
    index = index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
    if index.dtype.kind != "M":
        return None
    days, seconds = _days(index)
    if step.unit == "month":  # the first working days, the fifteenth and the like
        months = days.astype("datetime64[M]")
        return months.astype(int) if np.ptp((days - months).astype(int)) <= 5 else None
    if step.unit == "opening":
        mask, slots = step.details
        fits = np.isin(seconds, slots).all() if slots else np.ptp(seconds) <= 3 * HOUR
        if not (fits and np.is_busday(days, mask).all()):
            return None
        opened = np.busday_count(days[0], days, mask)
        return opened * (len(slots) or 1) + np.searchsorted(slots, seconds)
    offset = _offset(step)
    grid = index if index.freq == offset else pd.date_range(index[0], index[-1], freq=offset)
    rows = grid.get_indexer(index)
    return step.size * rows if rows.min() >= 0 else None


def _numbers(index: Any) -> np.ndarray:
    """After the first, so that large whole numbers keep their detail."""
    if index.dtype.kind in "mM":
        return _seconds(index)
    values = index.to_numpy(index.dtype.type) if index.dtype.kind in "iuf" else index.asi8
    return (values - values[0]).astype(float)


def _seconds(index: Any) -> np.ndarray:
    index = index if index.dtype.kind in "mM" else index.to_timestamp()
    return (index - index[0]).to_numpy() / np.timedelta64(1, "s")


def _days(index: Any) -> tuple[np.ndarray, np.ndarray]:
    """Each time's date, and its seconds after midnight, by the clock on the wall."""
    local = index.tz_localize(None).to_numpy()
    days = local.astype("datetime64[D]")
    return days, (local - days) / np.timedelta64(1, "s")
