"""Reading and checking the data, parameters and states that users give to temporal networks."""

from collections.abc import Sequence
from numbers import Number
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float, as_given, check_shape, is_traced, shape_error


def pad(recordings: Sequence[ArrayLike]) -> Any:
    """Stack recordings of unequal length, with NaN after the end of each.

    Arrays (time, ...) become floats (recordings, longest time, ...). NumPy's stay NumPy's.
    The networks are causal, so this changes no earlier output. It serves for targets too.

    Examples:
        >>> pad([[1, 2], [3]]).tolist()
        [[1.0, 2.0], [3.0, nan]]
    """
    arrays = [as_float(r, f"recordings[{i}]") for i, r in enumerate(recordings)]
    if not arrays:
        raise ValueError("recordings is empty, but must hold at least one array (time, channels).")
    for i, a in enumerate(arrays):
        if a.ndim == 0 or a.shape[1:] != arrays[0].shape[1:]:
            expected = f"like {arrays[0].shape} but for its length" if i else "(time, ...)"
            raise shape_error(f"recordings[{i}]", a, expected, "Put time first in each recording.")
    stacked = jnp if any(map(is_traced, arrays)) else np  # NumPy compiles nothing for a length
    longest, rest = max(map(len, arrays)), [(0, 0)] * (arrays[0].ndim - 1)
    padded = stacked.stack(
        [stacked.pad(a, [(0, longest - len(a)), *rest], constant_values=np.nan) for a in arrays]
    )
    return jnp.asarray(padded) if isinstance(arrays[0], jax.Array) else padded


def as_data(data: Any, name: str) -> Any:
    """An array, or a pytree of them, whose integers stay integers. Nested lists are one array."""

    def is_array(part: Any) -> bool:
        if type(part) not in (list, tuple):
            return False
        kinds = {(type(item), getattr(item, "shape", ())) for item in part}
        if all(issubclass(kind, Number) for kind, _ in kinds):
            return True
        alike = len({shape for _, shape in kinds}) == 1
        return type(part) is list and alike and not any(kind is dict for kind, _ in kinds)

    def convert(part: Any) -> Any:
        array = part if isinstance(part, jax.Array) else as_given(part, name)
        if jnp.issubdtype(array.dtype, jnp.inexact):
            return as_float(array, name)
        if isinstance(array, jax.Array):
            return array
        narrow = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
        return narrow if narrow is array or (narrow == array).all() else as_float(array, name)

    return jax.tree.map(convert, data, is_leaf=is_array)


def as_params(params: Any) -> Any:
    """A pytree of floating arrays."""
    for path, leaf in jax.tree.leaves_with_path(params):
        if callable(leaf):
            raise ValueError(
                f"params{jax.tree_util.keystr(path)} is a function, but must be an array. Pass the "
                "arrays of eqx.partition(model, eqx.is_inexact_array), and combine the two parts "
                "in the rule."
            )
    return jax.tree.map(lambda leaf: as_float(leaf, "params"), params)


def check_any_target(name: str, targets: Any) -> Any:
    """Refuse targets that are all NaN, or all the label −1. If they are traced, say whether not."""
    given: Any = not jax.tree.leaves(targets)
    for a in jax.tree.leaves(targets):
        given |= (a != -1 if jnp.issubdtype(a.dtype, np.signedinteger) else a == a).any()
    if not is_traced(given) and not given:
        raise ValueError(
            f"{name} are all NaN, or the label −1, which leaves no error and no gradient. "
            "Give at least one target, or None to a rule that takes none."
        )
    return given


def as_signal(x: ArrayLike, name: str) -> Array:
    """A signal of any number of channels, as floats."""
    x = as_float(x, name)
    check_signal(name, x, "channels")
    return x


def check_signal(name: str, x: Array, channels: int | str) -> None:
    """Refuse what is not a signal with this many channels, or for a word with any number."""
    remedy = f"Give a single channel its axis with {name}[..., None]."
    if isinstance(channels, int) and channels != 1:
        remedy = "Put time before channels, with one channel for each input of the network."
    check_shape(name, x, (..., "time", channels), remedy)


def check_sample(name: str, x: Array, channels: int) -> None:
    """Refuse what is not one sample with this many channels."""
    remedy = "Pass one sample, with its channels on the last axis even if there is only one."
    check_shape(name, x, (..., channels), remedy)


def check_targets(targets: Array, shape: tuple[int, ...]) -> None:
    """Refuse targets that are not shaped like the output, which would broadcast silently."""
    remedy = "Give one target for each output, with NaN wherever there is none."
    check_shape("targets", targets, shape, remedy)


def check_rows(targets: Any, shape: tuple[int, ...]) -> None:
    """Refuse targets, of any loss, that do not have a row for each sample of this (..., time)."""
    for leaf in jax.tree.leaves(targets):
        if leaf.shape[: len(shape)] != shape:
            expected = f"({', '.join(map(str, shape))}, ...)"
            raise shape_error("targets", leaf, expected, "Give one for each sample.")


def check_state(state: Any, expected: Any, source: str) -> None:
    """Refuse a state whose arrays are not shaped like the expected ones."""
    got, wanted = ([jnp.shape(a) for a in jax.tree.leaves(tree)] for tree in (state, expected))
    if got != wanted:
        raise ValueError(
            f"state has shapes {got}, but must have {wanted}. Start from {source}, "
            "or pass the state that the last call returned."
        )
