"""The FIR sandwich and the state-space network."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.flatten_util import ravel_pytree
from scipy.signal import lfilter

import jaxassoc
from jaxassoc import series
from jaxassoc.series._families import sandwich, state_space
from jaxassoc.series._model.committee import Frame
from jaxassoc.series._search.timeline import Taps, Timeline
from tests import saved_plants
from tests.series.systems import KEY, linear_plant, rmse

RNG = np.random.default_rng(0)
U, Y = RNG.normal(size=(2, 12, 2)).astype("f")


@jax.jit
def stream(net, y, u):
    def step(state, row):
        state, prediction = net.predict(state, row[1])
        seen = jnp.where(jnp.isnan(row[0]), prediction, row[0])
        return net.observe(state, seen, prediction), prediction

    return jax.lax.scan(step, net.initial_state(), (y, u))[1]


def test_a_sandwich_is_two_filters_around_a_curve_after_its_first_input_has_held():
    def filtered(layer, x):
        each = [
            [lfilter(w, 1, x[:, i]) for w in ws]
            for i, ws in enumerate(layer.weights.transpose(1, 2, 0))
        ]
        return np.sum(each, axis=0).T + layer.bias

    net = saved_plants.sandwich(2, 2)
    x = filtered(net.first, np.vstack([[U[0]] * 9, U]))
    z = x + np.tanh(x @ net.curve.weights + net.curve.bias) @ net.curve.mix
    np.testing.assert_allclose(stream(net, Y, U), filtered(net.last, z)[9:], atol=1e-5)


@pytest.mark.parametrize("family", [sandwich, state_space])
def test_the_slopes_of_a_free_run_equal_autodiff(family):
    shared = Frame(*np.float32([[0, 1], [1, 0.5], [-9, -9], [9, 9]])), np.float32(0.5)
    net, start, u = saved_plants.sandwich(2, 2), np.zeros(0, "f"), U
    if family is state_space:
        net, start, u = saved_plants.state_space(2).dynamics, U[:4, 1], U[:, :1]
    flat, unravel = ravel_pytree((net, start))

    def run(flat):
        return (family.FREE_RUN.predict(shared, *unravel(flat), u),) * 2

    slopes, values = jax.jit(jax.jacfwd(run, has_aux=True))(flat)
    got = jax.jit(family.FREE_RUN.linearise)(shared, net, start, u)
    np.testing.assert_allclose(got[0], values, atol=1e-5)
    np.testing.assert_allclose(got[1], slopes, atol=1e-4)


def test_with_linear_dynamics_and_one_guess_the_observer_is_kalmans_filter():
    net = saved_plants.state_space(2)
    move, readout, hidden = net.dynamics
    net = net._replace(
        dynamics=state_space.Dynamics(move, readout, 0 * hidden), guesses=net.guesses[:1]
    )
    y = np.where(np.arange(24).reshape(12, 2) % 5 == 3, np.nan, Y)
    a, x, p, expected = np.eye(2) + move[:2].T, net.guesses[0], net.spread, []
    for y_t, u_t in zip(y, U[:, 0], strict=True):
        expected.append(np.r_[x, u_t, 1] @ readout[:4])
        known = ~np.isnan(y_t)
        c = readout[:2].T[known]
        gain = p @ c.T @ np.linalg.inv(c @ p @ c.T + np.diag(net.noise[known]))
        x, p = x + gain @ (y_t - expected[-1])[known], p - gain @ c @ p
        x, p = x + np.r_[x, u_t, 1] @ move[:4], a @ p @ a.T + net.drift
    np.testing.assert_allclose(stream(net, y, U[:, :1]), expected, atol=1e-4)


def test_the_subspace_start_has_the_poles_of_a_linear_plant():
    y, u = linear_plant(noise=0)
    zero = np.zeros(1)
    timeline = Timeline(y[:, None], u[:, None], np.zeros(600, int), np.dtype("f"), zero > 0, zero)
    linear, _ = state_space._subspace(timeline, Taps(0, 1, (0,)), 2, np.arange(3))
    np.testing.assert_allclose(np.poly(np.eye(2) + linear[:2, :2]), [1, -1.2, 0.5], atol=1e-3)


@pytest.mark.parametrize("family", ["sandwich", "state_space"])
def test_a_family_for_plants_needs_an_input(family):
    with pytest.raises(ValueError, match="needs an input"):
        series.fit(KEY, linear_plant()[0], family=family)


def two_by_two(seed, n):
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.normal(size=(n // 2, 2)), 2, axis=0)
    x = lfilter([0, 0.5], [1, -0.5], u @ [[1, 0.3], [-0.5, 1]], axis=0)
    y = np.c_[np.tanh(2 * x[:, 0]), x[:, 1] + 0.4 * np.abs(x[:, 1])]
    return (y + 0.01 * rng.normal(size=y.shape)) * [1, 500] + [0, 1e6], u


@pytest.mark.slow
@pytest.mark.parametrize(
    "family",
    [series.Sandwich(taps=10, units=10, members=2), series.StateSpace(order=2, members=1)],
    ids=["sandwich", "state space"],
)
def test_it_learns_several_channels_and_recordings_with_gaps_then_streams_and_saves(
    family, tmp_path
):
    ys, us = zip(two_by_two(0, 500), two_by_two(1, 310), strict=True)
    ys[0][np.random.default_rng(2).random((500, 2)) < 0.05] = ys[1][100:130] = np.nan
    model = series.fit(KEY, series.Recordings(ys), series.Recordings(us), family=family)
    jaxassoc.save(tmp_path / "model.npz", model)
    model, (y, u) = jaxassoc.load(tmp_path / "model.npz"), two_by_two(3, 200)
    ahead = series.forecast(model, y[:30], 170, u).value
    assert rmse(ahead / [1, 500], y[30:] / [1, 500]) < 0.04
    state = series.initial_state(model, y[:29], u[:29])
    state, _ = series.step(model, state, y[29], u[29])
    np.testing.assert_allclose(series.forecast(model, state, 170, u[30:]).value, ahead, 1e-6, 1e-3)

    def last(plan):
        return series.forecast(model, state, 4, plan).value[-1, 0]

    plan, change = jnp.asarray(u[30:34], "f"), 0.01 * np.eye(4, 2, -2, "f")
    expected = (last(plan + change) - last(plan - change)) / 2
    np.testing.assert_allclose(np.sum(jax.grad(last)(plan) * change), expected, rtol=0.05)


@pytest.mark.slow
def test_a_state_space_network_finds_the_sign_that_its_output_hides_from_a_short_past():
    u = np.repeat(np.random.default_rng(0).normal(size=180), 5)
    y = lfilter([0, 0.1], [1, -0.9], u) ** 2
    model = series.fit(KEY, y[:600], u[:600], family=series.StateSpace(order=1, members=2))
    runs = [
        (series.forecast(model, y[t : t + 8], 20, u[t:]).value, y[t + 8 : t + 28])
        for t in range(603, 860, 20)
    ]
    assert np.median([rmse(*run) for run in runs]) < 0.05 * y.std()
