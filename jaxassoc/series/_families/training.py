"""Training ensembles of small networks on each fold, within a fixed budget."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._temporal.loop import descend
from jaxassoc.series._families.base import check_size
from jaxassoc.series._families.levenberg import (
    Examples,
    Learned,
    Predictor,
    levenberg_marquardt,
    mean_squares,
    objective,
    predict_all,
)
from jaxassoc.series._search.timeline import FOLDS, Timeline

WORK = 5e10
"""Roughly the multiplications that one phase of training may take, and more on long recordings."""
LEAST_EXAMPLES = 1500
OPTAX_STEPS = 1000
NO_FOLD = -1


class Phase(NamedTuple):
    """How to train. Errors along a rollout are alike, so it needs more decay."""

    predictor: Predictor
    iterations: int
    decay: float
    ramp: int


def afford(
    timeline: Timeline, phase: Phase, weights: int, states: int, members: int, overlap: int = 1
) -> tuple[int, int]:
    """The members of each fold, and the samples, that one phase's share of arithmetic allows."""
    check_weights(weights)
    outputs, samples = timeline.y.shape[1], overlap * len(timeline.measured)
    each = weights * (outputs * weights + 5 * (states + outputs) * (states + 8))
    share = WORK * np.clip(len(timeline.measured) / 2000, 1, 2.5)
    affordable = int(share / (FOLDS * phase.iterations * each))
    members = int(np.clip(affordable // samples, 1, members))
    return members, max(affordable // members, LEAST_EXAMPLES)


def check_weights(weights: int) -> None:
    """Refuse a network that is too large for Levenberg–Marquardt."""
    remedy = "Lower its sizes, or use series.FIR for a large network."
    check_size(weights, "weights in each network", remedy)


def stacked(nets: list[list[Any]]) -> Any:
    """The networks of each fold as one, with the leading axes (folds, members)."""
    folds = [jax.tree.map(lambda *a: np.stack(a), *members) for members in nets]
    return jax.tree.map(lambda *a: np.stack(a), *folds)


def train_folds(nets: Any, examples: Examples, phase: Phase, family: Any) -> tuple[Any, Any]:
    """Train networks (folds, members), each without its fold, and keep the better two thirds.

    The rest are likely in poor local minima. The function that comes with them goes on with all
    the data.
    """
    steps = family.steps or (phase.iterations if family.optimizer is None else OPTAX_STEPS)
    no_starts = np.zeros((len(examples.targets), 0), examples.targets.dtype)

    def improve(nets: Any, index: Any, left_out: int, steps: int, ramp: int) -> Learned:
        net = jax.tree.map(lambda a: a[index], nets)
        if family.optimizer is None:
            start = Learned(net, no_starts)
            return levenberg_marquardt(
                phase.predictor, examples, left_out, start, phase.decay, steps, ramp
            )
        mask = ((examples.folds >= 0) & (examples.folds != left_out)).astype(no_starts.dtype)
        data = examples._replace(folds=mask), no_starts
        done = descend(_gradient, phase, net, None, data, family.optimizer, None, steps, False)
        return Learned(done.params, no_starts, np.nan_to_num(done.losses[-1], nan=np.inf))

    members, best = nets.bias.shape[1], []
    kept = -(-2 * members // 3)
    for fold in range(FOLDS):
        learned = [improve(nets, (fold, m), fold, steps, phase.ramp) for m in range(members)]
        best.append([each.net for each in sorted(learned, key=lambda each: each.loss)[:kept]])
    nets = stacked(best)

    def refit() -> Any:
        def further(index: tuple[int, int]) -> Any:
            return improve(nets, index, NO_FOLD, max(1, steps // 2), 0).net

        return stacked([[further((fold, m)) for m in range(kept)] for fold in range(FOLDS)])

    return nets, refit


def _gradient(phase: Phase, net: Any, state: None, data: Any, step: Array) -> Any:
    examples, starts = data

    def loss(net: Any) -> Array:
        predictions = predict_all(phase.predictor, examples, net, starts)
        noise = mean_squares(predictions, examples.targets, examples.folds)
        penalty = phase.decay * jnp.sum(ravel_pytree(net)[0] ** 2)
        return objective(jnp, noise, examples.folds, penalty)

    return state, *jax.value_and_grad(loss)(net)


def normal(rng: np.random.Generator, timeline: Timeline, members: int) -> Any:
    """A function of (size, *shape) that draws starting weights for every fold and member."""

    def draw(size: Any, *shape: int) -> np.ndarray:
        return (size * rng.normal(size=(FOLDS, members, *shape))).astype(timeline.dtype)

    return draw
