"""What a family of models is: its settings, when it suits, and how it adds to a search.

Its networks have three methods. `initial_state()` is the state before any data. `predict(state, v)`
takes the input taps, and gives a provisional state and the prediction. `observe(state, y,
prediction)` completes the state with the measured output, which in a gap is the prediction itself.
`fades` says that the state is more than a delay line of `Candidate.lags` rows.
"""

from dataclasses import dataclass, fields
from typing import Any, ClassVar

import numpy as np

from jaxassoc._core.inputs import as_count
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._search.validation import FoldFit

MOST_WEIGHTS = 3000
REMEDY = "Lower its sizes, or use series.FIR for a large network."


@dataclass(frozen=True, kw_only=True)
class Family:
    """Settings. A size that is None is chosen from the data."""

    name: ClassVar[str]  # what `fit` calls it
    title: ClassVar[str]  # what the bar calls it
    builds_on: ClassVar[tuple[str, ...]] = ("arx",)  # families that go first, even if not named
    for_each_layer: ClassVar[tuple[str, ...]] = ()  # sizes that may be sequences

    def __post_init__(self) -> None:
        for field in fields(self):
            value = getattr(self, field.name)
            if value is not None and field.name != "optimizer":
                several = field.name in self.for_each_layer and np.ndim(value)
                for size in value if several else [value]:
                    as_count(size, field.name)

    def reach(self, timeline: Timeline) -> int:
        """The oldest lag that these settings ask for."""
        return getattr(self, "lags", None) or 1

    def suits(self, contest: Contest) -> bool:
        """Whether the data and the candidates so far make it worth training unasked."""
        return True

    def train(self, contest: Contest) -> None:
        """Fit candidates on the folds, and enter them."""
        raise NotImplementedError

    def fold_fit(
        self, timeline: Timeline, taps: Taps, name: str, nets: Any, refit: Any, lags: int = 0
    ) -> FoldFit:
        """Networks (folds, members) that read these taps, as a candidate of this family."""
        folds = timeline.candidate(nets, taps, lags=lags)
        return FoldFit(self.name, name + timeline.describe(), folds, refit, structure=(taps, name))


def check_size(count: int, what: str = "weights in each network", remedy: str = REMEDY) -> None:
    """Refuse sizes whose normal equations would take too long."""
    if count > MOST_WEIGHTS:
        raise ValueError(f"family has {count} {what}, but the limit is {MOST_WEIGHTS}. {remedy}")
