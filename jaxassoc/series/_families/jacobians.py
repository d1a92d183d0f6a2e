"""What small networks are trained on, one step or a rollout, and its slopes by the weights."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.flatten_util import ravel_pytree

from jaxassoc.series._families.levenberg import Predictor
from jaxassoc.series._families.nets import Net, NeuralNet
from jaxassoc.series._model.committee import Frame, member_step


def _one_step(shared: None, net: NeuralNet, past: Array, v: Array) -> Array:
    return net.predict(past, v)[1]


def _one_step_slopes(shared: None, net: NeuralNet, past: Array, v: Array) -> tuple[Array, Array]:
    weights, unravel = ravel_pytree(net)
    slopes = jax.jacrev(lambda weights: _one_step(shared, unravel(weights), past, v))(weights)
    return _one_step(shared, net, past, v), slopes


def _rollout(frame: Frame, net: Net, y: Array, v: Array) -> Array:
    state, signals = _start(frame, net, y, v)
    return lax.scan(lambda state, x: member_step(frame, net, state, *x), state, signals)[1][0]


def _rollout_slopes(frame: Frame, net: Net, y: Array, v: Array) -> tuple[Array, Array]:
    """Carry ∂state/∂weights forward in time. That takes half the time of `jax.jacfwd`."""
    state, signals = _start(frame, net, y, v)
    (weights, unravel), (flat, unflatten) = ravel_pytree(net), ravel_pytree(state)
    n = len(flat)

    def step(weights: Array, flat: Array, x: Any) -> tuple[Array, Array]:
        state, (prediction, _) = member_step(frame, unravel(weights), unflatten(flat), *x)
        both = jnp.concatenate([ravel_pytree(state)[0], prediction])
        return both, both

    def forward(carry: tuple[Array, Array], x: Any) -> Any:
        flat, slopes = carry
        (direct, through), both = jax.jacrev(step, (0, 1), has_aux=True)(weights, flat, x)
        slopes = sum((through[:, i, None] * slopes[None, i] for i in range(n)), direct)
        return (both[:n], slopes[:n]), (both[n:], slopes[n:])

    return lax.scan(forward, (flat, jnp.zeros((n, len(weights)), flat.dtype)), signals)[1]


def _start(frame: Frame, net: Net, y: Array, v: Array) -> Any:
    known = ~jnp.isnan(y)
    begun = jnp.cumsum(known, axis=0) > known.astype(int)
    return (net.initial_state(), jnp.zeros_like(frame.unit)), (y, v, begun)


ONE_STEP = Predictor(_one_step, _one_step_slopes)
ROLLOUT = Predictor(_rollout, _rollout_slopes)
