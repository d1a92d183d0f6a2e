"""The sizes, starting weights and phases of training of neural NARX and recurrent networks."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxassoc.series._families.base import NARX, Recurrent
from jaxassoc.series._families.nets import NeuralNet, RecurrentNet
from jaxassoc.series._families.training import (
    Phase,
    afford,
    one_step_task,
    rollout_task,
    train_folds,
)
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline
from jaxassoc.series._search.validation import Trial

NARX_WEIGHTS = 200
LIMITS = (3.0, 10.0, 3.0)
"""Of recurrent units in turn: tight ones can model a saturation, and loose ones extrapolate."""
ONE_STEP_PHASE, ROLLOUT_PHASE, RECURRENT_PHASE = Phase(60, 2, 8), Phase(20, 4, 0), Phase(50, 30, 8)


def narx_trials(
    rng: np.random.Generator, timeline: Timeline, taps: Taps, family: NARX
) -> tuple[Trial, Callable[[], Trial]]:
    """Networks trained one step ahead, and a function that trains them further on rollouts."""
    outputs, inputs = timeline.y.shape[1], taps.input_lags.size
    reads = taps.outputs * outputs + inputs
    affordable = min(len(timeline.measured) * outputs // 5, NARX_WEIGHTS) - reads * outputs
    units = family.units or int(np.clip(affordable // (reads + 1 + outputs), 3, 10))
    weights = (reads + 1) * (units + outputs) + units * outputs
    members, samples = afford(timeline, ONE_STEP_PHASE, weights, 0, 3)
    draw = _draws(rng, timeline, family.members or members)
    hidden = np.repeat([1, 0], [units, outputs])
    nets = NeuralNet(
        draw(hidden * reads**-0.5, taps.outputs * outputs, units + outputs),
        draw(hidden * reads**-0.5, inputs, units + outputs),
        draw(hidden * 0.5, units + outputs),
        draw(0.3, units, outputs),
    )
    name = f"neural NARX: {taps.describe()}, {units} units"
    task = one_step_task(timeline, taps, weights, samples)
    nets, trial = train_folds(timeline, taps, task, nets, family, ONE_STEP_PHASE, name)

    def on_rollouts() -> Trial:
        # Without an input, errors grow too fast along a long run to learn from.
        steps = min(32 if inputs else 12, timeline.longest_lag)
        settle = timeline.needs(taps._replace(inputs=1))
        states = (taps.outputs + 1) * outputs
        kept, samples = afford(timeline, ROLLOUT_PHASE, weights, states, nets.bias.shape[1])
        task = rollout_task(timeline, taps, settle, 0, steps, steps, samples)
        start = jax.tree.map(lambda a: a[:, : family.members or kept], nets)
        further = f"{name}, on rollouts"
        return train_folds(timeline, taps, task, start, family, ROLLOUT_PHASE, further)[1]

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
    members, samples = afford(timeline, RECURRENT_PHASE, weights, units + outputs, 6, overlap=3)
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
    task = rollout_task(timeline, taps, settle, settle, steps, steps // 2, samples)
    name = ", ".join(filter(None, [f"recurrent: {units} units", taps.describe()]))
    return train_folds(timeline, taps, task, nets, family, RECURRENT_PHASE, name, settle)[1]


def _draws(rng: np.random.Generator, timeline: Timeline, members: int) -> Callable[..., Any]:
    def draw(size: Any, *shape: int) -> np.ndarray:
        return (size * rng.normal(size=(FOLDS, members, *shape))).astype(timeline.dtype)

    return draw
