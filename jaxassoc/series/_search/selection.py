"""From validated candidates to a model: weights for each lead, the refit, and the intervals."""

from typing import Any, NamedTuple

import jax
import numpy as np

from jaxassoc.series._model.committee import Committee
from jaxassoc.series._search.linear import Search
from jaxassoc.series._search.timeline import Timeline, TooFew
from jaxassoc.series._search.validation import Result, Validation

SHARPNESS = 4
"""A candidate's weight is proportional to its mean squared error to minus this power."""
LEAST_WEIGHT = 0.04
RESERVE = 1e-5
"""The least weight of a candidate that is kept, so that it can stand in when others are muted."""
LEAST_GAIN = 1.1
"""By default, a nonlinear candidate must somewhere beat the linear ones by this factor."""


class Found(NamedTuple):
    """The learned candidates, and the validation runs (runs, leads, outputs) that judge them."""

    committee: Committee  # trained on all the data
    names: tuple[str, ...]
    lags: int  # the rows of past with which it is at its best
    runs: np.ndarray
    linear_runs: np.ndarray  # of the best linear model
    checks: Validation
    timeline: Timeline
    bend: np.ndarray  # of the square-root scale of the leading candidate


def select(search: Search, families: dict[str, Any] | None) -> Found:
    """Mix the candidates of the named families, or by default all that earn a place."""
    if families is None:
        results = [*search.linear, *(r for r in search.nonlinear if search.gain(r) > LEAST_GAIN)]
    else:
        results = [r for r in search.linear + search.nonlinear if r.trial.family in families]
    results = [result for result in results if np.isfinite(result.errors).all()]
    if not results:
        raise TooFew(
            "No usable model is left: the data are too few for this family, or its training "
            "diverged. Give more data, smaller sizes or a lower learning rate, or leave family out."
        )
    shares = _weights(results).max(axis=(0, 2))
    results = [
        r for r, s in zip(results, shares, strict=True) if s >= min(LEAST_WEIGHT, shares.max())
    ]
    weights = _weights(results)
    runs = np.einsum("hco,crho->rho", weights, np.stack([result.runs for result in results]))
    lags = max(int(result.trial.folds.lags) for result in results)
    if families is None or "arx" in families:
        if not any(result is linear for result in results for linear in search.linear):
            results.append(search.linear[0])
        if min(result.trial.folds.lags for result in results) > search.modest.trial.folds.lags:
            results.append(search.modest)
        weights = np.pad(weights, ((0, 0), (0, len(results) - weights.shape[1]), (0, 0)))

    timeline, checks = search.timeline, search.checks
    candidates = tuple(result.trial.refit() for result in results)
    if not all(np.isfinite(leaf).all() for leaf in jax.tree.leaves(candidates)):
        raise ValueError("No usable model is left: training diverged. Lower the learning rate.")
    input_lags = 1 + max(int(r.trial.taps.input_lags.max(initial=0)) for r in results)
    weights = np.maximum(weights, RESERVE).astype(timeline.dtype)
    committee = Committee(candidates, weights, timeline.u.shape[1], input_lags)
    names = tuple(result.trial.name for result in results)
    bend = np.asarray(results[weights.sum(axis=(0, 2)).argmax()].trial.folds.bend, float)
    return Found(committee, names, lags, runs, search.linear[0].runs, checks, timeline, bend)


def _weights(results: list[Result]) -> np.ndarray:
    """Shape (leads, candidates, outputs)."""
    errors = np.stack([result.errors for result in results], axis=1)
    weights = (errors.min(axis=1, keepdims=True) / errors) ** SHARPNESS
    return weights / weights.sum(axis=1, keepdims=True)
