"""The usual measures of a prediction's error."""

from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxassoc._inputs import ArrayLike, float_dtype
from jaxassoc.series._data import check_finite, read_signal
from jaxassoc.series._running import on_device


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
        prediction: Of the same shape, such as `forecast(...).value` or `predict(...)`.

    Returns:
        `.rmse`, `.mae`, `.nmse` and `.fit`.

    Examples:
        >>> [float(s) for s in scores([0, 4, 9], [1, 3, float("nan")])]
        [1.0, 1.0, 0.25, 50.0]
    """
    truth = read_signal(y, "y", None, by_time=False)
    guess = read_signal(prediction, "prediction", truth.names, by_time=False).values
    y = check_finite(truth.values, "y")
    if y.shape != guess.shape:
        raise ValueError(
            f"prediction has (time, channels) = {guess.shape}, but y has {y.shape}. "
            "Slice y to the rows that were predicted."
        )
    xp: Any = np
    if on_device(y, guess):
        xp, dtype = jnp, float_dtype(y, guess)
        y, guess = jnp.asarray(y, dtype), jnp.asarray(guess, dtype)
    both = ~xp.isnan(y) & ~xp.isnan(guess)

    def mean(x: Any) -> Any:
        return x.sum(axis=0, keepdims=True) / both.sum(axis=0, keepdims=True).astype(x.dtype)

    with np.errstate(divide="ignore", invalid="ignore"):
        error, centre = xp.where(both, y - guess, 0), mean(xp.where(both, y, 0))
        nmse = mean(error**2) / mean(xp.where(both, y - centre, 0) ** 2)
        rows = xp.sqrt(mean(error**2)), mean(xp.abs(error)), nmse, 100 * (1 - xp.sqrt(nmse))
    return Scores(*(row[0, 0] if truth.flat else row[0] for row in rows))
