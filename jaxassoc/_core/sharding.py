"""What lets the library run on arrays that are split over devices."""

import inspect
from collections.abc import Callable
from functools import partial, wraps
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import PartitionSpec

Tree = TypeVar("Tree")


def mesh_of(x: Any) -> Any:
    """The mesh that `x` is on, or None. Without one, no other attribute of a mesh is ever read."""
    mesh = getattr(getattr(jax.typeof(x), "sharding", None), "mesh", None)
    return mesh if getattr(mesh, "axis_names", ()) else None


def devices_under(x: Array) -> int:
    """How many devices share `x`. Inside `shard_map`, which shows one shard, that is 1."""
    mesh = mesh_of(x)
    return 1 if mesh is None or mesh.are_all_axes_manual else mesh.size


def varying_like(carry: Tree, *data: Any) -> Tree:
    """The same values, varying across devices as the data do, as a loop in `shard_map` needs."""
    never = jnp.stack([jnp.zeros_like(a, bool).any() for a in jax.tree.leaves(data)]).any()
    return jax.tree.map(lambda a: lax.select(never, jnp.zeros_like(a), a), carry)


def auto_sharded(function: Callable[..., Any], static: tuple[str, ...], summed: bool) -> Any:
    """Leave the sharding inside a function to XLA, even on a mesh with explicit axes.

    Explicit axes would want it spelled out at every reshape, gather and sum. A result is split like
    the first argument whose split axes it shares, unless the results are `summed` over those axes.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        arguments = signature.bind(*args, **kwargs).arguments
        fixed = {name: arguments.pop(name) for name in static if name in arguments}
        leaves = jax.tree.leaves(arguments)
        meshes = [mesh for mesh in map(mesh_of, leaves) if mesh is not None and mesh.explicit_axes]
        if not meshes:
            return function(*args, **kwargs)

        def spec(result: Any) -> PartitionSpec:
            for source in () if summed else map(jax.typeof, leaves):
                split = [axis for axis, name in enumerate(source.sharding.spec) if name]
                if split and result.shape[: split[-1] + 1] == source.shape[: split[-1] + 1]:
                    return PartitionSpec(*tuple(source.sharding.spec)[: split[-1] + 1])
            return PartitionSpec()

        run = partial(
            jax.sharding.auto_axes, lambda a: function(**a, **fixed), axes=meshes[0].explicit_axes
        )
        with jax.sharding.use_abstract_mesh(meshes[0]):
            results = jax.eval_shape(run(out_sharding=PartitionSpec()), arguments)
            return run(out_sharding=jax.tree.map(spec, results))(arguments)

    return wrapper
