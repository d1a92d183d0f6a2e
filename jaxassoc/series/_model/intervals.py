"""Prediction intervals, from the errors of free runs on held-out data."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from jaxassoc.series._data.backends import cast
from jaxassoc.series._data.roots import from_roots, to_roots
from jaxassoc.series._data.scaling import decode
from jaxassoc.series._model.watch import INPUT_ROOM

DEVIATES = np.linspace(0, 2.5, 11)
"""The table holds the levels that a normal distribution has within so many standard deviations."""
POOL = 1.25
"""Errors at leads within this factor of each other are pooled."""
UNUSUAL = 1.7
"""One-step errors of late are unusual where they exceed the validated ones by this factor."""


class Caution(NamedTuple):
    """Why and how far to widen an interval. Each array is (outputs,), unless it says otherwise."""

    range: Any  # (2, outputs): of the training data, or all numbers for an output that wanders
    memory: Any  # the steps over which the output forgets where it started
    rate: Any  # (): the logarithm of the factor by which an unstable model grows at each step


class Intervals(NamedTuple):
    """Half-widths on the scale of `bend`. Past the last lead they grow as a power of the lead."""

    widths: Any  # (leads, levels, outputs)
    growth: Any  # (outputs,): that power
    bend: Any  # (outputs,)
    non_negative: Any = None  # (outputs,), boolean: whose intervals end at zero
    caution: Caution | None = None


def calibrate(
    runs: np.ndarray, truth: np.ndarray, samples: int, wanders: np.ndarray, bend: np.ndarray
) -> Intervals:
    """From validation runs (runs, leads, outputs), and the truth, which is NaN where unknown."""
    errors = to_roots(np, bend, runs) - to_roots(np, bend, truth)
    _, leads, outputs = errors.shape
    levels = np.array([2 * NormalDist().cdf(z) - 1 for z in DEVIATES])
    widths = np.zeros((leads, len(levels), outputs))
    for lead, output in np.ndindex(leads, outputs):
        pool = errors[:, int(np.ceil((lead + 1) / POOL)) - 1 : int((lead + 1) * POOL), output]
        pool = np.sort(np.abs(pool[~np.isnan(pool)]))
        if len(pool):
            # Beyond what so few errors can show, the tail goes on as a normal one.
            seen = np.minimum(levels, len(pool) / (len(pool) + 2))
            stretch = DEVIATES / np.maximum(np.interp(seen, levels, DEVIATES), 1e-9)
            quantiles = np.interp(seen * (len(pool) + 1), np.arange(1, len(pool) + 1), pool)
            widths[lead, :, output] = stretch * quantiles
    widths = np.maximum.accumulate(widths, axis=0) + 1e-7 * DEVIATES[:, None]
    early = max(1, leads // 4)
    rise = np.log(widths[-1, 6] / widths[early - 1, 6]) / np.log(max(leads / early, 2))
    # Long runs overlap, so they are few in effect. As in Student's t, few errors need more room.
    few = 1 + (1 + DEVIATES**2) / 4 * np.arange(1, leads + 1)[:, None] / samples
    return Intervals(widths * few[..., None], np.clip(rise, 0.5 * wanders, 1), bend)


def half_widths(xp: Any, intervals: Intervals, leads: Any, deviate: float, dtype: Any) -> Any:
    """At leads (time, outputs) that count from 1, for so many standard deviations."""
    widths, growth = (xp.asarray(a, dtype) for a in intervals[:2])
    place = deviate / float(DEVIATES[1])
    within = min(place, len(DEVIATES) - 1)
    below = min(int(within), len(DEVIATES) - 2)
    low, high = widths[:, below], widths[:, below + 1]
    table = (low + (high - low) * (within - below)) * max(1, place / (len(DEVIATES) - 1))
    half = xp.take_along_axis(table, xp.minimum(leads, len(table)) - 1, axis=0)
    return half * xp.maximum(leads.astype(dtype) / len(table), 1) ** growth[None]


def interval(xp: Any, model: Any, state: Any, z: Any, u: Any, level: float) -> tuple[Any, ...]:
    """A free run z (steps, outputs) that ended in this state, and its ends, in the user's units."""
    intervals, deviate = model.intervals, NormalDist().inv_cdf((1 + level) / 2)
    leads = state.lead[None] + xp.arange(1 - len(z), 1, dtype=state.lead.dtype)[:, None]
    blank = state.age[None] == 0  # its lead began at the end of the table of weights
    since = xp.where(blank, leads - len(model.committee.weights), leads)
    leads = xp.where(blank, since + len(intervals.widths), leads)
    half = half_widths(xp, intervals, leads, deviate, z.dtype)
    bend, more = xp.asarray(intervals.bend, z.dtype), 0.0
    if intervals.caution:
        caution = Caution(*(xp.asarray(a, z.dtype) for a in intervals.caution))
        beyond = xp.maximum(since - len(intervals.widths), 0).astype(z.dtype)
        half = half * xp.exp(xp.minimum(caution.rate * beyond, 30))
        more = _unknown(xp, model, caution, state, z, u, since.astype(z.dtype), half / deviate)
    centre = to_roots(xp, bend, z)
    below, above = z - from_roots(xp, bend, centre - half), from_roots(xp, bend, centre + half) - z
    ends = z, z - _joined(xp, below, deviate * more), z + _joined(xp, above, deviate * more)
    value, lower, upper = (decode(model.output_scaling, end) for end in ends)
    if intervals.non_negative is not None:
        # A validated interval wholly below zero says that the output has left the range seen.
        cut = intervals.non_negative[None] & (decode(model.output_scaling, z + above) > 0)
        lower = xp.where(cut, xp.maximum(lower, xp.minimum(value, 0)), lower)
    return value, lower, upper


def _unknown(
    xp: Any, model: Any, caution: Caution, state: Any, z: Any, u: Any, leads: Any, usual: Any
) -> Any:
    """The standard deviation of the errors that validation could not show, (steps, outputs)."""
    watch, watched = cast((model.committee.watch, state.watched), z.dtype)
    error = watch.error[None]
    # Outside the range of the training data, any part of the excess may fail to come.
    low, high = caution.range[:, None]
    level = 0.3 * xp.maximum(xp.maximum(low - z, z - high), 0)
    # An input outside its range casts doubt on all that follows it.
    low, high = watch.input_range[:, None]
    u = xp.where(xp.isnan(u), low, u.astype(z.dtype))
    excess = xp.maximum(low - u, u - high) / xp.maximum(high - low, 1e-3) - 0.1
    past = xp.arange(len(u))[:, None] < len(u) - len(z)
    excess = xp.where(past & (excess > INPUT_ROOM), 0, excess)  # those were outliers
    excess = (np.maximum.accumulate if xp is np else lax.cummax)(excess.max(axis=1, initial=0))
    inputs = xp.log1p(excess)[-len(z) :, None] * (2 * usual + 1)
    # Errors of late that are larger than usual will go on.
    surprise = xp.sqrt(xp.maximum(watched.error[None] - (UNUSUAL * error) ** 2, 1e-30))
    surprise = surprise * xp.minimum(usual / error, xp.sqrt(leads))
    # What a short past does not show is as uncertain as the output itself, until it is forgotten.
    lacking = xp.maximum(1 - state.age.astype(z.dtype) / model.lags, 0)[None]
    start = lacking * xp.exp(-leads / caution.memory[None])
    doubt, rounding = 0.7 * watched.doubt[None], 2e-6 * leads
    return _joined(xp, level, inputs, surprise, start, doubt, rounding)


def _joined(xp: Any, *errors: Any) -> Any:
    """The size of a sum of independent errors."""
    return xp.sqrt(sum(error**2 for error in errors) + 1e-30)
