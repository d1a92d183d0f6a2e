"""The candidates so far, and what they say of the data."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from jaxassoc.series._search import thresholds, validation
from jaxassoc.series._search.timeline import FOLDS, Timeline
from jaxassoc.series._search.validation import ALL, NEAR, FoldFit, Validated, Validation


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

    @cached_property
    def spare_rng(self) -> np.random.Generator:
        """A stream whose use leaves the draws of `rng` as they are."""
        return self.rng.spawn(1)[0]

    def require_inputs(self, family: str) -> None:
        if not self.dead_times:
            raise ValueError(f"family {family!r} needs an input. Pass u, or name another family.")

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
        rows = np.array(validation.report_leads(len(over))[leads]) - 1
        return float(np.max((over / one.errors)[rows]))

    def trails(self, fit: FoldFit) -> bool:
        """Whether a fit is far behind the candidates so far in the last fold, at every lead."""
        last = slice(-len(self.checks.times) // FOLDS, None)
        best = np.min([self.checks.errors(c.runs, last) for c in self.linear + self.others], axis=0)
        own = self.checks.errors(self.checks.runs(fit), last)
        return bool(np.all(own > thresholds.FAR_BEHIND * best))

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
    def suits_simulators(self) -> bool:
        """Whether this is a nonlinear plant with more than noise left to explain."""
        plant = bool(self.dead_times) and self.suits_networks
        return plant and self.is_nonlinear and has_room(self.least_errors)

    @property
    def is_nonlinear(self) -> bool:
        """With no input, a gain only in the longest runs is luck: they are few in effect."""
        # What a long season adds must not hide how an input acts.
        plain = [c.errors for c in self.linear if not c.fit.structure.season]
        over, leads = (np.min(plain, axis=0), ALL) if self.dead_times else (None, NEAR)
        return any(self.gain(each, over, leads) > thresholds.NONLINEAR for each in self.others)


def has_room(errors: np.ndarray) -> bool:
    """Where long runs are as good as one step, only noise is left to explain."""
    return bool(np.any(errors[-1] > thresholds.ROOM_TO_GAIN * errors[0]))
