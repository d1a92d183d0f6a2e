"""Backpropagation through time: over a whole epoch, truncated, and one update for each epoch."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxassoc._activations import slope_from_output
from jaxassoc._inputs import ArrayLike, as_count, as_float
from jaxassoc._jax import jit, matmul
from jaxassoc._sharding import auto_sharded, varying_like
from jaxassoc._signals import (
    cast_like,
    delayed,
    half_square,
    pad_time,
    spoil,
    spoil_targets,
)
from jaxassoc._training import Trained, descend
from jaxassoc.rnn._errors import check_epoch, outer_sum, visible_errors, with_readout_gradient
from jaxassoc.rnn._network import Network, as_state, leak_like, prepare, run, start


def bptt(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    state: ArrayLike | None = None,
    *,
    truncate: int | None = None,
) -> tuple[Array, Network]:
    """The error E = ½ Σ (d − y)² of one epoch and its gradient, by backpropagation through time.

    The network runs forward and keeps its states. Then δ(t) = φ′(v(t)) ⊙ (e(t) + δ(t + 1) Wᵀ) runs
    backward, and ∂E/∂W = −Σₜ y(t − 1)ᵀ δ(t). No automatic differentiation is used.

    Args:
        params: The network.
        u: Inputs, shape (..., time, inputs).
        targets: Desired outputs (..., time, k), NaN where there is none. Without a readout, they
            make the first k units visible. With one, k is its size.
        state: The state before the first sample, (..., units). By default `initial_state`, and only
            then does a learned initial state get a gradient.
        truncate: Cut time into windows of this many samples. The state crosses from one to the
            next, but the gradient does not.

    Returns:
        E and a gradient shaped like `params`, both summed over the leading axes.

    Example:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> error, grads = rnn.bptt(params, [[0], [0]], [[jnp.nan], [2]])
        >>> error.item(), grads.recurrent.shape
        (2.0, (3, 3))
    """
    truncate = None if truncate is None else as_count("truncate", truncate)
    u, targets = as_float(u, "u"), as_float(targets, "targets")
    return _bptt(params, u, targets, as_state(state), truncate=truncate)


def train_epochs(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    optimizer: optax.GradientTransformation,
    epoch: int,
    *,
    passes: int = 1,
    carry: bool = True,
    optimizer_state: Any = None,
    progress: bool = True,
) -> Trained:
    """Epochwise BPTT: cut a recording into epochs, and update once at the end of each.

    Args:
        params: The network to start from.
        u: Inputs, shape (..., time, inputs).
        targets: Desired outputs, as in `bptt`.
        optimizer: Any first-order optax optimizer.
        epoch: The number of samples in an epoch. The last one may be shorter.
        passes: How many times to go through the recording, each time from `initial_state`.
        carry: Start each epoch from the state in which the last one ended, which is truncated BPTT.
            If False, every epoch restarts from `initial_state`.
        optimizer_state: That of an earlier result, to go on from it.
        progress: Show a bar on a terminal or in a notebook.

    Returns:
        As `jaxassoc.train`, with one loss for each epoch of each pass.

    Example:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> params, u = rnn.init(jax.random.key(0), 1, 3), jnp.ones((25, 1))
        >>> rnn.train_epochs(params, u, u / 2, optax.sgd(0.01), epoch=10, passes=2).losses.shape
        (6,)
    """
    u, targets = as_float(u, "u"), as_float(targets, "targets")
    check_epoch(params, u, targets)
    time = as_count("the length of u", u.shape[-2])
    epoch = min(as_count("epoch", epoch), time)
    epochs = -(-time // epoch)
    data = pad_time(u, epochs * epoch), pad_time(targets, epochs * epoch, jnp.nan)
    steps, state = epochs * as_count("passes", passes), start(params, None, u)
    settings = epoch, bool(carry)
    return descend(
        _epoch_gradient, settings, params, state, data, optimizer, optimizer_state, steps, progress
    )


def _epoch_gradient(
    settings: tuple[int, bool], params: Network, state: Array, data: Any, step: Array
) -> tuple[Array, Array, Network]:
    epoch, carry = settings
    index = step % (data[0].shape[-2] // epoch)
    u, targets = (lax.dynamic_slice_in_dim(a, index * epoch, epoch, -2) for a in data)
    restart = (index == 0) | (not carry)
    return _epoch(params, u, targets, jnp.where(restart, start(params, None, u), state), restart)


@jit("truncate")
@auto_sharded(1, summed=True)
def _bptt(
    params: Network, u: Array, targets: Array, state: Array | None, truncate: int | None
) -> tuple[Array, Network]:
    check_epoch(params, u, targets)
    return _epoch(params, u, targets, state, state is None, truncate)[1:]


def _epoch(
    params: Network,
    u: Array,
    targets: Array,
    state: Array | None,
    from_initial: Array | bool,
    truncate: int | None = None,
) -> tuple[Array, Array, Network]:
    """The last state, E and its gradient."""
    net, first, u, spoiled = prepare(params, state, u)
    last, (y, slopes) = run(net, first, u)
    errors, readout = visible_errors(net, y, spoil_targets(jnp.moveaxis(targets, -2, 0), spoiled))
    backward_weights = jnp.concatenate([net.recurrent.T, readout.T])
    # Where the state gives the slope, a third of the memory traffic is saved.
    slope_of = slope_from_output(net.activation) if net.leak == 1 else None
    ends = None if truncate is None else jnp.arange(1, len(y) + 1) % truncate == 0

    def backward(later: tuple[Array, Array], now: Any) -> tuple[tuple[Array, Array], Array]:
        e, kept, end = now
        delta, total = later if end is None else (jnp.where(end, 0, a) for a in later)
        sent = matmul(jnp.concatenate([delta, e], -1), backward_weights)
        total = sent + leaked(total)
        return (total * (slope_of(kept) if slope_of else kept), total), later[0]

    def leaked(total: Array) -> Array | int:
        return 0 if net.leak == 1 else (1 - leak_like(net, total)) * total

    # The scan gives δ(t + 1) beside y(t), so neither of the two large arrays need be shifted.
    inputs, zeros = (
        (errors, y if slope_of else slopes, ends),
        varying_like(jnp.zeros_like(first), errors),
    )
    (delta, total), deltas = lax.scan(backward, (zeros, zeros), inputs, reverse=True)
    sources = jnp.concatenate([u, jnp.ones_like(spoiled, u.dtype)], -1)
    drive = outer_sum(delayed(sources, -1, 0), deltas) + outer_sum(sources[:1].sum(0), delta)
    initial = (matmul(delta, net.recurrent.T) + leaked(total)).reshape(-1, len(net.bias)).sum(0)
    grads = replace(
        with_readout_gradient(net, y, errors),
        recurrent=-(outer_sum(y, deltas) + outer_sum(first, delta)),
        input=-drive[:-1],
        bias=-drive[-1],
        initial=None if net.initial is None else jnp.where(from_initial, -initial, 0),
    )
    return spoil(last, spoiled.any(0)), half_square(errors), cast_like(grads, params)
