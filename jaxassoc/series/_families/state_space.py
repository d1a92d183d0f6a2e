"""State-space networks, started from a linear subspace model and fitted on free runs."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc._core.jax import everywhere, jit, matmul
from jaxassoc._core.loops import scan
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.levenberg import Examples, Learned
from jaxassoc.series._families.race import Plan, Stage, race
from jaxassoc.series._families.rollouts import padded, rollout, tiles, windows
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.thresholds import IN_THE_RUNNING, LONG_DATA
from jaxassoc.series._search.timeline import Taps, Timeline, evenly, rounded_up
from jaxassoc.series._search.validation import ALL, FoldFit, simplest

ORDERS, UNITS, DECAY = (1, 2, 4, 6), 12, 10
STARTS, KEPT, INTEGRATOR_STARTS = 4, 3, 7
SUBSPACE_LAGS, SUBSPACE_ROWS = 12, 8192
WINDOWS, SHORTEST_WINDOW, LONGEST_WINDOW = 8, 48, 1024  # the last is fourfold for an integrator
GUESSES = 8
DRIFTS = (1e-5, 1e-3, 3e-2)  # shares of a step's variance, among which validation chooses
LARGEST_STATE = 1e3


class Dynamics(NamedTuple):
    """With φ = (x, v, 1, tanh((x, 1) · hidden)): x⁺ = x + φ · move, and ŷ = φ · readout."""

    move: Array  # (order + taps + 1 + units, order)
    readout: Array  # (order + taps + 1 + units, outputs)
    hidden: Array  # (order + 1, units)

    def step(self, x: Array, v: Array) -> tuple[Array, Array]:
        units = jnp.tanh(matmul(x, self.hidden[:-1]) + self.hidden[-1])
        phi = jnp.concatenate([x, v, jnp.ones_like(x[:1]), units])
        moved = jnp.clip(x + matmul(phi, self.move), -LARGEST_STATE, LARGEST_STATE)
        return moved, matmul(phi, self.readout)


class StateSpaceNet(NamedTuple):
    """`Dynamics` whose state is estimated by extended Kalman filters, one from each guess.

    Their predictions count by their likelihoods. One alone could take the wrong branch of an
    output that does not tell the state, such as a speed with no sign.
    """

    dynamics: Dynamics
    guesses: Array  # (guesses, order): states that were met in training
    spread: Array  # (order, order): the covariance of a guess
    drift: Array  # (order, order): what each step adds to it
    noise: Array  # (outputs,): the variance of a measurement

    @property
    def fades(self) -> bool:
        return True

    def initial_state(self) -> Any:
        spreads = jnp.repeat(self.spread[None], len(self.guesses), axis=0)
        return self.guesses, spreads, jnp.zeros_like(self.guesses[:, 0])

    def predict(self, state: Any, v: Array) -> tuple[Any, Array]:
        x, _, likelihood = state
        moved, each = jax.vmap(self.dynamics.step, (0, None))(x, v)
        return (state, moved, v), matmul(jax.nn.softmax(likelihood), each)

    def observe(self, provisional: Any, y: Array, prediction: Array) -> Any:
        (state, moved, v), known = provisional, y != prediction
        room = jnp.trace(state[1], axis1=1, axis2=2)[:, None, None] < jnp.trace(self.spread)
        free = moved, state[1] + jnp.where(room, self.drift[None], 0), state[2]

        def measured() -> Any:
            each = jax.vmap(lambda x, spread: self._filter(x, spread, v, y, known))
            x, spread, fit = each(state[0], state[1])
            new = x, spread, state[2] + fit - jnp.max(state[2] + fit)
            return jax.tree.map(lambda a, b: jnp.where(known.any(), a, b), new, free)

        return lax.cond(everywhere(~known), lambda: free, measured)

    def _filter(self, x: Array, spread: Array, v: Array, y: Array, known: Array) -> Any:
        """The next state, its covariance, and the log-likelihood of y, one output at a time."""
        (_, expected), (a, c) = self.dynamics.step(x, v), jax.jacfwd(self.dynamics.step)(x, v)
        change, fit = jnp.zeros_like(x), jnp.zeros_like(x[0])
        for i in range(len(y)):
            along = jnp.where(known[i], matmul(spread, c[i]), 0)
            variance = jnp.abs(matmul(c[i], along)) + self.noise[i]
            error = jnp.where(known[i], y[i] - expected[i] - matmul(c[i], change), 0)
            change += along * error / variance
            spread -= jnp.outer(along, along) / variance
            fit -= (error**2 / variance + jnp.log(variance)) / 2
        spread = matmul(matmul(a, spread), a.T) + self.drift
        shrink = jnp.maximum(jnp.trace(spread) / jnp.trace(self.spread) / 4, 1)
        return self.dynamics.step(x + change, v)[0], (spread + spread.T) / (2 * shrink), fit


def _step(shared: Any, net: Dynamics, state: Array, v: Array) -> tuple[Array, Array]:
    """After x, the state holds the last outputs, if any is modelled by its differences."""
    (carry, unit, low, high), rate = shared
    order = net.move.shape[1]
    x, z = net._replace(move=rate * net.move).step(state[:order], v)
    y = unit * jnp.clip(z, low, high) + (carry * state[order:] if len(state) > order else 0)
    return jnp.concatenate([x, y])[: len(state)], y


FREE_RUN = rollout(_step, lambda net, start: start)


@dataclass(frozen=True, kw_only=True)
class StateSpace(Family):
    """A linear state-space model plus tanh units of its state, fitted on free runs.

    Attributes:
        order: The size of the state.
        units: The tanh units.
        members: The random starts, of which three are kept, or all for a simple integrator.
    """

    order: int | None = None
    units: int | None = None
    members: int | None = None

    name, title = "state_space", "state-space networks"

    def reach(self, timeline: Timeline) -> int:
        return self.order or 1

    def suits(self, contest: Contest) -> bool:
        return contest.suits_simulators

    def train(self, contest: Contest) -> None:
        contest.require_inputs(self.name)
        more = contest.timeline.y.shape[1] - 1
        orders = [self.order] if self.order else [order + more for order in ORDERS]
        if contest.timeline.differenced.any():
            # Short windows cannot tell an integrator's order, and spare states make it drift.
            errors = self._enter(contest, [orders.pop(0)])
            if np.all(errors < IN_THE_RUNNING * contest.least_errors[-1]):
                return
        self._enter(contest, orders)

    def _enter(self, contest: Contest, orders: list[int]) -> Any:
        """Race these orders, and give the winner's error at the last lead."""
        timeline, dead = contest.timeline, contest.dead_times
        taps = Taps(0, 2 if any(dead) else 1, dead)

        def as_fit(name: str, nets: Any, refit: Any, *, share: float = DRIFTS[1]) -> FoldFit:
            def drifting(nets: Any) -> Any:
                return nets._replace(drift=share * nets.drift)

            folds, lags = drifting(nets), nets.drift.shape[-1] + 2
            return self.fold_fit(timeline, taps, name, folds, lambda: drifting(refit()), lags)

        if won := race(contest, FREE_RUN, (self._plan(contest, taps, n) for n in orders), as_fit):
            fits = [contest.checks.validate(as_fit(*won, share=share)) for share in DRIFTS]
            contest.others += simplest(fits, ALL)
        return contest.others[-1].errors[-1] if won else np.inf

    def _plan(self, contest: Contest, taps: Taps, order: int) -> Plan:
        """Windows that grow fourfold from stage to stage, each with a first state of its own."""
        timeline, frame = contest.timeline, contest.timeline.frames[False]
        units = self.units or UNITS
        outputs, integrates = timeline.y.shape[1], timeline.differenced.any()
        length = min(LONGEST_WINDOW * (4 if integrates else 1), rounded_up(timeline.length))
        lengths = [length >> k for k in (6, 4, 2) if length >> k >= SHORTEST_WINDOW] + [length]
        times = tiles(timeline, length, WINDOWS * length // outputs**2)
        y, v, folds = windows(timeline, taps, times, np.arange(length))
        z = timeline.window(timeline.targets / frame.unit, times, np.arange(length))
        _, (times, v, z), y, folds = padded(Examples(None, (times, v, z), np.nan_to_num(y), folds))
        firsts = np.add.outer(times, np.arange(0, length, lengths[0])).ravel()
        firsts = np.minimum(firsts, len(timeline.y) - 1)
        linear, states = _subspace(timeline, taps, order, firsts)
        if integrates:
            states = np.hstack([states, timeline.levels[firsts]])
        rate = np.clip(np.linalg.norm(linear[:-1, :order]) / order**0.5, 1e-3, 1).astype(v.dtype)
        move, readout = np.split(np.pad(linear, ((0, units), (0, 0))), [order], axis=1)

        def start() -> Learned:
            hidden = contest.spare_rng.normal(size=(order + 1, units))
            hidden[:-1] /= order**0.5
            return Learned(Dynamics(*map(v.dtype.type, (move / rate, readout, hidden))), states)

        def stage(length: int, iterations: int, networks: int) -> Stage:
            inputs, *rest = (a.reshape(-1, length, a.shape[2]) for a in (v, y, folds))
            return Stage(Examples((frame, rate), (inputs,), *rest), iterations, networks)

        def observed(learned: Learned) -> StateSpaceNet:
            """With the statistics of its own runs. The drift is as large as a step, for now."""
            net = learned.net._replace(move=rate * learned.net.move)
            x, free = jax.device_get(_paths(net, learned.starts[:, :order].astype(v.dtype), v))
            used = (folds >= 0) & ~np.isnan(z)
            errors = np.where(used, free.clip(frame.low, frame.high) - z, 0)
            noise = np.sum(errors**2, (0, 1)) / np.maximum(used.sum((0, 1)), 1) + 1e-8
            x, steps = (a[used.any(2)] for a in (x, np.diff(x, axis=1, prepend=x[:, :1])))
            ranks = (2 * np.arange(GUESSES) + 1) * len(x) // (2 * GUESSES)
            spread = np.cov(x.T).reshape(order, order) / 4 + 1e-6 * np.eye(order)
            parts = x[np.argsort(x[:, 0])[ranks]], spread, steps.T @ steps / len(x), noise
            return StateSpaceNet(net, *map(v.dtype.type, parts))

        count = self.members or (STARTS if len(timeline.measured) >= LONG_DATA else 3 * STARTS // 2)
        kept = min(KEPT, count)
        if integrates and order == outputs:  # each drifts its own way, and their median least
            count = kept = self.members or INTEGRATOR_STARTS
        stages = [stage(lengths[0], 30, count)]
        stages += [stage(length, 40, kept) for length in lengths[1:] or lengths]
        name = f"state space: order {order}, {units} units, {taps.describe()}"
        weights = move.size + readout.size + (order + 1) * units
        return Plan(name, weights, stages, start, DECAY, observed)


@jit()
def _paths(net: Dynamics, starts: Any, v: Any) -> tuple[Array, Array]:
    def step(x: Array, v: Array) -> Any:
        moved, z = net.step(x, v)
        return moved, (x, z)

    return jax.vmap(lambda x, v: scan(step, x, v)[1])(starts, v)


def _subspace(timeline: Timeline, taps: Taps, order: int, at: np.ndarray) -> tuple[Any, Any]:
    """A stable linear map from (x, v, 1) to (x⁺ − x, y), and x at some times.

    As in N4SID (Van Overschee and De Moor), x is what the past says of the outputs to come, beside
    what the inputs to come say.
    """
    lags = max(order, min(SUBSPACE_LAGS, timeline.longest_lag // 2))

    def rows(times: np.ndarray, first: int) -> list[np.ndarray]:
        offsets = np.arange(first, first + lags)
        y = np.nan_to_num(timeline.window(timeline.filled, times, offsets))
        return [a.reshape(len(times), -1) for a in (y, windows(timeline, taps, times, offsets)[1])]

    def fit(columns: list[np.ndarray], targets: np.ndarray) -> np.ndarray:
        x = np.hstack([*columns, np.ones((len(targets), 1))])
        return np.linalg.solve(x.T @ x + 1e-6 * len(x) * np.eye(x.shape[1]), x.T @ targets)

    inside = (timeline.elapsed > lags) & (np.roll(timeline.elapsed, -lags) > 2 * lags)
    times = evenly(np.flatnonzero(inside) if inside.any() else timeline.measured, SUBSPACE_ROWS)
    past, later = np.hstack(rows(times, -lags)), np.hstack(rows(times, 1 - lags))
    y, v = rows(times, 0)
    reads = fit([past, v], y)[: past.shape[1]]
    _, sizes, directions = np.linalg.svd(past @ reads / len(times) ** 0.5, full_matrices=False)
    to_state = reads @ directions[:order].T / (sizes[:order] + 1e-9)
    x, y, v = past @ to_state, y[:, : y.shape[1] // lags], v[:, : v.shape[1] // lags]
    linear = fit([x, v], np.hstack([later @ to_state - x, y]))
    a = linear[:order, :order] + np.eye(order)
    linear[:order, :order] = a / max(1, np.abs(np.linalg.eigvals(a)).max()) - np.eye(order)
    return linear, np.hstack(rows(at, -lags)) @ to_state
