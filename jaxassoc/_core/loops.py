"""Long chains of small steps: how to scan them, and where to run them."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import partial, wraps
from typing import Any, cast

import jax
import jax.numpy as jnp
from jax import lax

from jaxassoc._core.jax import F

BLOCK = 512  # steps in the inner loop of a long scan
MOST_CARRIED_ON_CPU = 2**17  # numbers that a CPU gets through while a GPU launches a step's kernels


def scan(
    step: Callable[[Any, Any], tuple[Any, Any]],
    carry: Any,
    xs: Any = None,
    length: int | None = None,
    *,
    reverse: bool = False,
    unroll: int = 1,
) -> tuple[Any, Any]:
    """`lax.scan`, as a scan of short scans if it is long.

    To write a small row into a large output, jaxlib 0.11.1 copies the whole output, and other
    versions may wake their threads. The outputs of a block are too small for either to matter.
    """
    length = len(jax.tree.leaves(xs)[0]) if length is None else length
    inner = partial(lax.scan, step, reverse=reverse, unroll=unroll)
    if length <= 4 * BLOCK:
        return inner(carry, xs, length)
    # Blocks that leave nothing over compile the step only once.
    size = next((n for n in range(BLOCK // 2, 2 * BLOCK) if length % n == 0), BLOCK)
    count, rest = divmod(length, size)
    body = slice(rest, None) if reverse else slice(length - rest)
    tail = slice(rest) if reverse else slice(length - rest, None)
    blocks = jax.tree.map(lambda a: a[body].reshape(count, size, *a.shape[1:]), xs)
    carry, ys = lax.scan(lambda c, x: inner(c, x, size), carry, blocks, count, reverse=reverse)
    ys = jax.tree.map(lambda a: lax.collapse(a, 0, 2), ys)
    if not rest:
        return carry, ys
    carry, more = inner(carry, jax.tree.map(lambda a: a[tail], xs), rest)
    in_order = (more, ys) if reverse else (ys, more)
    return carry, jax.tree.map(lambda *parts: jnp.concatenate(parts), *in_order)


def on_cpu() -> AbstractContextManager[Any]:
    """A context in which new arrays, and work on host data, go to the CPU."""
    try:
        return jax.default_device(jax.local_devices(backend="cpu")[0])
    except RuntimeError:  # JAX_PLATFORMS leaves the CPU out
        return nullcontext()


def sequential(function: F) -> F:
    """Run a long chain of small steps on the CPU, where its arguments are on one accelerator.

    The first two arguments are what every step works on, such as a network and its state. If they
    are large, or anything is traced or split over devices, the work stays where it is.
    """

    @wraps(function)
    def placed(*args: Any, **kwargs: Any) -> Any:
        arrays = [a for a in jax.tree.leaves((args, kwargs)) if isinstance(a, jax.Array)]
        carried = sum(getattr(a, "size", 1) for a in jax.tree.leaves(args[:2]))
        if carried > MOST_CARRIED_ON_CPU or not _on_one_accelerator(arrays):
            return function(*args, **kwargs)
        args, kwargs = jax.device_get((args, kwargs))
        with on_cpu():
            result = function(*args, **kwargs)
        home = next((a.sharding for a in arrays if a.committed), None)
        return jax.device_put(jax.device_get(result), home)

    return cast(F, placed)


def _on_one_accelerator(arrays: list[Any]) -> bool:
    if any(isinstance(a, jax.core.Tracer) for a in arrays):
        return False
    devices = {device for a in arrays for device in a.devices()}
    return len(devices) == 1 and devices.pop().platform != "cpu"
