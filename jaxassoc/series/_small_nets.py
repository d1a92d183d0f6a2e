"""Training neural NARX and recurrent networks, one step ahead and on rollouts."""

from collections.abc import Callable
from operator import itemgetter
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._training import descend
from jaxassoc.series._committee import Candidate
from jaxassoc.series._families import NARX, Recurrent
from jaxassoc.series._jacobians import ONE_STEP, ROLLOUT
from jaxassoc.series._levenberg import Model, Problem, levenberg_marquardt, objective, predict_all
from jaxassoc.series._nets import NeuralNet, RecurrentNet
from jaxassoc.series._timeline import FOLDS, Taps, Timeline, evenly
from jaxassoc.series._validation import Trial, all_folds

WORK = 5e10
"""Roughly the multiplications that one phase of training may take, and more on long recordings."""
LEAST_SAMPLES = 1500
OPTAX_STEPS = 1000
NARX_WEIGHTS = 200
MOST_WEIGHTS = 3000
LIMITS = (3.0, 10.0, 3.0)
"""Of recurrent units in turn: tight ones can model a saturation, and loose ones extrapolate."""


class Phase(NamedTuple):
    """How to train. Errors along a rollout are alike, so it needs more decay."""

    iterations: int
    decay: float
    ramp: int


ONE_STEP_PHASE, ROLLOUT_PHASE, RECURRENT_PHASE = Phase(60, 2, 8), Phase(20, 4, 0), Phase(50, 30, 8)


class Task(NamedTuple):
    """Examples to learn from, and the fold of each target: −1 where there is none."""

    model: Model
    problem: Problem
    folds: np.ndarray


def narx_trials(
    rng: np.random.Generator, timeline: Timeline, taps: Taps, family: NARX
) -> tuple[Trial, Callable[[], Trial]]:
    """Networks trained one step ahead, and a function that trains them further on rollouts."""
    outputs, inputs = timeline.y.shape[1], taps.input_lags.size
    reads = taps.outputs * outputs + inputs
    affordable = min(len(timeline.measured) * outputs // 5, NARX_WEIGHTS) - reads * outputs
    units = family.units or int(np.clip(affordable // (reads + 1 + outputs), 3, 10))
    weights = (reads + 1) * (units + outputs) + units * outputs
    members, samples = _afford(timeline, ONE_STEP_PHASE, weights, 0, 3)
    draw = _draws(rng, timeline, family.members or members)
    hidden = np.repeat([1, 0], [units, outputs])
    nets = NeuralNet(
        draw(hidden * reads**-0.5, taps.outputs * outputs, units + outputs),
        draw(hidden * reads**-0.5, inputs, units + outputs),
        draw(hidden * 0.5, units + outputs),
        draw(0.3, units, outputs),
    )
    name = f"neural NARX: {taps.describe()}, {units} units"
    task = _one_step(timeline, taps, weights, samples)
    nets, trial = _train(timeline, taps, task, nets, family, ONE_STEP_PHASE, name)

    def on_rollouts() -> Trial:
        # Without an input, errors grow too fast along a long run to learn from.
        steps = min(32 if inputs else 12, timeline.longest_lag)
        settle = timeline.needs(taps._replace(inputs=1))
        states = (taps.outputs + 1) * outputs
        kept, samples = _afford(timeline, ROLLOUT_PHASE, weights, states, nets.bias.shape[1])
        task = _rollouts(timeline, taps, settle, 0, steps, steps, samples)
        start = jax.tree.map(lambda a: a[:, : family.members or kept], nets)
        return _train(timeline, taps, task, start, family, ROLLOUT_PHASE, f"{name}, on rollouts")[1]

    return trial, on_rollouts


def recurrent_trial(
    rng: np.random.Generator, timeline: Timeline, dead_times: tuple[int, ...], family: Recurrent
) -> Trial:
    """Networks trained on rollouts, each from the state that it estimated itself."""
    taps = Taps(0, 2 if any(dead_times) else 1, dead_times)
    outputs, inputs = timeline.y.shape[1], taps.input_lags.size
    units = family.units or outputs + 2
    hidden = units + 1
    change = np.nanstd(timeline.changes(timeline.filled))
    leak = 0.1 if change < 0.1 else 0.3 if change < 0.4 else 0.7
    weights = (units + inputs + 1) * (units + hidden + outputs) + (hidden + outputs) * units
    members, samples = _afford(timeline, RECURRENT_PHASE, weights, units + outputs, 6, overlap=3)
    draw = _draws(rng, timeline, family.members or members)
    readout = draw(0.5, units + inputs + 1, outputs)
    nets = RecurrentNet(
        draw(0.3, units, units + hidden),
        draw(0.3, inputs, units + hidden),
        draw(np.repeat([0.1, 0.7], [units, hidden]), units + hidden),
        draw(0.2, hidden, units),
        readout,
        0.2 / outputs * readout[..., :units, :].swapaxes(-1, -2),
        leak,
        tuple(np.resize(LIMITS, units).tolist()),
    )
    settle = min(16, timeline.longest_lag)
    steps = min(96 if inputs else 16, timeline.longest_lag)
    task = _rollouts(timeline, taps, settle, settle, steps, steps // 2, samples)
    name = ", ".join(filter(None, [f"recurrent: {units} units", taps.describe()]))
    return _train(timeline, taps, task, nets, family, RECURRENT_PHASE, name, settle)[1]


def _draws(rng: np.random.Generator, timeline: Timeline, members: int) -> Callable[..., Any]:
    def draw(size: Any, *shape: int) -> np.ndarray:
        return (size * rng.normal(size=(FOLDS, members, *shape))).astype(timeline.dtype)

    return draw


def _afford(
    timeline: Timeline, phase: Phase, weights: int, states: int, members: int, overlap: int = 1
) -> tuple[int, int]:
    """The members of each fold, and the samples, that one phase's share of arithmetic allows."""
    if weights > MOST_WEIGHTS:
        raise ValueError(
            f"family has {weights} weights in each network, but the limit is {MOST_WEIGHTS}. "
            "Lower its sizes, or use series.FIR for a large network."
        )
    outputs, samples = timeline.y.shape[1], overlap * len(timeline.measured)
    each = weights * (outputs * weights + 5 * (states + outputs) * (states + 8))
    share = WORK * np.clip(len(timeline.measured) / 2000, 1, 2.5)
    affordable = int(share / (FOLDS * phase.iterations * each))
    members = int(np.clip(affordable // samples, 1, members))
    return members, max(affordable // members, LEAST_SAMPLES)


def _one_step(timeline: Timeline, taps: Taps, weights: int, samples: int) -> Task:
    times = evenly(timeline.rows(taps, weights), samples)
    past, v, targets = (x.astype(timeline.dtype) for x in timeline.regressors(taps, times))
    problem = Problem(None, (past, v), targets)
    return Task(ONE_STEP, problem, np.broadcast_to(timeline.fold[times, None], targets.shape))


def _rollouts(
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


def _train(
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
                done.append(levenberg_marquardt(task.model, group, problem, masks, steps, ramp))
            else:
                done.append(_by_optax(task.model, group, problem, masks, steps, family.optimizer))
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
    return nets, Trial(
        type(family).__name__.lower(), name + timeline.describe(), taps, folds, refit
    )


def _by_optax(
    model: Model, nets: Any, problem: Problem, masks: Any, steps: int, optimizer: Any
) -> Any:
    done = descend(_gradient, model, nets, None, (problem, masks), optimizer, None, steps, False)
    return jax.device_get((done.params, done.losses[-1]))


def _gradient(model: Model, nets: Any, state: None, data: Any, step: Array) -> Any:
    problem, masks = data

    def loss(net: Any, mask: Array) -> Array:
        predictions = predict_all(model, net, problem)
        return objective(predictions, ravel_pytree(net)[0], problem, mask)[0]

    return state, *jax.vmap(jax.value_and_grad(loss))(nets, masks)
