"""Neural NARX: tapped delays into one tanh layer, trained one step ahead and then on rollouts."""

from dataclasses import dataclass
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._core.jax import matmul
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.levenberg import Examples, Predictor
from jaxassoc.series._families.rollouts import ROLLOUT, padded, rollout_examples
from jaxassoc.series._families.training import Phase, afford, normal, train_folds
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.thresholds import LEAST_FOR_LONG_LAGS, LONG_DATA
from jaxassoc.series._search.timeline import Taps, Timeline, evenly
from jaxassoc.series._search.validation import FoldFit, score

WEIGHTS, SAMPLES_PER_WEIGHT = 200, 5
UNITS, FEW_LAGS = (3, 10), (3, 8)  # least and most
FEW_READS, MANY_READS = 16, 24  # lags times channels


class NeuralNet(NamedTuple):
    """With (h, a) = past outputs · feedback + v · input + bias, ŷ = a + tanh(h) · readout."""

    feedback: Array  # (lags · outputs, units + outputs): to the hidden units, then straight to ŷ
    input: Array  # (taps, units + outputs)
    bias: Array  # (units + outputs,)
    readout: Array  # (units, outputs)

    @property
    def fades(self) -> bool:
        return False

    def initial_state(self) -> Array:
        return jnp.zeros_like(self.feedback[:, 0])

    def predict(self, past: Array, v: Array) -> tuple[Array, Array]:
        units = len(self.readout)
        excitation = self.bias + matmul(past, self.feedback) + matmul(v, self.input)
        return past, excitation[units:] + matmul(jnp.tanh(excitation[:units]), self.readout)

    def observe(self, past: Array, y: Array, prediction: Array) -> Array:
        return jnp.concatenate([y, past])[: len(past)]


def _one_step(shared: None, net: NeuralNet, start: Array, past: Array, v: Array) -> Array:
    return net.predict(past, v)[1]


def _one_step_slopes(shared: None, net: NeuralNet, *example: Array) -> tuple[Array, Array]:
    weights, unravel = ravel_pytree(net)
    slopes = jax.jacrev(lambda weights: _one_step(shared, unravel(weights), *example))(weights)
    return _one_step(shared, net, *example), slopes


ONE_STEP = Phase(Predictor(_one_step, _one_step_slopes), iterations=60, decay=2, ramp=8)
ON_ROLLOUTS = Phase(ROLLOUT, iterations=20, decay=4, ramp=0)


@dataclass(frozen=True, kw_only=True)
class NARX(Family):
    """Neural NARX: tapped delays into one tanh layer, beside a linear path.

    Attributes:
        lags: As in `ARX`.
        units: The hidden units.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of Levenberg–Marquardt.
        steps: The most training steps in each phase.
    """

    lags: int | None = None
    units: int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None

    name, title, builds_on = "narx", "neural NARX", ("arx", "polynomial")

    def suits(self, contest: Contest) -> bool:
        return contest.suits_networks

    def train(self, contest: Contest) -> None:
        timeline, before = contest.square_roots or contest.timeline, contest.least_errors
        tried = [
            contest.enter(self._one_step_ahead(contest.rng, timeline, taps))
            for i, taps in enumerate(self._taps(contest))
            if i == 0 or contest.named or contest.is_nonlinear
        ]
        best = min(tried, key=lambda each: score(each.errors))
        # On a plant's long recording, the families that are fitted on free runs do this job.
        cheap = not contest.dead_times or len(timeline.measured) < LONG_DATA
        if contest.named or (cheap and contest.is_nonlinear and contest.gain(best, before) > 1):
            contest.enter(self._on_rollouts(timeline, best.fit))

    def _taps(self, contest: Contest) -> list[Taps]:
        """About the lags of the best polynomial and, without an input to go by, also many more."""
        timeline, dead = contest.timeline, contest.dead_times
        if self.lags is not None:
            return [Taps(self.lags, self.lags + 1, (0,) * len(dead))]
        channels = timeline.y.shape[1] + len(dead)
        best = contest.best_polynomial or contest.linear[0].fit.structure
        few = min(best.taps.outputs, FEW_LAGS[1], FEW_READS // channels)
        many = MANY_READS // channels
        few = max(FEW_LAGS[0], few, min(best.newest, many))
        both = not dead and len(timeline.measured) >= LEAST_FOR_LONG_LAGS and many > 1.5 * few
        counts = [min(n, timeline.longest_lag) for n in ([few, many] if both else [few])]
        return [Taps(n, n + 1, dead) for n in dict.fromkeys(counts)]

    def _one_step_ahead(self, rng: np.random.Generator, timeline: Timeline, taps: Taps) -> FoldFit:
        outputs, inputs = timeline.y.shape[1], taps.input_lags.size
        reads = taps.outputs * outputs + inputs
        spare = min(len(timeline.measured) * outputs // SAMPLES_PER_WEIGHT, WEIGHTS)
        affordable = (spare - reads * outputs) // (reads + 1 + outputs)
        units = self.units or int(np.clip(affordable, *UNITS))
        weights = (reads + 1) * (units + outputs) + units * outputs
        members, samples = afford(timeline, ONE_STEP, weights, 0, 3)
        draw = normal(rng, timeline, self.members or members)
        hidden = np.repeat([1, 0], [units, outputs])
        nets = NeuralNet(
            draw(hidden * reads**-0.5, taps.outputs * outputs, units + outputs),
            draw(hidden * reads**-0.5, inputs, units + outputs),
            draw(hidden * 0.5, units + outputs),
            draw(0.3, units, outputs),
        )
        times = evenly(timeline.rows(taps, weights), samples)
        past, v, targets = (x.astype(timeline.dtype) for x in timeline.regressors(taps, times))
        folds = np.broadcast_to(timeline.fold[times, None], targets.shape)
        examples = padded(Examples(None, (past, v), targets, folds))
        name = f"neural NARX: {taps.describe()}, {units} units"
        return self.fold_fit(timeline, taps, name, *train_folds(nets, examples, ONE_STEP, self))

    def _on_rollouts(self, timeline: Timeline, fit: FoldFit) -> FoldFit:
        (taps, name), nets = fit.structure, fit.folds.nets
        # Without an input, errors grow too fast along a long run to learn from.
        steps = min(32 if taps.dead_times else 12, timeline.longest_lag)
        weights = sum(a[0, 0].size for a in nets)
        states = (taps.outputs + 1) * timeline.y.shape[1]
        kept, samples = afford(timeline, ON_ROLLOUTS, weights, states, nets.bias.shape[1])
        settle = timeline.needs(taps._replace(inputs=1))
        examples = rollout_examples(timeline, taps, settle, 0, steps, steps, samples)
        nets = jax.tree.map(lambda a: a[:, : self.members or kept], nets)
        trained = train_folds(nets, examples, ON_ROLLOUTS, self)
        return self.fold_fit(timeline, taps, f"{name}, on rollouts", *trained)
