"""The usual measures of a prediction's error."""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc._core.inputs import ArrayLike, float_dtype
from jaxassoc.series._data.backends import numpy_or_jax
from jaxassoc.series._data.recordings import check_finite, read_signal


class Scores(NamedTuple):
    """Errors e = y − ŷ in summary: numbers for y of shape (time,), or else one for each channel.

    Attributes:
        rmse: √mean(e²).
        mae: mean(|e|).
        nmse: mean(e²) / var(y). Predicting the mean gives 1, and R² is 1 − nmse.
        fit: 100 (1 − √nmse), the percentage that MATLAB's `compare` reports.
    """

    rmse: Any
    mae: Any
    nmse: Any
    fit: Any


def scores(y: ArrayLike, prediction: ArrayLike) -> Scores:
    """Compare a prediction with the truth, row by row, wherever neither is NaN.

    Args:
        y: The measurements, (time,) or (time, channels).
        prediction: Of the same shape, such as `forecast(...).value` or `predict(...)`. If rows
            are missing from the index of y, a forecast has a row for each of those times too.

    Returns:
        `.rmse`, `.mae`, `.nmse` and `.fit`.

    Examples:
        >>> [float(s) for s in scores([0, 4, 9], [1, 3, float("nan")])]
        [1.0, 1.0, 0.25, 50.0]
    """
    truth = read_signal(y, "y", None, by_time=False)
    guess = read_signal(prediction, "prediction", truth.names, by_time=False).values
    if len(guess) > len(truth.values):
        truth = read_signal(y, "y", None)
    y = check_finite(truth.values, "y")
    if y.shape != guess.shape:
        raise ValueError(
            f"prediction has (time, channels) = {guess.shape}, but y has {y.shape}. "
            "Slice y to the rows that were predicted."
        )
    return _scores(y, guess, truth.flat)


@numpy_or_jax("flat")
def _scores(xp: Any, y: Any, guess: Any, flat: bool) -> Scores:
    if xp is np:  # it sums a short row many times slower than a long column
        y, guess = np.asfortranarray(y), np.asfortranarray(guess)
    else:
        y, guess = (x.astype(float_dtype(y, guess)) for x in (y, guess))
    both = ~(xp.isnan(y) | xp.isnan(guess))
    count = both.sum(axis=0).astype(y.dtype)

    def mean(x: Any) -> Any:
        return x.sum(axis=0) / count

    with np.errstate(divide="ignore", invalid="ignore"):
        error, centre = xp.where(both, y - guess, 0), mean(xp.where(both, y, 0))
        mse = mean(error**2)
        nmse = mse / mean(xp.where(both, y - centre[None], 0) ** 2)
        rows = xp.sqrt(mse), mean(xp.abs(error)), nmse, 100 * (1 - xp.sqrt(nmse))
    return Scores(*(row[0] if flat else row for row in rows))
