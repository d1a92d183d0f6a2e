"""Reading recordings as users hold them: lists, NumPy, JAX and pandas, with gaps."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_array, is_traced, shape_error
from jaxassoc.series._data.time_index import is_pandas, rows_alone, rows_together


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
    y_rows, u_rows = rows_together(y, u)
    return _read(y, "y", outputs, y_rows), None if u is None else _read(u, "u", inputs, u_rows)


def read_signal(
    x: ArrayLike, name: str, names: tuple[str, ...] | None, by_time: bool = True
) -> Signal:
    """One signal alone, its columns in the order of the names."""
    return _read(x, name, names, rows_alone(x, name) if by_time else None)


def read_sample(x: ArrayLike, name: str, names: tuple[str, ...] | None) -> Any:
    """One sample as an array () or (channels,). A DataFrame's row or a dict is matched by name."""
    if names is not None and is_pandas(x, "Series"):
        x = x.to_numpy(object, na_value=np.nan)[_places(x.index.tolist(), name, names)]
    elif names is not None and isinstance(x, Mapping):
        items = list(x.values())
        x = [items[place] for place in _places(x, name, names)]
    values = as_numbers(x, name)
    if values.ndim > 1:
        raise shape_error(name, values, "a number or (channels,)", "Pass one sample at a time.")
    return values


def as_numbers(x: ArrayLike, name: str) -> Any:
    """A JAX array as it is, and anything else as NumPy float64, with NaN for what is missing."""
    if isinstance(x, float) or (type(x) is np.ndarray and x.dtype == np.float64):
        return np.asarray(x)  # the checks below would take a tenth of a streaming step
    if is_pandas(x, "Series", "DataFrame"):
        kinds = {dtype.kind for dtype in (x.dtypes if x.ndim == 2 else [x.dtype])}
        if kinds & set("mM"):
            raise ValueError(f"{name} holds times. Make them the index, with .set_index(column).")
        x = x.to_numpy(None if kinds & set("Oc") else float, na_value=np.nan)
    values = as_array(x, name)
    if isinstance(values, jax.Array):
        return values
    # Converted from x again, since as_array rounds large whole numbers to float32.
    if isinstance(x, list | tuple | np.ma.MaskedArray):
        return np.ma.filled(np.ma.asarray(x).astype(np.float64), np.nan)
    return np.asarray(x, np.float64)


def check_finite(values: Any, name: str) -> Any:
    """The values, unless one is infinite."""
    if not is_traced(values) and np.isinf(np.asarray(values)).any():
        raise ValueError(f"{name} holds infinity. Mark a missing or invalid sample with NaN.")
    return values


def _read(x: ArrayLike, name: str, names: tuple[str, ...] | None, rows: Any) -> Signal:
    if isinstance(x, Recordings):
        raise ValueError(f"{name} is Recordings, but must be one recording. Pass each in turn.")
    if is_pandas(x, "DataFrame"):
        names = names or tuple(map(str, x.columns))
        x = x.iloc[:, _places(x.columns, name, names)]
    values = as_numbers(x, name)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        remedy = "Pass several recordings as series.Recordings([...])."
        raise shape_error(name, values, "(time,) or (time, channels)", remedy)
    flat = values.ndim == 1
    values = values.reshape(-1, 1) if flat else values
    if rows is None:
        return Signal(values, names, slice(None), flat)
    spread = np.full((max(rows[-1] + 1, 0), values.shape[1]), np.nan)
    spread[rows[rows >= 0]] = values[rows >= 0]
    return Signal(spread, names, rows, flat)


def _places(columns: Iterable[Any], name: str, names: tuple[str, ...]) -> list[int]:
    given = [str(column) for column in columns]
    if any(given.count(wanted) != 1 for wanted in names):
        raise ValueError(
            f"{name} has the columns {given}, but must have each of {list(dict.fromkeys(names))} "
            "once. Rename them, or pass an array to match by position."
        )
    return [given.index(wanted) for wanted in names]
