"""Polynomial NARX models, and the trial of a square-root scale for skewed outputs."""

from dataclasses import dataclass, replace
from math import comb

import numpy as np

from jaxassoc._core.inputs import check_option
from jaxassoc.series._data.scaling import bends, to_roots
from jaxassoc.series._families.arx import linear_models
from jaxassoc.series._families.base import MOST_WEIGHTS, Family, check_size
from jaxassoc.series._families.regression import MOST_REGRESSORS, Structure, regress
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._search.validation import ALL, LONG, SHORT, Validated, score, simplest

ORDERS = (1, 2, 3, 4, 6, 10, 20)
MOST_LINEAR_LAGS = 26
SHORTLIST = 4


@dataclass(frozen=True, kw_only=True)
class Polynomial(Family):
    """Polynomial NARX: ARX with products of the newest outputs and inputs, by ridge regression.

    Attributes:
        lags: As in `ARX`. If it is given, the products take all of these lags.
        degree: 2 or 3.
    """

    lags: int | None = None
    degree: int | None = None

    name, title = "polynomial", "polynomial models"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_option("degree", self.degree, (None, 2, 3))

    def train(self, contest: Contest) -> None:
        timeline, structures = contest.timeline, self._structures(contest)

        def best(timeline: Timeline) -> tuple[list[Validated], Structure | None]:
            """Of a shortlist by one-step error: the best at short and long leads, and the first."""
            fits = list(filter(None, (regress(timeline, s, self.name) for s in structures)))
            fits.sort(key=lambda f: f[1] * (1 + f[0].structure.size(1) / len(timeline.measured)))
            found = [contest.checks.validate(fit) for fit, _ in fits[:SHORTLIST]]
            return (simplest(found, SHORT, LONG), fits[0][0].structure) if fits else ([], None)

        found, contest.best_polynomial = best(timeline)
        contest.others += found
        if (bend := bends(timeline.y)).any():
            y, estimates = (to_roots(np, bend, x) for x in (timeline.y, timeline.levels))
            roots = replace(timeline, y=y, bend=bend, estimates=estimates)
            found = simplest(linear_models(contest, roots), ALL) + best(roots)[0]
            if score(np.min([each.errors for each in found], 0)) < score(contest.least_errors):
                contest.square_roots = roots
            contest.others += found

    def _structures(self, contest: Contest) -> list[Structure]:
        """Each has the same lags in its linear part, or as many as the best linear model."""
        timeline, dead, linear = contest.timeline, contest.dead_times, contest.linear[0].fit
        outputs, degrees = timeline.y.shape[1], [self.degree] if self.degree else [2, 3]

        def products(structure: Structure) -> int:
            factors = structure.newest * outputs + (structure.newest + 1) * len(dead)
            return comb(factors + structure.degree, structure.degree) - factors

        if (n := self.lags) is not None:
            named = [Structure(Taps(n, n + 1, (0,) * len(dead)), degree, n) for degree in degrees]
            check_size(products(named[0]), "products", "Lower its lags or its degree.")
            return [structure for structure in named if products(structure) <= MOST_WEIGHTS]
        y_lags = min(linear.structure.taps.outputs, MOST_LINEAR_LAGS)
        u_lags = min(linear.structure.taps.inputs, MOST_LINEAR_LAGS + 1) if dead else 0
        structures = [
            Structure(Taps(max(n, more[0]), max(n + 1, more[1]), dead), degree, n)
            for degree in degrees
            for n in ORDERS
            for more in [(0, 0), (y_lags, u_lags)]
            if n <= timeline.longest_lag
        ]
        budget = min(MOST_REGRESSORS, len(timeline.measured) // 4)
        small = (s for s in dict.fromkeys(structures) if products(s) <= budget)
        return [s for s in small if s.size(outputs) <= budget]
