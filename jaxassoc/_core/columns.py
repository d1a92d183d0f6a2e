"""Matching the columns of data frames by name."""

from typing import Any

import numpy as np
from jax import Array

from jaxassoc._core.inputs import as_given

Columns = tuple[str, ...]


def table_labels(x: Any) -> list[Any] | None:
    """Those of the columns of a pandas, polars or Arrow table."""
    found = (getattr(x, key) for key in ("column_names", "columns") if hasattr(type(x), key))
    return next(map(list, found), None)


def columns_of(x: Any) -> Columns:
    """The names of a table's columns, or of the entries of one of its rows, if they all differ."""
    names = tuple(map(str, _labels(x)))
    return names if len(set(names)) == len(names) else ()


def in_order(x: Any, columns: Columns, name: str, beside: Any = None) -> Any:
    """`x` with these columns in this order. Without names, it has those of what it is `beside`."""
    if not columns or x is None:
        return x
    if order := _places(x, columns, name):
        return x.iloc[..., order] if hasattr(x, "iloc") else x.select(list(columns))
    if not (order := _places(beside, columns, name)):
        return x
    x = as_given(x, name)
    return x[..., np.array(order)] if x.shape[-1:] == (len(columns_of(beside)),) else x


def pair_in_order(patterns: Any, targets: Any, columns: Columns) -> tuple[Any, Any]:
    """Targets that have the very columns of their patterns move with them."""
    if columns and columns_of(targets) == columns_of(patterns):
        targets = in_order(targets, columns, "targets")
    return in_order(patterns, columns, "patterns"), targets


def _labels(x: Any) -> list[Any]:
    if isinstance(x, np.ndarray | Array):
        return []
    return table_labels(x) or (list(x.index) if hasattr(x, "iloc") and x.ndim == 1 else [])


def _places(x: Any, columns: Columns, name: str) -> list[int]:
    """Where `x` has each column. Numbers and dates may only count, so all or none match."""
    places = {column: place for place, column in enumerate(columns_of(x))}
    words = all(isinstance(label, str) for label in _labels(x)) and not "".join(places).isdigit()
    if places.keys() != set(columns) and not (places and words and not "".join(columns).isdigit()):
        return []
    if missing := [column for column in columns if column not in places]:
        raise ValueError(f"{name} lacks the columns {missing[:5]}. Add them, or give an array.")
    return [places[column] for column in columns]
