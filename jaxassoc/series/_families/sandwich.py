"""The FIR sandwich: a filter, a static nonlinearity and a filter (a Wiener–Hammerstein model)."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc import fir
from jaxassoc._core.jax import matmul
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.levenberg import Examples, Learned, Predictor
from jaxassoc.series._families.race import Plan, Stage, race
from jaxassoc.series._families.rollouts import padded, tiles, windows
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import Taps, rounded_up
from jaxassoc.series._search.validation import FoldFit, compiled_runs

TAPS, UNITS, STARTS = (32, 128), 16, 4
MOST_DEFAULT_WEIGHTS, SAMPLES_PER_WEIGHT = 640, 5
WINDOW = 1024
FIRST_SAMPLES, LAST_SAMPLES = 8192, 49152  # times outputs
TAP_DECAY, TAP_SCALE, DECAY = 10, 8, 0.1  # tap k decays by TAP_DECAY (1 + k / TAP_SCALE)²


class Curve(NamedTuple):
    """z = x + tanh(x · weights + bias) · mix, along the last axis."""

    weights: Array  # (channels, units)
    bias: Array  # (units,)
    mix: Array  # (units, channels)

    def __call__(self, x: Array) -> Array:
        bias = jnp.expand_dims(self.bias, range(x.ndim - 1))
        return x + matmul(jnp.tanh(matmul(x, self.weights) + bias), self.mix)


class SandwichNet(NamedTuple):
    """ŷ = last ∗ curve(first ∗ u): Wan's FIR network, with narrow layers around the hidden one.

    It reads no output. Before the first input, it takes that input to have held for ever.
    """

    first: fir.Layer
    curve: Curve
    last: fir.Layer

    @property
    def fades(self) -> bool:
        return True

    def initial_state(self) -> Any:
        lines = fir.initial_state((self.first, self.last))
        return lines, jnp.zeros_like(self.curve.bias[0], bool)

    def predict(self, state: Any, v: Array) -> tuple[Any, Array]:
        (inputs, middle), begun = state
        (inputs,), x = fir.step((self.first,), (jnp.where(begun, inputs, v[None]),), v)
        z = self.curve(x)
        (middle,), y = fir.step((self.last,), (jnp.where(begun, middle, z[None]),), z)
        return ((inputs, middle), jnp.ones_like(begun)), y

    def observe(self, state: Any, y: Array, prediction: Array) -> Any:
        return state


def _run(shared: None, net: SandwichNet, start: Array, u: Array) -> Array:
    """The outputs that read nothing from before u."""
    y = fir.apply((net.last,), net.curve(fir.apply((net.first,), u)))
    return y[fir.receptive_field((net.first, net.last)) - 1 :]


def _slopes(shared: None, net: SandwichNet, start: Array, u: Array) -> tuple[Array, Array]:
    """The slopes of z by the weights before it pass through the last filter, as z does."""
    taps, channels, outputs = net.last.shape
    x = fir.apply((net.first,), u)[net.first.shape[0] - 1 :]
    flat, unravel = ravel_pytree(net.curve)
    by_curve, by_x = jax.vmap(partial(jax.jacrev(lambda w, x: unravel(w)(x), (0, 1)), flat))(x)
    by_first = _reads(u, net.first.shape[0])[:, None, :, None] * by_x[:, :, None]
    by_z = jnp.concatenate([by_first.reshape(len(x), channels, -1), by_curve], axis=2)
    unbiased = fir.Layer(net.last.weights, None)
    through = fir.apply((unbiased,), by_z.transpose(2, 0, 1))[:, taps - 1 :].transpose(1, 2, 0)
    reads = _reads(net.curve(x), taps)
    by_last = reads[:, None, :, None] * jnp.eye(outputs, dtype=x.dtype)[None, :, None]
    slopes = jnp.concatenate([through, by_last.reshape(len(reads), outputs, -1)], axis=2)
    return matmul(reads, ravel_pytree(net.last)[0].reshape(-1, outputs)), slopes


def _reads(x: Array, taps: int) -> Array:
    """What a layer's weights and then its bias multiply, at each time that has all its taps."""
    rows = x[np.arange(taps - 1, len(x))[:, None] - np.arange(taps)]
    return jnp.pad(rows.reshape(len(rows), -1), ((0, 0), (0, 1)), constant_values=1)


FREE_RUN = Predictor(_run, _slopes)


@dataclass(frozen=True, kw_only=True)
class Sandwich(Family):
    """A FIR filter of the inputs, a static nonlinearity and a second filter, fitted on free runs.

    Attributes:
        taps: Of each filter. The first has more if there is a dead time.
        units: The tanh units of the nonlinearity.
        members: The random starts, of which the best is kept.
    """

    taps: int | None = None
    units: int | None = None
    members: int | None = None

    name, title = "sandwich", "FIR sandwich"

    def reach(self, timeline: Any) -> int:
        return self.taps or 1

    def suits(self, contest: Contest) -> bool:
        return contest.suits_simulators and not contest.timeline.differenced.any()

    def train(self, contest: Contest) -> None:
        contest.require_inputs(self.name)
        timeline = contest.timeline
        sizes = dict.fromkeys(min(taps, timeline.longest_lag) for taps in TAPS)
        plans = [self._plan(contest, taps) for taps in ([self.taps] if self.taps else sizes)]
        most = min(MOST_DEFAULT_WEIGHTS, timeline.y.size // SAMPLES_PER_WEIGHT)
        plans = [plan for plan in plans if plan.weights <= most] or plans[: contest.named]

        def as_fit(name: str, nets: SandwichNet, refit: Any) -> FoldFit:
            present = Taps(0, 1, (0,) * timeline.u.shape[1])
            fit = self.fold_fit(timeline, present, name, nets, refit, lags=_settling(nets))
            memory = nets.first.shape[2] + nets.last.shape[2] - 2
            return fit._replace(run=partial(compiled_runs, memory=memory))

        if won := race(contest, FREE_RUN, plans, as_fit):
            contest.enter(as_fit(*won))

    def _plan(self, contest: Contest, taps: int) -> Plan:
        timeline, rng, dead = contest.timeline, contest.spare_rng, np.array(contest.dead_times)
        inputs, outputs, units = len(dead), timeline.y.shape[1], self.units or UNITS
        channels, reach = max(inputs, outputs), 2 * taps + int(dead.max()) - 2
        lags = np.abs(np.arange(taps + dead.max())[:, None] - dead), np.arange(taps)[:, None]
        present, length = Taps(0, 1, (0,) * inputs), min(WINDOW, rounded_up(timeline.length))

        def examples(samples: int) -> Examples:
            times = tiles(timeline, length, samples // outputs)
            _, u, folds = windows(timeline, present, times, np.arange(-reach, length), taps)
            y = timeline.window(timeline.filled, times, np.arange(length)).astype(u.dtype)
            return padded(Examples(None, (u,), np.nan_to_num(y), folds[:, reach:]))

        def layer(lags: np.ndarray, inputs: int, outputs: int) -> Any:
            fading = np.exp(-lags / (taps / 4) ** rng.random())[..., None]
            weights: Any = fading * rng.normal(size=(len(lags), inputs, outputs))
            return fir.Layer(weights / np.sqrt(np.sum(weights**2, (0, 1))), 0 * weights[0, 0])

        def start() -> Learned:
            hidden: Any = rng.normal(size=(channels + 1, units))
            curve = Curve(hidden[1:] / channels**0.5, hidden[0], 0 * hidden[1:].T)
            first, last = layer(lags[0], inputs, channels), layer(lags[1], channels, outputs)
            net = jax.tree.map(timeline.dtype.type, SandwichNet(first, curve, last))
            return Learned(net, np.zeros(0))

        decay = jax.tree.map(lambda a: np.full(a.shape, DECAY), start().net)
        for each, lag in zip((decay.first, decay.last), lags, strict=True):
            each.weights[:] = TAP_DECAY * (1 + lag[..., None] / TAP_SCALE) ** 2
        few, many = examples(FIRST_SAMPLES), examples(LAST_SAMPLES)
        stages = [Stage(few, 20, self.members or STARTS), Stage(few, 40, 2), Stage(many, 12, 1)]
        weights = sum(a.size for a in jax.tree.leaves(decay))
        return Plan(f"FIR sandwich: {taps} taps, {units} units", weights, stages, start, decay)


def _settling(nets: SandwichNet) -> int:
    """The lags that hold nearly all of the energy of the two filters in a row."""
    first, last = nets.first.weights[-1, 0], nets.last.weights[-1, 0]
    size = len(first) + len(last)
    response = np.fft.irfft(np.fft.rfft(first, size, 0) @ np.fft.rfft(last, size, 0), size, 0)
    energy = np.sum(response**2, axis=(1, 2)).cumsum()
    return 1 + int(np.argmax(energy >= 0.99 * energy[-1]))
