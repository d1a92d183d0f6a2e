"""Leaky recurrent networks, trained on rollouts from the state that they estimate themselves."""

from dataclasses import dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxassoc._core.jax import matmul
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.rollouts import ROLLOUT, rollout_examples
from jaxassoc.series._families.training import Phase, afford, normal, train_folds
from jaxassoc.series._search.contest import Contest, has_room
from jaxassoc.series._search.thresholds import LONG_DATA
from jaxassoc.series._search.timeline import Taps, rounded_up

PHASE = Phase(ROLLOUT, iterations=50, decay=30, ramp=8)
LIMITS = (3.0, 10.0, 3.0)
"""Of the units in turn: tight ones can model a saturation, and loose ones extrapolate."""
LEAKS, CHANGES = (0.1, 0.3, 0.7), (0.1, 0.4)  # the leak goes by the size of the output's steps


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RecurrentNet:
    """A leaky state with a hidden layer in its loop, which each measurement corrects.

    With (a, h) = x · recurrent + v · input + bias, the state moves by
    leak · (a + ½ softplus(2h) · mix − x), and ŷ = (x, v, 1) · readout. A measurement then adds
    (y − ŷ) · gain, as in a Kalman filter. Weight decay so leads toward a linear state-space model.
    """

    recurrent: Array  # (units, units + hidden)
    input: Array  # (taps, units + hidden)
    bias: Array  # (units + hidden,)
    mix: Array  # (hidden, units)
    readout: Array  # (units + taps + 1, outputs)
    gain: Array  # (outputs, units)
    leak: float = field(metadata={"static": True})
    limits: tuple[float, ...] = field(metadata={"static": True})  # of each unit's size

    fades = True

    def initial_state(self) -> Array:
        return jnp.zeros_like(self.gain[0])

    def predict(self, x: Array, v: Array) -> tuple[Array, Array]:
        excitation = matmul(x, self.recurrent) + matmul(v, self.input) + self.bias
        linear, hidden = excitation[: len(x)], jax.nn.softplus(2 * excitation[len(x) :]) / 2
        x += self.leak * (linear + matmul(hidden, self.mix) - x)
        return x, matmul(jnp.concatenate([x, v]), self.readout[:-1]) + self.readout[-1]

    def observe(self, x: Array, y: Array, prediction: Array) -> Array:
        limits = jnp.asarray(self.limits, x.dtype)
        return jnp.clip(x + matmul(y - prediction, self.gain), -limits, limits)


@dataclass(frozen=True, kw_only=True)
class Recurrent(Family):
    """A leaky state with a hidden layer in its loop, which is estimated from the measured past.

    Attributes:
        units: The size of the state.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of Levenberg–Marquardt.
        steps: The most training steps in each phase.
    """

    units: int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None

    name, title = "recurrent", "recurrent networks"

    def suits(self, contest: Contest) -> bool:
        hope = contest.is_nonlinear or has_room(contest.linear[0].errors)
        if len(contest.timeline.measured) >= LONG_DATA:  # where it is dear
            hope = contest.suits_simulators
        return bool(contest.dead_times and contest.suits_networks and hope)

    def train(self, contest: Contest) -> None:
        timeline, dead = contest.timeline, contest.dead_times
        taps = Taps(0, 2 if any(dead) else 1, dead)
        outputs, inputs = timeline.y.shape[1], taps.input_lags.size
        units = self.units or outputs + 2
        hidden = units + 1
        weights = (units + inputs + 1) * (units + hidden + outputs) + (hidden + outputs) * units
        members, samples = afford(timeline, PHASE, weights, units + outputs, 6, overlap=3)
        # With few members, a fold's errors say more of their luck than of the final ensemble.
        members = self.members or (2 * members if members > 2 else members)
        draw = normal(contest.rng, timeline, members)
        readout = draw(0.5, units + inputs + 1, outputs)
        nets = RecurrentNet(
            draw(0.3, units, units + hidden),
            draw(0.3, inputs, units + hidden),
            draw(np.repeat([0.1, 0.7], [units, hidden]), units + hidden),
            draw(0.2, hidden, units),
            readout,
            0.2 / outputs * readout[..., :units, :].swapaxes(-1, -2),
            LEAKS[np.searchsorted(CHANGES, np.nanstd(timeline.changes(timeline.filled)))],
            tuple(np.resize(LIMITS, units).tolist()),
        )
        settle = min(16, timeline.longest_lag)
        steps = min(96 if inputs else 16, rounded_up(timeline.longest_lag))
        examples = rollout_examples(timeline, taps, settle, settle, steps, steps // 2, samples)
        nets, refit = train_folds(nets, examples, PHASE, self)
        name = ", ".join(filter(None, [f"recurrent: {units} units", taps.describe()]))
        contest.enter(self.fold_fit(timeline, taps, name, nets, refit, lags=settle))
