"""Running a recurrent network: whole signals, chunks and single samples."""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_float, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.arguments import check_sample, check_signal
from jaxassoc._temporal.signals import affine, pad_time, spoil, usable
from jaxassoc.rnn._equations import advance, forward, read
from jaxassoc.rnn._loop import Loop, as_parallel, with_loop
from jaxassoc.rnn._network import Network, check_network, initial_state


def as_state(state: ArrayLike | None, name: str) -> Any:
    """A given state as an array."""
    return None if state is None else as_float(state, name)


@jit("parallel", u=as_float, state=as_state, parallel=as_parallel)
def apply(
    params: Network, u: ArrayLike, state: ArrayLike | None = None, *, parallel: bool | None = None
) -> Array:
    """Run a network over whole signals: y(t) = φ(y(t−1) W + u(t) U + b), if there is no leak.

    From u (..., time, inputs) it gives the readout (..., time, outputs) if there is one, or else
    the units. `state` (..., units) is that before the first sample: by default, `initial_state`.
    The equations are `advance` and `forward` in `rnn/_equations.py`.

    `parallel` runs pieces of time side by side, which gives the same result to rounding. By default
    that is done on an accelerator, where a step is too small to fill it.

    Examples:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> apply(rnn.init(jax.random.key(0), 1, 3), [[1], [0]]).shape
        (2, 3)
    """
    return _run(params, state, u, True, parallel)[1]


@jit("parallel", u=as_float, state=as_state, parallel=as_parallel)
def states(
    params: Network, u: ArrayLike, state: ArrayLike | None = None, *, parallel: bool | None = None
) -> Array:
    """Like `apply`, but the units (..., time, units) even where there is a readout.

    Examples:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> states(rnn.init(jax.random.key(0), 1, 3, outputs=1), [[1], [0]]).shape
        (2, 3)
    """
    return _run(params, state, u, False, parallel)[1]


@jit(state=as_state, u_t=as_float)
def step(params: Network, state: ArrayLike, u_t: ArrayLike) -> tuple[Array, Array]:
    """Take one sample. With `params` bound, this is the function that `lax.scan` wants.

    From the state and u_t (..., inputs), it gives the next state (..., units) and one sample of
    `apply`'s output. The state comes from `initial_state`, or the last call of `step` or `stream`.

    Examples:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3, outputs=1)
        >>> state, y = step(params, rnn.initial_state(params), [1])
        >>> state.shape, y.shape
        ((3,), (1,))
    """
    check_network(params)
    check_sample("u_t", u_t, len(params.input))
    net, before = usable(params, u_t.dtype), start(params, state, u_t[..., None, :])
    y, _ = advance(net, before, affine(finite_or_nan(u_t), net.input, net.bias))
    return y.astype(u_t.dtype if state is None else state.dtype), read(net, y)


@jit(state=as_state, u=as_float)
def stream(params: Network, state: ArrayLike, u: ArrayLike) -> tuple[Array, Array]:
    """Take a chunk of samples. Chunks of any lengths give the same output as the whole signal.

    It is `step` for inputs (..., time, inputs), and gives the next state and the outputs.

    Examples:
        >>> import jax
        >>> from jaxassoc import rnn
        >>> params = rnn.init(jax.random.key(0), 1, 3, outputs=1)
        >>> state, y = stream(params, rnn.initial_state(params), [[1], [0]])
        >>> state.shape, y.shape
        ((3,), (2, 1))
    """
    return _run(params, state, u, True, None)


def _run(
    params: Network, state: Any, u: Array, readout: bool, parallel: Any
) -> tuple[Array, Array]:
    check_network(params)
    check_signal("u", u, len(params.input))
    net, first, time = usable(params, u.dtype), start(params, state, u), u.shape[-2]

    def run(loop: Loop) -> tuple[Array, Array]:
        inputs, spoiled = without_gaps(u, loop.padded(time))
        y, _ = forward(net, first, inputs, spoiled, loop)
        outputs = spoil(read(net, y) if readout else y, spoiled)[:time]
        last = spoil(y[time - 1], spoiled[time - 1]) if time else first
        return last, jnp.moveaxis(outputs, 0, -2)

    last, outputs = with_loop(run, parallel, u, len(net.bias))
    return last.astype(u.dtype if state is None else state.dtype), outputs


def start(params: Network, state: Array | None, u: Array) -> Array:
    """The state before the first sample of each signal in `u`."""
    state = initial_state(params) if state is None else state
    shape = (*u.shape[:-2], len(params.bias))
    if state.shape not in (shape, shape[-1:]):
        remedy = "Give one state for each signal, or a single one for all."
        raise shape_error("state", state, str(shape), remedy)
    state = jnp.broadcast_to(finite_or_nan(state).astype(u.dtype), shape)
    return varying_like(state, u, params)


def without_gaps(u: Array, length: int) -> tuple[Array, Array]:
    """`u` with time first, made up to a length, and the mask (length, ..., 1) of what is spoiled.

    Gaps become zeros, and the mask marks every sample from the first gap on. So NaN that pads the
    end of a short recording, where there are no targets, does no harm.
    """
    time, u = u.shape[-2], jnp.moveaxis(pad_time(u, length), -2, 0)
    gaps, t = ~jnp.isfinite(u), lax.broadcasted_iota(jnp.int32, (*u.shape[:-1], 1), 0)
    first_gap = jnp.where(gaps, t, time).min((0, -1), keepdims=True, initial=time)
    return jnp.where(gaps, 0, u), t >= first_gap
