"""Levenberg–Marquardt for a small network: slopes by JAX, and steps by NumPy in float64."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._core.jax import jit

TRIALS = np.array([0.2, 1.0, 8.0])
"""Each iteration tries the last damping times each of these, and keeps the best step."""
LEAST_DAMPING, MOST_DAMPING = 1e-10, 1e6
STALL, PATIENCE = 1e-4, 3  # training ends after so many iterations in a row that gain less


class Predictor(NamedTuple):
    """Two functions of (shared, net, start, *example): the predictions, and these with slopes.

    The slopes are by the network's weights and then by the example's own unknown `start`.
    """

    predict: Callable[..., Array]
    linearise: Callable[..., tuple[Array, Array]]


class Examples(NamedTuple):
    """What to learn from, with one example in each row."""

    shared: Any  # passed to every prediction
    inputs: tuple[Any, ...]
    targets: Any  # (examples, ..., outputs), finite
    folds: Any  # of each target, or −1 where there is none


class Learned(NamedTuple):
    """A network, the unknown start (examples, size) of each example, and their `objective`."""

    net: Any
    starts: np.ndarray
    loss: float = np.inf
    damping: float = 1e-2  # of the last step that was taken


def objective(xp: Any, noise: Any, mask: Any, penalty: Any) -> Any:
    """(Σ_outputs ½ n log(noise) + ½ penalty) / Σ n, where noise is the mean of n squared errors.

    That is least squares with a normal prior on the weights and an unknown noise level for each
    output, so the decay fades as the fit becomes exact.
    """
    count = mask.sum(tuple(range(mask.ndim - 1)))
    return (xp.log(noise) @ count + penalty) / (2 * xp.maximum(count.sum(), 1))


def mean_squares(predictions: Array, targets: Array, mask: Array) -> Array:
    """The noise of `objective`."""
    axes = tuple(range(mask.ndim - 1))
    squares = jnp.sum(mask * (predictions - targets) ** 2, axes)
    return squares / jnp.maximum(mask.sum(axes), 1) + 1e-10


def noise_of(predictor: Predictor, examples: Examples, net: Any, starts: Any) -> Array:
    """One network's `mean_squares`, on examples whose `folds` are the mask."""
    one = jax.tree_util.Partial(predictor.predict, examples.shared, net)
    return mean_squares(jax.vmap(one)(starts, *examples.inputs), examples.targets, examples.folds)


def levenberg_marquardt(
    predictor: Predictor,
    examples: Examples,
    left_out: int,
    learned: Learned,
    decay: Any,
    iterations: int,
    ramp: int = 0,
) -> Learned:
    """Lower the `objective`, with the penalty Σ decay · weight² + Σ start², on all folds but one.

    The decay is a number, or shaped like the network. It doubles in each of the first `ramp`
    iterations, up to its full value: at once, it could shrink an untrained network to nothing.
    """
    leaves, tree = jax.tree.flatten(learned.net)
    dtype, folds = examples.targets.dtype, np.asarray(examples.folds)
    mask = ((folds >= 0) & (folds != left_out)).astype(dtype)
    fixed: Any = predictor, *jax.device_put((examples._replace(folds=mask), learned.net))
    weights, starts, decay = _flat(leaves), learned.starts.astype(float), _flat(decay)
    damping, taken, stalls, equations = learned.damping, learned.damping, 0, None
    for i in range(iterations):
        prior = np.broadcast_to(decay * 2.0 ** min(0, i - ramp), weights.shape)
        if equations is None:
            noise, *scaled = _linearise(*fixed, *(a.astype(dtype) for a in (weights, starts)))
            equations = _normal_equations(len(weights), *map(np.asarray, scaled))
        with np.errstate(all="ignore"):  # a step that overflows is refused
            trials = _steps(equations, weights, starts, prior, damping * TRIALS)
            noises = np.vstack([noise, _noises(*fixed, *(a[1:].astype(dtype) for a in trials))])
            penalty = trials[0] ** 2 @ prior + np.sum(trials[1] ** 2, axis=(1, 2))
            losses = np.nan_to_num(objective(np, noises.astype(float), mask, penalty), nan=np.inf)
        if best := int(losses.argmin()):
            weights, starts, equations = trials[0][best], trials[1][best], None
            damping = taken = max(damping * TRIALS[best - 1], LEAST_DAMPING)
            stalls = 0 if best == 1 or losses[0] > losses[best] + STALL else stalls + 1
        else:
            damping *= TRIALS[-1] ** 2
        if damping > MOST_DAMPING or (stalls >= PATIENCE and i >= ramp):
            break
    parts = np.split(weights.astype(dtype), np.cumsum([leaf.size for leaf in leaves])[:-1])
    net = jax.tree.unflatten(tree, map(np.reshape, parts, map(np.shape, leaves)))
    return Learned(net, starts, losses[best], taken)


def _flat(tree: Any) -> np.ndarray:
    return np.concatenate([np.ravel(leaf) for leaf in jax.tree.leaves(tree)], dtype=float)


@jit("predictor")
def _linearise(
    predictor: Predictor, examples: Examples, like: Any, weights: Any, starts: Any
) -> Any:
    """The noise and, over its root, the slopes (examples, targets, unknowns) and the errors."""
    shared, inputs, targets, mask = examples
    one = jax.tree_util.Partial(predictor.linearise, shared, ravel_pytree(like)[1](weights))
    predictions, slopes = jax.vmap(one)(starts, *inputs)
    noise = mean_squares(predictions, targets, mask)
    scale = mask * jnp.broadcast_to(jax.lax.rsqrt(noise), mask.shape)
    slopes = (slopes * scale[..., None]).reshape(len(mask), -1, slopes.shape[-1])
    return noise, slopes, ((targets - predictions) * scale).reshape(len(mask), -1, 1)


@jit("predictor")
def _noises(predictor: Predictor, examples: Examples, like: Any, weights: Any, starts: Any) -> Any:
    unravel = ravel_pytree(like)[1]
    return jax.vmap(lambda w, s: noise_of(predictor, examples, unravel(w), s))(weights, starts)


def _normal_equations(n: int, slopes: np.ndarray, errors: np.ndarray) -> list[np.ndarray]:
    """JᵀJ and Jᵀe in the rows of the n weights, and then in those of each example's start."""
    every, own = slopes.reshape(-1, slopes.shape[-1]), slopes[..., n:].mT
    with np.errstate(all="ignore"):
        parts = (every.T @ every)[:n, :n], (errors.ravel() @ every)[:n], own @ slopes, own @ errors
    return [part.astype(float) for part in parts]


def _steps(
    equations: list[np.ndarray], weights: Any, starts: Any, prior: Any, dampings: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The weights and starts as they are, and then after the step of each damping.

    No two examples share a start, so the starts are eliminated first, by a Schur complement.
    """
    curvature, descent, own, own_descent = equations
    n, found = len(weights), [(weights, starts)]
    cross = np.concatenate([own[..., :n], own_descent - starts[..., None]], axis=2)
    whole = np.column_stack([curvature + np.diag(prior), descent - prior * weights])
    own_size = own[..., n:].diagonal(0, 1, 2)[:, None] * np.eye(starts.shape[1])
    for damping in dampings:
        system, solved = whole + damping * whole.diagonal().mean() * np.eye(n, n + 1), cross
        if starts.size:
            block = own[..., n:] + damping * own_size + np.eye(starts.shape[1])
            solved = np.linalg.solve(block, cross)
            system -= cross.reshape(-1, n + 1)[:, :n].T @ solved.reshape(-1, n + 1)
        step = np.linalg.solve(system[:, :n], system[:, n])
        found.append((weights + step, starts + solved @ np.r_[-step, 1]))
    return np.stack([w for w, _ in found]), np.stack([s for _, s in found])
