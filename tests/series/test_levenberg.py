import jax
import jax.numpy as jnp
import numpy as np
from jax.flatten_util import ravel_pytree
from scipy.optimize import curve_fit

from jaxassoc.series._families import levenberg as _levenberg
from jaxassoc.series._families.jacobians import ROLLOUT
from jaxassoc.series._families.levenberg import Predictor, Problem, levenberg_marquardt
from jaxassoc.series._families.nets import RecurrentNet
from jaxassoc.series._model.committee import Frame


def decay(shared, w, t):
    return w[:1] * jnp.exp(w[1] * t)


def problem(slope_sign=1):
    t = np.linspace(0, 2, 40, dtype=np.float32)
    y = (2 * np.exp(-1.5 * t) + 0.02 * np.random.default_rng(0).normal(size=40)).astype(np.float32)
    predictor = Predictor(
        decay, lambda s, w, t: (decay(s, w, t), slope_sign * jax.jacfwd(decay, 1)(s, w, t))
    )
    return predictor, Problem(None, (t,), y[:, None], np.float32(0))


def test_each_network_reaches_scipys_fit_of_its_own_targets():
    predictor, task = problem()
    masks = np.stack([np.arange(40) % 2 == i for i in (0, 1)])
    found, _ = levenberg_marquardt(
        predictor, np.ones((2, 2), "f"), task, masks[..., None].astype("f"), 50
    )
    for weights, mask in zip(found, masks, strict=True):
        t, y = task.examples[0][mask].astype(float), task.targets[mask, 0].astype(float)
        expected, _ = curve_fit(lambda t, a, b: a * np.exp(b * t), t, y, (2, -1))
        np.testing.assert_allclose(weights, expected, rtol=1e-3)


def test_it_stops_when_no_step_lowers_the_error(monkeypatch):
    (uphill, task), calls, iterate = problem(slope_sign=-1), [], _levenberg._iterate
    monkeypatch.setattr(_levenberg, "_iterate", lambda *a: calls.append(1) or iterate(*a))
    start = np.ones((1, 2), "f")
    found, _ = levenberg_marquardt(uphill, start, task, np.ones((1, 40, 1), "f"), 10**6)
    np.testing.assert_array_equal(found, start)
    assert len(calls) < 10


def test_the_slopes_of_a_rollout_equal_autodiff():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return 0.4 * rng.normal(size=shape).astype("f")

    net = RecurrentNet(
        draw(2, 5), draw(1, 5), draw(5), draw(3, 2), draw(4, 2), draw(2, 2), 0.3, (3.0, 0.2)
    )
    frame = Frame(*np.array([[0, 1], [1, 0.5], [-9, -9], [9, 9]], "f"))
    y, v = np.where(rng.random((12, 2)) < 0.5, np.nan, draw(12, 2)), draw(12, 1)
    weights, unravel = ravel_pytree(net)
    expected = jax.jit(jax.jacfwd(lambda w: ROLLOUT.predict(frame, unravel(w), y, v)))(weights)
    np.testing.assert_allclose(jax.jit(ROLLOUT.linearise)(frame, net, y, v)[1], expected, atol=1e-5)
