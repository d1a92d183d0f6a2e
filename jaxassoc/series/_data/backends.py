"""One formula for host data, in NumPy and float64, and for JAX arrays, in one compiled call."""

from collections.abc import Callable
from functools import wraps
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxassoc._core.jax import jit


def on_device(*trees: Any) -> bool:
    """Whether any of the arrays is JAX's, so that the result must be too."""
    leaves = jax.tree.leaves(trees)
    return any(type(a) is not np.ndarray and isinstance(a, jax.Array) for a in leaves)


def cast(tree: Any, dtype: Any) -> Any:
    """With every array of floats in this dtype."""
    return jax.tree.map(lambda a: a.astype(dtype) if a.dtype.kind == "f" else a, tree)


def numpy_or_jax(*static: str) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Fill in a first argument `xp`: NumPy, or `jax.numpy` under `jit` if any array is JAX's."""

    def decorate(function: Callable[..., Any]) -> Callable[..., Any]:
        compiled = jit("xp", *static)(function)

        @wraps(function)
        def either(*arguments: Any) -> Any:
            return compiled(jnp, *arguments) if on_device(arguments) else function(np, *arguments)

        return either

    return decorate
