"""The search among ARX and polynomial models, which also settles how the data are modelled."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jaxassoc.series._data.roots import bends, to_roots
from jaxassoc.series._families.base import ARX, Polynomial
from jaxassoc.series._families.fir import fir_taps
from jaxassoc.series._families.regression import Regression, Structure, regress, same_shapes
from jaxassoc.series._families.structures import linear_structures, polynomial_structures
from jaxassoc.series._model.committee import alone
from jaxassoc.series._model.running import run_over
from jaxassoc.series._search.lags import dead_times
from jaxassoc.series._search.timeline import FOLDS, Timeline, TooFew
from jaxassoc.series._search.validation import (
    ALL,
    LONG,
    SHORT,
    Result,
    Validation,
    report_leads,
    score,
    validation,
)

SIMPLER = 1.02
"""A smaller model is preferred until its error is larger by this factor."""
SHORT_PAST = 4
SHORTLIST = 4


@dataclass(frozen=True)
class Search:
    """The data as they are to be modelled, and the candidates so far."""

    timeline: Timeline
    checks: Validation
    dead_times: tuple[int, ...]
    structures: list[Structure]  # of all the linear models
    linear: tuple[Result, ...]  # the best overall, and then at short and at long leads
    modest: Result  # a linear model that needs little past
    nonlinear: tuple[Result, ...] = ()  # with any linear model on a square-root scale
    structure: Structure | None = None  # of the best polynomial
    roots: Timeline | None = None  # the same data on a square-root scale, if that did better

    @property
    def least_errors(self) -> np.ndarray:
        """The best error of any candidate, at each lead and output."""
        return np.min([result.errors for result in self.linear + self.nonlinear], axis=0)

    def gain(self, result: Result, over: np.ndarray | None = None, leads: slice = ALL) -> float:
        """By what factor a result beats the linear models, or other errors, where it does best."""
        over = np.min([r.errors for r in self.linear], axis=0) if over is None else over
        return float(np.max((over / result.errors)[np.array(report_leads(len(over))[leads]) - 1]))


def search_linear(timeline: Timeline, families: dict[str, Any], seasons: tuple[int, ...]) -> Search:
    """Choose the ARX models, and which outputs to model by their differences."""
    dead = dead_times(timeline)
    structures = linear_structures(timeline, dead, families.get("arx", ARX()), seasons)
    named = [getattr(family, "lags", None) or 0 for family in families.values()]
    if "fir" in families:
        named.append(sum(fir_taps(timeline, families["fir"])))
    reach = max(min(48, timeline.longest_lag), *named, *(s.taps.reach for s in structures))
    reach = max(reach, max(dead, default=0) + min(27, timeline.longest_lag))
    checks = validation(timeline, max(s.taps.reach for s in structures), reach)

    def tried(timeline: Timeline) -> list[Result]:
        return _results(checks, _regress_all(timeline, structures))

    results = tried(timeline)
    if not results:
        raise TooFew(
            "y has too few measurements in a row to learn from. Give some stretches of at least "
            f"{structures[0].taps.reach + 1} rows in which every output is known."
        )
    if others := tried(replace(timeline, differenced=np.ones_like(timeline.differenced))):
        wanders = _wanders(timeline, checks, results, others)
        timeline = replace(timeline, differenced=wanders)
        results = others if wanders.all() else tried(timeline) if wanders.any() else results
    if np.isnan(timeline.y).any():
        estimates = _estimates(timeline, checks, _simplest(results, SHORT))
        timeline = replace(timeline, estimates=estimates)
        results = tried(timeline)
    short = max(SHORT_PAST, min(result.trial.taps.reach for result in results))
    modest = min(
        (result for result in results if result.trial.taps.reach <= short),
        key=lambda result: score(result.errors) * SIMPLER**result.trial.taps.reach,
    )
    linear = _distinct([_simplest(results, leads) for leads in (ALL, SHORT, LONG)])
    return Search(timeline, checks, dead, structures, linear, modest)


def add_polynomials(search: Search, families: dict[str, Any] | None) -> Search:
    """Add polynomial models and, for skewed outputs, these and ARX on a square-root scale."""
    if families is not None and not {"polynomial", "narx"} & set(families):
        return search
    timeline, checks = search.timeline, search.checks
    family = (families or {}).get("polynomial", Polynomial())
    shapes = polynomial_structures(timeline, search.dead_times, search.linear[0].trial.taps, family)

    def best(timeline: Timeline) -> tuple[tuple[Result, ...], Structure | None]:
        """Of a shortlist by one-step error: the best at short and at long leads, and the first."""
        fits = _regress_all(timeline, shapes)
        fits.sort(key=lambda fit: fit.error * (1 + fit.structure.size(1) / len(timeline.measured)))
        if not fits:
            return (), None
        results = _results(checks, fits[:SHORTLIST])
        return _distinct([_simplest(results, leads) for leads in (SHORT, LONG)]), fits[0].structure

    found, structure = best(timeline)
    search = replace(search, nonlinear=found, structure=structure)
    if not (bend := bends(timeline.y)).any():
        return search
    estimates = None if timeline.estimates is None else to_roots(np, bend, timeline.estimates)
    roots = replace(timeline, y=to_roots(np, bend, timeline.y), bend=bend, estimates=estimates)
    linear = _results(checks, _regress_all(roots, search.structures))
    bent = (_simplest(linear, ALL), *best(roots)[0])
    better = score(np.min([result.errors for result in bent], axis=0)) < score(search.least_errors)
    return replace(search, nonlinear=found + bent, roots=roots if better else None)


def _wanders(
    timeline: Timeline, checks: Validation, levels: list[Result], changes: list[Result]
) -> np.ndarray:
    """Which outputs have no mean to return to, as with a trend or an integrator.

    Their differences give clearly better long runs, or else about as good ones while the level
    moves slowly. A model of such a level would meet values that it has never seen.
    """
    of_changes, of_levels = (np.min([r.errors[-1] for r in rs], 0) for rs in (changes, levels))
    ratio = (of_changes + 1e-7) / (of_levels + 1e-7)  # two exact models tie
    y = np.ma.masked_invalid(timeline.y)
    means = np.ma.stack([y[timeline.fold == fold].mean(0) for fold in range(FOLDS)])
    between = (means.var(0) / y.var(0)).filled(0)
    steady = np.abs(np.sign(np.diff(means, axis=0)).sum(0).filled(0)) == FOLDS - 1
    trend = steady & (between > 0.15)
    standing_still = checks.errors(checks.latest)
    slow = (between > 0.5) | (standing_still[len(standing_still) // 4] < 0.25)
    return ratio < np.select([trend, slow], [2.0, 1.25], 0.7)


def _estimates(timeline: Timeline, checks: Validation, result: Result) -> np.ndarray:
    """One-step predictions along each recording, to stand in for its gaps."""
    committee = alone(result.trial.refit(), timeline.u.shape[1], checks.input_lags)
    edges = np.flatnonzero(timeline.elapsed == 0)[1:]
    pairs = zip(np.split(timeline.y, edges), np.split(timeline.u, edges), strict=True)
    return np.concatenate([run_over(committee, None, y, u)[1] for y, u in pairs])


def _regress_all(timeline: Timeline, structures: list[Structure]) -> list[Regression]:
    return [fit for s in structures if (fit := regress(timeline, s)) is not None]


def _results(checks: Validation, fits: list[Regression]) -> list[Result]:
    return [checks.result(trial) for trial in same_shapes([fit.trial for fit in fits])]


def _simplest(results: list[Result], leads: slice) -> Result:
    """The first of the results that is nearly the best at these leads."""
    scores = np.array([score(result.errors, leads) for result in results])
    return results[np.argmax(scores <= SIMPLER * scores.min())]


def _distinct(results: list[Result]) -> tuple[Result, ...]:
    return tuple({id(result): result for result in results}.values())
