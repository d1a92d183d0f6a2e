"""What the data say about lags before any model is fitted: dead times."""

import numpy as np

from jaxassoc.series._search.timeline import Taps, Timeline, evenly

LONGEST_DEAD_TIME = 100


def dead_times(timeline: Timeline) -> tuple[int, ...]:
    """For each input, the lag just before the pair of lags that best explains the outputs.

    It is 0 unless the evidence is clear. Squares are included, for an input that acts by its size.
    """
    inputs, longest = timeline.u.shape[1], min(LONGEST_DEAD_TIME, timeline.longest_lag)
    taps = Taps(min(4, longest), longest + 1, (0,) * inputs)
    times = evenly(timeline.rows(taps, len(timeline.y)), 4096)
    if inputs == 0 or len(times) < 40:
        return (0,) * inputs
    past, v, target = timeline.regressors(taps, times)
    v = v.reshape(len(times), -1, inputs)
    best = [0] * inputs

    def columns(channel: int, lag: int) -> np.ndarray:
        pair = v[:, lag : lag + 2, channel]
        return np.hstack([pair, pair**2])

    def unexplained(x: np.ndarray, by: np.ndarray) -> np.ndarray:
        return x - by @ np.linalg.lstsq(by.T @ by, by.T @ x)[0]

    for channel in range(inputs):
        others = [columns(c, best[c]) for c in range(inputs) if c != channel]
        known = np.hstack([np.ones((len(times), 1)), past, v[:, 0], *others])
        fits = [np.hstack([known, columns(channel, lag)]) for lag in range(longest)]
        errors = np.array([np.sum(unexplained(target, x) ** 2, axis=0) for x in fits])
        evidence = -len(times) * np.log(errors + 1e-9 * len(times)).sum(axis=1)
        if evidence.max() > evidence[:3].max() + 25:
            best[channel] = int(evidence.argmax())
    return tuple(max(lag - 1, 0) if lag > 2 else 0 for lag in best)
