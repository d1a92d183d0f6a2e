"""Systems and fitted models that the tests share, since each new shape costs a compilation."""

from functools import cache

import jax
import numpy as np
from scipy.signal import lfilter

from jaxassoc import series

KEY = jax.random.key(0)
TRAIN = 400


def rmse(a, b):
    return np.sqrt(np.nanmean((np.asarray(a) - np.asarray(b)) ** 2))


def noise(n, seed=0):
    return np.random.default_rng(seed).normal(size=n)


def ahead(y, steps):
    return series.forecast(series.fit(KEY, y), y, steps)


def linear_plant(n=600, seed=0, noise=0.05):
    """y(t) = 1.2 y(t−1) − 0.5 y(t−2) + 0.5 u(t) + u(t−1) + noise."""
    u, e = np.random.default_rng(seed).normal(size=(2, n))
    return lfilter([0.5, 1], [1, -1.2, 0.5], u) + lfilter([noise], [1, -1.2, 0.5], e), u


def valve(n=600, seed=0):
    """A saturating input into a slow lag, with noise on the measurement."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(-1, 1, n // 5), 5)
    return lfilter([0, 0.2], [1, -0.8], np.tanh(4 * u)) + 0.01 * rng.normal(size=n), u


def logistic_map(n=600):
    y = [0.3]
    for _ in range(n - 1):
        y.append(3.9 * y[-1] * (1 - y[-1]))
    return np.array(y)


def fit_arx(y, u=None):
    """Always of one shape."""
    return series.fit(KEY, y, u, family=series.ARX(lags=2))


@cache
def linear_model():
    y, u = linear_plant()
    return fit_arx(y[:TRAIN], u[:TRAIN])


@cache
def valve_model():
    """The defaults, with every family that a plant gets."""
    y, u = valve()
    return series.fit(KEY, y[:TRAIN], u[:TRAIN])
