"""A seasonal model with a time step, its state, and a forecast with its times."""

import jax
import numpy as np
import pandas as pd

from jaxassoc import series

PAST = 20 + np.tile([3.0, 0, -1, -2], 4) + np.sin(np.arange(16) ** 2)


def seasonal():
    y = pd.Series(PAST, pd.date_range("2020", periods=16, freq="QS"))
    model = series.fit(jax.random.key(0), y)
    return model, series.initial_state(model, y), series.forecast(model, y, 3)


def use_seasonal(saved):
    model, state, ahead = saved
    return (
        series.forecast(model, state, 3),
        series.forecast(model, PAST, 3),
        ahead.times.month.values,
    )


KINDS = {"seasonal": (seasonal, use_seasonal)}
