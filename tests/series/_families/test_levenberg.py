import jax
import jax.numpy as jnp
import numpy as np
from scipy.optimize import curve_fit, minimize

from jaxassoc.series._families import levenberg
from jaxassoc.series._families.levenberg import Examples, Learned, Predictor, levenberg_marquardt

T = np.linspace(0, 2, 40, dtype=np.float32)
Y = (2 * np.exp(-1.5 * T) + 0.02 * np.random.default_rng(0).normal(size=40)).astype(np.float32)
HALVES = Examples(None, (T,), Y[:, None], np.arange(40)[:, None] % 2)
START = Learned(np.ones(2, "f"), np.zeros((40, 0)))


def decay(shared, w, start, t):
    return w[:1] * jnp.exp(w[1] * t)


def with_slopes(sign):
    return Predictor(decay, lambda *a: (decay(*a), sign * jax.jacfwd(decay, 1)(*a)))


def test_it_reaches_scipys_fit_of_the_folds_that_are_not_left_out():
    predictor = with_slopes(1)
    for fold in 0, 1:
        found = levenberg_marquardt(predictor, HALVES, fold, START, 0.0, 50).net
        t, y = T[1 - fold :: 2].astype(float), Y[1 - fold :: 2].astype(float)
        expected, _ = curve_fit(lambda t, a, b: a * np.exp(b * t), t, y, (2, -1))
        np.testing.assert_allclose(found, expected, rtol=1e-3)


def test_it_stops_when_no_step_lowers_the_error(monkeypatch):
    calls, steps = [], levenberg._steps
    monkeypatch.setattr(levenberg, "_steps", lambda *a: calls.append(1) or steps(*a))
    found = levenberg_marquardt(with_slopes(-1), HALVES, -1, START, 0.0, 10**6)
    np.testing.assert_array_equal(found.net, START.net)
    assert len(calls) < 10


def test_each_output_counts_by_its_own_noise_against_the_decay_and_each_example_has_a_start():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3, 10, 2, 2)).astype("f")
    y = x @ [1, -2] + np.reshape([1, 0, -1], (3, 1, 1)) + [0.3, 3] * rng.normal(size=(3, 10, 2))

    def line(shared, w, start, x):
        return (x * w[None, None]).sum(-1) + start[0]

    predictor = Predictor(line, lambda *a: (line(*a), jnp.dstack([a[3], jnp.ones((10, 2))])))
    examples = Examples(None, (x,), y.astype("f"), np.zeros(y.shape, int))
    start = Learned(np.zeros(2, "f"), np.zeros((3, 1)))
    found = levenberg_marquardt(predictor, examples, -1, start, np.array([9, 20]), 50)

    def loss(p):
        noise = ((x @ p[:2] + p[2:, None, None] - y) ** 2).mean((0, 1))
        return 30 * np.log(noise).sum() + p**2 @ [9, 20, 1, 1, 1]

    expected = minimize(loss, [1.0, -2, 1, 0, -1]).x
    np.testing.assert_allclose(np.r_[found.net, found.starts[:, 0]], expected, atol=2e-3)
