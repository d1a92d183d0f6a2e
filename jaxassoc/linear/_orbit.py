"""The states that an automaton goes through, with no more work once they are still."""

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import everywhere
from jaxassoc._core.loops import scan

# A run is made in this many stretches. One that moves no state by more than rounding is its last.
STRETCHES, ROUNDING = 32, 4


@partial(jax.custom_jvp, nondiff_argnums=(0, 1))
def orbit(step: Any, steps: int, start: Array, weights: Array, tol: Array) -> Array:
    """The start and the state after each `step(x, weights)`, shape (starts, steps + 1, units)."""
    stretch = 2 * (steps // (2 * STRETCHES) + 1)  # even, since the sign may alternate
    rounding = ROUNDING * jnp.minimum(tol / STRETCHES, jnp.finfo(start.dtype).eps)

    def record(time: Array, carry: Any) -> Any:
        x, path = carry
        return step(x, weights), lax.dynamic_update_index_in_dim(path, x, time, 1)

    def advance(carry: Any) -> Any:
        time, before, path, _ = carry
        end = jnp.minimum(time + stretch, steps + 1)
        x, path = lax.fori_loop(time, end, record, (before, path))
        moved = jnp.linalg.norm(jnp.stack([x - before, x - path[:, end - 2]]), axis=-1).max(0)
        # An entry too small to move the state may yet be growing toward another eigenvector.
        growing = (jnp.abs(x) > (1 + 1 / STRETCHES) * jnp.abs(before)).any(-1)
        return end, x, path, everywhere((moved <= rounding) & ~growing)

    path = jnp.repeat(start[:, None], steps + 1, 1)
    carry = jnp.int32(0), start, path, everywhere(jnp.zeros_like(start, bool))
    end, x, path, _ = lax.while_loop(lambda c: (c[0] <= steps) & ~c[3], advance, carry)
    time = lax.broadcasted_iota(jnp.int32, path.shape, 1)
    return jnp.where(time < end, path, jnp.where(time % 2 == 0, x[:, None], path[:, end - 1, None]))


@orbit.defjvp
def _every_step(step: Any, steps: int, primals: Any, tangents: Any) -> Any:
    """A derivative goes on changing after its state is still."""

    def plain(start: Array, weights: Array) -> Array:
        return scan(lambda x, _: (step(x, weights), x), start, length=steps + 1)[1].swapaxes(0, 1)

    return jax.jvp(plain, primals[:2], tangents[:2])
