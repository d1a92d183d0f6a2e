"""Prediction intervals, from the errors of free runs on held-out data."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from jaxassoc.series._data.roots import from_roots, to_roots
from jaxassoc.series._data.scaling import Scaling, decode
from jaxassoc.series._search.timeline import Timeline

DEVIATES = np.linspace(0, 2.5, 11)
"""The table holds the levels that a normal distribution has within so many standard deviations."""
POOL = 1.25
"""Errors at leads within this factor of each other are pooled."""


class Intervals(NamedTuple):
    """Half-widths on the scale of `bend`. Past the last lead they grow as a power of the lead."""

    widths: Any  # (leads, levels, outputs)
    growth: Any  # (outputs,): that power
    bend: Any  # (outputs,)


class NonNegative(NamedTuple):
    """Intervals, of which some end at zero: those of stationary outputs never seen below it."""

    intervals: Intervals
    outputs: Any  # (outputs,), boolean


def calibrate(
    runs: np.ndarray, truth: np.ndarray, timeline: Timeline, bend: np.ndarray
) -> Intervals:
    """From validation runs (runs, leads, outputs), and the truth, which is NaN where unknown."""
    errors = to_roots(np, bend, runs) - to_roots(np, bend, truth)
    _, leads, outputs = errors.shape
    levels = np.array([2 * NormalDist().cdf(z) - 1 for z in DEVIATES])
    widths = np.zeros((leads, len(levels), outputs))
    for lead, output in np.ndindex(leads, outputs):
        pool = np.abs(
            errors[:, int(np.ceil((lead + 1) / POOL)) - 1 : int((lead + 1) * POOL), output]
        )
        pool = pool[~np.isnan(pool)]
        if len(pool):
            # Beyond what so few errors can show, the tail goes on as a normal one.
            seen = np.minimum(levels, len(pool) / (len(pool) + 2))
            stretch = DEVIATES / np.maximum(np.interp(seen, levels, DEVIATES), 1e-9)
            widths[lead, :, output] = stretch * np.quantile(pool, seen, method="weibull")
    widths = np.maximum.accumulate(widths, axis=0) + 1e-7 * DEVIATES[:, None]
    early = max(1, leads // 4)
    rise = np.log(widths[-1, 6] / widths[early - 1, 6]) / np.log(max(leads / early, 2))
    # Long runs overlap, so they are few in effect. As in Student's t, few errors need more room.
    few = 1 + (1 + DEVIATES**2) / 4 * np.arange(1, leads + 1)[:, None] / len(timeline.measured)
    return Intervals(widths * few[..., None], np.clip(rise, 0.5 * timeline.differenced, 1), bend)


def interval(
    xp: Any, intervals: Intervals | NonNegative, scaling: Scaling, z: Any, leads: Any, level: float
) -> tuple[Any, Any, Any]:
    """Standardised values (time, outputs) in the user's units, with their lower and upper ends."""
    if isinstance(intervals, Intervals):
        lower, upper = _ends(xp, intervals, z, leads, level)
        return decode(scaling, z), decode(scaling, lower), decode(scaling, upper)
    value, lower, upper = interval(xp, intervals.intervals, scaling, z, leads, level)
    # An interval that is wholly below zero says that the output has left the range seen.
    cut = intervals.outputs[None] & (upper > 0)
    return value, xp.where(cut, xp.maximum(lower, xp.minimum(value, 0)), lower), upper


def _ends(xp: Any, intervals: Intervals, value: Any, leads: Any, level: float) -> tuple[Any, Any]:
    """The ends around standardised values (time, outputs) at these leads, which count from 1."""
    widths, growth, bend = (xp.asarray(a, value.dtype) for a in intervals)
    place = NormalDist().inv_cdf((1 + level) / 2) / float(DEVIATES[1])
    within = min(place, len(DEVIATES) - 1)
    below = min(int(within), len(DEVIATES) - 2)
    low, high = widths[:, below], widths[:, below + 1]
    table = (low + (high - low) * (within - below)) * max(1, place / (len(DEVIATES) - 1))
    half = xp.take_along_axis(table, xp.minimum(leads, len(table)) - 1, axis=0)
    half *= xp.maximum(leads.astype(value.dtype) / len(table), 1) ** growth[None]
    centre = to_roots(xp, bend, value)
    return from_roots(xp, bend, centre - half), from_roots(xp, bend, centre + half)
