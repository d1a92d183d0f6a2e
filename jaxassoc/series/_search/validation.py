"""Blocked cross-validation: free runs in each fold, by networks that were trained on the others."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxassoc._core.jax import jit
from jaxassoc.series._model.committee import Candidate, alone, blank_state, run
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly

STARTS_PER_FOLD = 96
LONGEST_RUN = 256
WARM_UP = 48
ALL, SHORT, NEAR, LONG = slice(None), slice(2), slice(3), slice(-2, None)
EXACT = 1e-10
"""Errors below this share of the variance are rounding, and count as equal."""


class Trial(NamedTuple):
    """A candidate in training."""

    family: str
    name: str
    taps: Taps
    folds: Candidate  # its networks are stacked (folds, members)
    refit: Callable[[], Candidate]  # on all the data


class Result(NamedTuple):
    """A trial's free runs (runs, leads, outputs), and their `Validation.errors`."""

    trial: Trial
    runs: np.ndarray
    errors: np.ndarray


@dataclass(frozen=True)
class Validation:
    """Windows (folds, starts, time, channels) with a known past, and what truly followed it."""

    y: np.ndarray  # NaN after the past
    u: np.ndarray
    truth: np.ndarray  # (runs, leads, outputs), NaN outside the fold
    latest: np.ndarray  # (runs, 1, outputs): the last value known
    input_lags: int
    times: np.ndarray  # (runs,): the first row of each run

    def result(self, trial: Trial) -> Result:
        """Run a trial freely from every start."""
        runs = np.asarray(_free_runs(trial.folds, self.y, self.u, self.input_lags))
        runs = runs[:, :, -self.truth.shape[1] :].reshape(self.truth.shape)
        return Result(trial, runs, self.errors(runs))

    def errors(self, runs: np.ndarray) -> np.ndarray:
        """The mean squared error up to each lead, over the output's variance: (leads, outputs)."""
        known = ~np.isnan(self.truth)
        squares = np.where(known, (runs - self.truth) ** 2, 0)
        mean = squares.sum(0).cumsum(0) / np.maximum(known.sum(0).cumsum(0), 1)
        return np.where(np.isfinite(mean), mean + EXACT, np.inf)


def validation(timeline: Timeline, lags: int, reach: int) -> Validation:
    """The runs that judge every candidate. Each has `lags` rows of past, and up to `reach`."""
    times = timeline.measured[timeline.elapsed[timeline.measured] >= lags + 1]
    after_a_measurement = np.isin(times - 1, timeline.measured)
    times = times[after_a_measurement] if after_a_measurement.mean() > 0.25 else times
    starts = [evenly(times[timeline.fold[times] == f], STARTS_PER_FOLD) for f in range(FOLDS)]
    count = max(map(len, starts))
    real = np.concatenate([np.arange(count) < len(s) for s in starts])
    times = np.concatenate([np.pad(s, (0, count - len(s))) for s in starts])
    leads = np.arange(
        np.clip(min(timeline.length, len(timeline.y) // FOLDS) * 2 // 3, 1, LONGEST_RUN)
    )
    past = np.arange(-max(min(WARM_UP, timeline.length), reach + 1), 0)

    truth = timeline.window(timeline.y, times, leads)
    fold = timeline.window(timeline.fold[:, None], times, leads)
    truth = np.where((fold == fold[:, :1]) & real[:, None, None], truth, np.nan)
    y = np.hstack([timeline.window(timeline.y, times, past), np.full_like(truth, np.nan)])
    u = timeline.window(timeline.u, times, np.r_[past, leads])
    y, u = (x.reshape(FOLDS, count, *x.shape[1:]).astype(timeline.dtype) for x in (y, u))
    latest = timeline.held(timeline.y)[times - 1, None]
    return Validation(y, u, truth, latest, reach + 1, times)


def all_folds(nets: Any) -> Any:
    """Networks stacked (folds, members) as one ensemble."""
    return jax.tree.map(
        lambda a: np.asarray(a).reshape(a.shape[0] * a.shape[1], *a.shape[2:]), nets
    )


def report_leads(longest: int) -> list[int]:
    """1, 4, 16, … and the longest lead that is validated."""
    return [4**i for i in range(5) if 1.5 * 4**i <= longest] + [longest]


def score(errors: np.ndarray, which: slice = ALL) -> float:
    """The geometric mean of the errors over the outputs and some of the `report_leads`."""
    rows = np.array(report_leads(len(errors))[which]) - 1
    return float(np.exp(np.log(errors[rows]).mean()))


@jit("input_lags")
def _free_runs(folds: Candidate, y: Any, u: Any, input_lags: int) -> Array:
    def one(candidate: Candidate, y: Array, u: Array) -> Array:
        committee = alone(candidate, u.shape[-1], input_lags)
        return run(committee, blank_state(committee), y, u)[1]

    by_fold = Candidate(0, None, None, None, None)  # type: ignore[arg-type]
    return jax.vmap(jax.vmap(one, (None, 0, 0)), (by_fold, 0, 0))(folds, y, u)
