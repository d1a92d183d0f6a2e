"""JAX's own tools, with the settings that this library needs everywhere."""

import dataclasses
import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import partial, wraps
from typing import Any, TypeVar, cast, dataclass_transform

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import custom_vmap

from jaxassoc._core.programs import bounded_jit
from jaxassoc._core.sharding import auto_sharded

T = TypeVar("T")
F = TypeVar("F", bound=Callable[..., Any])

UNTUNED = {"xla_gpu_enable_triton_gemm": False}

# By default a float32 product runs in TF32 on GPUs and in bfloat16 on TPUs.
einsum = partial(jnp.einsum, precision=lax.Precision.HIGHEST)


def matmul(a: Array, b: Array) -> Array:
    """`a @ b`, at full precision on every device."""
    return jnp.matmul(a, b, precision=lax.Precision.HIGHEST)


def static(default: Any = dataclasses.MISSING) -> Any:
    """A field of a `pytree` that is a setting, and so is not traced."""
    return dataclasses.field(default=default, metadata={"static": True})


@dataclass_transform(eq_default=False, field_specifiers=(static,))
def pytree(cls: type[T]) -> type[T]:
    """A frozen dataclass that JAX sees into. It keeps any `repr` that it inherits."""
    frozen = dataclasses.dataclass(frozen=True, eq=False, repr=cls.__repr__ is object.__repr__)
    return jax.tree_util.register_dataclass(frozen(cls))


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


def jit(
    *static: str, summed: bool = False, tuned: Any = True, **readers: Callable[[Any, str], Any]
) -> Callable[[F], F]:
    """`jax.jit` with the named static arguments, for any mesh, and visible to type checkers.

    An argument that has one of the `readers` first goes through `reader(value, name)`, in Python,
    unless it is an optional None. `summed` says that the results are sums over any axes that are
    split over devices. Unless `tuned`, which may be a test of the arguments, a GPU takes its
    products from cuBLAS. XLA would otherwise compile dozens of kernels of its own for each shape,
    which takes a second or more, and pays only where products are small.
    """

    def decorate(function: F) -> F:
        parameters = inspect.signature(function).parameters
        places = [(k, name) for k, name in enumerate(parameters) if name in readers]
        function = auto_sharded(function, static, summed)
        usual = bounded_jit(function, static)
        if tuned is True and not readers:
            return cast(F, usual)
        quick = bounded_jit(function, static, compiler_options=UNTUNED)

        def read(value: Any, name: str) -> Any:
            unset = value is None and parameters[name].default is None
            return None if unset else readers[name](value, name)

        @wraps(function)
        def called(*given: Any, **kwargs: Any) -> Any:
            args = list(given)
            for place, name in places:
                if place < len(args):
                    args[place] = read(args[place], name)
                elif name in kwargs:
                    kwargs[name] = read(kwargs[name], name)
            if not (tuned(*args) if callable(tuned) else tuned) and jax.default_backend() == "gpu":
                # JAX refuses options inside another jit, and XLA those that it no longer has.
                with suppress(ValueError, jax.errors.JaxRuntimeError):
                    return quick(*args, **kwargs)
            return usual(*args, **kwargs)

        return cast(F, called)

    return decorate
