"""From the learned candidates and the smoothers to one model, with its intervals."""

from dataclasses import replace
from typing import Any

import jax
import numpy as np

from jaxassoc.series._data.backends import cast
from jaxassoc.series._data.scaling import Scaling, encode
from jaxassoc.series._families.regression import PolynomialNet
from jaxassoc.series._model.at_once import running_mean
from jaxassoc.series._model.committee import SETTLING, Committee
from jaxassoc.series._model.intervals import DEVIATES, Caution, Intervals, calibrate, half_widths
from jaxassoc.series._model.model import Model, ValidationErrors
from jaxassoc.series._model.running import predictions
from jaxassoc.series._model.watch import Watch
from jaxassoc.series._search.search import Found
from jaxassoc.series._search.thresholds import RESERVE
from jaxassoc.series._search.timeline import FOLDS, Timeline
from jaxassoc.series._smoothers.fit import Smoothed, sharpness
from jaxassoc.series._smoothers.seasons import LONG_SEASON, whole_period

HANDICAP = 50
"""A learned model's squared error counts 1 + this / samples times, as the search chose by it."""
SHIFTED = 4
"""And so many times more after a shift of the level, which its runs were spared. With no run since
then, it has earned nothing."""
LEAST_SHARE = 0.1  # a kind with less than this gives it up to the other
SHORT = 400
"""A model of so few rows, if it has no networks, stays in NumPy arrays and is run there."""
GLIMPSE = 4
"""An input that woke only so many samples before the end is as uncertain as one that never did."""
OPTIMISM = 4
"""The smoothers' intervals are wider by (this + lead) / samples, since their runs chose them."""


def assemble(
    timeline: Timeline,
    found: Found | None,
    smoothed: Smoothed | None,
    seasons: tuple[float, ...],
    scalings: tuple[Scaling, Scaling],
    codes: np.ndarray,
) -> Model:
    """Mix the two kinds, of which one may be missing. `codes` stood for missing outputs."""
    (rows, outputs), inputs = timeline.y.shape, timeline.u.shape[1]
    zero = encode(scalings[0], np.zeros(outputs))
    share = _learned_share(timeline, found, smoothed, seasons)
    errors = _errors(timeline, found, smoothed, share, seasons)
    if found and not inputs and not share.any():
        found = None
    names, lags = (found.names, found.lags) if found else ((), 1)
    limits = _range(timeline.u) + np.ptp(_range(timeline.u), axis=0) * [[-1], [1]]
    committee = found.committee if found else Committee((), share[:, :0, None], inputs, 1, limits)
    length = -(-max(len(share), len(committee.weights)) // 64) * 64  # few shapes to compile
    weights = _lasting(committee.weights, length) if found else np.zeros((length, 0, outputs))
    if smoothed:
        longer = _lasting(share, length)[:, None]
        weights = np.maximum(np.hstack([longer * weights, 1 - longer]), RESERVE)
        table = _lasting(smoothed.smoothers.weights, length)
        committee = replace(committee, smoothers=smoothed.smoothers._replace(weights=table))
        names += (smoothed.name,)
        if share.min() < 1:
            lags = max(lags, 2, round(max(seasons, default=0)))

    steps = np.nanmax(np.abs(timeline.changes(timeline.held(timeline.y))), axis=0, initial=0)
    never, error = np.full(outputs, np.inf), np.maximum(errors.model[0], 1e-5)
    steps = np.where(steps > 0, steps, np.where(zero, 3, never))  # a constant's unit is its size
    watch = Watch(_range(timeline.y), _range(timeline.u), steps, zero, error, never, np.int32(lags))
    code = encode(scalings[0], codes)
    watch = watch._replace(code=np.where(np.abs(code) < 1e15, code, never))  # as float32 holds it
    committee = replace(committee, weights=weights, watch=watch)
    committee = cast(jax.tree.map(np.asarray, committee), timeline.dtype)
    regressions = all(isinstance(c.nets, PolynomialNet) for c in committee.candidates)
    keep = (lambda tree: tree) if regressions and rows <= SHORT else jax.device_put
    committee = keep(committee)
    wanders = np.ones(outputs, bool)
    if found:
        wanders = found.timeline.differenced | (share.mean(axis=0) < 0.5)
    if not wanders.all():
        bias = np.maximum(1.5 * _largest_bias(timeline, committee, lags), 0.8 * error)
        bias = keep(bias.astype(timeline.dtype))
        committee = replace(committee, watch=committee.watch._replace(bias=bias))

    # Without an input, nothing takes the place of what the past would have shown.
    memory = np.maximum(np.argmax(errors.last_value > 1, axis=0), lags)
    memory = np.where(inputs * ~wanders * (errors.last_value.max(0) > 1), memory, np.inf)
    limits = np.where(wanders, [-never, never], _range(timeline.y))
    non_negative = np.nanmin(timeline.y, axis=0) >= zero
    non_negative &= ~found.timeline.differenced if found and inputs else True
    rate = _growth(found if inputs or not smoothed else None)  # the smoothers hold it back
    glimpsed = (timeline.late > 0) & (timeline.late <= GLIMPSE)
    tried = np.where(glimpsed, np.nanmedian(timeline.u, axis=0), _range(timeline.u))
    caution = Caution(limits, tried, error, np.array(float(lags)), memory, rate)
    intervals = _intervals(timeline, found, smoothed, share)
    intervals = intervals._replace(non_negative=non_negative, caution=caution)
    errors = jax.tree.map(lambda error: error * scalings[0].scale, errors)
    return Model(committee, *scalings, intervals, errors, names, lags, None, None, seasons)


def _learned_share(
    timeline: Timeline, found: Found | None, smoothed: Smoothed | None, seasons: tuple[float, ...]
) -> np.ndarray:
    """The weight (leads, outputs) of the learned candidates, beside that of the smoothers.

    Only the last fold's networks were trained on the past alone, so they must win there too.
    Errors count by their size, and by their square too where waves may miss a long season's peak.
    """
    if not (found and smoothed):
        runs = (found or smoothed).runs  # type: ignore[union-attr]
        return np.full(runs.shape[1:], float(found is not None))
    times, leads = found.checks.times, found.runs.shape[1]
    power = 2 if max(seasons, default=0) > LONG_SEASON else 1
    theirs = np.abs(found.runs - found.checks.truth)
    ours = np.abs(smoothed.runs - smoothed.truth)[:, :leads]
    ratio = np.full(theirs.shape[1:], 1e-9)
    for first in times[times > 0].min(), np.searchsorted(timeline.fold, FOLDS - 1):
        pair = theirs[times >= first], ours[smoothed.starts >= first]
        a, b = ((_mean(e) + 1e-6) * (_mean(e**power) ** (1 / power) + 1e-6) for e in pair)
        ratio = np.fmax(ratio, a / b)
    samples = len(timeline.measured)
    if found.timeline.recording[-1] > timeline.recording[-1]:
        since = times >= len(timeline.y) - 1 - found.timeline.elapsed[-1]
        ratio *= np.where(np.isnan(_mean(theirs[since])), np.inf, SHIFTED)
    odds = np.clip(ratio * (1 + HANDICAP / samples), 1e-9, 1e9) ** sharpness(samples)
    share = np.clip((1 / (1 + odds) - LEAST_SHARE) / (1 - 2 * LEAST_SHARE), 0, 1)
    return _lasting(share, smoothed.runs.shape[1])


def _errors(
    timeline: Timeline,
    found: Found | None,
    smoothed: Smoothed | None,
    share: np.ndarray,
    seasons: tuple[float, ...],
) -> ValidationErrors:
    """The baselines start where the leading kind does. A mix is no worse than its parts."""
    linear, model = np.full((2, *share.shape), np.nan)
    if smoothed:
        starts, truth = smoothed.starts, smoothed.truth
        model = np.sqrt(_mean((smoothed.runs - truth) ** 2))
    if found:
        both = found.runs, found.linear_runs
        learned, line = (np.sqrt(_mean((runs - found.checks.truth) ** 2)) for runs in both)
        model = share * _lasting(learned, len(share)) + (1 - share) * np.nan_to_num(model)
        linear[: len(line)] = line
        if share.mean() > 0.5 and len(line) == len(share):
            starts, truth = found.checks.times, found.checks.truth

    def repeating(period: int) -> np.ndarray:
        held, leads = timeline.held(timeline.y, period), np.arange(len(share))
        return np.sqrt(_mean((timeline.window(held, starts, leads % period - period) - truth) ** 2))

    if not seasons:
        return ValidationErrors(model, linear, repeating(1))
    return ValidationErrors(model, linear, repeating(1), repeating(whole_period(seasons)))


def _intervals(
    timeline: Timeline, found: Found | None, smoothed: Smoothed | None, share: np.ndarray
) -> Intervals:
    """The widths of both kinds, mixed as their forecasts are."""
    samples, leads = len(timeline.measured), np.arange(1, len(share) + 1)[:, None]
    bend = found.bend if found else np.zeros(share.shape[1])
    if smoothed:
        bend = np.where(share.mean(axis=0) > 0.5, bend, smoothed.bend)
        ours = calibrate(smoothed.runs, smoothed.truth, samples, np.ones_like(bend), bend)
        ours = ours._replace(widths=ours.widths * (1 + (OPTIMISM + leads[..., None]) / samples))
    if not found:
        return ours
    theirs = calibrate(found.runs, found.checks.truth, samples, found.timeline.differenced, bend)
    if not smoothed:
        return theirs
    leads = np.broadcast_to(leads, share.shape)
    widths = np.stack([half_widths(np, theirs, leads, z) for z in DEVIATES], axis=1)
    widths = share[:, None] * widths + (1 - share[:, None]) * ours.widths
    return Intervals(widths, share[-1] * theirs.growth + (1 - share[-1]) * ours.growth, bend)


def _largest_bias(timeline: Timeline, committee: Committee, lags: int) -> np.ndarray:
    """The largest running mean of the one-step errors along the newest rows of each recording."""
    rows = np.arange(len(timeline.y))[-8192:]
    largest = np.zeros(timeline.y.shape[1])
    skip = lags + SETTLING[any(c.nets.fades for c in committee.candidates)]
    for part in np.split(rows, np.flatnonzero(timeline.elapsed[rows] == 0))[-16:]:
        if len(part) > skip:
            y = timeline.y[part]
            errors = np.nan_to_num(y - predictions(committee, y, timeline.u[part]))[skip:]
            largest = np.maximum(largest, np.abs(running_mean(errors)).max(axis=0))
    return largest


def _growth(found: Found | None) -> np.ndarray:
    """The logarithm of the largest pole of the linear candidates that count at long leads, or 0."""
    poles = [1.0]
    for k, candidate in enumerate(found.committee.candidates if found else ()):
        net, counts = candidate.nets, found and found.committee.weights[-1, k].max() > 0.2
        if counts and isinstance(net, PolynomialNet) and not net.terms.size:
            size, outputs = net.feedback.shape[1:]
            if size <= 200:
                companion = np.hstack([net.feedback[0], np.eye(size, size - outputs)])
                poles.append(np.abs(np.linalg.eigvals(companion)).max())
    return np.asarray(np.log(max(poles), dtype=float))


def _mean(errors: np.ndarray) -> np.ndarray:
    """Of runs (runs, leads, outputs), over all that are known up to each lead."""
    count = (~np.isnan(errors)).sum(axis=0).cumsum(axis=0)
    return np.nansum(errors, axis=0).cumsum(axis=0) / np.where(count > 0, count, np.nan)


def _lasting(table: Any, leads: int) -> np.ndarray:
    """A table whose last row serves the later leads."""
    return np.asarray(table)[np.minimum(np.arange(leads), len(table) - 1)]


def _range(x: np.ndarray) -> np.ndarray:
    return np.stack([np.nanmin(x, axis=0), np.nanmax(x, axis=0)])
