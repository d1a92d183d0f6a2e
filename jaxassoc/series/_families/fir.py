"""Ensembles of FIR networks, trained by temporal backpropagation."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from operator import getitem
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxassoc import fir
from jaxassoc._temporal.loop import descend
from jaxassoc.series._families.base import Family
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.thresholds import LEAST_FOR_LONG_LAGS
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly, rounded_up

MEMBERS, STEPS = 6, 4000
PIECE = 96
BATCH = 3
MOST_PIECES = 2048
NOISES = 1024
NOISE = 0.05


class FirNet(NamedTuple):
    """A FIR network from (y(t−1), v) to ŷ(t)."""

    layers: tuple[fir.Layer, ...]

    @property
    def fades(self) -> bool:
        return False

    def initial_state(self) -> Any:
        return fir.initial_state(self.layers), jnp.zeros_like(self.layers[-1].weights[0, 0])

    def predict(self, state: Any, v: Array) -> tuple[Any, Array]:
        lines, latest = state
        return fir.step(self.layers, lines, jnp.concatenate([latest, v]))

    def observe(self, lines: Any, y: Array, prediction: Array) -> Any:
        return lines, y


@dataclass(frozen=True, kw_only=True)
class FIR(Family):
    """A network of the `fir` module, from y(t − 1) and u(t) to y(t), by temporal backpropagation.

    Attributes:
        units: The size of each hidden layer.
        taps: One number, or one for each layer of weights.
        members: The networks to train for each of the four folds.
        optimizer: An optax optimizer, in place of AdamW with a falling rate.
        steps: The training steps on the folds. Half as many follow on all the data.
    """

    units: Sequence[int] | int = (12, 12)
    taps: Sequence[int] | int | None = None
    members: int | None = None
    optimizer: optax.GradientTransformation | None = None
    steps: int | None = None

    name, title, for_each_layer = "fir", "FIR networks", ("units", "taps")

    def reach(self, timeline: Timeline) -> int:
        return 1 + sum(count - 1 for count in self._taps(timeline))

    def suits(self, contest: Contest) -> bool:
        long = len(contest.timeline.measured) >= LEAST_FOR_LONG_LAGS
        return long and not contest.dead_times and contest.suits_networks and contest.is_nonlinear

    def _taps(self, timeline: Timeline) -> list[int]:
        """The taps of each layer: by default 26 and then 6 each, or fewer for a short recording."""
        depth = np.size(self.units)
        if self.taps is not None:
            return np.ravel(self.taps).tolist() * (1 if np.ndim(self.taps) else depth + 1)
        share = min(1, timeline.longest_lag / (26 + 5 * depth))
        return [max(1, int(26 * share))] + [1 + int(5 * share)] * depth

    def train(self, contest: Contest) -> None:
        """Networks that predict one step from a past with noise added, which steadies free runs."""
        rng, timeline = contest.rng, contest.timeline
        outputs, inputs = timeline.y.shape[1], timeline.u.shape[1]
        sizes = (outputs + inputs, *np.ravel(self.units).tolist(), outputs)
        counts, reach = self._taps(timeline), self.reach(timeline)
        taps = Taps(reach, 1, (0,) * inputs)
        members, half = self.members or MEMBERS, max(1, (self.steps or STEPS) // 2)
        optimizer = self.optimizer or _adamw(half)

        rows = timeline.rows(taps, len(timeline.y))
        piece = min(PIECE, timeline.length)
        place = timeline.elapsed[rows] - timeline.needs(taps)
        tile = timeline.recording[rows] * len(timeline.y) + place // piece
        times = evenly(rows[np.unique(tile, return_index=True)[1]], MOST_PIECES)
        real, times = len(times), np.resize(times, rounded_up(len(times)))
        offsets, y = np.arange(1 - reach, piece), timeline.filled
        past = timeline.window(y, times, offsets - 1)
        x = np.dstack([past, timeline.window(timeline.held_inputs, times, offsets)])
        x = np.nan_to_num(x).astype(timeline.dtype)
        folds = np.where(np.isin(np.arange(len(y)), rows), timeline.fold, np.nan)
        folds = timeline.window(folds[:, None], times, offsets)
        counted = (offsets[:, None] >= 0) & (folds >= 0)
        targets = np.where(counted, timeline.window(y, times, offsets), np.nan)

        # NumPy draws ahead of the loop: draws inside it would take longer than the gradients.
        fed_back = np.arange(outputs + inputs) < outputs
        noise = (NOISE * fed_back * rng.normal(size=(NOISES, *x.shape[1:]))).astype(x.dtype)

        def improve(layers: Any, optimizer_state: Any, left_out: np.ndarray) -> Any:
            own = np.where(folds == left_out[:, None, None, None], np.nan, targets).astype(x.dtype)
            useful = [np.flatnonzero(row) for row in ~np.isnan(own[:, :real]).all(axis=(2, 3))]
            shape = half, members, BATCH
            pieces = np.stack([rng.choice(row, shape) for row in useful], axis=1).astype(np.int32)
            data = x, own, noise, pieces, rng.integers(NOISES, size=pieces.shape, dtype=np.int32)
            done = descend(
                _gradient, None, layers, None, data, optimizer, optimizer_state, half, False
            )
            return jax.device_get(done.params), done.optimizer_state

        def draw(like: Any) -> np.ndarray:
            size = np.prod(like.shape[:2]) ** -0.5 if like.ndim == 3 else 0
            return (size * rng.normal(size=(FOLDS, members, *like.shape))).astype(x.dtype)

        # As `fir.init` would draw them, but by NumPy, which need not compile.
        shapes = jax.eval_shape(lambda: fir.init(jax.random.key(0), sizes, counts))
        state = jax.tree.map(draw, shapes), None
        for _ in range(2):
            state = improve(*state, np.arange(FOLDS))

        def refit() -> FirNet:
            return FirNet(improve(*state, np.full(FOLDS, -1))[0])

        name = f"FIR network: {'-'.join(map(str, sizes))}, taps {','.join(map(str, counts))}"
        contest.enter(self.fold_fit(timeline, taps, name, FirNet(state[0]), refit))


@cache
def _adamw(half: int) -> optax.GradientTransformation:
    """The rate falls to zero on the folds, and once more on all the data."""
    rates = [optax.cosine_decay_schedule(r, n, 0.01) for r, n in [(0.01, 2 * half), (0.007, half)]]
    return optax.adamw(optax.join_schedules(rates, [2 * half]), b2=0.99, weight_decay=0.005)


def _gradient(settings: None, layers: Any, state: None, data: Any, step: Array) -> Any:
    x, targets, noise, pieces, noises = data
    x, targets = x[pieces[step]] + noise[noises[step]], jax.vmap(getitem)(targets, pieces[step])
    return state, *jax.vmap(jax.vmap(fir.temporal_backprop))(layers, x, targets)
