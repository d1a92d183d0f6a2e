"""Backpropagation through time."""

from dataclasses import replace
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._inputs import ArrayLike, as_float
from jaxassoc._jax import einsum, jit, matmul
from jaxassoc._signals import (
    cast,
    cast_like,
    check_signal,
    finite_or_nan,
    half_square,
    output_errors,
)
from jaxassoc.rnn._network import Network, as_state, check_network, leak_like, read, run, start


def bptt(
    params: Network, u: ArrayLike, targets: ArrayLike, state: ArrayLike | None = None
) -> tuple[Array, Network]:
    """The error E = ½ Σ (d − y)² of one epoch and its gradient, by backpropagation through time."""
    return _bptt(params, as_float(u, "u"), as_float(targets, "targets"), as_state(state))


@jit()
def _bptt(params: Network, u: Array, targets: Array, state: Array | None) -> tuple[Array, Network]:
    check_network(params)
    check_signal("u", u, len(params.input))
    net, first = cast(params, u.dtype), start(params, state, u)
    u = jnp.moveaxis(finite_or_nan(u), -2, 0)
    _, (y, slopes) = run(net, first, u)
    k = targets.shape[-1]
    errors = output_errors(read(net, y)[..., :k], jnp.moveaxis(targets, -2, 0))
    readout = jnp.eye(len(net.bias), k, dtype=u.dtype) if net.readout is None else net.readout

    def backward(later: Array, now: Any) -> tuple[Array, Array]:
        total = later + now[0]
        delta = total * now[1]
        return matmul(delta, net.recurrent.T) + (1 - leak_like(net, total)) * total, delta

    back, deltas = lax.scan(
        backward, jnp.zeros_like(first), (-matmul(errors, readout.T), slopes), reverse=True
    )
    grads = replace(
        net,
        recurrent=einsum("...i,...j->ij", jnp.concatenate([first[None], y[:-1]]), deltas),
        input=einsum("...i,...j->ij", u, deltas),
        bias=einsum("...j->j", deltas),
        readout=None if net.readout is None else -einsum("...i,...j->ij", y, errors),
        readout_bias=None if net.readout is None else -einsum("...j->j", errors),
        initial=None if net.initial is None else einsum("...j->j", back) * (state is None),
    )
    return half_square(errors), cast_like(grads, params)
