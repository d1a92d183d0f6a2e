"""Placing the rows of y and u on one regular grid of time. pandas is used only if it is given."""

import re
import sys
import warnings
from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.inputs import ArrayLike
from jaxassoc.series._data.time_step import TimeStep, following, place

DATE = re.compile(r"\d{4}\D+\d|\d+\W\w+\W+\d{2}|[A-Za-z]{3}\W+\d{4}|^(19|20)\d\d(\d{4})?$")
"""Text that may be a date."""
CODES = (
    (r"(19|20)\d{6}", "", "%Y%m%d"),
    (r"(19|20)\d{4}", "", "%Y%m"),
    (r"(19|20)\d\d(\W?W)?\d\d", "1", "%G%V%u"),
)
"""Days, months and weeks such as 20240131, 202401, 202452 and 2024-W52, which count unevenly."""


class Placed(NamedTuple):
    """Where a signal's rows are in time."""

    rows: Any = None  # each row's steps after y's first, or None if in a row
    index: Any = None
    step: TimeStep | None = None

    def following(self, count: int) -> Any:
        """The times after the last row, if there is an index with a step."""
        return None if self.step is None else following(self.step, self.index, count)


def is_pandas(x: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(x, tuple(getattr(pandas, kind) for kind in kinds))


def is_numbering(index: Any) -> bool:
    """Whether an index only counts the rows, as pandas' default does."""
    return is_pandas(index, "RangeIndex") and index.step == 1


def place_alone(x: ArrayLike, name: str, fitted: TimeStep | None = None) -> Placed:
    """One signal, at the model's time step if it has one."""
    return _placed(_time_index(x, name), name, fitted)


def place_together(
    y: ArrayLike, u: ArrayLike | None, fitted: TimeStep | None, steps: int
) -> tuple[Placed, Placed]:
    """Outputs, and inputs that go on for so many steps more."""
    y_index, u_index = _time_index(y, "y"), _time_index(u, "u")
    if y_index is None or u_index is None or _kind(y_index) != _kind(u_index):
        if not any(index is None or is_numbering(index) for index in (y_index, u_index)):
            raise ValueError(
                f"y has an index of {y_index.dtype}, but u has one of {u_index.dtype}. "
                "Give them one kind of index, or pass arrays to match the rows by position."
            )
        if y_index is None and u_index is None:
            _check_labels(y, u)
        at_y, at_u = _placed(y_index, "y", fitted), _placed(u_index, "u", fitted)
        return _by_position(y, u, at_y, at_u, steps)
    if _kind(y_index) == "time zone":
        u_index = u_index.tz_convert(y_index.tz)
    both = u_index if y_index.isin(u_index).all() else y_index.union(u_index)
    rows, _, step = _placed(both, "y with u", fitted)
    y_rows, u_rows = rows[both.get_indexer(y_index)], rows[both.get_indexer(u_index)]
    if u_rows[0] > y_rows[-1] or u_rows[-1] < y_rows[0]:
        raise ValueError(
            f"u runs from {u_index[0]} to {u_index[-1]}, but must cover the times of y, "
            f"{y_index[0]} to {y_index[-1]}. Give the inputs of those times too, or pass arrays to "
            "match the rows by position."
        )
    return Placed(y_rows - y_rows[0], y_index, step), Placed(u_rows - y_rows[0], u_index, step)


def _placed(index: Any, name: str, fitted: TimeStep | None) -> Placed:
    if index is None:
        return Placed()
    if is_numbering(index):
        return Placed(np.arange(len(index)), index, TimeStep("number", 1))
    rows, step = place(index, name, fitted)
    return Placed(rows, index, step)


def _by_position(y: Any, u: Any, at_y: Placed, at_u: Placed, steps: int) -> tuple[Placed, Placed]:
    """If times are missing from one, the other has a row either for each row or for each time."""
    for name, dated, other, more in ("y", at_y, u, steps), ("u", at_u, y, -steps):
        rows = dated.rows
        if u is None or rows is None or rows[-1] < len(rows):
            continue
        given = len(other) - more
        if given == len(rows):
            rows = np.r_[rows, rows[-1] + 1 + np.arange(steps)][: len(other)]
            return (at_y, Placed(rows)) if name == "y" else (Placed(rows), at_u)
        if given != rows[-1] + 1 and (name == "y" or rows[:given][-1] >= given):
            raise ValueError(
                f"The index of {name} has {len(rows)} rows for {rows[-1] + 1} times, and the other "
                f"signal has {len(other)} rows with no times, so they cannot be matched. Give both "
                "the index."
            )
    return at_y, at_u


def _check_labels(y: Any, u: Any) -> None:
    if all(is_pandas(x, "Series", "DataFrame") for x in (y, u)):
        labels = u.index[: len(y)]
        if not labels.equals(y.index[: len(u)]) and u.index.isin(y.index).any():
            raise ValueError(
                "y and u have their labels in different orders, and labels are no times. Put the "
                "rows of both in the order of time, or give them an index of dates or numbers."
            )


def _kind(index: Any) -> str:
    if getattr(index, "tz", None) is not None:
        return "time zone"
    return "number" if index.dtype.kind in "iuf" else type(index).__name__


def _time_index(x: ArrayLike, name: str) -> Any:
    """The index of a pandas object, where it holds times or numbers rather than labels."""
    if not is_pandas(x, "Series", "DataFrame") or len(x) == 0:
        return None
    levels = [_as_times(x.index.get_level_values(k)) for k in range(x.index.nlevels)]
    alone = len(levels) == 1  # beside others, a level of numbers is only a label
    levels = [k for k in levels if k is not None and (alone or k.dtype.kind not in "iuf")]
    if not levels:
        return None
    if not (levels[0].is_monotonic_increasing and levels[0].is_unique):
        raise ValueError(
            f"The index of {name} repeats or goes back, but must rise. Make it dates or numbers, "
            "use .sort_index() and merge repeated times; pass several series as "
            "series.Recordings([...]); or pass .to_numpy() if the rows are in order as they are."
        )
    return levels[0]


def _as_times(index: Any) -> Any:
    """An index of numbers, or of pandas' own kinds of time, or None."""
    pandas = sys.modules["pandas"]
    for code, suffix, form in () if is_pandas(index, "RangeIndex") else CODES:
        if re.fullmatch(code, str(index[0])):
            text = index.astype(str).str.replace(r"\W|W", "", regex=True) + suffix
            if not (dates := pandas.to_datetime(text, format=form, errors="coerce")).hasnans:
                return dates
    if index.dtype.kind in "iuf" or is_pandas(index, "DatetimeIndex", "PeriodIndex"):
        return index
    if index.dtype.kind == "m" or index.inferred_type == "timedelta":
        return pandas.TimedeltaIndex(index)
    if index.dtype.kind == "M" or index.inferred_type in ("date", "datetime"):
        return pandas.DatetimeIndex(index.tolist(), name=index.name)
    if re.fullmatch(r"[A-Za-z]{3}-\d\d", str(index[0])):  # Jan-20, as spreadsheets write a month
        months = pandas.to_datetime(index.astype(str), format="%b-%y", errors="coerce")
        if not months.hasnans and index[0][:3] != str(index[min(1, len(index) - 1)])[:3]:
            return months
    if not (isinstance(index[0], str) and DATE.search(index[0])):
        return None
    zoned = bool(re.search(r"\d:\d\d.*[+-]\d\d", index[0]))  # its offset may change in summer
    with warnings.catch_warnings(action="ignore"):  # pandas warns wherever it guesses a format
        readings = [
            pandas.to_datetime(index.astype(str), errors="coerce", dayfirst=first, utc=zoned)
            for first in ([False] if re.match(r"\d{4}", index[0]) else [False, True])
        ]
    return max((times for times in readings if not times.hasnans), key=_evenness, default=None)


def _evenness(times: Any) -> float:
    """01/02 and 01/03 are a day apart or a month: the reading that rises more evenly is right."""
    gaps = np.diff(times.asi8)
    return gaps.min() / max(np.abs(gaps).max(), 1) if len(gaps) else 1
