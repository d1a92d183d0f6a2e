"""Finding seasons: waves of fixed frequency that stand out of a series' own noise.

Waves are fitted by generalised least squares. The cosine transform makes the noise of a wandering
level independent between frequencies, so that is a weighted regression on the transforms.
"""

from typing import Any, NamedTuple

import numpy as np

USUAL = (4, 7, 12, 24, 48, 365.25 / 7, 96, 168, 336, 365.25)
"""The periods to expect where no calendar says better."""
CLOCK = np.r_[USUAL, np.outer([1, 7], [96, 144, 288, 1440]).ravel()]  # and their finer kin
USUAL_EVIDENCE, OTHER_EVIDENCE = 12.0, 30.0
"""What the χ² of a season must reach beyond twice its degrees of freedom. A short series cannot
show much, so there less will do for a first season of 4 or 12 samples, or of the calendar."""
APART = 2.5  # cycles over the whole series: a nearer wave only says that its neighbour changes
MOST_SEASONS, MOST_WAVES = 3, 36
LONG_SEASON = 2 * MOST_WAVES  # samples, beyond which the waves cannot hold every shape
ALIKE = 0.1  # of the variance of an input's steps: how far they may differ from a period before
ECHO, CLEAR_ECHO = 0.25, 8  # an autocorrelation that shows such a season, and its standard errors
FADINGS = np.array([[0.5, 0.75, 0.9]]).T  # of noise that returns to its mean, as weather does
NEIGHBOURS = 12  # frequencies on each side of a wave, which show the noise there


class Seasons(NamedTuple):
    """Periods in samples, and the frequencies of their waves in cycles a sample."""

    periods: tuple[float, ...] = ()
    frequencies: tuple[float, ...] = ()


class Waves(NamedTuple):
    """A fit of a slope, the waves and the inputs to each column of a series."""

    weights: np.ndarray  # (regressors, columns)
    variances: np.ndarray  # of those weights
    error: np.ndarray  # (columns,): the variance of a one-step error
    deviance: np.ndarray  # (columns,): −2 log likelihood, over the samples
    white: np.ndarray  # (time − 1, columns): the transform of what is left, whitened


def find_seasons(
    y: np.ndarray, u: np.ndarray, named: tuple[float, ...] | None, calendar: tuple[float, ...]
) -> Seasons:
    """The named seasons, or else those that stand out, in columns (time, columns) with no gaps."""
    # Many waves at once show a sharp season, but can also pass for two smooth ones.
    ways = [True, False] if len(y) > 150 else [True]
    searches = [_one_by_one(y, u, named, calendar, sharp) for sharp in ways]
    found, fit = min(searches, key=lambda s: len(y) * s[1].deviance.mean() + 2 * len(s[1].weights))
    if named is None and (echo := _echo(fit.white, found.periods)):
        # Its strongest waves have passed for seasons of their own.
        parts = [period for period in found.periods if period % 1 == echo % period == 0][:1]
        longer = [period for period in found.periods if period > echo]
        return find_seasons(y, u, (*parts, echo, *longer[:1]), calendar)
    return found._replace(periods=tuple(sorted(found.periods)))


def repeats(u: np.ndarray, period: float) -> bool:
    """Whether all the inputs that vary have this period, as a test signal does, and no clock."""
    if np.any(np.abs(period / CLOCK - 1) < 0.004):
        return False
    steps, lag = np.diff(u, axis=0), round(period)
    steps = steps[:, steps.var(0) > 1e-12]
    return steps.size > 0 and all(np.var(steps[lag:] - steps[:-lag], 0) < ALIKE * steps.var(0))


def _one_by_one(
    y: np.ndarray, u: np.ndarray, named: Any, calendar: tuple[float, ...], sharp: bool
) -> tuple[Seasons, Waves]:
    """Add the season with the most evidence, or more waves of one, while any has enough."""
    n, found = len(y), Seasons()
    room = max(min(int(MOST_WAVES / y.shape[1] ** (1 / 3)), (n - u.shape[1] - 4) // 2), 0)
    usual = named if named is not None else [p for p in calendar or USUAL if 1.9 * p <= n]

    def fitted(period: float, count: int) -> tuple[Seasons, Waves]:
        more = _with(found, period, count, n, room)
        return more, fit_waves(y, more.frequencies, u)

    def bar(period: float) -> float:
        if not found.periods and period in (calendar or (4, 12) * (u.shape[1] == 0)):
            return min(n / 100, USUAL_EVIDENCE)
        # What a plant remembers of its input is no noise, so with one only a calendar is trusted.
        expected = *found.periods, *(calendar if u.shape[1] else usual)
        return USUAL_EVIDENCE if period in expected else OTHER_EVIDENCE

    for period in named or ():  # their first waves need no evidence
        found = _with(found, period, 6 if period <= 13 else 2, n, room)
    fit = fit_waves(y, found.frequencies, u)
    for _ in range(MOST_SEASONS + 2):
        old, tried = len(found.frequencies), []
        peaks = _peaks(fit.white) if named is None else ()
        for period in dict.fromkeys([*usual, *found.periods, *peaks]):
            many = [8, MOST_WAVES] * (sharp or period in found.periods)
            tried += [(period, *fitted(period, k)) for k in ([6] if period <= 13 else [2, *many])]
        tried = [
            t for t in tried if old < len(t[1].frequencies) and len(t[1].periods) <= MOST_SEASONS
        ]
        gains = [_evidence(fit, better) - bar(period) for period, _, better in tried]
        if max(gains, default=0) <= 0:
            break
        period, more, fit = tried[np.argmax(gains)]
        if period not in found.periods and (part := _shortest(more, fit, old)) != period:
            more, fit = fitted(part, 6)
        elif period not in (*usual, *found.periods) and period**2 > 5 * n:
            # With few cycles, the peak of the spectrum is a little off.
            near = np.round(period + np.linspace(-0.1, 0.1, 11) * period**2 / n).tolist()
            fits = [fitted(other, len(more.frequencies) - old) for other in near]
            more, fit = min(fits, key=lambda pair: pair[1].deviance.sum())
        found = more
    return found, fit


def whole_period(periods: tuple[float, ...]) -> int:
    """The longest season as a whole number of the shortest, such as the 364 days of 52 weeks."""
    return round(round(periods[-1] / periods[0]) * periods[0])


def regressors(frequencies: tuple[float, ...], u: np.ndarray) -> np.ndarray:
    """Time, the inputs, and a cosine and a sine of each frequency."""
    time = np.arange(len(u))[:, None]
    waves = np.exp(2j * np.pi * time * np.array(frequencies))
    return np.hstack([time, u, waves.view(float)])


def fit_waves(y: np.ndarray, frequencies: tuple[float, ...], u: np.ndarray) -> Waves:
    """For each column, under the likeliest noise: white, wandering, smooth or mean-reverting."""
    x, y = _cosines(regressors(frequencies, u)), _cosines(y)
    (n, size), columns = x.shape, np.arange(y.shape[1])
    step = 4 * np.sin(np.pi / 2 * np.arange(1, n + 1) / (n + 1)) ** 2  # the power of a difference
    gains, bends = np.array([[0, 0.03, 0.1, 0.25, 0.5, 1]]).T, np.array([[0.05, 1]]).T
    returning = 1 / ((1 - FADINGS) ** 2 + FADINGS * step)
    noises = np.vstack([1 - gains + gains**2 / step, 1 / step / (step + bends), returning])
    scaled = x.T / noises[:, None]
    gram = scaled @ x
    ridge = 1e-9 * np.einsum("kii->ki", gram) + 1e-6  # a wave of period 2 has no sine
    inverse = np.linalg.inv(gram + ridge[..., None] * np.eye(size))
    weights = inverse @ (scaled @ y)
    white = (y - x @ weights) / np.sqrt(noises)[..., None]
    power, typical = (white**2).sum(1) + 1e-10 * n, np.log(noises).mean(1)
    deviance = np.log(power) + typical[:, None]
    best = deviance.argmin(0)
    white, freedom = white[best, :, columns].T, max(n - size, 1)

    noise = np.tile(power[best, columns] / freedom, (size, 1))
    for k, centre in enumerate(2 * (n + 1) * np.array(frequencies)):
        near = white[max(int(centre) - NEIGHBOURS, 0) : int(centre) + NEIGHBOURS]
        noise[size - 2 * (len(frequencies) - k) :][:2] = ((near**2).mean(0) + 1e-10) * n / freedom
    variances = np.einsum("kii->ik", inverse)[:, best] * noise
    error = np.exp(deviance[best, columns]) / freedom
    return Waves(weights[best, :, columns].T, variances, error, deviance[best, columns], white)


def _with(seasons: Seasons, period: float, count: int, n: int, room: int) -> Seasons:
    """With those of a period's first waves that so many samples can tell from the others."""
    old = np.array(seasons.frequencies)
    new = np.arange(1, min(int(period / 2), count + len(old)) + 1) / period
    new = new[np.all(np.abs(new[:, None] - old) > APART / n, axis=1)][: min(count, room - len(old))]
    periods = tuple(dict.fromkeys([*seasons.periods, period]))
    return Seasons(periods, (*seasons.frequencies, *new.tolist()))


def _shortest(seasons: Seasons, fit: Waves, old: int) -> float:
    """The newest period, or a part of it that has all of its clear waves."""
    period, new = seasons.periods[-1], np.array(seasons.frequencies[old:])
    evidence = (fit.weights**2 / fit.variances)[-2 * len(new) :].reshape(len(new), 2, -1).sum(1)
    bar = USUAL_EVIDENCE + 3 * np.log(evidence.shape[1])
    clear = np.round(new * period)[evidence.max(axis=1) > bar].astype(int)
    part = period / max(np.gcd.reduce(clear), 1)
    return round(part) if part == round(part) else period


def _evidence(before: Waves, after: Waves) -> float:
    """The χ² of the new waves less twice their freedom, in all columns or in the best one.

    It is the lesser of the likelihood ratio's and of that against the noise at frequencies nearby.
    The second is small for a resonance, which does not keep its phase.
    """
    old, size = len(before.weights), len(after.weights)
    ratio = (len(after.white) - (old + size) / 2 - 1) * (before.deviance - after.deviance)
    nearby = np.sum(after.weights[old:] ** 2 / after.variances[old:], axis=0)
    each = np.minimum(ratio, nearby) - 2 * (size - old)
    return max(each.sum(), each.max() - 3 * np.log(len(each)))


def _peaks(white: np.ndarray) -> list[float]:
    """The periods at which the spectrum and the autocorrelation are highest."""
    n = len(white) + 1
    if n < 16:
        return []
    power = _spectrum(white)
    period = 32 * n / (80 + power[80:].argmax())  # at least 2.5 cycles
    whole = abs(period - round(period)) * n < 0.1 * period**2
    lag = 2 + np.fft.irfft(power)[2 : n * 2 // 5 + 1].argmax()
    return [round(period) if whole else float(period), int(lag)]


def _echo(white: np.ndarray, periods: tuple[float, ...]) -> int:
    """A long lag at which what the waves leave repeats, clearly better than at these periods."""
    n = len(white) + 1
    if n < 2 * LONG_SEASON + 4:
        return 0
    r = np.fft.irfft(_spectrum(white))[: n // 2]
    lag = LONG_SEASON + 1 + int(r[LONG_SEASON + 1 :].argmax())
    # Chaos may nearly repeat too, but far less than it does from one of its swings to the next.
    clear = r[lag] > max(ECHO * r[0], CLEAR_ECHO / n**0.5 * r[0], 0.85 * r[2:].max())
    long = [round(period) for period in periods if LONG_SEASON < period < len(r) - 1]
    # What they leave of a known season repeats too, near it and at its multiples. A week counts.
    known = any(abs(lag / p - 1) < 0.01 or (r[p] > 0.7 * r[lag] and lag != 7 * p) for p in long)
    return lag if clear and not known and r[lag] > r[lag // 2 : lag].max() else 0


def _spectrum(white: np.ndarray) -> np.ndarray:
    """The power of all columns together, at 32 times as many frequencies as they tell apart."""
    n = len(white) + 1
    turned = np.vstack([0 * white[:1], white]) * np.exp(0.5j * np.pi * np.arange(n) / n)[:, None]
    y = np.fft.irfft(turned, 2 * n, axis=0)[:n]
    return np.sum(np.abs(np.fft.rfft(y / (y.std(0) + 1e-12), 32 * n, axis=0)) ** 2, axis=1)


def _cosines(x: np.ndarray) -> np.ndarray:
    """The orthonormal cosine transform along time, without the mean."""
    n = len(x)
    turn = np.exp(-0.5j * np.pi * np.arange(1, n) / n)[:, None]
    return (np.fft.rfft(np.vstack([x, x[::-1]]), axis=0)[1:n] * turn).real / np.sqrt(2 * n)
