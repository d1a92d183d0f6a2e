"""Values as JSON nodes beside a table of arrays."""

import dataclasses
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxassoc._core.inputs import is_traced
from jaxassoc._files.classes import CLASSES, migrate

_NAMES = {container: name for name, container in CLASSES.items()}


class Unsupported(Exception):
    """A file is whole, but holds what this release or JAX's present mode cannot give back."""


def encode(value: Any, arrays: dict[str, np.ndarray], where: str) -> Any:
    """The node for `value`, whose arrays are added to `arrays`. `where` names it in errors."""

    def entry(array: np.ndarray) -> str:
        arrays[name := str(len(arrays))] = array
        return name

    kind = type(value)
    if value is None or kind in (bool, int, float, str):
        return value
    if kind in (tuple, list):
        return {kind.__name__: [encode(v, arrays, f"{where}[{i}]") for i, v in enumerate(value)]}
    if kind is dict:
        pairs = [[encode(a, arrays, f"{where}[{k!r}]") for a in (k, v)] for k, v in value.items()]
        return {"dict": pairs}
    if kind in _NAMES:
        names = getattr(kind, "_saved", getattr(kind, "_fields", None))
        names = names or [field.name for field in dataclasses.fields(kind)]
        fields = {name: getattr(value, name) for name in names}
        if "optimizer_state" in fields:
            fields["optimizer_state"] = _plain_state(fields["optimizer_state"])
        nodes = {name: encode(field, arrays, f"{where}.{name}") for name, field in fields.items()}
        return {"class": _NAMES[kind], "fields": nodes}
    if _is_optax_state(kind):
        nodes = {k: encode(v, arrays, f"{where}.{k}") for k, v in value._asdict().items()}
        return {"optax": [kind.__module__, kind.__name__], "fields": nodes}
    if is_traced(value):
        raise ValueError(f"{where} is traced, and has no value yet. Save outside jit and vmap.")
    if isinstance(value, jax.Array) and jnp.issubdtype(value.dtype, jax.dtypes.prng_key):
        bits = np.asarray(jax.random.key_data(value))
        return {"key": entry(bits), "impl": str(jax.random.key_impl(value))}
    if isinstance(value, jax.Array):
        array = np.asarray(value)
        held = array if array.dtype.isbuiltin == 1 else array.view(f"u{array.itemsize}")
        return {"jax": entry(held), "dtype": array.dtype.name}
    if (kind is np.ndarray or isinstance(value, np.generic)) and value.dtype.kind not in "OVT":
        return {"numpy" if kind is np.ndarray else "scalar": entry(np.asarray(value))}
    what = f"{kind.__name__} of {value.dtype}" if isinstance(value, np.ndarray) else kind.__name__
    raise ValueError(
        f"{where} is a {what}, but only jaxassoc's own containers, optax states, arrays, numbers "
        "and strings can be saved. Give an activation by name, text as a list or at a fixed width, "
        "and for other pytrees save jax.tree.leaves of them."
    )


def _is_optax_state(kind: Any) -> bool:
    named_tuple = isinstance(kind, type) and issubclass(kind, tuple) and hasattr(kind, "_fields")
    return named_tuple and kind.__module__.startswith("optax.")


def _plain_state(state: Any) -> Any:
    """An optimizer's state, with each container that no file can hold as the tuple of its parts."""
    parts, structure = jax.tree.flatten(state, is_leaf=lambda part: part is not state)
    kind = type(state)
    if state is None or jax.tree_util.all_leaves([state]):
        return state
    known = kind in (tuple, list, dict) or kind in _NAMES or _is_optax_state(kind)
    parts = [_plain_state(part) for part in parts]
    return jax.tree.unflatten(structure, parts) if known else tuple(parts)


def decode(node: Any, arrays: Mapping[str, np.ndarray], version: int) -> Any:
    """The value that a node of this format version stands for."""
    part = partial(decode, arrays=arrays, version=version)
    match node:
        case None | bool() | int() | float() | str():
            return node
        case {"tuple": items}:
            return tuple(map(part, items))
        case {"list": items}:
            return list(map(part, items))
        case {"dict": items}:
            return {part(key): part(value) for key, value in items}
        case {"class": name, "fields": fields}:
            name, fields = migrate(version, name, {k: part(item) for k, item in fields.items()})
            if name not in CLASSES:
                raise Unsupported(f"holds a {name!r}, which this release lacks. Upgrade jaxassoc.")
            return CLASSES[name](**fields)
        case {"optax": [module, name], "fields": fields}:
            # Only what is imported already is looked at. `train` takes a tuple just as well.
            kind: Any = getattr(sys.modules.get(module), "__dict__", {}).get(name)
            items = tuple(map(part, fields.values()))
            return kind(*items) if _is_optax_state(kind) and kind._fields == (*fields,) else items
        case {"key": entry, "impl": impl}:
            return jax.random.wrap_key_data(jnp.asarray(arrays[entry]), impl=impl)
        case {"jax": entry, "dtype": name}:
            array = arrays[entry].view(jnp.dtype(name))
            held = array.astype(jax.dtypes.canonicalize_dtype(array.dtype), copy=False)
            if held.dtype != array.dtype and (held.dtype.kind not in "iu" or (held != array).any()):
                raise Unsupported(
                    f"holds {name} arrays, which would be cut to 32 bits. "
                    'Call jax.config.update("jax_enable_x64", True) first.'
                )
            return jnp.asarray(held)
        case {"numpy": entry}:
            return arrays[entry]
        case {"scalar": entry}:
            return arrays[entry][()]
    raise ValueError(f"unknown node {node!r:.80}")
