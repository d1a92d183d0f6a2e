"""Real-time recurrent learning: the gradient is carried forward in time, and no past is kept."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_setting, as_shape, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc._core.loops import scan, sequential
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.arguments import check_state
from jaxassoc._temporal.losses import Loss, error_signal, squared_error
from jaxassoc._temporal.online import Online, learn_stream, learned
from jaxassoc._temporal.signals import affine, cast, cast_like, usable
from jaxassoc.rnn import _equations as equations
from jaxassoc.rnn._errors import as_objective, output_error, visible, with_objective
from jaxassoc.rnn._loop import PLAIN
from jaxassoc.rnn._network import Network, initial_state
from jaxassoc.rnn._running import start, without_gaps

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


@with_objective
@jit("loss", summed=True)
def rtrl(
    params: Network, u: ArrayLike, targets: ArrayLike, *, loss: Loss = squared_error
) -> tuple[Array, Network]:
    """The same E and gradient as `bptt`, by real-time recurrent learning.

    P = ∂y/∂w follows P(t) = (P(t−1) W + ∂v(t)/∂w) ⊙ φ′(v(t)), and ∂E/∂w = −Σₜ P(t) e(t)ᵀ. A step
    takes units⁴ operations and units³ numbers (Williams and Zipser). Its arguments are `bptt`'s.

    Examples:
        >>> from jaxassoc import rnn
        >>> rnn.rtrl(rnn.init(jax.random.key(0), 1, 3), [[0], [0]], [[jnp.nan], [2]])[0].item()
        2.0
    """
    net, first, time = usable(params, u.dtype), start(params, None, u), u.shape[-2]
    u, spoiled = without_gaps(u, PLAIN.padded(time))
    # A loss may read the whole output, so the errors come first.
    y, _ = equations.forward(net, first, u, spoiled)
    error, errors = output_error(net, loss, y, spoiled, targets, time)

    def add_sample(carry: tuple[OnlineState, Array], sample: Any) -> tuple[Any, None]:
        u_t, errors_t, spoiled_t = sample
        y, p = _follow(net, carry[0], u_t)
        rows = carry[1] + equations.instant_gradient(p, equations.unit_errors(net, errors_t))
        y, p = jnp.where(spoiled_t, 0, y), jnp.where(spoiled_t[..., None, None], 0, p)
        return (OnlineState(y, p), rows), None

    state = online_state(net, u.shape[1:-1])
    carry = varying_like((state, jnp.zeros(state.sensitivities.shape[-3:-1], u.dtype)), errors, net)
    (_, rows), _ = scan(add_sample, carry, (u, errors, spoiled))
    return error, cast_like(equations.as_network(net, rows[:-1], rows[-1], y, errors), params)


def train_online(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    learning_rate: ArrayLike,
    *,
    state: OnlineState | None = None,
    loss: Loss = squared_error,
) -> Online:
    """Learn from a stream by real-time recurrent learning, with one update for each sample.

    A sample with a gap in its input is skipped: the state waits, and nothing is learned from it.

    `u` and `targets` are as in `bptt`, and the updates of a batch of streams are added up. The
    `learning_rate` η may be traced. `loss(output, target)` is the E of one sample. The result is an
    `Online`: pass its `state` back to go on with the same stream.

    Examples:
        >>> from jaxassoc import rnn
        >>> u = jnp.ones((200, 1))
        >>> result = rnn.train_online(rnn.init(jax.random.key(0), 1, 3), u, u / 2, 0.1)
        >>> abs(result.errors[-1].item()) < 0.01
        True
    """
    rate = as_setting(learning_rate, "learning_rate", 0)
    u, loss, targets = as_objective(params, u, loss, targets, "stream")
    # Out here, the first chunk of a stream compiles for the others too.
    state = online_state(params, u.shape[:-2]) if state is None else state
    return _train(params, state, u, targets, rate, loss)


@jit("batch_shape", batch_shape=as_shape)
def online_state(params: Network, batch_shape: tuple[int, ...] = ()) -> OnlineState:
    """The state to start `online_step` from, for samples with these leading axes. It never grows.

    Examples:
        >>> from jaxassoc import rnn
        >>> rnn.online_state(rnn.init(jax.random.key(0), 1, 3)).sensitivities.shape
        (6, 3, 3)
    """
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
    *,
    loss: Loss = squared_error,
) -> tuple[tuple[Network, OnlineState], Array]:
    """One step of `train_online`. With the rate bound, this is the function that `lax.scan` wants.

    The carry is the network and its state, and the sample is one input (..., inputs) and its target
    (..., k). It gives the next carry, and the errors d − y before the update.

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> carry, e = rnn.online_step((params, rnn.online_state(params)), ([0], [2]), 0.25)
        >>> e.item(), carry[0].bias[0].item()
        (2.0, 0.5)
    """
    rate = as_setting(learning_rate, "learning_rate", 0)
    u_t, loss, target_t = as_objective(carry[0], sample[0], loss, sample[1], "sample")
    return _step(carry, (u_t, target_t), rate, loss)


def online_gradient(
    params: Network,
    state: OnlineState,
    u_t: ArrayLike,
    target_t: ArrayLike,
    *,
    loss: Loss = squared_error,
) -> tuple[OnlineState, tuple[Array, Network]]:
    """`online_step` without its update, for learning on-line with any optax optimizer.

    It gives the next state, and a pair: the errors d − y, and the gradient of this sample's error.

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> state, (e, grads) = rnn.online_gradient(params, rnn.online_state(params), [0], [2])
        >>> grads.bias[0].item()
        -2.0
    """
    u_t, loss, target_t = as_objective(params, u_t, loss, target_t, "sample")
    return _gradient(params, state, u_t, target_t, loss)


def _follow(net: Network, state: OnlineState, u_t: Array) -> OnlineState:
    before, p = state
    y, slope = equations.advance(net, before, affine(u_t, net.input, net.bias))
    return OnlineState(y, equations.sensitivities(net, p, before, u_t, slope))


@jit("loss")
def _gradient(
    params: Network, state: OnlineState, u_t: Array, target_t: Any, loss: Loss
) -> tuple[OnlineState, tuple[Array, Network]]:
    expected = online_state(params, u_t.shape[:-1])
    check_state(state, expected, f"online_state(params, {u_t.shape[:-1]})")
    net, before, u = cast((params, OnlineState(*state), u_t), float_dtype(params.bias))
    known = jnp.isfinite(u).all(-1, keepdims=True)
    y, p = _follow(net, before, jnp.where(known, u, 0))
    errors = jnp.where(known, error_signal(loss, visible(net, loss, y, target_t), target_t)[1], 0)
    rows = equations.instant_gradient(p, equations.unit_errors(net, errors))
    grads = equations.as_network(net, rows[:-1], rows[-1], y, errors)
    after = jnp.where(known, y, before.units), jnp.where(known[..., None, None], p, before[1])
    state, grads = cast_like((OnlineState(*after), grads), (OnlineState(*state), params))
    return state, (errors.astype(u_t.dtype), grads)


@jit("loss")
def _step(
    carry: tuple[Network, OnlineState], sample: tuple[Array, Any], rate: Array, loss: Loss
) -> tuple[tuple[Network, OnlineState], Array]:
    params, state = carry
    state, (errors, grads) = _gradient(params, state, *sample, loss)
    return (jax.tree.map(partial(learned, rate=rate), params, grads), state), errors


@sequential
@jit("loss")
def _train(
    params: Network, state: OnlineState, u: Array, targets: Any, rate: Array, loss: Loss
) -> Online:
    samples = jax.tree.map(lambda a: jnp.moveaxis(a, u.ndim - 2, 0), (u, targets))
    return learn_stream(partial(_step, rate=rate, loss=loss), (params, state), samples, loss, rate)
