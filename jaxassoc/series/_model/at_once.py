"""One-step predictions of regressions for all rows at once, where nothing unusual happens.

Each then depends only on the rows just before it, so `advance` need not go through them in turn.
"""

from typing import Any

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from jaxassoc.series._data.backends import cast
from jaxassoc.series._data.scaling import from_roots, to_roots
from jaxassoc.series._model.committee import MUTED, SETTLING, Candidate, Committee
from jaxassoc.series._model.watch import (
    FIRST_ROOM,
    GROSS,
    INPUT_ROOM,
    LARGEST_ERROR,
    RATE,
    outside,
    same,
)

BLOCK = 2**17  # regressors held at once


def predict_at_once(committee: Committee, y: np.ndarray, u: np.ndarray) -> np.ndarray | None:
    """What `advance` predicts once its delay lines are full, or None if it might be another."""
    committee = cast(jax.device_get(committee), np.float64)
    watch, age = committee.watch, np.arange(len(y))[:, None]
    # A gap fails these tests too.
    calm = np.all(np.abs(np.diff(y, axis=0)) <= GROSS * watch.step)
    calm &= np.all(outside(np, watch.range, y[0]) <= FIRST_ROOM) & ~same(np, y, watch.code).any()
    if not (calm and np.all(outside(np, watch.input_range[:, None], u) <= INPUT_ROOM)):
        return None
    lines = _windows(np.clip(u, *committee.input_limits) if u.size else u, committee.input_lags)
    total = mixed = drift = excess = np.zeros(())
    for c, weight in zip(committee.candidates, committee.weights[0], strict=True):
        z = to_roots(np, c.bend, y)
        each, held = _one_step(c, z, lines)
        trust = weight * np.where(held | (age < c.lags), MUTED, 1)
        total, mixed = total + trust, mixed + trust * from_roots(np, c.bend, each)
        errors = np.where((age >= c.lags + SETTLING[False]) & (c.frame.carry == 0), z - each, 0)
        cut = errors.clip(-LARGEST_ERROR * watch.bias, LARGEST_ERROR * watch.bias)
        drift, excess = drift + weight * cut, excess + weight * np.abs(errors - cut)
    # This bounds the bias that the watch would keep, whatever it cut off each error.
    bias = np.abs(running_mean(drift)) + running_mean(excess)
    return mixed / total if np.all(bias < watch.bias * committee.weights[0].sum(0)) else None


def running_mean(errors: np.ndarray) -> np.ndarray:
    """Along the first axis, at the watch's rate."""
    kernel = RATE * (1 - RATE) ** np.arange(160)
    return np.transpose([np.convolve(column, kernel)[: len(errors)] for column in errors.T])


def _one_step(c: Candidate, z: np.ndarray, lines: np.ndarray) -> tuple[Any, Any]:
    """A candidate's predictions on its own scale, and which had to be held in range."""
    net, (carry, unit, low, high) = jax.tree.map(lambda a: a[0], c.nets), c.frame
    last, free = carry * np.roll(z, 1, axis=0), np.empty(z.shape)
    pasts = _windows(np.roll((z - last) / unit, 1, axis=0), len(net.feedback) // z.shape[1])
    size = max(BLOCK // (len(net.feedback) + lines.shape[1] + len(net.terms)), 1)
    for rows in (slice(t, t + size) for t in range(0, len(z), size)):
        free[rows] = net.predict(pasts[rows].copy(), lines[rows][:, c.input_taps])[1]
    return last + unit * free.clip(low, high), (free < low) | (free > high)


def _windows(x: np.ndarray, lags: int) -> np.ndarray:
    """The delay line at each time, newest first, as a view (time, lags · channels)."""
    flat, channels = np.concatenate([x[::-1], np.zeros((lags - 1, x.shape[1]))]).ravel(), x.shape[1]
    return sliding_window_view(flat, lags * channels)[::-channels] if channels else x
