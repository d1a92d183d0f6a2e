"""Training small networks on each fold, one step ahead or on rollouts, within a fixed budget."""

from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._temporal.train import descend
from jaxassoc.series._families.base import MOST_NAMED_WEIGHTS, NARX, Recurrent, name_of
from jaxassoc.series._families.jacobians import ONE_STEP, ROLLOUT
from jaxassoc.series._families.levenberg import (
    Predictor,
    Problem,
    levenberg_marquardt,
    objective,
    predict_all,
)
from jaxassoc.series._model.committee import Candidate
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly
from jaxassoc.series._search.validation import Trial, all_folds

WORK = 5e10
"""Roughly the multiplications that one phase of training may take, and more on long recordings."""
LEAST_EXAMPLES = 1500
OPTAX_STEPS = 1000


class Phase(NamedTuple):
    """How to train. Errors along a rollout are alike, so it needs more decay."""

    iterations: int
    decay: float
    ramp: int


class Task(NamedTuple):
    """Examples to learn from, and the fold of each target: −1 where there is none."""

    predictor: Predictor
    problem: Problem
    folds: np.ndarray


def afford(
    timeline: Timeline, phase: Phase, weights: int, states: int, members: int, overlap: int = 1
) -> tuple[int, int]:
    """The members of each fold, and the samples, that one phase's share of arithmetic allows."""
    if weights > MOST_NAMED_WEIGHTS:
        raise ValueError(
            f"family has {weights} weights in each network, but the limit is "
            f"{MOST_NAMED_WEIGHTS}. Lower its sizes, or use series.FIR for a large network."
        )
    outputs, samples = timeline.y.shape[1], overlap * len(timeline.measured)
    each = weights * (outputs * weights + 5 * (states + outputs) * (states + 8))
    share = WORK * np.clip(len(timeline.measured) / 2000, 1, 2.5)
    affordable = int(share / (FOLDS * phase.iterations * each))
    members = int(np.clip(affordable // samples, 1, members))
    return members, max(affordable // members, LEAST_EXAMPLES)


def one_step_task(timeline: Timeline, taps: Taps, weights: int, samples: int) -> Task:
    times = evenly(timeline.rows(taps, weights), samples)
    past, v, targets = (x.astype(timeline.dtype) for x in timeline.regressors(taps, times))
    problem = Problem(None, (past, v), targets)
    return Task(ONE_STEP, problem, np.broadcast_to(timeline.fold[times, None], targets.shape))


def rollout_task(
    timeline: Timeline, taps: Taps, settle: int, tracked: int, steps: int, stride: int, samples: int
) -> Task:
    """Windows that read `settle` measurements, predict `tracked` more one by one, then run free."""
    offsets = np.arange(-settle - tracked, steps)
    times = timeline.measured[timeline.elapsed[timeline.measured] >= max(settle, taps.reach)]
    times = evenly(times[:: max(stride, 1)], max(FOLDS, samples // len(offsets)))
    y = timeline.window(timeline.y, times, offsets)
    folds = timeline.window(timeline.fold[:, None], times, offsets)
    at = np.clip(times[:, None] + offsets, 0, len(timeline.y) - 1)
    v = timeline.input_taps(taps, at.ravel()).reshape(*at.shape, taps.input_lags.size)
    v = np.where(np.isnan(folds) | np.isnan(v), 0, v)
    settled = (~np.isnan(folds)).cumsum(axis=1) > settle
    folds = np.where(~np.isnan(y) & settled, folds, -1)
    past = np.where(offsets[:, None] < 0, y, np.nan)
    past, v, targets = (x.astype(timeline.dtype) for x in (past, v, np.nan_to_num(y)))
    problem = Problem(timeline.frames[False], (past, v), targets)
    return Task(ROLLOUT, problem, folds)


def train_folds(
    timeline: Timeline,
    taps: Taps,
    task: Task,
    nets: Any,
    family: NARX | Recurrent,
    phase: Phase,
    name: str,
    lags: int = 0,
) -> tuple[Any, Trial]:
    """Train networks (folds, members), each without its fold. The refit goes on with all data."""
    steps = family.steps or (phase.iterations if family.optimizer is None else OPTAX_STEPS)
    problem = task.problem._replace(decay=timeline.dtype.type(phase.decay))

    def improve(nets: Any, left_out: np.ndarray, steps: int, ramp: int) -> tuple[Any, np.ndarray]:
        """One member of every fold at a time, so that each stops as soon as it can."""
        masks = np.stack([(task.folds >= 0) & (task.folds != fold) for fold in left_out])
        masks, done = masks.astype(timeline.dtype), []
        for member in range(nets.bias.shape[1]):
            group = jax.tree.map(itemgetter((slice(None), member)), nets)
            if family.optimizer is None:
                done.append(levenberg_marquardt(task.predictor, group, problem, masks, steps, ramp))
            else:
                done.append(
                    _by_optax(task.predictor, group, problem, masks, steps, family.optimizer)
                )
        return jax.tree.map(lambda *members: np.stack(members, axis=1), *done)

    def best(nets: Any, losses: np.ndarray) -> Any:
        """The better two thirds of each fold: the rest are likely in poor local minima."""
        kept = np.argsort(losses, axis=1, kind="stable")[:, : -(-2 * losses.shape[1] // 3)]
        return jax.tree.map(itemgetter((np.arange(FOLDS)[:, None], kept)), nets)

    nets = best(*improve(nets, np.arange(FOLDS), steps, phase.ramp))

    def refit() -> Candidate:
        final, _ = improve(nets, np.full(FOLDS, -1), max(1, steps // 2), 0)
        return timeline.candidate(all_folds(final), taps, lags=lags)

    folds = timeline.candidate(nets, taps, lags=lags)
    name += timeline.describe()
    return nets, Trial(name_of(type(family)), name, taps, folds, refit)


def _by_optax(
    predictor: Predictor, nets: Any, problem: Problem, masks: Any, steps: int, optimizer: Any
) -> Any:
    done = descend(
        _gradient, predictor, nets, None, (problem, masks), optimizer, None, steps, False
    )
    return jax.device_get((done.params, done.losses[-1]))


def _gradient(predictor: Predictor, nets: Any, state: None, data: Any, step: Array) -> Any:
    problem, masks = data

    def loss(net: Any, mask: Array) -> Array:
        predictions = predict_all(predictor, net, problem)
        return objective(predictions, ravel_pytree(net)[0], problem, mask)[0]

    return state, *jax.vmap(jax.value_and_grad(loss))(nets, masks)
