"""What lets the temporal networks run on batches that are split over devices."""

from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
from jax import lax
from jax.sharding import PartitionSpec, auto_axes, use_abstract_mesh

from jaxassoc._jax import F

Tree = TypeVar("Tree")


def varying_like(carry: Tree, *data: Any) -> Tree:
    """The same values, varying across devices as the data do, as a loop in `shard_map` needs."""
    never = jnp.stack([jnp.zeros_like(a, bool).any() for a in jax.tree.leaves(data)]).any()
    return jax.tree.map(lambda a: lax.select(never, jnp.zeros_like(a), a), carry)


def auto_sharded(signal: int, summed: bool) -> Callable[[F], F]:
    """Leave the sharding inside a function to XLA, even on a mesh with explicit axes.

    Explicit axes would want it spelled out at every reshape and at every sum over the batch.

    Args:
        signal: The position of the argument (..., time, channels) that may be sharded.
        summed: Whether the results are sums over its leading axes, or else keep them.
    """

    def decorate(function: F) -> F:
        @wraps(function)
        def wrapper(*args: Any, **static: Any) -> Any:
            sharding = jax.typeof(args[signal]).sharding
            if not any(sharding.spec):
                return function(*args, **static)
            spec = PartitionSpec() if summed else PartitionSpec(*tuple(sharding.spec)[:-2])
            with use_abstract_mesh(sharding.mesh):
                axes = sharding.mesh.explicit_axes
                return auto_axes(partial(function, **static), axes=axes, out_sharding=spec)(*args)

        return cast(F, wrapper)

    return decorate
