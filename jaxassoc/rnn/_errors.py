"""The errors of a recurrent network's visible units or readout, which both gradients start from."""

from dataclasses import replace

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import shape_error
from jaxassoc._core.jax import einsum
from jaxassoc._temporal.signals import check_signal, check_targets, output_errors
from jaxassoc.rnn._network import Network, check_network, read


def check_epoch(params: Network, u: Array, targets: Array) -> None:
    """Refuse a network, inputs and targets that do not fit each other."""
    check_network(params)
    check_signal("u", u, len(params.input))
    check_visible(params, u, targets)


def check_visible(params: Network, u: Array, targets: Array) -> None:
    """Refuse targets that do not fit the inputs, or the readout or the units."""
    if params.readout is not None:
        check_targets(targets, (*u.shape[:-1], params.readout.shape[1]))
        return
    units = len(params.bias)
    if targets.ndim != u.ndim or targets.shape[:-1] != u.shape[:-1] or targets.shape[-1] > units:
        expected = f"({', '.join([*map(str, u.shape[:-1]), 'k'])}) with k at most {units}"
        remedy = "Give each visible unit a channel, or make a readout with init(..., outputs=k)."
        raise shape_error("targets", targets, expected, remedy)


def visible_errors(params: Network, y: Array, targets: Array) -> tuple[Array, Array]:
    """The errors e = d − output, and the matrix (units, k) from the units to that output."""
    k = targets.shape[-1]
    readout = jnp.eye(y.shape[-1], k, dtype=y.dtype) if params.readout is None else params.readout
    return output_errors(read(params, y)[..., :k], targets), readout


def with_readout_gradient(params: Network, y: Array, errors: Array) -> Network:
    """`params` with its readout, if it has one, replaced by the gradient of the readout."""
    if params.readout is None:
        return params
    bias = None if params.readout_bias is None else -errors.sum(tuple(range(errors.ndim - 1)))
    return replace(params, readout=-outer_sum(y, errors), readout_bias=bias)


def outer_sum(a: Array, b: Array) -> Array:
    """Σ aᵀ b over all leading axes."""
    return einsum("...i,...j->ij", a, b)
