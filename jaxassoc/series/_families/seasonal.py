"""Linear models for seasons too long for the smoothers' waves, such as a week of half hours.

An ARX model predicts the change since k seasons ago: with c(B) = 1 − B^(k · period), it is
(1 − a(B)) c(B) y = b(B) c(B) u + bias (Box and Jenkins' multiplicative form). Multiplied out, that
is one long ARX model with few free weights. The median of those for k = 1, 2, … averages the noise
away, and passes over a season that held a holiday or a shift of the level.
"""

from dataclasses import replace
from operator import itemgetter
from typing import Any

import jax
import numpy as np

from jaxassoc.series._families.regression import PolynomialNet, Structure, lagged_runs, regress
from jaxassoc.series._model.committee import Candidate
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._search.validation import FoldFit, Validation
from jaxassoc.series._smoothers.seasons import LONG_SEASON, whole_period

MOST_CYCLES, MOST_READ = 6, 8192  # earlier seasons, and rows times channels
LAGS = 3


def seasonal_fits(contest: Contest) -> list[FoldFit]:
    """With a few lags of the changes, and with those of a shorter season.

    From here on, the contest's gaps have the season before as their stand-ins.
    """
    timeline, seasons, dead = contest.timeline, contest.seasons, contest.dead_times
    most = min(MOST_READ // (timeline.y.shape[1] + len(dead)), timeline.length * 3 // 5)
    periods = [whole_period(seasons[: k + 1]) for k in range(len(seasons))]
    if not (period := max((p for p in periods if LONG_SEASON < p <= most), default=0)):
        return []
    timeline = replace(timeline, estimates=timeline.held(timeline.y, period))
    cycles = np.clip(min(most, timeline.length * 2 // 5) // period, 1, MOST_CYCLES)
    if not (backs := _best_seasons(timeline, period * np.arange(1, cycles + 1))):
        return []
    contest.timeline, fits = timeline, []
    for n in [1, LAGS] + [seasons[0] + 1] * (LAGS < seasons[0] <= LONG_SEASON):
        taps = Taps(n, min(n, LAGS), dead)
        each: Any = [regress(timeline, Structure(taps, season=back), "arx") for back in backs]
        fits += [ensemble(timeline, [fit for fit, _ in each])] if all(each) else []
    return fits


def _best_seasons(timeline: Timeline, backs: np.ndarray) -> list[int]:
    """As many of these lags as have the median that is nearest y. None if y's mean is as near."""
    y = timeline.levels
    times = timeline.measured[timeline.elapsed[timeline.measured] >= backs[-1]]
    left = [y[times] - np.median(y[times - backs[: k + 1, None]], 0) for k in range(len(backs))]
    best = np.abs(left).sum(axis=(1, 2)).argmin()
    return backs[: best + 1].tolist() if len(times) and any(left[best].var(0) < y.var(0)) else []


def ensemble(timeline: Timeline, members: list[FoldFit]) -> FoldFit:
    """Models of the changes over one season, two and so on, as models of y itself."""
    (outputs, inputs), last = (timeline.y.shape[1], timeline.u.shape[1]), members[-1]
    structures, taps = [fit.structure for fit in members], last.structure.whole_taps

    def multiplied_out(structure: Structure, net: PolynomialNet) -> PolynomialNet:
        stack, lags = net.bias.shape[:2], structure.taps.input_lags
        a = np.concatenate([-np.tile(np.eye(outputs), (*stack, 1, 1)), net.feedback], axis=2)
        feedback = np.zeros((*stack, (taps.outputs + 1) * outputs, outputs), timeline.dtype)
        b = np.zeros((*stack, taps.inputs * inputs, outputs), timeline.dtype)
        for back, sign in (0, 1), (structure.season, -1):
            feedback[:, :, back * outputs :][:, :, : a.shape[2]] += sign * a
            b[:, :, ((lags + back) * inputs + np.arange(inputs)).ravel()] += sign * net.input
        return net._replace(feedback=feedback[:, :, outputs:], input=b)

    def joined(nets: list[PolynomialNet]) -> PolynomialNet:
        return jax.tree.map(lambda *a: np.hstack(a), *map(multiplied_out, structures, nets))

    def run(candidate: Candidate, checks: Validation) -> np.ndarray:
        runs = []
        for k, own in enumerate(structure.whole_taps for structure in structures):
            net = jax.tree.map(itemgetter(np.s_[:, k : k + 1]), candidate.nets)
            feedback, b = net.feedback[:, :, : own.outputs * outputs], net.input
            net = net._replace(feedback=feedback, input=b[:, :, : own.inputs * inputs])
            runs.append(lagged_runs(timeline, own, candidate._replace(nets=net), checks))
        return np.median(runs, axis=0)

    name = f"{last.name}, season {structures[0].season} x {len(members)}"
    folds = timeline.candidate(joined([fit.folds.nets for fit in members]), taps, linear=True)
    return last._replace(
        name=name, folds=folds, refit=lambda: joined([fit.refit() for fit in members]), run=run
    )
