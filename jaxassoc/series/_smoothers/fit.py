"""Choosing the smoothers, and weighing them by runs that see only their own past."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from jaxassoc.series._data.scaling import FLOOR
from jaxassoc.series._search.timeline import Timeline, evenly
from jaxassoc.series._smoothers import kalman
from jaxassoc.series._smoothers.filters import FIRST_START, filters, free_runs, priors, tuned
from jaxassoc.series._smoothers.kalman import Smoothers
from jaxassoc.series._smoothers.seasons import Seasons, find_seasons, fit_waves, regressors, repeats

ROWS, MOST_ROWS, ROWS_FOR_GAINS = 4096, 32768, 1024
"""The newest rows that are read: usually, to hold three long seasons, and to choose the gains."""
MOST_STARTS = 384
SEASON_GAINS = (0.02, 0.5)
LEAST_FOR_LOGS = 10
LEAST_WEIGHT = 0.02
INTERMITTENT = 0.3  # the share of zeros


class Smoothed(NamedTuple):
    """The smoothers, and their runs (runs, leads, outputs) from starts along the series."""

    smoothers: Smoothers
    name: str
    runs: np.ndarray
    truth: np.ndarray
    starts: np.ndarray
    bend: np.ndarray  # (outputs,): of the square-root scale on which their errors are even


def sharpness(samples: int) -> float:
    """Weights go as the squared error to minus this power: more data tell candidates apart."""
    return max(2, np.sqrt(min(samples, ROWS)) / 3)


def split(timeline: Timeline, shifts: np.ndarray) -> Timeline:
    """With a new recording from each shift of the level, so that nothing is learned across it."""
    return replace(timeline, recording=timeline.recording + shifts.any(axis=1).cumsum())


def seasons_of(
    timeline: Timeline,
    shifts: np.ndarray,
    named: tuple[float, ...] | None,
    calendar: tuple[float, ...],
) -> Seasons:
    """The seasons of the longest recording."""

    def found_in(rows: np.ndarray) -> Seasons:
        u = timeline.held_inputs[rows][:, : max(len(rows) // 8, 1)]
        y = _levelled(_interpolated(timeline.y[rows]), shifts[rows])
        found = find_seasons(y, u, named, calendar)
        # The last period would predict a plant's response only until the input is another.
        driven = (repeats(u, p) for p in found.periods[-1:] if p not in (named or calendar))
        return Seasons() if any(driven) else found

    found = found_in(rows := _longest(timeline, named or calendar))
    # With no calendar, a season may be a day whose week is too long for those rows.
    more = _longest(timeline, tuple(7 * period for period in found.periods[-1:]))
    return found_in(more) if named is None and not calendar and len(more) > len(rows) else found


def fit_smoothers(
    timeline: Timeline, shifts: np.ndarray, zero: np.ndarray, seasons: Seasons, leads: int
) -> Smoothed:
    """One of each kind, on each scale and with each gain of the seasons. `zero` is y's own."""
    rows, scales = _longest(timeline, seasons.periods), _scales(timeline.y, zero)
    y, u = timeline.y[rows], timeline.held_inputs[rows]
    z = np.hstack([kalman.to_logs(np, logs[:, None], _interpolated(y))[0] for logs in scales])
    z = _levelled(z, np.tile(shifts[rows], len(scales)))
    fit = fit_waves(z, seasons.frequencies, u)
    adjusted = z - regressors(seasons.frequencies, u)[:, 1:] @ fit.weights[1:]
    adjusted[np.tile(np.isnan(y), len(scales))] = np.nan
    prior = priors(fit, u.shape[1])
    zeros = np.isclose(timeline.y, zero, rtol=0, atol=1e-9).sum(0)
    # Where zeros are common, repeating the last value is often exact, so only squares show it up.
    power = 1 + (zeros > INTERMITTENT * len(timeline.measured))
    settings = tuned(adjusted[-ROWS_FOR_GAINS:], prior[:1], np.tile(power, len(scales)))
    by_scale = [np.split(a, len(scales), axis=1) for a in (settings, prior)]
    parts = [
        filters(settings, prior, seasons, gain, logs)
        for settings, prior, logs in zip(*by_scale, scales, strict=True)
        for gain in SEASON_GAINS[: 1 + bool(seasons.frequencies)]
    ]
    smoothers = _each_filter(parts[0], lambda k, axis: np.concatenate([p[k] for p in parts], axis))

    memory = _memory(timeline, seasons.periods)
    starts = _starts(timeline, shifts, seasons, memory)
    runs: Any = []
    for recording in np.unique(timeline.recording[starts]):
        own = starts[timeline.recording[starts] == recording]
        first = max(own[0] - timeline.elapsed[own[0]], timeline.measured[-1] - memory)
        part = slice(first, np.searchsorted(timeline.recording, recording, "right"))
        y, u = timeline.y[part], timeline.held_inputs[part]
        runs.append(free_runs(smoothers, y, u, own - first, leads))
    runs = np.concatenate(runs)
    truth = split(timeline, shifts).window(timeline.y, starts, np.arange(leads))

    recent = timeline.elapsed[starts, None, None, None] + 1.0  # with more past, they count more
    errors = np.nansum(recent * np.abs(runs - truth[:, :, None]) ** power, axis=0).cumsum(axis=0)
    errors = errors ** (1 / power) + 1e-9
    weights = (errors.min(1, keepdims=True) / errors) ** (2 * sharpness(len(timeline.measured)))
    kept = np.flatnonzero(weights.max(axis=(0, 2)) > LEAST_WEIGHT)
    weights = weights[:, kept] / weights[:, kept].sum(1, keepdims=True)
    floor = np.where((zeros > 1) & (np.nanmin(timeline.y, 0) > zero - 1e-9), zero, -np.inf)
    smoothers = _each_filter(smoothers, lambda k, axis: smoothers[k].take(kept, axis))
    smoothers = smoothers._replace(weights=weights, floor=floor, memory=np.int32(memory))
    logs = (weights.mean(0) * (smoothers.logs[1] < smoothers.logs[2])).sum(0)
    name = "smoothers: level, trend" + ", seasons" * bool(seasons.frequencies)
    name += ", inputs" * bool(u.shape[1]) + ", logs" * bool(logs.any())
    runs = np.maximum((runs[:, :, kept] * weights).sum(2), floor)
    # On logarithms, errors grow with the level. This bend is the same near the mean.
    most = (1 - FLOOR) / np.maximum(-np.nanmin(timeline.y, axis=0), 1e-9)
    bend = np.minimum(2 * logs / np.maximum(-zero, 1e-9), most)
    return Smoothed(smoothers, name, runs, truth, starts, bend)


def _each_filter(like: Smoothers, function: Callable[[int, int], Any]) -> Smoothers:
    """With function(place of the field, axis of the filters) for each field that has that axis."""
    axes = {"transition": 0, "disturbance": 0, "noise": 0, "prior": 0, "logs": 1}
    return like._replace(**{k: function(like._fields.index(k), axis) for k, axis in axes.items()})


def _memory(timeline: Timeline, periods: tuple[float, ...]) -> int:
    longest = max((p for p in periods if 1.9 * p <= timeline.length), default=0)
    usual = ROWS * min(1, 4 / timeline.y.shape[1])
    return int(min(max(usual, 512, 3 * longest), MOST_ROWS))


def _longest(timeline: Timeline, periods: tuple[float, ...]) -> np.ndarray:
    """The newest rows of the recording with the most measurements."""
    recordings = timeline.recording[timeline.measured]
    rows = timeline.measured[recordings == np.bincount(recordings).argmax()]
    return np.arange(rows[0], rows[-1] + 1)[-_memory(timeline, periods) :]


def _starts(timeline: Timeline, shifts: np.ndarray, seasons: Seasons, memory: int) -> np.ndarray:
    """Measured rows within the memory that have a season of past, or else half of the past."""
    times = timeline.measured[timeline.measured >= timeline.measured[-1] - memory]
    recording = timeline.recording[times]
    past = times - times[np.searchsorted(recording, recording)]
    least = min(max(seasons.periods, default=0) + FIRST_START, np.median(past))
    shifted = np.convolve(shifts.any(axis=1), np.ones(FIRST_START))[times] > 0
    most = min(MOST_STARTS, 16 + 2048 // timeline.y.shape[1])
    return evenly(times[(past >= least) & ~shifted], most)


def _interpolated(x: np.ndarray) -> np.ndarray:
    """Each column with straight lines across its gaps."""
    x, time = x.copy(), np.arange(len(x))
    for column in x.T:
        known = ~np.isnan(column)
        column[:] = np.interp(time, time[known], column[known]) if known.any() else 0
    return x


def _levelled(y: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return y - np.where(shifts, np.diff(y, axis=0, prepend=y[:1]), 0).cumsum(axis=0)


def _scales(y: np.ndarray, zero: np.ndarray) -> list[np.ndarray]:
    """The `Smoothers.logs` of the plain scale and, if some output suits them, of logarithms."""
    plain, least, most = np.ones((3, y.shape[1])), np.nanmin(y, 0) - zero, np.nanmax(y, 0) - zero
    suits = (least > 1e-9) & (most > 1.2 * least) & (len(y) >= LEAST_FOR_LOGS)
    mean = np.where(suits, -zero, 1)
    logs = np.where(suits, [1 / mean, least / mean / 2, 4 * most / mean], 1)
    return [plain, logs] if suits.any() else [plain]
