import jax.numpy as jnp
import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel

from jaxassoc import series
from jaxassoc.series._families.kernel import RIDGES, KernelNet, without_each_fold
from tests.series.systems import KEY, noise, rmse


def test_each_fold_gets_what_kernel_ridge_regression_learns_from_the_others():
    rng = np.random.default_rng(0)
    x, fold, new = rng.normal(size=(60, 3)), np.arange(60) // 15, rng.normal(size=3)
    y = np.sin(x[:, :2]) + 0.1 * rng.normal(size=(60, 2))
    ridge, weights = without_each_fold(rbf_kernel(x, gamma=0.25), y, fold)

    def without(f, ridge):
        return KernelRidge(ridge, kernel="rbf", gamma=0.25).fit(x[fold != f], y[fold != f])

    def error(ridge):
        held = np.vstack([without(f, ridge).predict(x[fold == f]) for f in range(4)])
        return np.prod(np.abs(held - y).mean(axis=0))

    assert ridge == min(RIDGES, key=error)
    for f in range(4):
        net = KernelNet(*map(jnp.float32, ([0.5, 0.5], [0.5], x / 2, weights[f])))
        got = net.predict(jnp.float32(new[:2]), jnp.float32(new[2:]))[1]
        np.testing.assert_allclose(got, without(f, ridge).predict(new[None])[0], atol=1e-4)


def test_a_chaotic_map_with_gaps_is_forecast_in_any_unit():
    x = np.zeros(420)
    for t in range(2, 420):
        x[t] = 1 - 1.4 * x[t - 1] ** 2 + 0.3 * x[t - 2]
    y = 1e6 + 50 * (x + 0.005 * noise(420))
    past = np.where(np.arange(300) % 97 == 50, np.nan, y[:300])
    model = series.fit(KEY, past, family=series.Kernel(lags=3))
    assert rmse(series.predict(model, y)[300:], y[300:]) < 0.03 * y.std()


def test_an_input_and_two_outputs():
    u = np.random.default_rng(0).uniform(-2, 2, 260)
    y = np.c_[np.cos(u), np.tanh(np.r_[0, u[:-1]])]
    model = series.fit(KEY, y[:200], u[:200], family=series.Kernel(lags=1))
    assert np.all(series.scores(y[200:], series.forecast(model, y[:200], 60, u).value).fit > 80)
