"""Linear models for seasons too long for the smoothers' waves, such as a week of half hours.

A filter c(B) = 1 − Σₖ wₖ B^(k · period) takes a mean of the last few seasons out of y and u, and an
ARX model predicts what is left: (1 − a(B)) c(B) y = b(B) c(B) u + bias. Multiplied out, that is one
long ARX model with few free weights (Box and Jenkins' multiplicative form).
"""

from dataclasses import replace
from functools import partial

import numpy as np

from jaxassoc.series._families.regression import PolynomialNet, Structure, free_runs, regress
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._search.validation import FoldFit
from jaxassoc.series._smoothers.seasons import LONG_SEASON, whole_period

FADINGS = (0, 0.5, 0.75, 1)  # of wₖ, from one season to the one before it
MOST_CYCLES, MOST_READ = 6, 8192  # seasons that are averaged, and rows times channels
LAGS = 3


def seasonal_fits(contest: Contest) -> list[FoldFit]:
    """With a few lags of what the filter leaves, and with those of a shorter season.

    From here on, the contest's gaps have the season before as their stand-ins.
    """
    timeline, seasons, dead = contest.timeline, contest.seasons, contest.dead_times
    most = min(MOST_READ // (timeline.y.shape[1] + len(dead)), timeline.length * 3 // 5)
    periods = [whole_period(seasons[: k + 1]) for k in range(len(seasons))]
    if not (period := max((p for p in periods if LONG_SEASON < p <= most), default=0)):
        return []
    timeline = replace(timeline, estimates=timeline.held(timeline.y, period))
    cycles = np.clip(min(most, timeline.length * 2 // 5) // period, 1, MOST_CYCLES)
    if not (c := _filter(timeline, period * np.arange(1, cycles + 1))):
        return []
    contest.timeline = timeline
    counts = [1, LAGS] + [seasons[0] + 1] * (LAGS < seasons[0] <= LONG_SEASON)
    structures = [Structure(Taps(n, min(n, LAGS), dead), seasons=c) for n in counts]
    fits = filter(None, (regress(timeline, structure, "arx") for structure in structures))
    return [_multiplied_out(timeline, fit) for fit, _ in fits]


def _filter(timeline: Timeline, lags: np.ndarray) -> tuple[tuple[int, float], ...]:
    """The c(B) that leaves the least of y, as (lag, factor). Nothing if it leaves more than y."""
    times = timeline.measured[timeline.elapsed[timeline.measured] >= lags[-1]]
    each = np.vander(FADINGS, len(lags), increasing=True)
    each /= each.sum(axis=1, keepdims=True)
    left = timeline.levels[times] - np.tensordot(each, timeline.levels[times - lags[:, None]], 1)
    w = each[best := np.abs(left).sum(axis=(1, 2)).argmin()]
    helps = len(times) and np.any(left[best].var(axis=0) < timeline.levels.var(axis=0))
    return ((0, 1), *zip(lags[w > 0].tolist(), -w[w > 0], strict=True)) if helps else ()


def _multiplied_out(timeline: Timeline, fit: FoldFit) -> FoldFit:
    own, taps, c = fit.structure.taps, fit.structure.whole_taps, fit.structure.seasons
    outputs, inputs = timeline.y.shape[1], timeline.u.shape[1]

    def longer(net: PolynomialNet) -> PolynomialNet:
        stack = net.bias.shape[:2]
        a = np.concatenate([-np.tile(np.eye(outputs), (*stack, 1, 1)), net.feedback], axis=2)
        feedback = np.zeros((*stack, (taps.outputs + 1) * outputs, outputs), timeline.dtype)
        b = np.zeros((*stack, taps.inputs * inputs, outputs), timeline.dtype)
        for lag, w in c:
            feedback[:, :, lag * outputs :][:, :, : a.shape[2]] += w * a
            b[:, :, ((own.input_lags + lag) * inputs + np.arange(inputs)).ravel()] += w * net.input
        return net._replace(feedback=feedback[:, :, outputs:], input=b)

    name = f"{fit.name}, season {c[1][0]}" + f" (mean of {len(c) - 1})" * (len(c) > 2)
    folds = timeline.candidate(longer(fit.folds.nets), taps, linear=True)
    run = partial(free_runs, timeline, taps)
    return fit._replace(name=name, folds=folds, refit=lambda: longer(fit.refit()), run=run)
