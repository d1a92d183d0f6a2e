"""Placing the rows of pandas objects on a regular grid of time. pandas is never imported here."""

import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike

MOST_GAPS_PER_ROW = 10


def is_pandas(x: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(x, tuple(getattr(pandas, kind) for kind in kinds))


def rows_alone(x: ArrayLike, name: str) -> np.ndarray | None:
    """Each row's number of time steps after the first. None means in a row."""
    return _steps(_time_index(x, name), name)


def rows_together(y: ArrayLike, u: ArrayLike | None) -> tuple[Any, Any]:
    """For y and u, each row's number of time steps after y's first. None means in a row."""
    y_index, u_index = _time_index(y, "y"), _time_index(u, "u")
    if y_index is None or u_index is None:
        return _steps(y_index, "y"), _steps(u_index, "u")
    if _clock(y_index) != _clock(u_index):
        if is_pandas(y_index, "RangeIndex") or is_pandas(u_index, "RangeIndex"):
            return _steps(y_index, "y"), _steps(u_index, "u")
        raise ValueError(
            f"y has an index of {y_index.dtype}, but u has one of {u_index.dtype}. "
            "Give them one kind of index, or pass arrays to match the rows by position."
        )
    if _clock(y_index) == "time zone":
        u_index = u_index.tz_convert(y_index.tz)
    both = y_index.union(u_index)
    steps = _steps(both, "y with u")
    y_rows, u_rows = steps[both.get_indexer(y_index)], steps[both.get_indexer(u_index)]
    if u_rows[0] > y_rows[-1] or u_rows[-1] < y_rows[0]:
        raise ValueError(
            f"u runs from {u_index[0]} to {u_index[-1]}, but must cover the times of y, "
            f"{y_index[0]} to {y_index[-1]}. Give the inputs of those times too, or pass arrays to "
            "match the rows by position."
        )
    return y_rows - y_rows[0], u_rows - y_rows[0]


def _clock(index: Any) -> str:
    if getattr(index, "tz", None) is not None:
        return "time zone"
    return "number" if index.dtype.kind in "iuf" else type(index).__name__


def _time_index(x: ArrayLike, name: str) -> Any:
    """The index of a pandas object, where it holds times or numbers rather than labels."""
    if not is_pandas(x, "Series", "DataFrame") or len(x) == 0:
        return None
    index = x.index
    if index.inferred_type in ("date", "datetime"):
        index = sys.modules["pandas"].to_datetime(index)
    if index.dtype.kind not in "iufmM" and not is_pandas(index, "PeriodIndex"):
        return None
    if not (index.is_monotonic_increasing and index.is_unique):
        raise ValueError(
            f"The index of {name} repeats or goes back, but must rise. Use .sort_index() and merge "
            "repeated times, or pass .to_numpy() if the rows are in order as they are."
        )
    return index


def _steps(index: Any, name: str) -> Any:
    """Each time's place on the regular grid that leaves the fewest gaps."""
    if index is None or len(index) == 1:
        return None if index is None else np.zeros(1, int)
    grids = [grid for ticks in _ticks(index) if (grid := _on_grid(ticks)) is not None]
    if not grids:
        raise ValueError(
            f"The index of {name} is irregular, but its times must lie on a regular grid. "
            "Put them on one with .resample(step).mean(), or pass .to_numpy() to ignore them."
        )
    return min(grids, key=lambda grid: grid[-1])


def _ticks(index: Any) -> Iterable[np.ndarray]:
    """The times as numbers, by each clock and calendar in which their steps may be equal."""
    yield index.to_numpy(float) if index.dtype.kind in "iuf" else index.asi8
    if index.dtype.kind != "M":
        return
    local = index.tz_localize(None)
    yield local.asi8
    days = local.to_numpy().astype("datetime64[D]")
    months = days.astype("datetime64[M]")
    if np.ptp((days - months).astype(int)) <= 5:  # month ends, first working days and the like
        yield months.astype(int)
    if np.is_busday(days).all():
        yield np.busday_count(days[0], days)


def _on_grid(ticks: np.ndarray) -> np.ndarray | None:
    gaps = np.diff(ticks).astype(float)
    if gaps.min() <= 0:
        return None
    steps = gaps / np.median(gaps[gaps < 1.5 * gaps.min()])
    whole = np.round(steps)
    if np.abs(steps - whole).max() > 0.02 or whole.sum() > MOST_GAPS_PER_ROW * len(ticks):
        return None
    return np.concatenate([[0], np.cumsum(whole)]).astype(int)
