"""Watching the measurements as they come: for outliers, a lasting offset and growing errors.

Each rule reads only the past, so a forecast, `predict` and a stream agree. `xp` is NumPy or JAX's.
"""

from typing import Any, NamedTuple

import numpy as np

GROSS = 3.0
"""An outlier is so many times the largest step from both the last sample and its prediction."""
PATIENCE, PATIENCE_WITH_A_CODE = 2, 64
"""After so many outliers in a row, the level has moved."""
PATIENCE_WITH_DROPOUTS, OF_LATE = 5, 64  # at most, and the rows whose outliers add to it
ABSURD = 5.0
"""So many times gross, one value that repeats is a code for a failure."""
FIRST_ROOM, INPUT_ROOM = 4.0, 20.0
"""How far a first sample, and an input that moves nothing, may be outside the range, in ranges."""
ASTRAY = 0.01  # the factor on the weight of a model of levels, once the level has left its range
RATE = 1 / 16  # of the running means of errors
LARGEST_ERROR = 4  # that counts towards a small bias, in units of `Watch.bias`
LISTED = 16
OFTEN = 6  # dropouts in the last `LISTED` rows, which may then be real values
UNUSUAL = 1.7
"""One-step errors of late are unusual where they exceed the validated ones by this factor."""


class Watch(NamedTuple):
    """What was usual in the training data. Each array is (outputs,), unless it says otherwise."""

    range: Any  # (2, outputs)
    input_range: Any  # (2, inputs)
    step: Any  # the largest, or infinity for an output that was always zero
    zero: Any
    error: Any  # the root mean square of the one-step errors
    bias: Any  # a running mean of one-step errors beyond this shows an offset
    lags: Any  # (): after so many rows, errors are no longer due to a short past
    code: Any = np.float32(np.inf)  # that stood for a missing value


class Watched(NamedTuple):
    """What has been seen of the past."""

    last: Any  # measurement that was believed
    range: Any  # (2, outputs): of those, and of the training data
    step: Any  # the largest of late
    suspect: Any  # the last outlier
    skipped: Any  # outliers since `last`
    doubt: Any  # how far the level may have moved, if they were none
    outliers: Any  # (LISTED, outputs): the rows since each of the latest, or 0
    error: Any  # the running mean square of one-step errors, which no single one can move far
    biases: tuple[Any, ...]  # for each candidate, (members, outputs): the running mean of its own


def blank(xp: Any, watch: Watch, biases: tuple[Any, ...]) -> Watched:
    """Before any data."""
    zeros = xp.zeros_like(watch.step)
    count = zeros.astype(np.int32)
    listed = xp.broadcast_to(count, (LISTED, len(zeros)))
    return Watched(zeros, watch.range, zeros, zeros, count, zeros, listed, zeros, biases)


def screen_input(xp: Any, watch: Watch, watched: Watched, u: Any, y: Any) -> Any:
    """NaN for a measured input that is far outside its range, while the outputs stay in theirs."""
    calm = xp.all(outside(xp, watch.range, watched.last) <= 1) & ~xp.isnan(y).all()
    varied = watch.input_range[1] > watch.input_range[0]
    return xp.where(calm & varied & (outside(xp, watch.input_range, u) > INPUT_ROOM), xp.nan, u)


def screen(
    xp: Any, watch: Watch, watched: Watched, y: Any, prediction: Any, lead: Any, age: Any
) -> tuple[Watched, Any]:
    """Take in a measurement, and give it back, or NaN if it is an outlier."""
    known, last = ~xp.isnan(y), watched.last
    y = xp.where(known, y, last)
    moved = xp.abs(y - last) / xp.sqrt(1 + lead.astype(y.dtype)) * (age > 0).astype(y.dtype)
    away = xp.minimum(moved, xp.abs(y - prediction))
    room = GROSS * xp.maximum(watch.step, watched.step)
    far = xp.where(age > 0, away > room, outside(xp, watch.range, y) > FIRST_ROOM)
    dropout = same(xp, y, watch.code) & ~same(xp, last, watch.code)
    gross = dropout | (far & (room < np.inf))
    suspect = xp.where(gross, y, watched.suspect)
    absurd = (xp.abs(suspect - last) > ABSURD * room) & (xp.abs(suspect - watch.zero) > room)
    coded = (watched.skipped > 0) & (y == watched.suspect) & absurd
    patience = _patience(xp, watched, dropout)
    patience = xp.where(coded, xp.maximum(age, PATIENCE_WITH_A_CODE), patience)
    skip = known & gross & (watched.skipped < patience)
    taken = known & ~skip
    listed = xp.where(watched.outliers > 0, xp.minimum(watched.outliers + 1, 2**29), 0)
    listed = xp.where(skip[None], xp.concatenate([xp.ones_like(listed[:1]), listed[:-1]]), listed)

    # An outlier may be real, and a jump that has just been believed is not yet followed in full.
    plausible = ((watched.skipped > 0) & ~coded) | (xp.abs(y - last) < ABSURD**2 * room)
    lasting = watched.skipped >= xp.minimum(patience - 1, PATIENCE)
    plausible = xp.where(dropout, lasting & ~absurd, plausible)
    doubted = xp.where(skip, plausible, gross & (watched.skipped > 0))
    doubted |= same(xp, suspect, watch.code) & ~absurd & (_within(listed, LISTED) >= OFTEN)
    size = xp.maximum(xp.abs(suspect - last), xp.abs(suspect - prediction))
    doubt = xp.where(known, xp.where(doubted, size, 0), watched.doubt)

    counts = taken & (lead == 0) & (age >= watch.lags)
    squared = xp.minimum((y - prediction) ** 2, 100 * (watched.error + watch.error**2))
    error = watched.error + RATE * xp.where(counts, squared - watched.error, 0)
    last = xp.where(taken, y, last)
    watched = watched._replace(
        last=last,
        range=xp.stack([xp.minimum(watched.range[0], last), xp.maximum(watched.range[1], last)]),
        step=xp.where(taken, xp.maximum(0.99 * watched.step, moved), watched.step),
        suspect=xp.where(skip, y, watched.suspect),
        skipped=xp.where(taken, 0, watched.skipped + skip.astype(np.int32)),
        doubt=doubt,
        outliers=listed,
        error=error,
    )
    return watched, xp.where(taken, y, xp.nan)


def _patience(xp: Any, watched: Watched, dropout: Any) -> Any:
    """The more outliers there were of late, the longer a run of dropouts may be by chance."""
    earlier = xp.maximum(_within(watched.outliers, OF_LATE) - watched.skipped, 0)
    return xp.minimum(PATIENCE + xp.where(dropout, earlier, 0), PATIENCE_WITH_DROPOUTS)


def _within(listed: Any, rows: int) -> Any:
    """How many of the listed outliers came in so many of the latest rows."""
    return ((listed > 0) & (listed <= rows)).sum(axis=0, dtype=listed.dtype)


def next_bias(xp: Any, watch: Watch, bias: Any, error: Any) -> Any:
    """The running mean of known errors (members, outputs), which no single one can move far."""
    error = xp.where(xp.isnan(error), bias, error)
    most = 6 * xp.abs(bias) + LARGEST_ERROR * watch.bias[None]
    return bias + RATE * (xp.minimum(xp.maximum(error, -most), most) - bias)


def offsets(xp: Any, watch: Watch, biases: tuple[Any, ...], weights: Any) -> list[Any]:
    """What each network adds to its predictions: its bias, once that of the mix is clear.

    A linear model that adds the mean of its one-step errors at each step settles at the offset.
    """
    means = xp.array([bias.sum(axis=0) / len(bias) for bias in biases])
    evidence = xp.abs((weights * means).sum(axis=0) / weights.sum(axis=0)) / watch.bias
    return [xp.minimum(xp.maximum(2 * evidence - 2, 0), 1)[None] * bias for bias in biases]


def near(xp: Any, watch: Watch, watched: Watched, learned: Any, smooth: Any) -> tuple[Any, Any]:
    """A learned prediction held near the data and the smoothers, and the trust in one of levels."""
    low, high = xp.minimum(watched.range[0], smooth), xp.maximum(watched.range[1], smooth)
    trust = xp.where(outside(xp, watch.range, watched.last) > 0.5, ASTRAY, 1).astype(low.dtype)
    return xp.minimum(xp.maximum(learned, 2 * low - high), 2 * high - low), trust


def floor(xp: Any, watch: Watch, watched: Watched, trained: Any) -> Any:
    """The least prediction. A series that has dropped to zero unforeseen, and no lower, stops."""
    least, surprised = watched.range[0], watched.error > (UNUSUAL * watch.error) ** 2
    stopped = same(xp, least, watch.zero) & same(xp, watched.last, least) & surprised
    return xp.where(stopped, least, xp.minimum(trained, least))


def same(xp: Any, x: Any, value: Any) -> Any:
    """Whether x is this value, but for the rounding of standard scores."""
    return xp.abs(x - value) < 1e-5 * (1 + xp.abs(x))


def outside(xp: Any, range: Any, x: Any) -> Any:
    """How far x (channels,) is outside a range (2, channels), in units of that range."""
    beyond = xp.maximum(xp.maximum(range[0] - x, x - range[1]), 0)
    return beyond / xp.maximum(range[1] - range[0], 1e-3)
