"""Training ensembles of small networks on each fold, within a fixed budget."""

from operator import itemgetter
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._temporal.loop import descend
from jaxassoc.series._families import levenberg
from jaxassoc.series._families.base import check_size
from jaxassoc.series._families.levenberg import Examples, Learned, Predictor, levenberg_marquardt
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
    check_size(weights)
    outputs, samples = timeline.y.shape[1], overlap * len(timeline.measured)
    each = weights * (outputs * weights + 5 * (states + outputs) * (states + 8))
    share = WORK * np.clip(len(timeline.measured) / 2000, 1, 2.5)
    affordable = int(share / (FOLDS * phase.iterations * each))
    members = int(np.clip(affordable // samples, 1, members))
    return members, max(affordable // members, LEAST_EXAMPLES)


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

    def improve(net: Any, fold: int, steps: int, ramp: int) -> Learned:
        if family.optimizer is None:
            start, decay = Learned(net, no_starts), phase.decay
            return levenberg_marquardt(phase.predictor, examples, fold, start, decay, steps, ramp)
        mask = ((examples.folds >= 0) & (examples.folds != fold)).astype(no_starts.dtype)
        data = examples._replace(folds=mask), no_starts
        done = descend(_gradient, phase, net, None, data, family.optimizer, None, steps, False)
        return Learned(done.params, no_starts, np.nan_to_num(done.losses[-1], nan=np.inf))

    members, best = nets.bias.shape[1], []
    kept = -(-2 * members // 3)
    for fold in range(FOLDS):
        field = [jax.tree.map(itemgetter((fold, m)), nets) for m in range(members)]
        learned = [improve(net, fold, steps, phase.ramp) for net in field]
        best.append([each.net for each in sorted(learned, key=lambda each: each.loss)[:kept]])

    def refit() -> Any:
        half = max(1, steps // 2)
        return stacked([[improve(net, NO_FOLD, half, 0).net for net in fold] for fold in best])

    return stacked(best), refit


def _gradient(phase: Phase, net: Any, state: None, data: Any, step: Array) -> Any:
    examples, starts = data

    def loss(net: Any) -> Array:
        noise = levenberg.noise_of(phase.predictor, examples, net, starts)
        penalty = phase.decay * jnp.sum(ravel_pytree(net)[0] ** 2)
        return levenberg.objective(jnp, noise, examples.folds, penalty)

    return state, *jax.value_and_grad(loss)(net)


def normal(rng: np.random.Generator, timeline: Timeline, members: int) -> Any:
    """A function of (size, *shape) that draws starting weights for every fold and member."""

    def draw(size: Any, *shape: int) -> np.ndarray:
        return (size * rng.normal(size=(FOLDS, members, *shape))).astype(timeline.dtype)

    return draw
