"""Gross outliers, sentinels and jumps of the level in the training data."""

from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

FAR = 10
"""A sentinel lies so many times the range of the other samples away from them."""
TALL, TALL_AT_THE_END, APART = 6, 15, 3
"""A spike is so many large steps from its neighbours, and so many times as far as any other."""
RARE, COINCIDENCE = 0.02, 0.1
LEAST_REPEATS, MOST_DROPOUTS = 3, 0.15
"""One value is a code for a failure if it comes so often, but makes up no more than this share."""
LONGEST_RUN, LONGEST_DELAY = 5, 32
YEARS = np.array([4, 7, 12, 24, 52, 168, 365])


def outliers(y: np.ndarray, u: np.ndarray, recording: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Which samples of y and of u to treat as gaps. Peaks that recur or have a cause are data."""
    far_y, far_u = (np.array([_far(c) for c in x.T], bool).reshape(x.shape[::-1]).T for x in (y, u))
    # A logger that fails writes the same code into every channel.
    codes = np.intersect1d(y[far_y], u[far_u])
    coded_y, coded_u = far_y & np.isin(y, codes), far_u & np.isin(u, codes)
    y, u = np.where(coded_y, np.nan, y), np.where(coded_u, np.nan, u)
    for k in np.flatnonzero(far_u.any(axis=0)).tolist():
        if _caused(jumps(y, recording, 3).any(axis=1), far_u[:, k] & ~coded_u[:, k]).any():
            far_u[:, k] = False
    pulses = [p for column in np.where(far_u, np.nan, u).T if (p := _pulses(column)).any()]

    def unexplained(column: np.ndarray, peaks: np.ndarray) -> np.ndarray:
        for pulse in pulses if peaks.any() else ():
            peaks = peaks & ~_caused(peaks, pulse)
        return peaks & (not _recur(column, peaks))

    def with_dropouts(column: np.ndarray, bad: np.ndarray) -> np.ndarray:
        """With an input there are none, since it might explain them."""
        return bad if u.shape[1] else bad | _dropouts(np.where(bad, np.nan, column))

    for k, column in enumerate(y.T):
        far = with_dropouts(column, unexplained(column, far_y[:, k] & ~coded_y[:, k]))
        rest = np.where(far, np.nan, column)
        spikes = unexplained(rest, _spikes(rest, recording))
        # Dropouts can hide a spike, and a spike can hide them.
        far_y[:, k] = with_dropouts(column, far | spikes) if spikes.any() else far
    return far_y | coded_y, far_u | coded_u


def codes(y: np.ndarray, bad: np.ndarray) -> np.ndarray:
    """For each channel, the repeated outlier nearest beyond the data, or infinity if none is."""
    found = np.full(y.shape[1], np.inf)
    for k in np.flatnonzero(bad.any(axis=0)):
        values, counts = np.unique(y[bad[:, k], k], return_counts=True)
        others = y[~bad[:, k], k]
        beyond = np.maximum(np.nanmin(others) - values, values - np.nanmax(others))
        repeated = (counts >= LEAST_REPEATS) & (beyond > 0)
        found[k] = values[repeated][beyond[repeated].argmin()] if repeated.any() else np.inf
    return found


def jumps(y: np.ndarray, recording: np.ndarray, size: float = 8) -> np.ndarray:
    """The samples that follow a step of so many times a large one."""
    steps = np.abs(np.diff(y, axis=0, prepend=np.nan))
    steps[np.diff(recording, prepend=-1) != 0] = np.nan
    return steps > size * np.array([_large(column) for column in steps.T])


def _large(x: np.ndarray) -> float:
    """The size that a tenth of the known values exceed."""
    x = np.sort(np.abs(x[~np.isnan(x)]))
    return x[int(0.9 * (len(x) - 1))] if len(x) else np.inf


def _starts(marked: np.ndarray) -> np.ndarray:
    """The first row of each run of marked ones."""
    return np.flatnonzero(np.diff(marked.astype(int), prepend=0) > 0)


def _far(x: np.ndarray) -> np.ndarray:
    """The samples at the least or the greatest value, if that is far from all the others."""
    values = np.unique(x[~np.isnan(x)])
    if len(values) < 5:  # too few to show a range, so their size stands in for it
        sizes = np.sort(np.abs(values))
        far = np.abs(x) / FAR**2 > (sizes[-2] if len(values) > 2 else np.inf)
        return far & (far.sum() <= 0.3 * len(x))
    inner = values[-2] / 2 - values[1] / 2  # halves cannot overflow
    gaps = values[[1, -1]] / 2 - values[[0, -2]] / 2
    if not np.all(gaps / FAR > inner):  # then the other end is one of the others
        inner = inner + gaps[::-1]
    far = np.isin(x, values[[0, -1]][(gaps / FAR > inner) & (values[[0, -1]] != 0)])
    if far.sum() > max(1, 0.3 * len(x)):
        return np.zeros(len(x), bool)
    return far | _far(np.where(far, np.nan, x)) if far.any() else far


def _dropouts(x: np.ndarray) -> np.ndarray:
    """The samples at an extreme value that stands apart, and comes briefly and at random times.

    A logger that writes 0 or −1 for a missing value is often too near the data for `_far`.
    """
    found = np.zeros(len(x), bool)
    for code in np.nanmin(x), np.nanmax(x):
        at = x == code
        starts, ends = _starts(at), len(x) - _starts(at[::-1])[::-1]
        brief = np.median(ends - starts) <= 2 and at.sum() <= MOST_DROPOUTS * np.sum(~np.isnan(x))
        if not brief or len(starts) < LEAST_REPEATS:
            continue
        rest = np.where(at, np.nan, x)
        values, steps = np.unique(rest[~np.isnan(rest)]), np.diff(rest)
        if len(values) < 10:
            continue
        room = min(np.ptp(values) / 4, APART * _large(steps[steps != 0]))
        if np.abs(values - code).min() > room and not _rhythmic(starts, len(x)):
            if at[-1] and len(x) - starts[-1] > LONGEST_RUN:  # the series has stopped there
                at[starts[-1] :] = False
            found |= at
    return found


def _rhythmic(times: np.ndarray, length: int) -> bool:
    """Whether many of the events follow another at one lag, as closing days do amid holidays.

    Half of them must, and enough to rule out chance. At a lag of the calendar, a third will do.
    """
    marks, count = np.bincount(times, minlength=length), len(times)
    pairs = np.fft.irfft(np.abs(np.fft.rfft(marks, 2 * length)) ** 2).round()
    many = min(count - 1, max(3, (count - 1) / 2))
    return bool(pairs[1:length].max() >= many or any(3 * pairs[YEARS[length > YEARS]] >= count))


def _spikes(x: np.ndarray, recording: np.ndarray) -> np.ndarray:
    """The few samples that are much further from the median around them than any others are."""
    known = np.flatnonzero(~np.isnan(x))
    spikes, x, recording = np.zeros(len(x), bool), x[known], recording[known]
    if len(x) < 2 * LONGEST_RUN:
        return spikes
    first, last = (np.searchsorted(recording, recording, side) for side in ("left", "right"))
    around = np.arange(len(x))[:, None] + np.arange(-LONGEST_RUN, LONGEST_RUN + 1)
    first, last = first[:, None], last[:, None] - 1
    around = np.clip(last - np.abs(last - first - np.abs(around - first)), first, last)  # mirrored
    height = np.abs(x - np.median(x[around], axis=1))
    step = _large(np.diff(x)[np.diff(recording) == 0])
    order = np.argsort(-height)[: 1 + LONGEST_RUN + max(3, int(RARE * len(x)))]
    tall, after = height[order[:-1]], height[order[1:]]
    after = np.where(after > 0, after, np.abs(np.median(x)) or np.inf)  # of a flat series
    cuts = np.flatnonzero((tall > APART * after) & (tall > TALL * step))
    spikes[known[order[: cuts.max(initial=-1) + 1]]] = True
    if len(_starts(spikes)) > max(3, RARE * len(x)):
        return np.zeros_like(spikes)
    # At the end, a jump of the level looks the same. A third sample like them settles that.
    for end in np.unique(last)[spikes[known[np.unique(last)]]]:
        run = end - np.arange(np.argmin(spikes[known[end::-1]]))
        spikes[known[run]] = len(run) <= 2 and height[end] > TALL_AT_THE_END * step
    return spikes


def _recur(x: np.ndarray, peaks: np.ndarray) -> bool:
    """Whether the peaks come once in every cycle. One value, again and again, is a code."""
    starts = _starts(peaks)
    if len(starts) < 2:
        return False
    gaps, heights = np.diff(starts), x[starts] - np.nanmedian(x)
    cycle = np.median(gaps)
    even = np.abs(gaps - cycle).max() <= 0.1 * cycle
    throughout = max(starts[0], len(x) - 1 - starts[-1]) < 1.1 * cycle
    usual = len(starts) > 2 or np.any(np.abs(cycle - YEARS) <= 0.03 * YEARS)
    coded = np.ptp(heights) == 0 and x[starts[0]] != 0 and len(np.unique(x[~peaks])) > cycle
    return bool(even and throughout and usual and np.ptp(np.sign(heights)) == 0 and not coded)


def _pulses(u: np.ndarray) -> np.ndarray:
    """Where an input makes its largest moves, if those are rare."""
    away = np.abs(u - np.nanmedian(u))
    return (away > np.nanmax(away) / 2) & (away > APART * _large(away))


def _caused(peaks: Any, pulses: np.ndarray) -> np.ndarray:
    """The rows soon after the pulses, if most of those are followed by a peak at one delay."""
    if not pulses.any():
        return pulses
    after = sliding_window_view(np.pad(peaks, (0, LONGEST_DELAY)), LONGEST_DELAY + 1)[pulses]
    # Two typing errors may follow each other by chance, the more easily the further apart they are.
    chance = np.arange(1, LONGEST_DELAY + 2) * len(_starts(peaks)) / len(peaks)
    unlikely = np.minimum(chance, 1) ** after.sum(axis=0) < COINCIDENCE
    delays = np.flatnonzero((after.mean(axis=0) >= 0.5) & unlikely)
    rows = np.flatnonzero(pulses)[:, None, None] + delays[:, None] + np.arange(LONGEST_RUN + 1)
    return np.isin(np.arange(len(peaks)), rows)
