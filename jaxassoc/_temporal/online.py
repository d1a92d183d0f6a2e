"""On-line learning in any network: its driver, its result, and what divergence means."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.loops import scan
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.losses import Loss, error_signal

RUNAWAY = 100  # how many times its start an error must be to have run away
HUGE = 1e6  # parameters of this size have run away, unless they lower the error
FIRST_SAMPLES = 10  # the error of a single one may be near zero by chance


class Online(NamedTuple):
    """The result of on-line learning.

    Attributes:
        params: The network after the last sample. `.layers` is another name for it.
        errors: d − y at each sample before its update, or for another loss −∂E/∂y. It is zero
            where nothing was learned, for want of a target or because of a gap in the input.
        state: Pass it back as `state`, with the network, to go on with the same stream.
        diverged: Whether the error or the parameters ran away, as for `jaxassoc.train`.
    """

    params: Any
    errors: Array
    state: Any
    diverged: Array

    @property
    def layers(self) -> Any:
        """The network after the last sample."""
        return self.params


def learn_stream(
    step: Callable[[Any, Any], tuple[Any, Array]],
    carry: tuple[Any, Any],
    samples: tuple[Any, Any],
    loss: Loss,
    settings: Any,
    unroll: int = 1,
) -> Online:
    """Repeat `(params, state), errors = step((params, state), (input, target))` along a stream.

    Time is the first axis of the samples. `settings` are the arrays that the step closes over.
    """
    first = varying_like(carry, carry, samples, settings)
    (params, state), errors = scan(step, first, samples, unroll=unroll)
    silent = jax.vmap(partial(error_signal, loss))(jnp.zeros_like(errors), samples[1])[1]
    ours, theirs = (jnp.square(e).sum(tuple(range(1, e.ndim))) for e in (errors, silent))
    tenth = -(-len(errors) // 10)

    def mean(squares: Array) -> Array:
        return squares.sum() / jnp.maximum(jnp.sum(squares != 0), 1).astype(squares.dtype)

    # A stream may be quiet at first, so its end is also held against an output of zero.
    start = jnp.maximum(ours[: min(tenth, FIRST_SAMPLES)].max(initial=0), mean(theirs[-tenth:]))
    course = jnp.stack([jnp.maximum(start, mean(theirs)), mean(ours[-tenth:])])
    failed = diverged(carry[0], params, course, useless=ours.sum() > theirs.sum())
    # A short chunk starts where a runaway has got to. With errors that dwarf the targets, though,
    # stable steps shrink the parameters.
    pairs = zip(jax.tree.leaves(params), jax.tree.leaves(carry[0]), strict=True)
    grew = sum(jnp.sum(a**2 - 1.1 * b**2) for a, b in pairs) > 0
    failed |= grew & (course[1] > RUNAWAY**2 * jnp.maximum(mean(theirs), mean(theirs[-tenth:])))
    return Online(params, jnp.moveaxis(errors, 0, -2), state, failed)


def diverged(start: Any, params: Any, losses: Array, useless: Array | None = None) -> Array:
    """Whether learning ran away: one answer for each of a stack of losses (updates, ...).

    That is so if the last loss or a parameter is not finite; if the parameters grew and the loss
    ended far above its start; or if huge parameters are `useless`, which saturated units can hide
    from the loss. By default they are useless if they grew so, and the loss did not fall.
    """
    first, last = jnp.abs(losses[0]), losses[-1]
    before, after = _largest(start, last), _largest(params, last)
    if useless is None:
        useless = (after > HUGE * before) & (losses.mean(0) >= losses[0])
    recovering = (last < losses.max(0) / 2) & (last < RUNAWAY**2 * first)
    worse = (last > RUNAWAY * first) & ~recovering & (after > 1.1 * before)
    return ~(jnp.isfinite(last) & jnp.isfinite(after)) | worse | ((after > HUGE) & useless)


def _largest(params: Any, loss: Array) -> Array:
    """The size of the largest parameter, for each of a stack of losses. NaN counts as infinite."""
    largest = jnp.zeros_like(loss)
    for leaf in jax.tree.leaves(params):
        own = loss.ndim if leaf.shape[: loss.ndim] == loss.shape else 0
        sizes = jnp.where(jnp.isnan(leaf), jnp.inf, jnp.abs(leaf)).astype(loss.dtype)
        largest = jnp.maximum(largest, sizes.max(tuple(range(own, leaf.ndim)), initial=0))
    return largest


def learned(weights: Array, gradient: Array, rate: Any) -> Array:
    """One step of plain gradient descent."""
    return weights - jnp.asarray(rate, gradient.dtype) * gradient


def in_range(params: Any) -> Any:
    """Clip every part of a pytree that has limits, which it states by a `clipped` method."""

    def limited(part: Any) -> bool:
        return hasattr(part, "clipped")

    return jax.tree.map(lambda p: p.clipped() if limited(p) else p, params, is_leaf=limited)
