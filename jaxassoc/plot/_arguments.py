"""Reading what there is to draw."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from jaxassoc._core.inputs import ArrayLike, as_array, is_traced


def on_host(x: ArrayLike, name: str) -> np.ndarray:
    """`x` as NumPy float64, with at least one value."""
    array = as_array(x, name)
    if is_traced(array):
        raise ValueError(f"{name} is traced, so has no values to draw. Plot outside jit and vmap.")
    if array.size == 0:
        raise ValueError(f"{name} has shape {array.shape}, so there is nothing to draw.")
    return np.array(array, float)


def named(results: Any, name: str, kind: type = object, maker: str = "") -> list[tuple[Any, Any]]:
    """One result with no label, or each result of a dict with its key as the label."""
    pairs = list(results.items()) if (keyed := isinstance(results, Mapping)) else [(None, results)]
    if not pairs:
        raise ValueError(f"{name} is an empty dict, so there is nothing to draw.")
    for _, result in pairs:
        check_result(name, result, kind, maker)
    return [(str(label) if keyed else None, result) for label, result in pairs]


def check_result(name: str, result: Any, kind: type, maker: str) -> None:
    """Refuse what is not the result of the function `maker`."""
    if not isinstance(result, kind):
        raise ValueError(f"{name} is a {type(result).__name__}, but must be a result of {maker}.")
