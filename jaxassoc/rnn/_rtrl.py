"""Real-time recurrent learning: the gradient is carried forward in time, and no past is kept."""

import math
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_float, as_setting, float_dtype
from jaxassoc._core.jax import einsum, jit, matmul
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.signals import (
    as_sample,
    cast,
    cast_like,
    check_sample,
    check_state,
    half_square,
    spoil_targets,
)
from jaxassoc._temporal.train import diverged, learned
from jaxassoc.rnn._errors import check_epoch, check_visible, visible_errors, with_readout_gradient
from jaxassoc.rnn._network import Network, advance, initial_state, leak_like, prepare

MAX_SENSITIVITIES = 2**28


class OnlineState(NamedTuple):
    """What real-time recurrent learning keeps from one sample to the next.

    Attributes:
        units: The network's state y, shape (..., units).
        sensitivities: ∂yₖ/∂wᵢⱼ at [..., i, j, k]. The rows i are those of the recurrent weights,
            then those of the input weights, then the bias, then the initial state.
    """

    units: Array
    sensitivities: Array


class Online(NamedTuple):
    """The result of on-line learning.

    Attributes:
        params: The network after the last sample.
        errors: d − y at each sample, before its update; zero where there is no target.
        state: Pass it back as `state`, with `params`, to go on with the same stream.
        diverged: Whether any parameter is NaN or infinite.
    """

    params: Network
    errors: Array
    state: OnlineState
    diverged: Array


def rtrl(params: Network, u: ArrayLike, targets: ArrayLike) -> tuple[Array, Network]:
    """The same E and gradient as `bptt`, by real-time recurrent learning.

    P = ∂y/∂w follows P(t) = (P(t−1) W + ∂v(t)/∂w) ⊙ φ′(v(t)), and ∂E/∂w = −Σₜ P(t) e(t)ᵀ. A step
    takes units⁴ operations and units³ numbers, however long the signal is.

    Args:
        params: The network.
        u: Inputs, shape (..., time, inputs).
        targets: Desired outputs, as in `bptt`.

    Examples:
        >>> from jaxassoc import rnn
        >>> rnn.rtrl(rnn.init(jax.random.key(0), 1, 3), [[0], [0]], [[jnp.nan], [2]])[0].item()
        2.0
    """
    return _rtrl(params, as_float(u, "u"), as_float(targets, "targets"))


def train_online(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    learning_rate: ArrayLike,
    *,
    state: OnlineState | None = None,
) -> Online:
    """Learn from a stream by real-time recurrent learning, with one update for each sample.

    Args:
        params: The network.
        u: Inputs, shape (..., time, inputs). The updates of a batch of streams are added up.
        targets: Desired outputs, as in `bptt`.
        learning_rate: η. It may be traced.
        state: That of an earlier result, to go on with the same stream.

    Returns:
        `.params`, `.errors` (d − y before each update, or zero), `.state` and `.diverged`.

    Examples:
        >>> from jaxassoc import rnn
        >>> u = jnp.ones((200, 1))
        >>> result = rnn.train_online(rnn.init(jax.random.key(0), 1, 3), u, u / 2, 0.1)
        >>> abs(result.errors[-1].item()) < 0.01
        True
    """
    rate = as_setting("learning_rate", learning_rate, 0)
    u, targets = as_float(u, "u"), as_float(targets, "targets")
    # Out here, the first chunk of a stream compiles for the others too.
    state = online_state(params, u.shape[:-2]) if state is None else state
    return _train(params, state, u, targets, rate)


def online_state(params: Network, batch_shape: tuple[int, ...] = ()) -> OnlineState:
    """The state to start `online_step` or `online_gradient` from. It never grows.

    Args:
        params: The network.
        batch_shape: The leading axes of the samples to come.

    Examples:
        >>> from jaxassoc import rnn
        >>> rnn.online_state(rnn.init(jax.random.key(0), 1, 3)).sensitivities.shape
        (6, 3, 3)
    """
    return _online_state(params, tuple(batch_shape))


@jit("batch_shape")
def _online_state(params: Network, batch_shape: tuple[int, ...]) -> OnlineState:
    y = initial_state(params, batch_shape)
    units = y.shape[-1]
    shape = (*batch_shape, units + len(params.input) + 2, units, units)
    if math.prod(shape) > MAX_SENSITIVITIES:
        raise ValueError(
            f"params has {units} units, so real-time recurrent learning needs {math.prod(shape):,} "
            f"numbers, but the limit is {MAX_SENSITIVITIES:,}. Use train_epochs or bptt."
        )
    initial = jnp.broadcast_to(jnp.eye(units, dtype=y.dtype), (*batch_shape, units, units))
    return OnlineState(y, jnp.zeros(shape, y.dtype).at[..., -1, :, :].set(initial))


def online_step(
    carry: tuple[Network, OnlineState],
    sample: tuple[ArrayLike, ArrayLike],
    learning_rate: ArrayLike,
) -> tuple[tuple[Network, OnlineState], Array]:
    """One step of `train_online`. With the rate bound, this is the function that `lax.scan` wants.

    Args:
        carry: The network and its state, from `online_state` or from the last call.
        sample: One input (..., inputs) and its target (..., k).
        learning_rate: η. It may be traced.

    Returns:
        The next carry, and the errors d − y before the update, shape (..., k).

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> carry, e = rnn.online_step((params, rnn.online_state(params)), ([0], [2]), 0.25)
        >>> e.item(), carry[0].bias[0].item()
        (2.0, 0.5)
    """
    return _step(carry, as_sample(*sample), as_setting("learning_rate", learning_rate, 0))


def online_gradient(
    params: Network, state: OnlineState, u_t: ArrayLike, target_t: ArrayLike
) -> tuple[OnlineState, tuple[Array, Network]]:
    """`online_step` without its update, for learning on-line with any optax optimizer.

    Args:
        params: The network.
        state: From `online_state`, or from the last call.
        u_t: One input, shape (..., inputs).
        target_t: Its target, shape (..., k), NaN where there is none.

    Returns:
        The next state, and a pair: the errors d − y, and the gradient of this sample's error.

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> state, (e, grads) = rnn.online_gradient(params, rnn.online_state(params), [0], [2])
        >>> grads.bias[0].item()
        -2.0
    """
    return _gradient(params, state, *as_sample(u_t, target_t))


@jit()
def _gradient(
    params: Network, state: OnlineState, u_t: Array, target_t: Array
) -> tuple[OnlineState, tuple[Array, Network]]:
    expected = online_state(params, u_t.shape[:-1])
    check_sample("u_t", u_t, len(params.input))
    check_visible(params, u_t, target_t)
    check_state(state, expected, f"online_state(params, {u_t.shape[:-1]})")
    net, (before, p), u = cast((params, state, finite_or_nan(u_t)), float_dtype(params.bias))
    y, slope = advance(net, before, u)
    units, one = y.shape[-1], jnp.ones_like(y[..., :1])
    sources = jnp.concatenate([before, u, one, 0 * one], -1)
    direct = sources[..., None, None] * jnp.broadcast_to(jnp.eye(units, dtype=y.dtype), p.shape)
    leaked = 0 if net.leak == 1 else (1 - leak_like(net, p)) * p
    p = leaked + slope[..., None, None, :] * (matmul(p, net.recurrent) + direct)
    errors, readout = visible_errors(net, y, target_t)
    rows = -einsum("...ijk,...k->ij", p, matmul(errors, readout.T))
    grads = replace(
        with_readout_gradient(net, y, errors),
        recurrent=rows[:units],
        input=rows[units:-2],
        bias=rows[-2],
        initial=None if net.initial is None else rows[-1],
    )
    return cast_like(OnlineState(y, p), state), (errors.astype(u_t.dtype), cast_like(grads, params))


@jit()
def _step(
    carry: tuple[Network, OnlineState], sample: tuple[Array, Array], rate: Array
) -> tuple[tuple[Network, OnlineState], Array]:
    params, state = carry
    state, (errors, grads) = _gradient(params, state, *sample)
    return (jax.tree.map(partial(learned, rate=rate), params, grads), state), errors


@jit()
def _train(params: Network, state: OnlineState, u: Array, targets: Array, rate: Array) -> Online:
    check_epoch(params, u, targets)
    samples = jnp.moveaxis(u, -2, 0), jnp.moveaxis(targets, -2, 0)
    carry = varying_like((params, state), u, targets, rate)
    (params, state), errors = lax.scan(lambda c, s: _step(c, s, rate), carry, samples)
    return Online(params, jnp.moveaxis(errors, 0, -2), state, diverged(params, errors[-1:].sum()))


@jit(summed=True)
def _rtrl(params: Network, u: Array, targets: Array) -> tuple[Array, Network]:
    check_epoch(params, u, targets)
    net, _, u, spoiled = prepare(params, None, u)

    def add_sample(
        carry: tuple[OnlineState, Network], sample: tuple[Array, Array]
    ) -> tuple[tuple[OnlineState, Network], Array]:
        state, (errors, grads) = _gradient(net, carry[0], *sample)
        return (state, jax.tree.map(jnp.add, carry[1], grads)), half_square(errors)

    carry = online_state(net, u.shape[1:-1]), jax.tree.map(jnp.zeros_like, net)
    samples = u, spoil_targets(jnp.moveaxis(targets, -2, 0), spoiled)
    (_, grads), losses = lax.scan(add_sample, varying_like(carry, u, targets, net), samples)
    return losses.sum(), cast_like(grads, params)
