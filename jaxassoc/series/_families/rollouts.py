"""Runs of a network over windows of the data, and their slopes by its weights."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._core.loops import scan
from jaxassoc.series._families.levenberg import Examples, Predictor
from jaxassoc.series._model.committee import member_step
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly, rounded_up


def rollout(step: Callable[..., Any], first: Callable[..., Any]) -> Predictor:
    """The predictor that repeats `step(shared, net, state, *row)` from `first(net, start)`."""

    def predict(shared: Any, net: Any, start: Array, *rows: Array) -> Array:
        return scan(lambda state, row: step(shared, net, state, *row), first(net, start), rows)[1]

    def linearise(shared: Any, net: Any, start: Array, *rows: Array) -> tuple[Array, Array]:
        """Carry ∂state/∂unknowns forward, as real-time recurrent learning does.

        That takes half the time of `jax.jacfwd`. The start, if there is one, is the state.
        """
        (weights, unravel), (flat, unflatten) = map(ravel_pytree, (net, first(net, start)))
        n, weights = len(flat), jnp.concatenate([weights, start])

        def both(weights: Array, flat: Array, row: Any) -> tuple[Array, Array]:
            net = unravel(weights[: len(weights) - len(start)])
            state, prediction = step(shared, net, unflatten(flat), *row)
            return (jnp.concatenate([ravel_pytree(state)[0], prediction]),) * 2

        def forward(carry: tuple[Array, Array], row: Any) -> Any:
            flat, slopes = carry
            (direct, through), new = jax.jacrev(both, (0, 1), has_aux=True)(weights, flat, row)
            slopes = sum((through[:, i, None] * slopes[None, i] for i in range(n)), direct)
            return (new[:n], slopes[:n]), (new[n:], slopes[n:])

        slopes = jnp.eye(n, len(weights), len(weights) - len(start), flat.dtype)
        return scan(forward, (flat, slopes), rows)[1]

    return Predictor(predict, linearise)


def _blank(net: Any, start: Array) -> Any:
    return net.initial_state(), jnp.zeros_like(net.readout[0])


ROLLOUT = rollout(member_step, _blank)


def windows(
    timeline: Timeline, taps: Taps, times: np.ndarray, offsets: np.ndarray, skip: int = 0
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The outputs, input taps and folds around each time. The first `skip` rows are no targets."""
    y = timeline.window(timeline.y, times, offsets)
    folds = timeline.window(timeline.fold[:, None], times, offsets)
    at = np.clip(times[:, None] + offsets, 0, len(timeline.y) - 1)
    v = timeline.input_taps(taps, at.ravel()).reshape(*at.shape, taps.input_lags.size)
    v = np.where(np.isnan(folds) | np.isnan(v), 0, v)
    counted = ~np.isnan(y) & ((~np.isnan(folds)).cumsum(axis=1) > skip)
    return y.astype(timeline.dtype), v.astype(timeline.dtype), np.where(counted, folds, -1)


def rollout_examples(
    timeline: Timeline, taps: Taps, settle: int, tracked: int, steps: int, stride: int, samples: int
) -> Examples:
    """Windows that read `settle` measurements, predict `tracked` more one by one, then run free."""
    offsets = np.arange(-settle - tracked, steps)
    times = timeline.measured[timeline.elapsed[timeline.measured] >= max(settle, taps.reach)]
    times = evenly(times[:: max(stride, 1)], max(FOLDS, samples // len(offsets)))
    y, v, folds = windows(timeline, taps, times, offsets, settle)
    past = np.where(offsets[:, None] < 0, y, np.nan)
    begun = (~np.isnan(past)).cumsum(axis=1) > ~np.isnan(past)
    return padded(Examples(timeline.frames[False], (past, v, begun), np.nan_to_num(y), folds))


def padded(examples: Examples) -> Examples:
    """With more examples that have no targets, so that other lengths share the programs."""
    count = len(examples.targets)
    rows = np.arange(rounded_up(count)) % count
    inputs, targets, folds = jax.tree.map(lambda a: np.take(a, rows, axis=0), examples[1:])
    folds[count:] = -1
    return Examples(examples.shared, inputs, targets, folds)


def tiles(timeline: Timeline, length: int, samples: int) -> np.ndarray:
    """The starts of windows that cover the measurements, or as many as hold so many samples."""
    times = np.unique(timeline.measured - timeline.elapsed[timeline.measured] % length)
    return evenly(times, rounded_up(max(FOLDS, samples // length)))
