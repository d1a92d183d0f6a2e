"""Seasonal models with a time step and with an input, a state, and a forecast with its times."""

import jax
import numpy as np
import pandas as pd

from jaxassoc import series

PAST = 20 + np.tile([3.0, 0, -1, -2], 4) + np.sin(np.arange(16) ** 2)


def seasonal():
    y = pd.Series(PAST, pd.date_range("2020", periods=16, freq="QS"))
    model = series.fit(jax.random.key(0), y)
    u = np.cos(np.arange(48) ** 2)
    driven = series.fit(jax.random.key(0), np.tile(PAST, 3) / 10 - 2 + u, u, season=4)
    return model, driven, series.initial_state(model, y), series.forecast(model, y, 3)


def use_seasonal(saved):
    model, driven, state, ahead = saved
    return (
        series.forecast(model, state, 3),
        series.forecast(driven, PAST[:9] / 10 - 2, 3, np.sin(PAST)),
        ahead.times.month.values,
    )


KINDS = {"seasonal": (seasonal, use_seasonal)}
