"""JAX's own tools, with the settings that this library needs everywhere."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array, lax

F = TypeVar("F", bound=Callable[..., Any])

# By default a float32 product runs in TF32 on GPUs and in bfloat16 on TPUs.
einsum = partial(jnp.einsum, precision=lax.Precision.HIGHEST)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, at full precision on every device."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def is_spread(x: Array) -> bool:
    """Whether `x` lives on several devices, and is not just one shard inside `shard_map`."""
    mesh = jax.typeof(x).sharding.mesh
    return mesh.size > 1 and not mesh.are_all_axes_manual


def jit(*static: str) -> Callable[[F], F]:
    """`jax.jit` with the named static arguments, keeping the signature visible to type checkers."""

    def decorate(function: F) -> F:
        return cast(F, jax.jit(function, static_argnames=static))

    return decorate
