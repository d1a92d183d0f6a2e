"""Levenberg–Marquardt for many small networks at once."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree
from jax.scipy.linalg import cho_factor, cho_solve

from jaxassoc._core.jax import einsum, jit

TRIALS = (0.2, 1.0, 8.0)
"""Each iteration tries the last damping times each of these, and keeps the best step."""
MOST_DAMPING = 1e6
STALL = 1e-4


class Predictor(NamedTuple):
    """Two functions of (shared, net, *example): the predictions, and these with their Jacobian."""

    predict: Callable[..., Array]
    linearise: Callable[..., tuple[Array, Array]]


class Problem(NamedTuple):
    """Minimise Σ_outputs ½ n log(mean squared error) + ½ decay ‖weights‖², over n targets.

    That is least squares with a normal prior on the weights and an unknown noise level for each
    output, so the decay fades as the fit becomes exact.
    """

    shared: Any  # passed to every prediction
    examples: Any  # arrays with one example in each row
    targets: Any  # (examples, ..., outputs), finite
    decay: Any = 0.0


def levenberg_marquardt(
    predictor: Predictor, nets: Any, problem: Problem, masks: Any, iterations: int, ramp: int = 0
) -> tuple[Any, np.ndarray]:
    """Train stacked networks, each on the targets that its own mask marks with 1.

    The decay doubles in each of the first `ramp` iterations, up to its full value: at once, it
    could shrink an untrained network to nothing. Training ends early when no network can lower its
    loss any more.

    Returns:
        The networks, and the loss of each.
    """
    damping: Any = np.full(len(masks), 1e-2, masks.dtype)
    decay = problem.decay
    nets, damping, problem, masks = jax.device_put((nets, damping, problem, masks))
    for i in range(iterations):
        now = problem._replace(decay=decay * decay.dtype.type(2.0 ** min(0, i - ramp)))
        nets, damping, loss, moving = _iterate(predictor, nets, damping, now, masks)
        if not np.any(moving) and i >= ramp:
            break
    return jax.device_get((nets, loss))


def predict_all(predictor: Predictor, net: Any, problem: Problem) -> Array:
    """One network's predictions of all the targets."""
    return jax.vmap(lambda example: predictor.predict(problem.shared, net, *example))(
        problem.examples
    )


def objective(predictions: Array, weights: Array, problem: Problem, mask: Array) -> Any:
    """The loss of `Problem`, and each output's mean squared error."""
    axes = tuple(range(mask.ndim - 1))
    count = jnp.sum(mask, axes)
    noise = jnp.sum(mask * (predictions - problem.targets) ** 2, axes) / jnp.maximum(count, 1)
    noise += 1e-10
    loss = jnp.sum(count * jnp.log(noise)) + problem.decay * jnp.sum(weights**2)
    return loss / (2 * jnp.maximum(jnp.sum(count), 1)), noise


@jit("predictor")
def _iterate(
    predictor: Predictor, nets: Any, damping: Array, problem: Problem, masks: Array
) -> Any:
    def improve(net: Any, damping: Array, mask: Array) -> Any:
        weights, unravel = ravel_pytree(net)

        def loss_at(weights: Array) -> Array:
            predictions = predict_all(predictor, unravel(weights), problem)
            return objective(predictions, weights, problem, mask)[0]

        predictions, slopes = jax.vmap(lambda x: predictor.linearise(problem.shared, net, *x))(
            problem.examples
        )
        loss, noise = objective(predictions, weights, problem, mask)
        scale = mask * jnp.broadcast_to(jax.lax.rsqrt(noise), mask.shape)
        slopes = (slopes * scale[..., None]).reshape(-1, len(weights))
        errors = ((problem.targets - predictions) * scale).reshape(-1)
        eye = jnp.eye(len(weights), dtype=weights.dtype)
        curvature = einsum("np,nq->pq", slopes, slopes) + problem.decay * eye
        descent = einsum("np,n->p", slopes, errors) - problem.decay * weights
        size = jnp.mean(jnp.diag(curvature))

        def trial(damping: Array) -> Array:
            return weights + cho_solve(cho_factor(curvature + damping * size * eye), descent)

        dampings = damping * jnp.asarray(TRIALS, damping.dtype)
        trials = jax.vmap(trial)(dampings)
        losses = jnp.nan_to_num(jax.vmap(loss_at)(trials), nan=jnp.inf)
        best = jnp.argmin(losses)
        better = losses[best] < loss
        damping = jnp.where(better, dampings[best], damping * TRIALS[-1] ** 2)
        moving = jnp.where(
            better, (loss - losses[best] > STALL) | (best == 0), damping < MOST_DAMPING
        )
        return (
            unravel(jnp.where(better, trials[best], weights)),
            jnp.clip(damping, 1e-9, MOST_DAMPING),
            jnp.where(better, losses[best], loss),
            moving,
        )

    return jax.vmap(improve)(nets, damping, masks)
