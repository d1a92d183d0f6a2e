"""Backpropagation through time: over a whole epoch, truncated, and one update for each epoch."""

import math
from dataclasses import replace
from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_float
from jaxassoc._core.jax import by_device, jit, matmul
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.activations import slope_from_output
from jaxassoc._temporal.signals import (
    cast_like,
    delayed,
    half_square,
    pad_time,
    spoil,
    spoil_targets,
)
from jaxassoc._temporal.train import Trained, descend
from jaxassoc.rnn._errors import check_epoch, outer_sum, visible_errors, with_readout_gradient
from jaxassoc.rnn._network import Network, as_state, leak_like, prepare, run, start

CPU_ROWS_PER_CHUNK = 512  # enough for a fast product, and few enough to stay in the cache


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

    Examples:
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

    Examples:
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
    steps, state = epochs * as_count("passes", passes), _start(params, None, u)
    settings = epoch, bool(carry)
    return descend(
        _epoch_gradient, settings, params, state, data, optimizer, optimizer_state, steps, progress
    )


_start = jit()(start)


def _epoch_gradient(
    settings: tuple[int, bool], params: Network, state: Array, data: Any, step: Array
) -> tuple[Array, Array, Network]:
    epoch, carry = settings
    index = step % (data[0].shape[-2] // epoch)
    u, targets = (lax.dynamic_slice_in_dim(a, index * epoch, epoch, -2) for a in data)
    restart = (index == 0) | (not carry)
    return _epoch(params, u, targets, jnp.where(restart, start(params, None, u), state), restart)


@jit("truncate", summed=True)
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
    time, length = u.shape[-2], _chunk_length(u)
    padded = length * max(1, -(-time // length))
    net, first, u, spoiled = prepare(params, state, pad_time(u, padded))
    targets = spoil_targets(jnp.moveaxis(pad_time(targets, padded, jnp.nan), -2, 0), spoiled)
    _, (y, slopes) = run(net, first, u)
    errors, readout = visible_errors(net, y, targets)
    backward_weights = jnp.concatenate([net.recurrent.T, readout.T])
    # Where the state gives the slope, it need not be stored.
    slope_of = slope_from_output(net.activation) if net.leak == 1 else None
    ends = None if truncate is None else jnp.arange(1, padded + 1) % truncate == 0
    sources = jnp.concatenate([u, jnp.ones_like(spoiled, u.dtype)], -1)

    def leaked(total: Array) -> Array | int:
        return 0 if net.leak == 1 else (1 - leak_like(net, total)) * total

    def backward(later: tuple[Array, Array], now: Any) -> tuple[tuple[Array, Array], Array]:
        """From δ and −∂E/∂y at t + 1 to those at t. It gives out δ(t + 1), which y(t) fed."""
        e, y, slope, end = now
        delta, total = later if end is None else (jnp.where(end, 0, a) for a in later)
        total = matmul(jnp.concatenate([delta, e], -1), backward_weights) + leaked(total)
        return (total * (slope_of(y) if slope_of else slope), total), later[0]

    def add_chunk(carry: Any, chunk: Any) -> tuple[Any, None]:
        (later, sums), (steps, fed) = carry, chunk
        later, deltas = lax.scan(backward, later, steps, reverse=True)
        return (
            later,
            (sums[0] + outer_sum(steps[1], deltas), sums[1] + outer_sum(fed, deltas)),
        ), None

    signals = (errors, y, None if slope_of else slopes, ends), delayed(sources, -1, 0)
    chunks = jax.tree.map(lambda a: a.reshape(padded // length, length, *a.shape[1:]), signals)
    units, zeros = len(net.bias), jnp.zeros_like(first)
    sums = tuple(jnp.zeros((rows, units), y.dtype) for rows in (units, sources.shape[-1]))
    carry = varying_like(((zeros, zeros), sums), errors)
    ((delta, total), (recurrent, drive)), _ = lax.scan(add_chunk, carry, chunks, reverse=True)
    drive += outer_sum(sources[0], delta)
    initial = (matmul(delta, net.recurrent.T) + leaked(total)).reshape(-1, units).sum(0)
    grads = replace(
        with_readout_gradient(net, y, errors),
        recurrent=-(recurrent + outer_sum(first, delta)),
        input=-drive[:-1],
        bias=-drive[-1],
        initial=None if net.initial is None else jnp.where(from_initial, -initial, 0),
    )
    return spoil(y[time - 1], spoiled[-1]), half_square(errors), cast_like(grads, params)


def _chunk_length(u: Array) -> int:
    """How many steps of δ to collect before they are multiplied into the gradient."""
    time, recordings = max(1, u.shape[-2]), math.prod(u.shape[:-2])
    chunks = by_device(cpu=max(1, time * recordings // CPU_ROWS_PER_CHUNK), accelerator=1)
    return -(-time // chunks)
