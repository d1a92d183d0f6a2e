"""Reading recordings as users hold them: lists, NumPy, JAX and pandas, with gaps."""

import sys
from collections.abc import Iterable
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxassoc._inputs import ArrayLike, as_array, is_traced, shape_error

MOST_GAPS_PER_ROW = 10


class Recordings(tuple):
    """Several recordings of one system, of any lengths. A plain list is always one recording.

    Examples:
        >>> len(Recordings([[1.0, 2.0, 3.0], [4.0, 5.0]]))
        2
    """

    def __new__(cls, recordings: Iterable[ArrayLike]) -> "Recordings":
        """Keep each item as one recording."""
        return super().__new__(cls, recordings)


class Signal(NamedTuple):
    """One signal as an array (time, channels), with a row of NaN for each missing time."""

    values: Any
    names: tuple[str, ...] | None  # of a DataFrame's columns
    rows: Any  # where the user's rows are in `values`
    flat: bool  # whether the user's array was (time,)


def read_pair(
    y: ArrayLike,
    u: ArrayLike | None,
    outputs: tuple[str, ...] | None = None,
    inputs: tuple[str, ...] | None = None,
) -> tuple[Signal, Signal | None]:
    """Outputs and inputs whose row t is the same time, their columns in the order of the names."""
    y_rows, u_rows = _rows_in_time(y, u)
    return _read(y, "y", outputs, y_rows), None if u is None else _read(u, "u", inputs, u_rows)


def read_signal(
    x: ArrayLike, name: str, names: tuple[str, ...] | None, by_time: bool = True
) -> Signal:
    """One signal alone, its columns in the order of the names."""
    return _read(x, name, names, _steps(_time_index(x, name), name) if by_time else None)


def read_sample(x: ArrayLike, name: str, names: tuple[str, ...] | None) -> Any:
    """One sample as an array () or (channels,). A row of a DataFrame is matched by name."""
    if names is not None and _is_pandas(x, "Series"):
        x = _columns(x.to_frame().T, name, names).iloc[0]
    values = as_numbers(x, name)
    if values.ndim > 1:
        raise shape_error(name, values, "a number or (channels,)", "Pass one sample at a time.")
    return values


def as_numbers(x: ArrayLike, name: str) -> Any:
    """A JAX array as it is, and anything else as NumPy float64, with NaN for what is missing."""
    if _is_pandas(x, "Series", "DataFrame"):
        kinds = {dtype.kind for dtype in (x.dtypes if x.ndim == 2 else [x.dtype])}
        if kinds & set("mM"):
            raise ValueError(f"{name} holds times. Make them the index, with .set_index(column).")
        x = x.to_numpy(None if kinds & set("Oc") else float, na_value=np.nan)
    values = as_array(x, name)
    if not isinstance(values, jax.Array):
        # Converted from x again, since as_array rounds large whole numbers to float32.
        values = np.ma.filled(np.ma.asarray(x).astype(np.float64), np.nan)
    return values


def check_finite(values: Any, name: str) -> Any:
    """The values, unless one is infinite."""
    if not is_traced(values) and np.isinf(np.asarray(values)).any():
        raise ValueError(f"{name} holds infinity. Mark a missing or invalid sample with NaN.")
    return values


def _read(x: ArrayLike, name: str, names: tuple[str, ...] | None, rows: Any) -> Signal:
    if isinstance(x, Recordings):
        raise ValueError(f"{name} is Recordings, but must be one recording. Pass each in turn.")
    if _is_pandas(x, "DataFrame"):
        names = names or tuple(map(str, x.columns))
        x = _columns(x, name, names)
    values = as_numbers(x, name)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        remedy = "Pass several recordings as series.Recordings([...])."
        raise shape_error(name, values, "(time,) or (time, channels)", remedy)
    flat = values.ndim == 1
    values = values[:, None] if flat else values
    if rows is None:
        return Signal(values, names, slice(None), flat)
    spread = np.full((max(rows[-1] + 1, 0), values.shape[1]), np.nan)
    spread[rows[rows >= 0]] = values[rows >= 0]
    return Signal(spread, names, rows, flat)


def _is_pandas(x: Any, *kinds: str) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(x, tuple(getattr(pandas, kind) for kind in kinds))


def _columns(frame: Any, name: str, names: tuple[str, ...]) -> Any:
    given = [str(column) for column in frame.columns]
    if any(given.count(wanted) != 1 for wanted in names):
        raise ValueError(
            f"{name} has the columns {given}, but must have each of {list(dict.fromkeys(names))} "
            "once. Rename them, or pass an array to match by position."
        )
    return frame.iloc[:, [given.index(wanted) for wanted in names]]


def _rows_in_time(y: ArrayLike, u: ArrayLike | None) -> tuple[Any, Any]:
    """For y and u, each row's number of time steps after y's first. None means in a row."""
    y_index, u_index = _time_index(y, "y"), _time_index(u, "u")
    if y_index is None or u_index is None:
        return _steps(y_index, "y"), _steps(u_index, "u")
    if _clock(y_index) != _clock(u_index):
        if _is_pandas(y_index, "RangeIndex") or _is_pandas(u_index, "RangeIndex"):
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
            f"{y_index[0]} to {y_index[-1]}. Pass arrays to match the rows by position."
        )
    return y_rows - y_rows[0], u_rows - y_rows[0]


def _clock(index: Any) -> str:
    if getattr(index, "tz", None) is not None:
        return "time zone"
    return "number" if index.dtype.kind in "iuf" else type(index).__name__


def _time_index(x: ArrayLike, name: str) -> Any:
    """The index of a pandas object, where it holds times or numbers rather than labels."""
    if not _is_pandas(x, "Series", "DataFrame") or len(x) == 0:
        return None
    index = x.index
    if index.inferred_type in ("date", "datetime"):
        index = sys.modules["pandas"].to_datetime(index)
    if index.dtype.kind not in "iufmM" and not _is_pandas(index, "PeriodIndex"):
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
