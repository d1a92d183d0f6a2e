"""The kinds of smoother, their matrices, their free runs, and the best setting of each."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from jaxassoc.series._smoothers import kalman
from jaxassoc.series._smoothers.kalman import LARGEST_VARIANCE, Smoothers
from jaxassoc.series._smoothers.seasons import Seasons, Waves


class Setting(NamedTuple):
    """A smoother. Its gains are the shares of an error that it takes in once it has settled."""

    gain: float  # of the level
    slope_gain: float = 0.0  # as a share of that
    damping: float = 0.0  # of the slope: 0 for none, and 1 for a steady drift
    fading: float = 0.0  # of the residual, which then stands in for the noise


GAINS = (0.03, 0.1, 0.2, 0.35, 0.55, 0.8, 1.0)
LEVEL = [Setting(gain) for gain in GAINS]
DRIFT = [Setting(gain, damping=1) for gain in GAINS]
DAMPED = [Setting(g, s, d) for g in (0.1, 0.35, 0.8, 1) for s in (0.1, 0.4) for d in (0.85, 0.96)]
MEAN = [Setting(0.02, fading=fading) for fading in (0.01, 0.4, 0.7, 0.9)]
LEAST_FOR_MEAN, FIRST_START = 48, 3  # samples


def priors(fit: Waves, inputs: int) -> np.ndarray:
    """The variance to expect of each weight: its square in the fit, less what noise would give."""
    power, waves = fit.weights**2, slice(1 + inputs, None)
    found = (power[waves][::2] + power[waves][1::2]) / 2
    power[waves] = np.maximum(found - fit.variances[waves][::2], found / 4).repeat(2, axis=0)
    power[0] += fit.error
    return np.minimum(power / fit.error, LARGEST_VARIANCE)


def filters(
    settings: np.ndarray, priors: np.ndarray, seasons: Seasons, season_gain: float, logs: np.ndarray
) -> Smoothers:
    """From settings (filters, outputs, 4) and priors (weights, outputs), without weights yet."""
    gain, slope_gain, damping, fading = np.moveaxis(settings, -1, 0)
    turns = 2 * np.pi * np.array(seasons.frequencies)
    size, cosines = 2 + len(priors), 3 + 2 * np.arange(len(turns))
    transition = np.tile(np.eye(size), (*gain.shape, 1, 1))
    transition[..., 0, 1] = transition[..., 1, 1] = damping
    transition[..., 2, 2] = fading
    transition[..., cosines, cosines] = transition[..., cosines + 1, cosines + 1] = np.cos(turns)
    transition[..., cosines, cosines + 1] = np.sin(turns)
    transition[..., cosines + 1, cosines] = -np.sin(turns)
    readout = np.array([1.0, 0, 1, *[1, 0] * len(turns)])

    prior, disturbance = np.zeros((2, *gain.shape, size))
    prior[..., 0], prior[..., 1] = LARGEST_VARIANCE, priors[0]
    prior[..., 2] = (fading > 0) / (1 - fading**2)
    prior[..., 3:] = np.roll(priors[1:], len(readout) - size, axis=0).T  # the inputs come last
    disturbance[..., 0], disturbance[..., 1] = gain**2, (gain * slope_gain) ** 2
    disturbance[..., 2] = fading > 0
    if len(turns):
        waves = prior[..., 3 : len(readout)]
        share = waves / (waves.sum(-1, keepdims=True) + 1e-12) + 1 / waves.shape[-1]
        disturbance[..., 3 : len(readout)] = season_gain**2 / max(seasons.periods) * share
    noise = np.where(fading > 0, 0.02, 1 - gain)
    logs = np.broadcast_to(logs[:, None], (3, *gain.shape))
    return Smoothers(transition, readout, disturbance, noise, prior, logs, None, None, None)


def free_runs(
    smoothers: Smoothers, y: np.ndarray, u: np.ndarray, starts: np.ndarray, leads: int
) -> np.ndarray:
    """Shape (starts, leads, filters, outputs): h Fˡ x, for the x known before each start."""
    belief, means, wanted = kalman.blank(np, smoothers), [], set(starts.tolist())
    for t in range(starts[-1] + 1):
        means += [belief.mean] * (t in wanted)
        belief, prediction = kalman.predict(np, smoothers, belief, u[t])
        belief = kalman.observe(np, smoothers, belief, u[t], prediction, y[t])
    x, own = np.stack(means, axis=-1), len(smoothers.readout)
    rows = [smoothers.readout[None]]
    for _ in range(leads):
        rows.append(rows[-1] @ smoothers.transition[..., :own, :own])
    z = (np.concatenate(rows[1:], axis=-2) @ x[..., :own, :]).transpose(3, 2, 0, 1)
    if u.shape[1]:
        ahead = u[np.minimum(starts[:, None] + np.arange(leads), len(u) - 1)]
        z += np.einsum("sli,fois->slfo", ahead, x[..., own:, :])
    return kalman.from_logs(np, smoothers.logs, z)


def tuned(y: np.ndarray, priors: np.ndarray, powers: np.ndarray) -> np.ndarray:
    """Of each kind and for each column, the setting with the least |one-step error| ** power."""
    kinds = [LEVEL, DRIFT, DAMPED] + [MEAN] * (len(y) >= LEAST_FOR_MEAN)
    every = np.array([setting for kind in kinds for setting in kind])
    settings = np.repeat(every[:, None], y.shape[1], axis=1)
    plain = filters(settings, priors, Seasons(), 0, np.ones((3, y.shape[1])))
    starts = np.arange(min(FIRST_START, len(y) - 1), len(y))
    predictions = free_runs(plain, y, np.zeros((len(y), 0)), starts, 1)[:, 0]
    errors = np.nansum(np.abs(predictions - y[starts, None]) ** powers, axis=0)
    edges = np.cumsum([0, *map(len, kinds)])
    return every[[a + errors[a:b].argmin(0) for a, b in pairwise(edges)]]
