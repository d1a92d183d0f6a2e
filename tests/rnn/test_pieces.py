from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxassoc
from bench.jobs.recurrent import sequential_steps
from jaxassoc import rnn
from tests.rnn.problems import CUSTOM, FULL, network, plain_loop
from tests.temporal import KEY, assert_close, signal

TIME, UNITS = 403, 12
U, TARGETS = signal(2, TIME, 2), signal(2, TIME, 2, seed=1, missing=0.3)
LATE = np.where(np.arange(TIME)[:, None] < 150, 0, U)
LAST = np.where(np.arange(TIME)[:, None] == TIME - 1, U, np.nan)
EARLY = np.where(np.arange(TIME)[:, None] == 200, U, np.nan)
PADDED = np.where(np.arange(TIME)[:, None] < [[[TIME]], [[90]]], U, np.nan)


def with_gain(gain):
    rotation = np.linalg.qr(signal(UNITS, UNITS).astype(float))[0]
    arrays = gain * rotation, signal(2, UNITS), np.zeros(UNITS)
    return rnn.Network(*(jnp.asarray(a, float) for a in arrays))


CASES = {
    "usual": (0.9, U, TARGETS),
    "slow": (0.999, 0.001 * U, TARGETS),
    "at rest": (1.0, 0 * U, TARGETS),
    "at rest, and unstable": (1.1, 0 * U, TARGETS),
    "a seed that grows": (1.1, 1e-25 * U, TARGETS),
    "a gradient that fades and then grows": (1.2, 3 * LATE, EARLY),
    "one target": (0.9, U, LAST),
    "tiny units": (0.7, 1e-12 * U, 1e-12 * TARGETS),
    "padding": (0.9, PADDED, PADDED),
}


@pytest.mark.parametrize("name", CASES)
def test_pieces_give_the_plain_loop_and_its_gradient(x64, name):
    gain, u, targets = CASES[name]
    params, u, targets = with_gain(gain), np.float64(u), np.float64(targets)
    expected = plain_loop(jax.device_get(params), u)[1]
    size = np.abs(expected).max(-1, keepdims=True) + 1e-300  # at each time, however small
    got = rnn.apply(params, u, parallel=True)
    np.testing.assert_allclose(got / size, expected / size, atol=1e-10)
    rule = partial(rnn.bptt, parallel=True)
    assert jaxassoc.check_grad(rule, rnn.apply, params, u, targets).worst < 1e-10


def test_chaos_is_left_to_the_plain_scan(x64):
    params, u = rnn.Network(signal(60, 60) / 2, signal(2, 60), np.zeros(60)), 0.01 * U
    plain, nudged = (np.asarray(rnn.apply(params, u * (1 + e), parallel=False)) for e in (0, 1e-13))
    assert np.abs(plain - nudged)[:, -50:].max() > 0.1
    y = np.asarray(rnn.apply(params, u, parallel=True))
    stepped = np.tanh(y[:, :-1] @ params.recurrent + u[:, 1:] @ params.input)
    np.testing.assert_allclose(y[:, 1:], stepped, atol=1e-13)
    if jax.default_backend() == "cpu":  # where both round alike, as chaos needs
        np.testing.assert_allclose(y, plain, atol=1e-9)


def test_a_network_that_forgets_takes_few_steps_and_one_that_does_not_takes_them_all():
    u = signal(1, 20_000, 2)
    assert max(sequential_steps(rnn.init(KEY, 2, UNITS), u, u)) < 200
    assert min(sequential_steps(with_gain(1), 1e-4 * u, u)) > 20_000


@pytest.mark.slow
@pytest.mark.parametrize("kind", [FULL, CUSTOM], ids=["full", "custom"])
@pytest.mark.parametrize("scale", [0.3, 0], ids=["driven", "undriven"])
def test_derivatives_of_pieces_are_those_of_the_plain_scan(x64, kind, scale):
    params, u = network(kind), scale * np.float64(U)
    params = replace(params, recurrent=params.recurrent / 4)

    def derivatives(parallel):
        def error(params, u):
            return jnp.square(rnn.apply(params, u, parallel=parallel)).mean()

        def hand(params):
            return rnn.bptt(params, u, np.float64(TARGETS), truncate=50, parallel=parallel)

        grad = jax.grad(error, (0, 1))
        return jax.jvp(grad, (params, u), (params, np.float64(U))), jax.jvp(
            hand, [params], [params]
        )

    for got, wanted in zip(*(jax.tree.leaves(derivatives(p)) for p in (True, False)), strict=True):
        np.testing.assert_allclose(got, wanted, atol=1e-10 * np.abs(wanted).max())


@pytest.mark.slow
@pytest.mark.parametrize("other", [0.5, 1.0, np.nan])
def test_under_vmap_each_network_is_as_if_alone(other):
    nets = [with_gain(0.7), with_gain(other)]
    u, stack = 0.01 * U, jax.tree.map(lambda *a: np.stack(a), *nets)

    def both(params, parallel):
        grad = jax.grad(lambda p: rnn.apply(p, u, parallel=parallel).mean())(params)
        return rnn.apply(params, u, parallel=parallel), grad

    together = jax.vmap(partial(both, parallel=True))(stack)
    for i, net in enumerate(nets):
        assert_close(jax.tree.map(lambda a, i=i: a[i], together), both(net, False))


@pytest.mark.slow
def test_an_activation_may_close_over_what_is_differentiated():
    def mean(gain, parallel):
        net = replace(with_gain(0.5), activation=lambda v: jnp.tanh(gain * v))
        return jnp.square(rnn.apply(net, U, parallel=parallel)).mean()

    assert_close(jax.grad(mean)(0.8, True), jax.grad(mean)(0.8, False))


@pytest.mark.parametrize("time", [0, 1, 17])
def test_a_signal_may_be_shorter_than_a_piece(time):
    params, u = with_gain(0.9), U[:, :time]
    assert_close(rnn.bptt(params, u, u, parallel=True), rnn.bptt(params, u, u, parallel=False))
