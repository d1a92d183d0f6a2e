"""From standardised recordings to a committee: train the families, weigh them, and refit."""

from collections.abc import Container
from dataclasses import replace
from typing import NamedTuple

import jax
import numpy as np

from jaxassoc._core.progress import progress_bar
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.registry import FAMILIES
from jaxassoc.series._model.committee import Candidate, Committee
from jaxassoc.series._search import thresholds
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.inputs import dead_times, input_limits
from jaxassoc.series._search.simulation import simulation_errors
from jaxassoc.series._search.timeline import FOLDS, Timeline, TooFew
from jaxassoc.series._search.validation import Validated, Validation, input_lags

LEAST_STEPS_FROM_THE_END = 32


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


def search(
    rng: np.random.Generator,
    timeline: Timeline,
    named: dict[str, Family],
    seasons: tuple[int, ...],
    progress: bool,
) -> Found:
    """Train the named families, or all that suit, and mix the best. `TooFew` if none can be."""
    most = max((family.reach(timeline) for family in named.values()), default=1)
    if (length := min(timeline.length, len(timeline.measured))) < 2 * most + 2:
        raise TooFew(
            f"y has recordings of {length} samples, but a model that reaches back {most} needs "
            f"at least {2 * most + 2}. Give longer recordings, or fewer lags."
        )
    wanted = {name for family in named.values() for name in (family.name, *family.builds_on)}
    queue = [named.get(k.name) or k() for k in FAMILIES.values() if k.name in wanted or not named]
    with progress_bar(len(queue) + 1, queue[0].title, progress) as bar:
        contest = Contest(rng, timeline, dead_times(timeline), seasons, bool(named))
        for family in queue:
            if named or family.suits(contest):
                bar.set_description(family.title)
                family.train(contest)
            bar.update()
        bar.set_description("training on all the data")
        found = select(contest, named or FAMILIES)
        bar.update()
    return found


def select(contest: Contest, families: Container[str]) -> Found:
    """Mix the candidates of these families. Unless they were named, each must earn its place."""
    timeline, checks, linear = contest.timeline, contest.checks, contest.linear
    others = [c for c in contest.others if contest.named or contest.gain(c) > thresholds.LEAST_GAIN]
    chosen = [c for c in linear + others if c.fit.family in families and c.errors.max() < np.inf]
    if not chosen:
        raise TooFew(
            "No usable model is left: the data are too few for this family, or its training "
            "diverged. Give more data, smaller sizes or a lower learning rate, or leave family out."
        )
    inputs, errors = timeline.u.shape[1], np.stack([each.errors for each in chosen], axis=1)
    errors = simulation_errors(replace(checks, timeline=timeline), chosen) if inputs else errors
    shares = weigh(errors).max(axis=(0, 2))
    kept = np.flatnonzero(shares >= min(thresholds.LEAST_WEIGHT, shares.max()))
    chosen, weights = [chosen[k] for k in kept], weigh(errors[:, kept])
    runs = np.einsum("hco,crho->rho", weights[: checks.leads], np.stack([c.runs for c in chosen]))
    lags = max(int(each.fit.folds.lags) for each in chosen)
    bend = np.asarray(chosen[weights.sum(axis=(0, 2)).argmax()].fit.folds.bend, float)
    if linear[0].fit.family in families:  # to stand in for the others
        if not any(each is one for each in chosen for one in linear):
            chosen.append(linear[0])
        if min(each.fit.folds.lags for each in chosen) > contest.modest.fit.folds.lags:
            chosen.append(contest.modest)
    weights = np.pad(weights, ((0, 0), (0, len(chosen) - len(kept)), (0, 0)))
    weights = np.maximum(weights, thresholds.RESERVE).astype(timeline.dtype)
    candidates = tuple(_refit(each, checks) for each in chosen)
    rows = max(input_lags(candidate, inputs) for candidate in candidates)
    limits = input_limits(timeline, linear[0].fit.structure) if inputs else None
    committee = Committee(candidates, weights, inputs, rows, limits)
    names = tuple(each.fit.name for each in chosen)
    return Found(committee, names, lags, runs, linear[0].runs, checks, timeline, bend)


def weigh(errors: np.ndarray) -> np.ndarray:
    """The candidates' weights from their errors, both (leads, candidates, outputs)."""
    weights = (errors.min(axis=1, keepdims=True) / errors) ** thresholds.SHARPNESS
    return weights / weights.sum(axis=1, keepdims=True)


def _refit(validated: Validated, checks: Validation) -> Candidate:
    """One ensemble, trained on all the data. If that explodes, the networks of the calmest fold."""
    fit, y = validated.fit, checks.timeline.y
    nets, count = fit.refit(), len(checks.times) // FOLDS
    times = np.where(np.arange(len(checks.times)) % count, checks.times, len(y))
    probe = replace(checks, times=times, leads=max(checks.leads, LEAST_STEPS_FROM_THE_END))
    least, most = np.nanmin(y, axis=0), np.nanmax(y, axis=0)

    def distances(runs: np.ndarray) -> np.ndarray:
        """How far each fold's run from the end leaves the data, in units of their range."""
        outside = np.maximum(runs[::count] - most, least - runs[::count]).clip(0)
        return np.nan_to_num(outside / np.maximum(most - least, 1), nan=np.inf).max(axis=(1, 2))

    runs = probe.runs(fit, nets)
    errors = probe.errors(runs)[checks.leads - 1]
    worse = np.any(errors > thresholds.REFIT_ERROR * validated.errors[-1] + thresholds.SOLVED)
    if worse or distances(runs).max() > thresholds.REFIT_SPANS:
        calm = distances(probe.runs(fit))
        allowed = thresholds.REFIT_SPANS + thresholds.REFIT_FACTOR * calm.min()
        if worse or np.median(distances(runs)) > allowed:
            nets = jax.tree.map(lambda a: a[None, calm.argmin()], fit.folds.nets)
    return fit.folds._replace(nets=jax.tree.map(np.concatenate, nets))
