"""Blocked cross-validation: free runs in each fold, by networks that were trained on the others."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.jax import jit
from jaxassoc.series._model.committee import Candidate, Committee, blank_state, run
from jaxassoc.series._search.thresholds import SIMPLER
from jaxassoc.series._search.timeline import FOLDS, Timeline, evenly, rounded_up

STARTS_PER_FOLD = 96
MOST_SERIES = 1024  # starts times outputs, in each fold
LONGEST_RUN = 256
WARM_UP = 40  # rows, beyond those that a candidate needs
ALL, SHORT, NEAR, LONG = slice(None), slice(2), slice(3), slice(-2, None)
EXACT = 1e-10
"""Errors below this share of the variance are rounding, and count as equal."""


def compiled_runs(candidate: Candidate, checks: "Validation", memory: int = 0) -> np.ndarray:
    """Any networks' runs, after a past of their lags or `memory`, by the step that forecasts."""
    past, inputs = rounded_up(max(int(candidate.lags), memory) + WARM_UP), checks.timeline.u
    y, u = checks.window(checks.timeline.y, -past), checks.inputs(past)
    count, steps = y.shape[1], past + checks.leads

    def padded(x: np.ndarray) -> np.ndarray:
        more = rounded_up(count) - count, past + rounded_up(checks.leads) - x.shape[2]
        widths = [(0, n) for n in (0, *more, 0)]
        return np.pad(x, widths, constant_values=np.nan).astype(checks.timeline.dtype)

    nets = jax.tree.map(lambda a: np.broadcast_to(a, (FOLDS, *a.shape[1:])), candidate.nets)
    candidate = candidate._replace(nets=nets)
    runs = _runs(candidate, padded(y), padded(u), input_lags(candidate, inputs.shape[1]))
    return np.asarray(runs)[:, :count, past:steps]


class FoldFit(NamedTuple):
    """A candidate that was fitted once without each fold."""

    family: str
    name: str
    folds: Candidate  # its networks are stacked (folds, members)
    refit: Callable[[], Any]  # the networks on all the data, stacked the same or as one fold
    run: Callable[[Candidate, "Validation"], np.ndarray] = compiled_runs
    structure: Any = None  # whatever its family wants to know it by


class Validated(NamedTuple):
    """A fit's free runs (runs, leads, outputs), and their `Validation.errors`."""

    fit: FoldFit
    runs: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class Validation:
    """Where the runs start, as many in each fold, and what truly followed."""

    timeline: Timeline
    times: np.ndarray  # (runs,): the first row of each run, or 0 where a fold has too few
    leads: int
    nudge: Any = 0.0  # added to the inputs of every run, (leads, 1)

    def window(self, x: np.ndarray, first: int, last: int = 0) -> np.ndarray:
        """The rows of x around each start, (folds, starts, last − first, channels)."""
        rows = self.timeline.window(x, np.maximum(self.times - 1, 0), np.arange(first, last) + 1)
        return rows.reshape(FOLDS, len(rows) // FOLDS, *rows.shape[1:])

    def inputs(self, rows: int) -> np.ndarray:
        """The inputs of each run, after so many rows of their past."""
        u = self.window(self.timeline.held_inputs, -rows, self.leads)
        u[:, :, rows:] += self.nudge
        return u

    @cached_property
    def truth(self) -> np.ndarray:
        """Shape (runs, leads, outputs), NaN outside the fold."""
        fold = self.window(self.timeline.fold[:, None], 0, self.leads)
        own = fold == np.arange(FOLDS)[:, None, None, None]
        own &= self.times.reshape(FOLDS, -1, 1, 1) > 0
        return np.concatenate(np.where(own, self.window(self.timeline.y, 0, self.leads), np.nan))

    def runs(self, fit: FoldFit, nets: Any = None) -> np.ndarray:
        """The free runs of a fit's folds, or of its refit, from every start."""
        candidate = fit.folds if nets is None else fit.folds._replace(nets=nets)
        return np.concatenate(fit.run(candidate, self))

    def validate(self, fit: FoldFit) -> Validated:
        runs = self.runs(fit)
        return Validated(fit, runs, self.errors(runs))

    def errors(self, runs: np.ndarray, which: Any = ALL) -> np.ndarray:
        """The mean squared error up to each lead, over the output's variance: (leads, outputs)."""
        known = ~np.isnan(self.truth[which])
        squares = np.where(known, (runs[which] - self.truth[which]) ** 2, 0)
        mean = squares.sum(0).cumsum(0) / np.maximum(known.sum(0).cumsum(0), 1)
        return np.where(np.isfinite(mean), mean + EXACT, np.inf)


def checks_for(timeline: Timeline, lags: int) -> Validation:
    """The runs that judge every candidate. Each has more than `lags` rows of past."""
    times = timeline.measured[timeline.elapsed[timeline.measured] >= lags + 1]
    after_a_measurement = np.isin(times - 1, timeline.measured)
    times = times[after_a_measurement] if after_a_measurement.sum() > len(times) / 4 else times
    most = min(STARTS_PER_FOLD, MOST_SERIES // timeline.y.shape[1])
    starts = [evenly(times[timeline.fold[times] == f], most) for f in range(FOLDS)]
    count = max(1, *map(len, starts))
    times = np.concatenate([np.pad(s, (0, count - len(s))) for s in starts])
    return Validation(timeline, times, min(timeline.longest_run, LONGEST_RUN))


def input_lags(candidate: Candidate, inputs: int) -> int:
    """The rows of input that a candidate reads."""
    return 1 + int(np.max(candidate.input_taps, initial=0)) // max(inputs, 1)


def report_leads(longest: int) -> list[int]:
    """1, 4, 16, … and the longest lead that is validated."""
    return [4**i for i in range(5) if 1.5 * 4**i <= longest] + [longest]


def score(errors: np.ndarray, which: slice = ALL) -> float:
    """The geometric mean of the errors over the outputs and some of the `report_leads`."""
    rows = np.array(report_leads(len(errors))[which]) - 1
    return float(np.exp(np.log(errors[rows]).mean()))


def simplest(validated: list[Validated], *leads: slice) -> list[Validated]:
    """For each choice of leads, the first that is nearly the best there. None comes twice."""
    scores = np.array([[score(each.errors, which) for each in validated] for which in leads])
    firsts = np.argmax(scores <= SIMPLER * scores.min(axis=1, keepdims=True), axis=1)
    return [validated[first] for first in dict.fromkeys(firsts)]


@jit("input_lags")
def _runs(folds: Candidate, y: Any, u: Any, input_lags: int) -> Array:
    def one(nets: Any, y: Array, u: Array) -> Array:
        weights = jnp.ones_like(folds.bend)[None, None]
        committee = Committee((folds._replace(nets=nets),), weights, u.shape[-1], input_lags)
        return run(committee, blank_state(committee), y, u)[1]

    return jax.vmap(jax.vmap(one, (None, 0, 0)))(folds.nets, y, u)
