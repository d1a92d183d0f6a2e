"""The smoothers as Kalman filters of structural models (Harvey, 1989). `xp` is NumPy or JAX's.

The state x holds a level, a slope, a fading residual, a cosine and a sine for each wave of the
seasons, and the effect of each input. It moves as x(t) = F x(t − 1) + noise, and y(t) = h · x(t)
+ noise. A filter starts blank and learns x from the past that it is given, so it needs no clock.
"""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.jax import matmul

JUMP = 3.0
"""An error of more than so many standard deviations is a jump of the level, or a bad sample."""
LEARNING = 8.0
"""While a prediction has more variance than this, as in a first season, no error is a jump."""
LARGEST_VARIANCE = 1e4
"""Beside noise of variance 1, float32 can take no more."""


class Smoothers(NamedTuple):
    """Filters side by side, each for one output. Variances are in units of a one-step error's."""

    transition: Any  # F: (filters, outputs, states, states)
    readout: Any  # h: (states − inputs,), to which the inputs are appended
    disturbance: Any  # (filters, outputs, states): the variance that a step adds to x
    noise: Any  # (filters, outputs): the variance of a measurement
    prior: Any  # (filters, outputs, states): the variance of x before any data
    logs: Any  # (3, filters, outputs): the rate, low and high of `to_logs`
    weights: Any  # (leads, filters, outputs)
    floor: Any  # (outputs,): zero for an output that has often been there and never below
    memory: Any  # (): the rows of past that they were fitted on at most


class Belief(NamedTuple):
    """What the filters know of x, and of the size of their errors."""

    mean: Any  # (filters, outputs, states)
    covariance: Any  # (filters, outputs, states, states)
    error: Any  # (filters, outputs): the mean square of the standardised errors
    count: Any  # (outputs,): the measurements so far, up to 100


def blank(xp: Any, smoothers: Smoothers) -> Belief:
    """The belief before any data."""
    zeros = xp.zeros_like(smoothers.prior)
    return Belief(zeros, _diagonal(xp, smoothers.prior), zeros[..., 0], zeros[0, :, 0])


def predict(xp: Any, smoothers: Smoothers, belief: Belief, u: Any) -> tuple[Belief, Any]:
    """Step on: x ← F x and P ← F P Fᵀ + Q, with each filter's prediction h · x on its scale."""
    f, dot = smoothers.transition, np.matmul if xp is np else matmul
    mean = dot(f, belief.mean[..., None])[..., 0]
    covariance = dot(dot(f, belief.covariance), f.mT)
    covariance = (covariance + covariance.mT) / 2 + _diagonal(xp, smoothers.disturbance)
    covariance = xp.where(belief.count[None, :, None, None] > 0, covariance, belief.covariance)
    return Belief(mean, covariance, *belief[2:]), dot(mean, _readout(xp, smoothers, u))


def observe(
    xp: Any, smoothers: Smoothers, belief: Belief, u: Any, prediction: Any, y: Any
) -> Belief:
    """Correct: x ← x + k e and P ← P − k hᵀP, with k = P h / (hᵀP h + R). NaN changes nothing.

    The variance that a jump shows beyond the usual goes to the level and to the measurement, so
    that it teaches the slope and the seasons little. After a large one, the next sample sets the
    level.
    """
    mean, covariance, usual, count = belief
    h, dot = _readout(xp, smoothers, u), np.matmul if xp is np else matmul
    known, level = ~xp.isnan(y), xp.eye(1, len(h), dtype=h.dtype)[None]
    z = to_logs(xp, smoothers.logs, xp.where(known, y, 0))
    error = xp.where(known[None], z - prediction, 0)
    first = xp.where(count[None] > 0, 0, error)  # the first measurement is the level
    error = error - first

    spread = dot(covariance, h)
    variance = xp.maximum(dot(spread, h), 0) + smoothers.noise
    squared, bar = error**2, JUMP**2 * usual + 1e-12
    jump = xp.minimum(xp.maximum(squared - bar * variance, 0), LARGEST_VARIANCE * bar) / bar
    jump = xp.where((count[None] > 4) & (variance < LEARNING), jump, 0)
    moved = ((1 - smoothers.noise) * jump)[..., None] * level
    spread = spread + moved
    gain = xp.where(known[None, :, None], spread / (variance + jump)[..., None], 0)

    mean = mean + gain * error[..., None] + first[..., None] * level
    doubt = xp.maximum(jump - JUMP, 0)[..., None] * level
    covariance = covariance + _diagonal(xp, moved + doubt) - gain[..., None] * spread[..., None, :]
    rate = xp.where(known, 1 / xp.maximum(count, 1), 0)
    usual = usual + rate[None] * (squared / variance - usual)
    return Belief(mean, covariance, usual, xp.where(known, xp.minimum(count + 1, 100), count))


def to_logs(xp: Any, logs: Any, y: Any) -> Any:
    """log(1 + rate · y) / rate, continued as a straight line where that sum leaves [low, high].

    So no forecast grows exponentially for long. With low = high = 1 it is y itself.
    """
    rate, low, high = logs[0], logs[1], logs[2]
    ratio = 1 + rate * y[None]
    held = xp.minimum(xp.maximum(ratio, low), high)
    return (xp.log(held) + ratio / held - 1) / rate


def from_logs(xp: Any, logs: Any, z: Any) -> Any:
    """The inverse of `to_logs`."""
    rate, low, high = logs[0], logs[1], logs[2]
    held = xp.minimum(xp.maximum(rate * z, xp.log(low)), xp.log(high))
    return (xp.exp(held) * (1 + rate * z - held) - 1) / rate


def _readout(xp: Any, smoothers: Smoothers, u: Any) -> Any:
    return xp.concatenate([smoothers.readout, u]) if len(u) else smoothers.readout


def _diagonal(xp: Any, x: Any) -> Any:
    return x[..., None] * xp.eye(x.shape[-1], dtype=x.dtype)[None, None]
