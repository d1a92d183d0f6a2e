"""The errors of a recurrent network's visible units or readout, which both gradients start from."""

from functools import wraps
from typing import Any, cast

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float, shape_error
from jaxassoc._core.jax import F
from jaxassoc._temporal.arguments import check_sample, check_signal, check_targets
from jaxassoc._temporal.losses import Loss, Scope, as_loss, error_signal, on_visible, squared_error
from jaxassoc._temporal.signals import pad_time, spoil
from jaxassoc.rnn._equations import read
from jaxassoc.rnn._network import Network, check_network


def as_objective(
    params: Network, u: ArrayLike, loss: Loss, targets: Any, scope: Scope = "recording"
) -> tuple[Array, Loss, Any]:
    """Inputs, a loss and its targets, which fit the network and each other."""
    check_network(params)
    if scope == "sample":
        check_sample("u_t", u := as_float(u, "the input"), len(params.input))
    else:
        check_signal("u", u := as_float(u, "u"), len(params.input))
    outputs = len(params.bias) if params.readout is None else params.readout.shape[1]
    shape = (*u.shape[:-1], outputs)
    loss, targets = as_loss(on_visible(params, loss), targets, shape, u.dtype, scope)
    if loss is squared_error and params.readout is not None:
        check_targets(targets, shape)
    elif loss is squared_error:
        _check_visible(targets, shape)
    return u, loss, targets


def with_objective(rule: F) -> F:
    """Read a compiled rule's inputs, targets and loss first."""

    @wraps(rule)
    def checked(params: Network, u: ArrayLike, targets: Any, *args: Any, **options: Any) -> Any:
        u, loss, targets = as_objective(params, u, options.pop("loss", squared_error), targets)
        return rule(params, u, targets, *args, loss=loss, **options)

    return cast(F, checked)


def _check_visible(targets: Array, shape: tuple[int, ...]) -> None:
    """Refuse targets that are not those of the first few units, whose states have this shape."""
    if not targets.ndim or targets.shape[:-1] != shape[:-1] or targets.shape[-1] > shape[-1]:
        expected = f"({', '.join([*map(str, shape[:-1]), 'k'])}) with k at most {shape[-1]}"
        remedy = "Give each visible unit a channel, or make a readout with init(..., outputs=k)."
        raise shape_error("targets", targets, expected, remedy)


def visible(net: Network, loss: Loss, y: Array, targets: Any) -> Array:
    """The outputs that the squared error sees. `on_visible` does the same for a user's loss."""
    return read(net, y)[..., : targets.shape[-1]] if loss is squared_error else read(net, y)


def output_error(
    net: Network, loss: Loss, y: Array, spoiled: Array, targets: Any, time: int
) -> tuple[Array, Array]:
    """E and the errors of the outputs, from states with time first that may run past `time`."""
    outputs = jnp.moveaxis(spoil(visible(net, loss, y, targets), spoiled)[:time], 0, -2)
    error, errors = error_signal(loss, outputs, targets)
    return error, jnp.moveaxis(pad_time(errors, len(y)), -2, 0)
