"""Backpropagation through time: over a whole epoch, truncated, and one update for each epoch."""

from typing import Any

import jax
import jax.numpy as jnp
import optax
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_float
from jaxassoc._core.jax import jit
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.activations import slope_from_output
from jaxassoc._temporal.arguments import as_data, as_signal, check_rows
from jaxassoc._temporal.loop import Trained, descend
from jaxassoc._temporal.losses import Loss, cross_entropy, squared_error
from jaxassoc._temporal.signals import cast_like, pad_time, spoil, usable
from jaxassoc.rnn._equations import as_network, backward, forward, gradient, unit_errors
from jaxassoc.rnn._errors import as_objective, output_error, with_objective
from jaxassoc.rnn._loop import Loop, as_parallel, with_loop
from jaxassoc.rnn._network import Network
from jaxassoc.rnn._running import start, without_gaps

READERS: Any = {"state": as_float, "parallel": as_parallel}


@with_objective
@jit("truncate", "loss", "parallel", summed=True, truncate=as_count, **READERS)
def bptt(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    state: ArrayLike | None = None,
    *,
    truncate: int | None = None,
    loss: Loss = squared_error,
    parallel: bool | None = None,
) -> tuple[Array, Network]:
    """The error E = ½ Σ (d − y)² of one epoch and its gradient, by backpropagation through time.

    The network runs forward and keeps its states. Then δ(t) = φ′(v(t)) ⊙ (e(t) + δ(t + 1) Wᵀ) runs
    backward, and ∂E/∂W = −Σₜ y(t − 1)ᵀ δ(t). No automatic differentiation is used (Haykin, chapter
    13). The equations are `backward` and `gradient` in `rnn/_equations.py`.

    Args:
        params: The network.
        u: Inputs, shape (..., time, inputs).
        targets: Desired outputs (..., time, k), NaN where there is none. Without a readout, they
            make the first k units visible. With one, k is its size.
        state: The state before the first sample, (..., units). By default `initial_state`, and only
            then does a learned initial state get a gradient.
        truncate: Cut time into windows of this many samples. The state crosses from one to the
            next, but the gradient does not.
        loss: Another E, as `loss(outputs, targets)`. Only its own derivative comes from automatic
            differentiation. Labels, and targets of any other shape, leave all units visible.
        parallel: As in `apply`. The way back is cut into pieces too.

    Returns:
        E and a gradient shaped like `params`, both summed over the leading axes.

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3)
        >>> error, grads = rnn.bptt(params, [[0], [0]], [[jnp.nan], [2]])
        >>> error.item(), grads.recurrent.shape
        (2.0, (3, 3))
    """
    return _epoch(params, u, targets, state, state is None, truncate, loss, parallel)[1:3]


@with_objective
@jit("loss", "parallel", **READERS)
def local_gradients(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    state: ArrayLike | None = None,
    *,
    loss: Loss = squared_error,
    parallel: bool | None = None,
) -> Array:
    """δ(t) = −∂E/∂v(t) of every unit, shape (..., time, units), for the arguments of `bptt`.

    Its size along time shows how far back an error is felt, and whether it vanishes or explodes.

    Examples:
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3, gain=0.5)
        >>> delta = rnn.local_gradients(params, [[0], [0], [0]], [[jnp.nan], [jnp.nan], [2]])
        >>> [round(size, 3) for size in jnp.linalg.norm(delta, axis=-1).tolist()]
        [0.5, 1.0, 2.0]
    """
    return _epoch(params, u, targets, state, False, None, loss, parallel)[3]


def train_epochs(
    params: Network,
    u: ArrayLike,
    targets: ArrayLike,
    optimizer: optax.GradientTransformation,
    epoch: int,
    *,
    passes: int = 1,
    carry: bool = True,
    loss: Loss = squared_error,
    optimizer_state: Any = None,
    progress: bool = True,
) -> Trained:
    """Epochwise BPTT: cut a recording into epochs, and update once at the end of each.

    `u`, `targets` and `loss` are as in `bptt`, but a loss sees one epoch, and its targets need a
    row for each sample. An `epoch` is that many samples, and the last may be shorter. Each of the
    `passes` through the recording starts from `initial_state`. With `carry`, every later epoch
    starts where the last one ended, which is truncated BPTT. Without, it restarts too.

    The other arguments and the result are as in `jaxassoc.train`, with one loss for each epoch.

    Examples:
        >>> from jaxassoc import rnn
        >>> params, u = rnn.init(jax.random.key(0), 1, 3), jnp.ones((25, 1))
        >>> rnn.train_epochs(params, u, u / 2, optax.sgd(0.01), epoch=10, passes=2).losses.shape
        (6,)
    """
    u, targets = as_signal(u, "u"), as_data(targets, "targets")
    check_rows(targets, u.shape[:-1])
    time, axis = as_count(u.shape[-2], "the length of u"), u.ndim - 2
    epoch = min(as_count(epoch, "epoch"), time)
    if loss in (squared_error, cross_entropy):  # these skip NaN, which can fill the last epoch
        targets = as_objective(params, u, loss, targets)[2]
        spare = [(0, -time % epoch * (i == axis)) for i in range(targets.ndim)]
        targets = jnp.pad(as_float(targets, "targets"), spare, constant_values=jnp.nan)
    elif time % epoch:
        raise ValueError(f"epoch is {epoch}, but must divide the {time} samples for this loss.")
    epochs, first = -(-time // epoch), _cut((u, targets), 0, epoch)
    settings = epoch, bool(carry), as_objective(params, first[0], loss, first[1])[1]
    data = pad_time(u, epochs * epoch), targets
    steps, state = epochs * as_count(passes, "passes"), _start(params, None, u)
    return descend(
        _epoch_gradient, settings, params, state, data, optimizer, optimizer_state, steps, progress
    )


_start = jit()(start)


@jit("epoch")
def _cut(data: Any, index: Any, epoch: int) -> Any:
    axis = data[0].ndim - 2
    return jax.tree.map(lambda a: lax.dynamic_slice_in_dim(a, index * epoch, epoch, axis), data)


def _epoch_gradient(settings: Any, params: Network, state: Array, data: Any, step: Array) -> Any:
    epoch, carry, loss = settings
    index = step % (data[0].shape[-2] // epoch)
    (u, targets), restart = _cut(data, index, epoch), (index == 0) | (not carry)
    state = jnp.where(restart, start(params, None, u), state)
    return _epoch(params, u, targets, state, restart, None, loss)[:3]


def _epoch(
    params: Network,
    u: Array,
    targets: Any,
    state: Array | None,
    from_initial: Array | bool,
    truncate: int | None = None,
    loss: Loss = squared_error,
    parallel: Any = None,
) -> tuple[Array, Array, Network, Array]:
    """The last state, E, its gradient, and δ. What a caller leaves unused is never stored."""
    net, first, time = usable(params, u.dtype), start(params, state, u), u.shape[-2]
    # Where the state gives the slope, it need not be stored.
    slope_of = slope_from_output(net.activation) if net.leak == 1 else None

    def run(loop: Loop) -> tuple[Array, Array, Network, Array]:
        inputs, spoiled = without_gaps(u, loop.padded(time))
        y, slopes = forward(net, first, inputs, spoiled, loop)
        error, errors = output_error(net, loss, y, spoiled, targets, time)

        def add_window(carry: tuple[Array, Array], window: Any) -> tuple[Any, Array]:
            (later, rows), (before, (u, y, slopes, errors, joined)) = carry, window
            e, slopes = unit_errors(net, errors), slope_of(y) if slope_of else slopes
            later, delta = backward(net, later, slopes, e, joined, loop)
            return (later, rows + gradient(before, y, u, delta)), delta

        joined = (jnp.arange(1, len(y) + 1) % (truncate or len(y)) > 0).astype(y.dtype)
        windows = loop.cut((inputs, y, None if slope_of else slopes, errors, joined))
        befores = jnp.concatenate([first[None], windows[1][:-1, -1]])
        rows = jnp.zeros((len(net.bias) + len(net.input) + 1, len(net.bias)), y.dtype)
        zeros = varying_like((jnp.zeros_like(first), rows), errors)
        (later, rows), delta = lax.scan(add_window, zeros, (befores, windows), reverse=True)
        initial = jnp.where(from_initial, -later.sum(tuple(range(later.ndim - 1))), 0)
        grads = as_network(net, rows, initial, y, errors)
        delta = jnp.moveaxis(lax.collapse(delta, 0, 2)[:time], 0, -2)
        return spoil(y[time - 1], spoiled[time - 1]), error, cast_like(grads, params), delta

    return with_loop(run, parallel, u, len(net.bias))
