"""The seasons of a recording."""

import numpy as np

LONGEST_SEASON = 400


def find_seasons(y: np.ndarray, recording: np.ndarray) -> tuple[int, ...]:
    """The highest clear peak of the autocorrelation beyond the usual lags, if there is one."""
    y, n, length = np.nan_to_num(y), len(y), int(np.bincount(recording).max())
    shortest = min(49, length // 4 + 1)
    longest = min(LONGEST_SEASON, length * 2 // 5)
    if longest <= shortest:
        return ()
    trend = np.vander(np.linspace(-1, 1, n), 3)
    y = y - trend @ np.linalg.lstsq(trend, y)[0]
    power = np.abs(np.fft.rfft(y / (y.std(axis=0) + 1e-6), 2 * n, axis=0)) ** 2
    correlation = np.fft.irfft(power.mean(axis=1))[: longest + 2] / n
    rise = correlation - np.minimum.accumulate(correlation)
    lags = np.arange(shortest, longest + 1)
    peak = correlation[lags] > np.maximum(correlation[lags - 1], correlation[lags + 1])
    lags = lags[peak & (correlation[lags] > 0.2) & (rise[lags] > 0.3)]
    return (int(lags[correlation[lags].argmax()]),) if len(lags) else ()
