"""The candidates so far, and what they say of the data."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from jaxassoc.series._search import thresholds
from jaxassoc.series._search.timeline import Timeline
from jaxassoc.series._search.validation import (
    ALL,
    NEAR,
    FoldFit,
    Validated,
    Validation,
    report_leads,
)


@dataclass
class Contest:
    """The linear models go first, and fill in the fields that have no start."""

    rng: np.random.Generator
    timeline: Timeline  # the data as they are to be modelled
    dead_times: tuple[int, ...]
    seasons: tuple[int, ...]
    named: bool  # whether the user chose the families
    checks: Validation = field(init=False)
    structures: list[Any] = field(init=False)  # of all the linear models
    linear: list[Validated] = field(init=False)  # the best overall, at short and at long leads
    modest: Validated = field(init=False)  # a linear model that needs little past
    others: list[Validated] = field(default_factory=list)
    best_polynomial: Any = None  # its structure
    square_roots: Timeline | None = None  # the same data on that scale, if it did better

    def enter(self, fit: FoldFit) -> Validated:
        """Validate a candidate, and keep it."""
        self.others.append(self.checks.validate(fit))
        return self.others[-1]

    @property
    def least_errors(self) -> np.ndarray:
        """The best error of any candidate, at each lead and output."""
        return np.min([each.errors for each in self.linear + self.others], axis=0)

    def gain(self, one: Validated, over: np.ndarray | None = None, leads: slice = ALL) -> float:
        """By what factor one beats the linear models, or other errors, where it does best."""
        over = np.min([each.errors for each in self.linear], axis=0) if over is None else over
        return float(np.max((over / one.errors)[np.array(report_leads(len(over))[leads]) - 1]))

    @property
    def suits_networks(self) -> bool:
        """Whether the data are long, narrow and not yet explained."""
        outputs = self.timeline.y.shape[1]
        return bool(
            len(self.timeline.measured) >= thresholds.LEAST_FOR_NETWORKS
            and outputs <= thresholds.MOST_NETWORK_OUTPUTS
            and outputs + len(self.dead_times) <= thresholds.MOST_NETWORK_CHANNELS
            and self.least_errors.max() >= thresholds.SOLVED
        )

    @property
    def is_nonlinear(self) -> bool:
        """With no input, a gain only in the longest runs is luck: they are few in effect."""
        leads = ALL if self.dead_times else NEAR
        return any(self.gain(each, leads=leads) > thresholds.NONLINEAR for each in self.others)
