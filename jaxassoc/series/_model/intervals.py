"""Prediction intervals, from the errors of free runs on held-out data."""

from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from jax import lax

from jaxassoc.series._data.backends import cast, numpy_or_jax
from jaxassoc.series._data.scaling import Scaling, decode, from_roots, to_roots
from jaxassoc.series._model.watch import UNUSUAL, outside

DEVIATES = np.linspace(0, 2.5, 11)
"""The table holds the levels that a normal distribution has within so many standard deviations."""
POOL = 1.25
"""Errors at leads within this factor of each other are pooled."""


class Caution(NamedTuple):
    """Why and how far to widen an interval. Each array is (outputs,), unless it says otherwise."""

    range: Any  # (2, outputs): of the training data, or all numbers for an output that wanders
    input_range: Any  # (2, inputs)
    error: Any  # the root mean square of the one-step errors
    lags: Any  # (): the rows of past that the model wants
    memory: Any  # the steps over which the output forgets where it started
    rate: Any  # (): the logarithm of the factor by which an unstable model grows at each step


class Intervals(NamedTuple):
    """Half-widths on the scale of `bend`. Past the last lead they grow as a power of the lead."""

    widths: Any  # (leads, levels, outputs)
    growth: Any  # (outputs,): that power
    bend: Any  # (outputs,)
    non_negative: Any = None  # (outputs,), boolean: whose intervals end at zero
    caution: Caution | None = None


class Run(NamedTuple):
    """A free run in standard units, and what the state at its end holds for each output."""

    value: Any  # (steps, outputs)
    u: Any  # (steps, inputs)
    lead: Any  # of the last step
    age: Any
    error: Any  # these three as in `Watched`
    doubt: Any
    range: Any


def calibrate(
    runs: np.ndarray, truth: np.ndarray, samples: int, wanders: np.ndarray, bend: np.ndarray
) -> Intervals:
    """From validation runs (runs, leads, outputs), and the truth, which is NaN where unknown."""
    errors = to_roots(np, bend, runs) - to_roots(np, bend, truth)
    # Where a series had not yet moved, it says nothing of the errors to come.
    errors = np.where(np.cumsum(np.abs(errors) > 1e-6, axis=0) > 0, errors, np.nan)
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


def half_widths(xp: Any, intervals: Intervals, leads: Any, deviate: float) -> Any:
    """At leads (time, outputs) that count from 1, for so many standard deviations."""
    widths, growth = intervals[:2]
    place = deviate / float(DEVIATES[1])
    within = min(place, len(DEVIATES) - 1)
    below = min(int(within), len(DEVIATES) - 2)
    low, high = widths[:, below], widths[:, below + 1]
    table = (low + (high - low) * (within - below)) * max(1, place / (len(DEVIATES) - 1))
    half = xp.take_along_axis(table, xp.minimum(leads, len(table)) - 1, axis=0)
    return half * xp.maximum(leads.astype(widths.dtype) / len(table), 1) ** growth[None]


@numpy_or_jax("level", "flat")
def interval(
    xp: Any, intervals: Intervals, scaling: Scaling, run: Run, level: float, flat: bool
) -> tuple[Any, ...]:
    """A free run and its lower and upper ends, in the user's units."""
    z, deviate = run.value, NormalDist().inv_cdf((1 + level) / 2)
    intervals, run = cast((intervals, run), z.dtype)
    bend, non_negative, caution = intervals[2:]
    leads = run.lead[None] + xp.arange(1 - len(z), 1, dtype=run.lead.dtype)[:, None]
    # With no past at all, the errors are those of a run that began long ago.
    validated = len(intervals.widths)
    since = xp.where(run.age[None] > 0, leads, leads + validated)
    half = half_widths(xp, intervals, since, deviate)
    leads, more = leads.astype(z.dtype), 0.0
    if caution:
        half = half * xp.exp(xp.minimum(caution.rate * xp.maximum(leads - validated, 0), 30))
        more = deviate * _unknown(xp, caution, run, leads, half / deviate)
    centre = to_roots(xp, bend, z)
    below, above = z - from_roots(xp, bend, centre - half), from_roots(xp, bend, centre + half) - z
    ends = z, z - _joined(xp, below, more), z + _joined(xp, above, more), z + above
    value, lower, upper, usual = (decode(scaling, end) for end in ends)
    if non_negative is not None:
        # A validated interval wholly below zero says that the output has left the range seen.
        cut = non_negative[None] & (usual > 0)
        lower = xp.where(cut, xp.maximum(lower, xp.minimum(value, 0)), lower)
    return tuple(end[:, 0] if flat else end for end in (value, lower, upper))


def _unknown(xp: Any, caution: Caution, run: Run, leads: Any, usual: Any) -> Any:
    """The standard deviation of the errors that validation could not show, (steps, outputs)."""
    # Outside the range of the training data, any part of the excess may fail to come.
    (low, high), part = caution.range[:, None], 0.3
    if not run.u.shape[1]:  # a trend is trusted as far again as the series has come
        (least, most), part = run.range[:, None], 0.6
        low, high = xp.maximum(low, 2 * least - most), xp.minimum(high, 2 * most - least)
    level = part * xp.maximum(xp.maximum(low - run.value, run.value - high), 0)
    # An input outside its range casts doubt on all that follows it.
    excess = outside(xp, caution.input_range[:, None], xp.where(xp.isnan(run.u), 0, run.u)) - 0.1
    excess = (np.maximum.accumulate if xp is np else lax.cummax)(excess.max(axis=1, initial=0))
    inputs = xp.log1p(excess)[:, None] * (2 * usual + 1)
    # Errors of late that are larger than usual will go on.
    surprise = xp.sqrt(xp.maximum(run.error - (UNUSUAL * caution.error) ** 2, 1e-30))[None]
    surprise = surprise * xp.minimum(xp.maximum(usual / caution.error[None], 1), xp.sqrt(leads))
    # What a short past does not show is as uncertain as the output itself, until it is forgotten.
    lacking = xp.maximum(1 - run.age.astype(leads.dtype) / caution.lags, 0)[None]
    start = lacking * xp.exp(-leads / caution.memory[None])
    doubt, rounding = 0.7 * run.doubt[None], 2e-6 * xp.minimum(leads, caution.memory[None])
    return _joined(xp, level, inputs, surprise, start, doubt, rounding)


def _joined(xp: Any, *errors: Any) -> Any:
    """The size of a sum of independent errors."""
    return xp.sqrt(sum(error**2 for error in errors) + 1e-30)
