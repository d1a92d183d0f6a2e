"""A recurrence, parallel in time.

Time is cut into pieces that run side by side, as a batch. In each sweep a piece starts where its
neighbour ended in the sweep before. A network that forgets soon closes every seam, to the rounding
of one step, and then the pieces together are a run of the recurrence. If a seam stays open, as in
a slow or chaotic network, the plain scan gives the answer.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core import loops
from jaxassoc._core.jax import everywhere, matmul
from jaxassoc._core.sharding import varying_like

Step: TypeAlias = Callable[..., tuple[Array, Any]]

SEAM = 4  # the gap that counts as closed, in units of rounding


def side_by_side(
    step: Step, first: Array, xs: Any, weights: Array, reverse: bool, *settings: int
) -> tuple[Array, Any]:
    """`lax.scan`, with the settings of `_scan`. Its derivatives run in pieces too."""
    step, closed = jax.closure_convert(step, first, jax.tree.map(lambda a: a[0], xs))
    return _differentiable(step, reverse, settings, closed, first, xs, lax.stop_gradient(weights))


def sweep(
    step: Step, first: Array, xs: Any, weights: Array, piece: int, most: int, unroll: int
) -> tuple[Array, Array, Array, Any]:
    """The sweeps made, whether the seams closed, the last state, and each piece's outputs."""
    xs = jax.tree.map(lambda a: a.reshape(len(a) // piece, piece, *a.shape[1:]).swapaxes(0, 1), xs)
    run = partial(lax.scan, jax.vmap(step), xs=xs, unroll=unroll)
    rounding = jnp.finfo(first.dtype)

    def again(carry: Any) -> Any:
        count, _, starts, _, _ = carry
        ends, outputs = run(starts)
        wanted = jnp.concatenate([first[None], ends[:-1]])
        # Each unit is judged by the size of what it adds up, there and then. So a tiny state, which
        # an unstable network would blow up later, must be right in all its digits too.
        size = jnp.abs(wanted) + matmul(jnp.abs(wanted), jnp.abs(weights))
        gaps, allowed = jnp.abs(starts - wanted) - rounding.tiny, SEAM * rounding.eps * size
        # A start that is near enough is kept, or new rounding would reopen the next seam.
        starts = jnp.where((gaps <= allowed / 2).all(-1, keepdims=True), starts, wanted)
        return count + 1, everywhere(gaps <= allowed), starts, ends[-1], outputs

    starts = jnp.broadcast_to(first, (jax.tree.leaves(xs)[0].shape[1], *first.shape))
    blank = jax.tree.map(lambda a: jnp.zeros(a.shape, a.dtype), jax.eval_shape(run, starts)[1])
    carry = varying_like((jnp.int32(0), jnp.bool_(False), starts, first, blank), first)
    count, closed, _, last, outputs = lax.while_loop(lambda c: (c[0] < most) & ~c[1], again, carry)
    return count, closed, last, outputs


def _scan(
    step: Step, first: Array, xs: Any, weights: Array, reverse: bool, settings: tuple[int, ...]
) -> tuple[Array, Any]:
    """The settings are the length of a piece, the most sweeps, and the steps to unroll."""
    order = partial(jax.tree.map, lambda a: a[::-1] if reverse else a)
    _, closed, last, outputs = sweep(step, first, order(xs), weights, *settings)

    def joined() -> tuple[Array, Any]:
        return last, order(jax.tree.map(lambda a: lax.collapse(a.swapaxes(0, 1), 0, 2), outputs))

    plain = partial(loops.scan, step, first, xs, reverse=reverse, unroll=settings[-1])
    return lax.cond(everywhere(closed), joined, plain)


@partial(jax.custom_jvp, nondiff_argnums=(0, 1, 2))
def _differentiable(
    step: Step, reverse: bool, settings: Any, closed: Any, first: Array, xs: Any, weights: Array
) -> tuple[Array, Any]:
    return _scan(lambda y, x: step(y, x, *closed), first, xs, weights, reverse, settings)


@_differentiable.defjvp
def _derivative(step: Step, reverse: bool, settings: Any, primals: Any, tangents: Any) -> Any:
    """A change d of the states follows d(t + 1) = J(t) d(t) + b(t + 1): another recurrence."""
    (closed, first, xs, weights), (d_closed, d_first, d_xs, _) = primals, tangents
    _, states = _differentiable(
        lambda y, *rest: (step(y, *rest)[0], y), reverse, settings, *primals
    )

    def every_step(closed: Any, states: Array, xs: Any) -> tuple[Array, Any]:
        return jax.vmap(lambda y, x: step(y, x, *closed))(states, xs)

    def shifted(start: Array, a: Array) -> Array:
        return jnp.concatenate([a[1:], start[None]] if reverse else [start[None], a[:-1]])

    def push(d: Array, now: Any) -> tuple[Array, Array]:
        y, x, b = now
        return jax.jvp(lambda y: step(y, x, *closed)[0], (y,), (d + b,))[1], d + b

    def pull(d: Array, now: Any) -> tuple[Array, Array]:
        y, x, b = now
        d = b + jax.vjp(lambda y: step(y, x, *closed)[0], y)[1](d)[0]
        return d, d

    zeros = jnp.zeros_like(first)
    pushed = jax.linearize(lambda states: every_step(closed, states, xs)[0], states)[1]
    _, b = jax.jvp(
        lambda closed, xs: every_step(closed, states, xs)[0], (closed, xs), (d_closed, d_xs)
    )
    d_states = lax.custom_linear_solve(
        lambda d: d - shifted(zeros, pushed(d)),
        shifted(d_first, b),
        lambda _, b: _scan(push, zeros, (states, xs, b), weights, reverse, settings)[1],
        lambda _, b: _scan(pull, zeros, (states, xs, b), weights.T, not reverse, settings)[1],
    )
    results = jax.jvp(every_step, (closed, states, xs), (d_closed, d_states, d_xs))
    return tuple((after[0 if reverse else -1], outputs) for after, outputs in results)
