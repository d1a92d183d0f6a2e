"""Judging the candidates for a plant by the runs that users make: long, and on other inputs."""

from dataclasses import replace
from itertools import compress

import numpy as np

from jaxassoc.series._search import thresholds
from jaxassoc.series._search.timeline import FOLDS
from jaxassoc.series._search.validation import EXACT, Validated, Validation

LONGEST_SIMULATION = 4096
FEWER_STARTS = 4  # of the first third of each fold's starts, one in so many is taken
PULSE = 4  # steps up and then as many down, or the reverse


def simulation_errors(checks: Validation, chosen: list[Validated]) -> np.ndarray:
    """The errors (leads, candidates, outputs) by which to weigh, to more leads if the data allow.

    The folds count by their geometric mean. The one that holds the largest inputs tests an
    extrapolation that the refit is spared, and would otherwise decide alone.
    """
    folds = [f for f in np.arange(len(checks.times)).reshape(FOLDS, -1) if checks.times[f].any()]
    each = np.stack([[checks.errors(c.runs, fold) for fold in folds] for c in chosen], axis=2)
    floor = thresholds.QUIET_FOLD * np.min([c.errors for c in chosen], axis=0)[:, None]
    errors = np.exp(np.log(each + floor).mean(axis=0))
    leads = min(checks.timeline.longest_run, LONGEST_SIMULATION)
    close = np.any(errors[-1] < thresholds.OUT_OF_THE_RUNNING * errors[-1].min(axis=0), axis=1)
    if leads < 2 * checks.leads or close.sum() == 1:
        return errors
    times = checks.times.reshape(FOLDS, -1)[:, : len(folds[0]) // 3 + 1 : FEWER_STARTS]
    long = replace(checks, times=times.ravel(), leads=leads)
    steps = np.arange(1, leads + 1)[:, None, None]
    sums = np.full((leads, *errors.shape[1:]), 1 / EXACT) * steps
    sums[:, close] = steps * np.stack([_long_errors(long, c) for c in compress(chosen, close)], 1)
    later = np.maximum(sums[checks.leads :] - sums[checks.leads - 1], 0)
    return np.vstack([errors, (checks.leads * errors[-1] + later) / steps[checks.leads :]])


def _long_errors(long: Validation, candidate: Validated) -> np.ndarray:
    """For an output that integrates, with the drift that pulses of zero mean give."""
    runs, integrates = long.runs(candidate.fit), long.timeline.differenced
    errors = long.errors(runs)
    if integrates.any():
        t, shape = np.arange(long.leads), (long.leads, long.timeline.u.shape[1])
        signs = np.random.default_rng(0).choice([-1, 1], shape)[t // (2 * PULSE)]
        nudge = thresholds.NUDGE * signs * (-1) ** (t[:, None] // PULSE)
        drift = np.mean((replace(long, nudge=nudge).runs(candidate.fit) - runs) ** 2, axis=0)
        errors += integrates * thresholds.DRIFT * drift.cumsum(axis=0) / (t[:, None] + 1)
    return np.nan_to_num(errors, nan=1 / EXACT, posinf=1 / EXACT)
