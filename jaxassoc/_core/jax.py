"""JAX's own tools, with the settings that this library needs everywhere."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxassoc._core.programs import bounded_jit
from jaxassoc._core.sharding import auto_sharded

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

# By default a float32 product runs in TF32 on GPUs and in bfloat16 on TPUs.
einsum = partial(jnp.einsum, precision=lax.Precision.HIGHEST)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, at full precision on every device."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def per_device(function: Callable[[T], Any], *, cpu: T, accelerator: T) -> Any:
    """`function(setting)`, with the setting of the device on which the work runs.

    A setting changes speed alone: a CPU wants work to fit its cache, and others want few steps.
    Both calls are traced, and must give the same shapes, but only one is compiled.
    """
    if cpu == accelerator:
        return function(cpu)
    return lax.platform_dependent(cpu=lambda: function(cpu), default=lambda: function(accelerator))


@custom_vmap
def everywhere(flags: Array) -> Array:
    """Whether all the flags are true, across the lanes of a `vmap` too.

    On a flag that differs between lanes, `lax.cond` would run both branches, and copy every operand
    for each lane.
    """
    return flags.all()


@everywhere.def_vmap
def _everywhere_in_lanes(lanes: int, batched: list[bool], flags: Array) -> tuple[Array, bool]:
    return everywhere(flags), False


def afresh(function: F) -> F:
    """A function as a static argument, which is traced anew unless it is ours or already jitted.

    A user's function may read variables that have changed since `jit` last saw it.
    """
    return function if _is_settled(function) else cast(F, partial(function))


def _is_settled(function: Any) -> bool:
    if isinstance(function, partial):
        parts = function.func, *function.args, *function.keywords.values()
        return all(_is_settled(part) for part in parts if callable(part))
    ours = (getattr(function, "__module__", None) or "").startswith("jaxassoc.")
    return ours or hasattr(function, "lower")


def jit(*static: str, summed: bool = False, tuned: bool = True) -> Callable[[F], F]:
    """`jax.jit` with the named static arguments, for any mesh, and visible to type checkers.

    `summed` says that the results are sums over any axes that are split over devices. Without
    `tuned`, a GPU takes its products from cuBLAS. XLA would otherwise compile dozens of kernels of
    its own for each shape, which takes a second or more, and pays only where products are small.
    """

    def decorate(function: F) -> F:
        function = auto_sharded(function, static, summed)
        usual = bounded_jit(function, static)
        if tuned:
            return cast(F, usual)
        options = {"xla_gpu_enable_triton_gemm": False}
        quick = bounded_jit(function, static, compiler_options=options)

        @wraps(function)
        def either(*args: Any, **kwargs: Any) -> Any:
            if jax.default_backend() == "gpu":
                # JAX refuses options inside another jit, and XLA those that it no longer has.
                with suppress(ValueError, jax.errors.JaxRuntimeError):
                    return quick(*args, **kwargs)
            return usual(*args, **kwargs)

        return cast(F, either)

    return decorate
