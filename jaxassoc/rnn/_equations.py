"""The recurrent network and its two gradients (Haykin, chapter 13; Williams and Zipser).

Vectors are rows, and signals have time as their first axis here. With a leak a below 1, a unit
keeps 1 − a of its state, and "slope" stands for a φ′(v). A `Loop` only says how a recurrence is
run: by default, it is `lax.scan` and a matrix product.
"""

from dataclasses import replace
from functools import partial

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import einsum, matmul
from jaxassoc._temporal.activations import activate
from jaxassoc._temporal.signals import affine
from jaxassoc.rnn._loop import PLAIN, Loop
from jaxassoc.rnn._network import Network


def advance(net: Network, y: Array, drive: Array, loop: Loop = PLAIN) -> tuple[Array, Array]:
    """y(t) = φ(v(t)) for v(t) = y(t − 1) W + drive, and its slope. The drive is u(t) U + b."""
    output, slope = activate(net.activation, loop.product(y, net.recurrent) + drive)
    if net.leak == 1:
        return output, slope
    leak = _leak(net, y)
    return y + leak * (output - y), leak * slope


def forward(
    net: Network, first: Array, u: Array, spoiled: Array, loop: Loop = PLAIN
) -> tuple[Array, Array]:
    """The state and the slope at every time. A state that is `spoiled` is held at 0."""
    drive = partial(affine, weights=net.input, bias=net.bias)

    def step(y: Array, now: tuple[Array, Array]) -> tuple[Array, tuple[Array, Array]]:
        u, live = now
        y, slope = advance(net, y, u if loop.ahead else drive(u), loop)
        return live * y, (live * y, slope)

    signals = drive(u) if loop.ahead else u, (~spoiled).astype(u.dtype)
    return loop.scan(step, first, signals, net.recurrent)[1]


def read(net: Network, y: Array) -> Array:
    """The output: the units themselves, or their linear readout."""
    return y if net.readout is None else affine(y, net.readout, net.readout_bias)


def unit_errors(net: Network, errors: Array) -> Array:
    """The error e of each unit, from those of the outputs. It is 0 for a unit that is hidden."""
    if net.readout is not None:
        return matmul(errors, net.readout.T)
    hidden = len(net.bias) - errors.shape[-1]
    return jnp.pad(errors, [(0, 0)] * (errors.ndim - 1) + [(0, hidden)])


def backward(
    net: Network, later: Array, slopes: Array, e: Array, joined: Array, loop: Loop = PLAIN
) -> tuple[Array, Array]:
    """Backpropagation through time: δ(t) = φ′(v(t)) ⊙ (e(t) + δ(t + 1) Wᵀ), from the end.

    `later` is the term that comes back from t + 1, and is dropped where `joined` is 0, which
    truncates the gradient. The results are that term for the time before the first, and every δ.
    """
    weights = net.recurrent.T

    def step(later: Array, now: tuple[Array, Array, Array]) -> tuple[Array, Array]:
        slope, e, joined = now
        total = e + joined * later
        delta = slope * total
        return _plus_kept(net, loop.product(delta, weights), total), delta

    return loop.scan(step, later, (slopes, e, joined), weights, reverse=True)


def gradient(first: Array, y: Array, u: Array, delta: Array) -> Array:
    """∂E/∂w = −Σₜ z(t)ᵀ δ(t), for z(t) = (y(t − 1), u(t), 1): the rows of W, U and b in turn."""
    before = jnp.concatenate([first[None], y[:-1]])
    fed = jnp.concatenate([u, jnp.ones_like(delta[..., :1])], -1)
    return -jnp.concatenate([_outer_sum(before, delta), _outer_sum(fed, delta)])


def sensitivities(net: Network, p: Array, before: Array, u: Array, slope: Array) -> Array:
    """Real-time recurrent learning: P(t) = (P(t − 1) W + ∂v(t)/∂w) ⊙ φ′(v(t)), for P = ∂y/∂w.

    P is (..., rows, units, units), with the rows of `gradient` and a last one for the first state.
    """
    one = jnp.ones_like(slope[..., :1])
    z = jnp.concatenate([before, u, one, 0 * one], -1)
    direct = z[..., None, None] * jnp.broadcast_to(jnp.eye(p.shape[-1], dtype=p.dtype), p.shape)
    return _plus_kept(net, slope[..., None, None, :] * (matmul(p, net.recurrent) + direct), p)


def instant_gradient(p: Array, e: Array) -> Array:
    """∂E(t)/∂w = −P(t) e(t)ᵀ."""
    return -einsum("...ijk,...k->ij", p, e)


def as_network(net: Network, rows: Array, initial: Array, y: Array, errors: Array) -> Network:
    """A gradient shaped like the network. That of a readout is −Σₜ y(t)ᵀ e(t)."""
    units = len(net.bias)
    grads = replace(net, recurrent=rows[:units], input=rows[units:-1], bias=rows[-1])
    if net.readout is not None:
        bias = None if net.readout_bias is None else -errors.sum(tuple(range(errors.ndim - 1)))
        grads = replace(grads, readout=-_outer_sum(y, errors), readout_bias=bias)
    return replace(grads, initial=None if net.initial is None else initial)


def _outer_sum(a: Array, b: Array) -> Array:
    return einsum("...i,...j->ij", a, b)


def _leak(net: Network, like: Array) -> Array:
    return jnp.broadcast_to(jnp.asarray(net.leak, like.dtype), like.shape)


def _plus_kept(net: Network, new: Array, old: Array) -> Array:
    return new if net.leak == 1 else new + (1 - _leak(net, old)) * old
