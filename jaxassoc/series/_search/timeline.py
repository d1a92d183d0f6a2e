"""The training recordings end to end, cut into folds, and the windows that are read from them."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from jaxassoc.series._model.committee import Candidate, Frame

FOLDS = 4
LINEAR_ROOM, NONLINEAR_ROOM = 1e3, 0.5
"""How far a prediction may leave the range of the training data, in units of that range."""


class TooFew(ValueError):
    """The data are too few for any of the families that were tried."""


class Taps(NamedTuple):
    """What a candidate reads: outputs at lags 1 to `outputs`, and each input at `inputs` lags.

    Those are lag 0, and then consecutive lags from the input's dead time on.
    """

    outputs: int
    inputs: int
    dead_times: tuple[int, ...]

    @property
    def input_lags(self) -> np.ndarray:
        """Shape (self.inputs, channels)."""
        lags = np.arange(self.inputs)[:, None]
        return np.where(lags > 0, lags + np.maximum(np.array(self.dead_times, int) - 1, 0), 0)

    @property
    def reach(self) -> int:
        """The oldest lag that is read."""
        return max(self.outputs, int(self.input_lags.max(initial=0)))

    def describe(self) -> str:
        parts = [f"y lags {self.outputs}"] if self.outputs else []
        if self.dead_times:
            parts.append(f"u lags {self.inputs}")
        if self.inputs > 1 and max(self.dead_times, default=0) > 1:
            parts.append("dead time " + "/".join(map(str, self.dead_times)))
        return ", ".join(parts)


@dataclass(frozen=True)
class Timeline:
    """Scaled outputs and inputs, with NaN for gaps. No window crosses into another recording."""

    y: np.ndarray  # (time, outputs)
    u: np.ndarray  # (time, inputs)
    recording: np.ndarray  # (time,): the number of each row's recording
    dtype: np.dtype  # of the networks
    differenced: np.ndarray  # (outputs,): which are modelled by their differences
    bend: np.ndarray  # (outputs,): of the square-root scale that y is on
    estimates: np.ndarray | None = None  # y, with causal predictions in its gaps

    @cached_property
    def measured(self) -> np.ndarray:
        """The times at which some output is known."""
        return np.flatnonzero(~np.isnan(self.y).all(axis=1))

    @cached_property
    def fold(self) -> np.ndarray:
        """Each row's fold: consecutive blocks with equal numbers of measurements.

        The last starts well after any late input has moved, or no run would test its weights.
        """
        edges = np.arange(1, FOLDS) * len(self.measured) // FOLDS
        if self.late.any():
            edges[-1] = len(self.measured) - (self.late[self.late > 0].min() + 1) // 2
        return np.searchsorted(self.measured[edges], np.arange(len(self.y)), side="right")

    @cached_property
    def late(self) -> np.ndarray:
        """The measurements since each input woke, if it rested for all folds but the last, or 0."""
        u, count = self.u[self.measured], len(self.measured)
        woken = np.fmax.accumulate(u) > np.fmin.accumulate(u)
        since, rest = woken.sum(axis=0), np.fmax.reduce(np.where(woken, np.nan, u))
        lasting = 3 * np.sum(woken & (u != rest), axis=0) >= since  # as one holiday is not
        return np.where(lasting & (FOLDS * since <= count), since, 0)

    @cached_property
    def elapsed(self) -> np.ndarray:
        """The rows before each row in its own recording."""
        return np.arange(len(self.y)) - np.searchsorted(self.recording, self.recording)

    @cached_property
    def length(self) -> int:
        """The length of the recording that a typical measurement lies in."""
        return int(np.median(np.bincount(self.recording)[self.recording[self.measured]]))

    @cached_property
    def longest_lag(self) -> int:
        """The most lags that leave enough of the data to learn from, after a late input too."""
        seen = np.maximum(2 * self.late[self.late > 0], 8)
        return max(1, int(min(self.length, len(self.measured), *seen)) // 4)

    @property
    def longest_run(self) -> int:
        """The most steps that many runs can take within a fold."""
        return max(1, min(self.length, len(self.y) // FOLDS) * 2 // 3)

    def window(self, x: np.ndarray, times: np.ndarray, offsets: np.ndarray) -> np.ndarray:
        """Rows of x at each time plus each offset, (times, offsets, channels), or NaN outside."""
        at = times[:, None] + offsets
        inside = np.clip(at, 0, len(x) - 1)
        same = (at == inside) & (self.recording[inside] == self.recording[times, None])
        return np.where(same[..., None], x[inside], np.nan)

    def held(self, x: np.ndarray, period: int = 1) -> np.ndarray:
        """X with each gap filled from whole periods before, or by the last value, or the mean."""
        cycles, first = -(-len(x) // period), self.elapsed[:, None] < period
        times = np.zeros((cycles * period, x.shape[1]), int)
        times[: len(x)] = np.where(~np.isnan(x) | first, np.arange(len(x))[:, None], 0)
        last = np.maximum.accumulate(times.reshape(cycles, period * x.shape[1]))
        x = np.take_along_axis(x, last.reshape(times.shape)[: len(x)], axis=0)
        return np.nan_to_num(x) if period == 1 else self.held(x)

    def describe(self) -> str:
        """What to add to the name of a candidate that was trained on this."""
        return ", differenced" * bool(self.differenced.any()) + ", roots" * bool(self.bend.any())

    def changes(self, y: np.ndarray) -> np.ndarray:
        """The differences of y within each recording."""
        return y - np.where(self.elapsed[:, None] > 0, np.roll(y, 1, axis=0), np.nan)

    @cached_property
    def targets(self) -> np.ndarray:
        """What the networks predict, before `Frame.unit`: each output or its differences."""
        return np.where(self.differenced, self.changes(self.y), self.y)

    @cached_property
    def levels(self) -> np.ndarray:
        """Y with stand-ins for its gaps."""
        return self.held(self.y) if self.estimates is None else self.estimates

    @cached_property
    def filled(self) -> np.ndarray:
        """The targets in the networks' units, with stand-ins for the gaps."""
        y = self.levels
        return np.where(self.differenced, self.changes(y), y) / self.frames[True].unit

    @cached_property
    def frames(self) -> dict[bool, Frame]:
        """The frame of linear (True) and of other models, which are held near the range seen."""
        x = np.ma.masked_invalid(self.targets)
        size = np.sqrt((x**2).mean(0)).filled(0)
        unit = np.where(self.differenced & (size > 0), size, 1)
        least, most = x.min(0).filled(0), x.max(0).filled(0)
        span = np.max([most - least, most, -least], axis=0)

        def frame(below: np.ndarray, above: np.ndarray) -> Frame:
            bounds = (least - below) / unit - 1e-6, (most + above) / unit + 1e-6
            parts: Any = [a.astype(self.dtype) for a in (self.differenced, unit, *bounds)]
            return Frame(*parts)

        # An output that often equals its extreme is at a limit, as a saturated sensor is.
        often = np.maximum(8, 0.02 * x.count(0))
        limited = [~self.differenced & ((x == edge).sum(0) >= often) for edge in (least, most)]
        return {
            True: frame(LINEAR_ROOM * span, LINEAR_ROOM * span),
            False: frame(*(np.where(limit, 0, NONLINEAR_ROOM * span) for limit in limited)),
        }

    @cached_property
    def held_inputs(self) -> np.ndarray:
        """U without gaps."""
        return self.held(self.u)

    def input_taps(self, taps: Taps, times: np.ndarray) -> np.ndarray:
        """The vector v that the networks read at each time, NaN before the recording."""
        lags, at = taps.input_lags, times[:, None, None]
        v = self.held_inputs[np.maximum(at - lags, 0), np.arange(lags.shape[1])]
        return np.where(self.elapsed[at] >= lags, v, np.nan).reshape(len(times), lags.size)

    def needs(self, taps: Taps) -> int:
        """The rows of past that fill these taps."""
        return max(taps.reach, taps.outputs + int(self.differenced.any()), 1)

    def rows(self, taps: Taps, weights: int) -> np.ndarray:
        """The times from which to learn one-step predictions with so many weights per output.

        They are those whose lags hold no gap, or if these are few, the half with the fewest gaps.
        """
        known = ~np.isnan(self.targets).any(axis=1)
        times = np.flatnonzero(known & (self.elapsed >= self.needs(taps)))
        missing_y, missing_u = (np.r_[0, np.isnan(x).sum(1).cumsum()] for x in (self.y, self.u))
        gaps = missing_y[times] - missing_y[times - taps.outputs - self.differenced.any()]
        gaps += missing_u[times + 1] - missing_u[times - taps.input_lags.max(initial=0)]
        plenty = np.sum(gaps == 0) >= min(10 * weights, len(times) / 2)
        return times[gaps <= (0 if plenty else np.median(gaps))]

    def regressors(self, taps: Taps, times: np.ndarray) -> tuple[np.ndarray, ...]:
        """The past outputs, the input taps and the target at each time."""
        filled = self.filled
        past = self.window(filled, times, -np.arange(1, taps.outputs + 1))
        v = self.input_taps(taps, times)
        return past.reshape(len(times), taps.outputs * filled.shape[1]), v, filled[times]

    def candidate(self, nets: Any, taps: Taps, linear: bool = False, lags: int = 0) -> Candidate:
        """Stacked networks that read these taps, ready to run."""
        inputs = self.u.shape[1]
        index = (taps.input_lags * inputs + np.arange(inputs)).reshape(-1).astype(np.int32)
        rest: Any = self.bend.astype(self.dtype), index, np.int32(max(self.needs(taps), lags))
        return Candidate(nets, self.frames[linear], *rest)


def evenly(times: np.ndarray, count: int) -> np.ndarray:
    """At most `count` of the times, spread over all of them in no fixed rhythm."""
    if len(times) <= count:
        return times
    edges = np.arange(count + 1) * len(times) // count
    golden = np.arange(count) * 0.6180339887 % 1  # an even step could lock on to a season
    return times[edges[:-1] + (golden * np.diff(edges)).astype(int)]


def rounded_up(size: int) -> int:
    """One of four sizes in each octave, so that recordings of other lengths share programs."""
    step = 2 ** max(size.bit_length() - 3, 0)
    return -(-size // step) * step
