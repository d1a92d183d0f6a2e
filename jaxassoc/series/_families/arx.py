"""Linear ARX models. They are every search's baseline, and settle how its data are modelled."""

from dataclasses import dataclass, replace

import jax
import numpy as np

from jaxassoc.series._families.base import Family
from jaxassoc.series._families.regression import MOST_REGRESSORS, Structure, regress
from jaxassoc.series._families.seasonal import seasonal_fits
from jaxassoc.series._search import thresholds, validation
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, TooFew
from jaxassoc.series._search.validation import ALL, LONG, SHORT, Validated, score, simplest

ORDERS = (1, 2, 3, 4, 6, 9, 13, 18, 26, 36, 48)
LEAST_ORDER = 3  # that is tried however many channels there are, if the rows allow


@dataclass(frozen=True, kw_only=True)
class ARX(Family):
    """Linear: ŷ(t) = Σₗ y(t − l) Aₗ + Σₗ u(t − l) Bₗ + c, by ridge regression.

    Attributes:
        lags: The model reads y at lags 1 to `lags`, and u at lags 0 to `lags`.
    """

    lags: int | None = None

    name, title = "arx", "linear models"

    def train(self, contest: Contest) -> None:
        seasonal = seasonal_fits(contest) if self.lags is None else []
        timeline = contest.timeline  # whose gaps those fits may just have filled
        contest.structures = self._structures(timeline, contest.dead_times, contest.seasons)
        every = contest.structures + [fit.structure for fit in seasonal]
        reach = max(structure.whole_taps.reach for structure in every)
        contest.checks = validation.checks_for(timeline, reach)
        if not (found := linear_models(contest, timeline)):
            raise TooFew(
                "y has too few measurements in a row to learn from. Give some stretches of at "
                f"least {contest.structures[0].taps.reach + 1} rows in which every output is known."
            )
        everywhere = replace(timeline, differenced=np.ones_like(timeline.differenced))
        if others := linear_models(contest, everywhere):
            wanders = _wanders(contest, found, others)
            if wanders.any():
                timeline = replace(timeline, differenced=wanders)
                found = others if wanders.all() else linear_models(contest, timeline)
        if np.isnan(timeline.y).any():
            estimates = _estimates(timeline, simplest(found, SHORT)[0])
            timeline = replace(timeline, estimates=estimates)
            found = linear_models(contest, timeline)
        reaches = np.array([each.fit.structure.taps.reach for each in found])
        costs = np.array([score(each.errors) for each in found]) * thresholds.SIMPLER**reaches
        short = np.flatnonzero(reaches <= max(thresholds.SHORT_PAST, reaches.min()))
        contest.timeline, contest.modest = timeline, found[short[costs[short].argmin()]]
        contest.linear = simplest(found, ALL, SHORT, LONG)
        if seasonal:
            contest.linear += simplest([*map(contest.checks.validate, seasonal)], SHORT, LONG)

    def _structures(
        self, timeline: Timeline, dead: tuple[int, ...], seasons: tuple[int, ...]
    ) -> list[Structure]:
        """From small to large: with and without the dead times, and reaching back over a season."""
        outputs, none = timeline.y.shape[1], (0,) * len(dead)
        if self.lags is not None:
            return [Structure(Taps(self.lags, self.lags + 1, none))]
        orders = [n for n in ORDERS if n <= timeline.longest_lag]
        taps = [Taps(n, n + 1, d) for n in orders for d in (none, dead)]
        taps += [Taps(2, n + 1, none) for n in orders if dead and n > 6]
        budget = max(MOST_REGRESSORS, (LEAST_ORDER + 1) * (outputs + len(dead)))
        budget = min(budget, len(timeline.measured) // 2)
        longest = max(timeline.longest_lag, max(dead, default=0) + 4)
        taps[1:] = [t for t in taps if Structure(t).size(outputs) <= budget and t.reach <= longest]
        reached = max(t.outputs for t in taps)
        most = min(2 * MOST_REGRESSORS // outputs, timeline.length * 2 // 5)
        taps += [Taps(period + 1, 3, dead) for period in seasons if reached < period <= most]
        return sorted(map(Structure, dict.fromkeys(taps)), key=lambda s: s.size(outputs))


def linear_models(contest: Contest, timeline: Timeline) -> list[Validated]:
    """Every linear structure, fitted to one form of the data."""
    fits = (regress(timeline, structure, ARX.name) for structure in contest.structures)
    return [contest.checks.validate(fit) for fit, _ in filter(None, fits)]


def _wanders(contest: Contest, levels: list[Validated], changes: list[Validated]) -> np.ndarray:
    """Which outputs have no mean to return to, as with a trend or an integrator.

    Their differences give clearly better long runs, or else about as good ones while the level
    moves slowly. A model of such a level would meet values that it has never seen.
    """
    of_changes, of_levels = (np.min([c.errors[-1] for c in cs], 0) for cs in (changes, levels))
    ratio = (of_changes + 1e-7) / (of_levels + 1e-7)  # two exact models tie
    timeline, checks = contest.timeline, contest.checks
    y = np.ma.masked_invalid(timeline.y)
    means = np.ma.stack([y[timeline.fold == fold].mean(0) for fold in range(FOLDS)])
    between = (means.var(0) / y.var(0)).filled(0)
    one_way = np.abs(np.sign(np.diff(means, axis=0)).sum(0).filled(0)) == FOLDS - 1
    latest = timeline.held(timeline.y)[checks.times - 1, None]
    still = checks.errors(latest)[checks.leads // 4] < thresholds.STILL
    return ratio < np.select(
        [one_way & (between > thresholds.TREND), still | (between > thresholds.SLOW)],
        [thresholds.DIFFERENCES_IF_TREND, thresholds.DIFFERENCES_IF_SLOW],
        thresholds.DIFFERENCES_OTHERWISE,
    )


def _estimates(timeline: Timeline, linear: Validated) -> np.ndarray:
    """Y with a linear model's one-step prediction in each gap that has a past."""
    net, taps = jax.tree.map(lambda a: a[0, 0], linear.fit.refit()), linear.fit.structure.taps
    y, (carry, unit, low, high) = timeline.levels.copy(), timeline.frames[False]
    gaps = np.isnan(timeline.y)
    times = np.flatnonzero(gaps.any(axis=1) & (timeline.elapsed >= timeline.needs(taps)))
    for t, v in zip(times, timeline.input_taps(taps, times), strict=True):
        rows = t - np.arange(1, taps.outputs + 1)
        z = net.predict(((y[rows] - carry * y[rows - 1]) / unit).ravel(), v)[1].clip(low, high)
        y[t] = np.where(gaps[t], carry * y[t - 1] + unit * z, y[t])
    return y
