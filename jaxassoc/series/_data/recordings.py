"""Reading recordings as users hold them: lists, NumPy, JAX and data frames, with gaps."""

from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxassoc._core.columns import table_labels
from jaxassoc._core.inputs import ArrayLike, as_given, is_traced, shape_error
from jaxassoc.series._data import time_index
from jaxassoc.series._data.time_index import Placed, is_numbering, is_pandas
from jaxassoc.series._data.time_step import TimeStep

Names = tuple[str, ...] | None  # of a table's columns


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
    names: Names
    rows: Any  # where the user's rows are in `values`
    flat: bool  # whether the user's array was (time,)
    placed: Placed


def read_pair(
    y: ArrayLike,
    u: ArrayLike | None,
    outputs: Names = None,
    inputs: Names = None,
    step: TimeStep | None = None,
    steps: int = 0,
) -> tuple[Signal, Signal | None]:
    """Outputs and inputs whose row t is the same time, their columns in the order of the names."""
    y, u = _dated(y, outputs), _dated(u, inputs)
    at_y, at_u = time_index.place_together(y, u, step, steps)
    return _read(y, "y", outputs, at_y), None if u is None else _read(u, "u", inputs, at_u)


def read_signal(
    x: ArrayLike, name: str, names: Names, step: TimeStep | None = None, by_time: bool = True
) -> Signal:
    """One signal alone, its columns in the order of the names."""
    x = _dated(x, names)
    return _read(x, name, names, time_index.place_alone(x, name, step) if by_time else Placed())


def read_sample(x: ArrayLike, name: str, names: Names) -> Any:
    """One sample as an array () or (channels,). A DataFrame's row or a dict is matched by name."""
    if table_labels(x) is not None and len(x) == 1:
        x = read_signal(x, name, names, by_time=False).values[0]
    elif names is not None and is_pandas(x, "Series"):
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
    values = as_given(x, name)
    return values if isinstance(values, jax.Array) else np.asarray(values, np.float64)


def check_finite(values: Any, name: str) -> Any:
    """The values, unless one is infinite."""
    if not is_traced(values) and np.isinf(np.asarray(values)).any():
        raise ValueError(f"{name} holds infinity. Mark a missing or invalid sample with NaN.")
    return values


def _dated(x: Any, names: Names) -> Any:
    """A table's one column of times as its index, unless it has an index or must be read whole."""
    if (columns := table_labels(x)) is None:
        return x
    if not is_pandas(x, "DataFrame"):
        arrays = {column: x[column].to_numpy() for column in columns}
        if not any(array.dtype.kind in "mM" for array in arrays.values()):
            return x
        import pandas

        x = pandas.DataFrame(arrays)
    elif names is None or not is_numbering(x.index):
        return x
    times = [column for column, dtype in x.dtypes.items() if dtype.kind in "mM"]
    return x.set_index(times[0]) if len(times) == 1 else x


def _read(x: ArrayLike, name: str, names: Names, placed: Placed) -> Signal:
    if isinstance(x, Recordings):
        raise ValueError(f"{name} is Recordings, but must be one recording. Pass each in turn.")
    if (columns := table_labels(x)) is not None:
        names = names or tuple(map(str, columns))
        places = _places(columns, name, names)
        x = x.iloc[:, places] if is_pandas(x, "DataFrame") else x.select(list(names))
    values = as_numbers(x, name)
    if values.ndim not in (1, 2) or 0 in values.shape[1:]:
        remedy = "Pass several recordings as series.Recordings([...])."
        raise shape_error(name, values, "(time,) or (time, channels)", remedy)
    flat = values.ndim == 1
    values = values.reshape(-1, 1) if flat else values
    if (rows := placed.rows) is None:
        return Signal(values, names, slice(None), flat, placed)
    if isinstance(values, jax.Array):
        raise ValueError(f"{name} is a JAX array beside an index with gaps. Pass both as arrays.")
    spread = np.full((max(rows[-1] + 1, 0), values.shape[1]), np.nan)
    spread[rows[rows >= 0]] = values[rows >= 0]
    return Signal(spread, names, rows, flat, placed)


def _places(columns: Iterable[Any], name: str, names: tuple[str, ...]) -> list[int]:
    given = [str(column) for column in columns]
    if any(given.count(wanted) != 1 for wanted in names):
        raise ValueError(
            f"{name} has the columns {given}, but must have each of {list(dict.fromkeys(names))} "
            "once. Rename them, or pass an array to match by position."
        )
    return [given.index(wanted) for wanted in names]
