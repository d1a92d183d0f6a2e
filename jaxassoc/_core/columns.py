"""Matching the columns of data frames by name."""

from typing import Any

import numpy as np
from jax import Array

from jaxassoc._core.inputs import as_given

Columns = tuple[str, ...]


def columns_of(x: Any) -> Columns:
    """The names of a frame's columns, or of the entries of one of its rows, if they all differ."""
    if isinstance(x, np.ndarray | Array):
        return ()
    names = tuple(map(str, getattr(x, "columns", x.index if hasattr(x, "iloc") else ())))
    return names if len(set(names)) == len(names) else ()


def in_order(x: Any, columns: Columns, name: str, beside: Any = None) -> Any:
    """`x` with these columns in this order. Without names, it has those of what it is `beside`.

    Numbers that do not match, and names of which none does, go by position.
    """
    if not columns or x is None or (given := columns_of(x) or columns_of(beside)) in ((), columns):
        return x
    places = {column: place for place, column in enumerate(given)}
    if missing := [column for column in columns if column not in places]:
        if all(column.isdigit() or column not in places for column in columns):
            return x
        raise ValueError(f"{name} lacks the columns {missing[:5]}. Add them, or give an array.")
    order = [places[column] for column in columns]
    if columns_of(x):
        return x.iloc[..., order] if hasattr(x, "iloc") else x[list(columns)]
    x = as_given(x, name)
    return x[..., np.array(order)] if x.shape[-1:] == (len(given),) else x
