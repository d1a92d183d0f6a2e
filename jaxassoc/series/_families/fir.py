"""Training ensembles of FIR networks, by temporal backpropagation."""

from functools import cache
from typing import Any

import jax
import numpy as np
import optax
from jax import Array

from jaxassoc import fir
from jaxassoc._temporal.train import descend
from jaxassoc.series._families.base import FIR
from jaxassoc.series._families.nets import FirNet
from jaxassoc.series._model.committee import Candidate
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly
from jaxassoc.series._search.validation import Trial, all_folds

MEMBERS, STEPS = 6, 4000
PIECE = 96
BATCH = 3
MOST_PIECES = 2048
NOISES = 1024
NOISE = 0.05


def fir_taps(timeline: Timeline, family: FIR) -> list[int]:
    """The taps of each layer: by default 26 and then 6 each, or fewer for a short recording."""
    depth = np.size(family.units)
    if family.taps is not None:
        return np.ravel(family.taps).tolist() * (1 if np.ndim(family.taps) else depth + 1)
    share = min(1, timeline.longest_lag / (26 + 5 * depth))
    return [max(1, int(26 * share))] + [1 + int(5 * share)] * depth


def fir_trial(rng: np.random.Generator, timeline: Timeline, family: FIR) -> Trial:
    """Networks that predict one step from a past with noise added, which steadies free runs."""
    outputs, inputs = timeline.y.shape[1], timeline.u.shape[1]
    sizes = (outputs + inputs, *np.ravel(family.units).tolist(), outputs)
    counts = fir_taps(timeline, family)
    reach = 1 + sum(count - 1 for count in counts)
    taps = Taps(reach, 1, (0,) * inputs)
    members, half = family.members or MEMBERS, max(1, (family.steps or STEPS) // 2)
    optimizer = family.optimizer or _adamw(half)

    rows = timeline.rows(taps, len(timeline.y))
    piece = min(PIECE, timeline.length)
    place = timeline.elapsed[rows] - timeline.needs(taps)
    tile = timeline.recording[rows] * len(timeline.y) + place // piece
    times = evenly(rows[np.unique(tile, return_index=True)[1]], MOST_PIECES)
    offsets, y = np.arange(1 - reach, piece), timeline.filled
    x = np.dstack(
        [
            timeline.window(y, times, offsets - 1),
            timeline.window(timeline.held_inputs, times, offsets),
        ]
    )
    x = np.nan_to_num(x).astype(timeline.dtype)
    folds = np.where(np.isin(np.arange(len(y)), rows), timeline.fold, np.nan)
    folds = timeline.window(folds[:, None], times, offsets)
    targets = np.where(
        (offsets[:, None] >= 0) & (folds >= 0), timeline.window(y, times, offsets), np.nan
    )

    # NumPy draws ahead of the loop: draws inside it would take longer than the gradients.
    fed_back = np.arange(outputs + inputs) < outputs
    noise = (NOISE * fed_back * rng.normal(size=(NOISES, *x.shape[1:]))).astype(x.dtype)

    def improve(layers: Any, optimizer_state: Any, left_out: np.ndarray) -> Any:
        own = np.where(folds == left_out[:, None, None, None], np.nan, targets).astype(x.dtype)
        useful = [np.flatnonzero(row) for row in ~np.isnan(own).all(axis=(2, 3))]
        shape = half, members, BATCH
        pieces = np.stack([rng.choice(row, shape) for row in useful], axis=1).astype(np.int32)
        data = x, own, noise, pieces, rng.integers(NOISES, size=pieces.shape, dtype=np.int32)
        done = descend(_gradient, None, layers, None, data, optimizer, optimizer_state, half, False)
        return done.params, done.optimizer_state

    def draw(like: Any) -> np.ndarray:
        size = np.prod(like.shape[:2]) ** -0.5 if like.ndim == 3 else 0
        return (size * rng.normal(size=(FOLDS, members, *like.shape))).astype(x.dtype)

    state = (
        jax.tree.map(draw, jax.eval_shape(lambda: fir.init(jax.random.key(0), sizes, counts))),
        None,
    )
    for _ in range(2):
        state = improve(*state, np.arange(FOLDS))

    def refit() -> Candidate:
        layers, _ = improve(*state, np.full(FOLDS, -1))
        return timeline.candidate(all_folds(FirNet(layers)), taps)

    name = f"FIR network: {'-'.join(map(str, sizes))}, taps {','.join(map(str, counts))}"
    trained = timeline.candidate(FirNet(state[0]), taps)
    return Trial("fir", name + timeline.describe(), taps, trained, refit)


@cache
def _adamw(half: int) -> optax.GradientTransformation:
    """The rate falls to zero on the folds, and once more on all the data."""
    rates = [optax.cosine_decay_schedule(r, n, 0.01) for r, n in [(0.01, 2 * half), (0.007, half)]]
    return optax.adamw(optax.join_schedules(rates, [2 * half]), b2=0.99, weight_decay=0.005)


def _gradient(settings: None, layers: Any, state: None, data: Any, step: Array) -> Any:
    x, targets, noise, pieces, noises = data
    batch = (
        x[pieces[step]] + noise[noises[step]],
        jax.vmap(lambda d, i: d[i])(targets, pieces[step]),
    )
    return state, *jax.vmap(jax.vmap(fir.temporal_backprop))(layers, *batch)
