from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bench.jobs.temporal_learning import recall_accuracy
from jaxassoc import check_grad, cross_entropy, rnn, sequence_cross_entropy, squared_error
from tests.rnn.problems import CUSTOM, FULL, PLAIN, TARGETS, U, network, plain_loop
from tests.temporal import KEY, assert_close, descended, seeds, signal


@pytest.mark.parametrize(
    ("kind", "shape", "visible"),
    [(PLAIN, (31, 53, 2), 2), (FULL, (2, 2, 7, 3), 2), (CUSTOM, (1, 1), 4), (FULL, (5, 0), 2)],
)
def test_bptt_and_rtrl_equal_autodiff(x64, kind, shape, visible):
    @settings(max_examples=3)
    @given(seeds, st.floats(0, 0.9))
    def check(seed, missing):
        params, u = network(kind, seed, shape[-1]), signal(*shape, seed=seed)
        targets = signal(*shape[:-1], visible, seed=seed + 1, missing=missing)
        for rule in (rnn.bptt, rnn.rtrl):
            assert check_grad(rule, rnn.apply, params, u, targets).worst < 1e-10

    check()


def test_truncation_carries_the_state_but_not_the_gradient(x64):
    def windowed(params, u):
        state, first = rnn.stream(params, rnn.initial_state(params), u[:, :6])
        return jnp.concatenate(
            [first, rnn.apply(params, u[:, 6:], jax.lax.stop_gradient(state))], 1
        )

    def rule(*problem):
        return rnn.bptt(*problem, truncate=6)

    assert check_grad(rule, windowed, network(FULL), U, TARGETS).worst < 1e-10


def test_nan_after_the_last_target_is_harmless():
    params, u, targets = network(PLAIN), U.copy(), TARGETS.copy()
    u[1, 6:] = np.nan
    assert np.isnan(rnn.bptt(params, u, targets)[0])
    targets[1, 6:] = np.nan
    assert_close(rnn.bptt(params, u, targets), rnn.bptt(params, U, targets))


@pytest.mark.parametrize("carry", [True, False])
def test_each_epoch_gives_one_update_and_restarts_or_carries_the_state(carry):
    params, losses = network(FULL), []
    result = rnn.train_epochs(params, U, TARGETS, optax.sgd(0.1), 6, passes=2, carry=carry)
    for _ in range(2):
        state = None
        for start in (0, 6):
            u, targets = U[:, start : start + 6], TARGETS[:, start : start + 6]
            loss, grads = rnn.bptt(params, u, targets, state)
            assert np.any(grads.initial) == (state is None)
            state = plain_loop(params, u, state)[0][:, -1] if carry else None
            params = descended(params, grads, 0.1)
            losses.append(loss)
    assert_close((result.params, result.losses), (params, np.array(losses)))


def test_the_carried_state_is_that_of_the_epochs_last_sample_however_it_is_chunked():
    params, u = network(PLAIN), signal(31, 106, 2)
    losses = rnn.train_epochs(params, u, u, optax.sgd(0.0), 53).losses
    errors = (plain_loop(params, u)[1][..., :2] - u) ** 2 / 2
    assert_close(losses, np.array([errors[:, :53].sum(), errors[:, 53:].sum()]))


def test_only_the_first_units_are_visible():
    params = network(PLAIN)
    _, grads = rnn.bptt(replace(params, recurrent=0 * params.recurrent), U, TARGETS)
    assert (np.asarray(grads.bias) != 0).tolist() == [True, True, False, False]


def test_a_recurrent_network_recalls_what_a_static_one_cannot():
    keys = jax.random.split(KEY, 1)
    assert recall_accuracy(keys, recurrent=True) > 0.99
    assert recall_accuracy(keys, recurrent=False) < 0.6


def test_local_gradients_are_the_slopes_of_the_error_in_each_excitation(x64):
    params = network(FULL)
    # Inputs that feed one unit each, with weight 1, shift its excitation.
    probed = replace(params, input=np.concatenate([params.input, np.eye(4)]))

    def error(shifts):
        return squared_error(rnn.apply(probed, jnp.concatenate([U, shifts], -1)), TARGETS)

    expected = -jax.grad(error)(np.zeros((3, 10, 4)))
    got = rnn.local_gradients(params, np.float64(U), TARGETS)
    np.testing.assert_allclose(got, expected, atol=1e-12)


@pytest.mark.parametrize(
    ("loss", "targets"),
    [
        (cross_entropy, np.where(np.arange(10) < 6, np.arange(30).reshape(3, 10) % 3 - 1, -1)),
        (sequence_cross_entropy, np.array([1, 0, 1])),
        (lambda y, d: jnp.abs(y[:, :6] - d["d"]).sum(), {"d": signal(3, 6, 2)}),
    ],
)
def test_any_loss_on_padded_recordings(x64, loss, targets):
    params, u = network(FULL), U.copy()
    u[1, 6:] = np.nan
    expected = jax.value_and_grad(lambda p: loss(rnn.apply(p, u), targets))(params)
    for rule in rnn.bptt, rnn.rtrl:
        got = rule(params, u, targets, loss=loss)
        for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(expected), strict=True):
            np.testing.assert_allclose(a, b, atol=1e-11)


def test_a_network_that_would_blow_up_in_the_padding_does_not():
    params = rnn.Network(np.float32([[3]]), np.float32([[1]]), np.float32([0]), activation="linear")
    u = np.full((200, 1), np.nan)
    u[:2] = 1
    for rule in rnn.bptt, rnn.rtrl:
        assert_close(rule(params, u, u), rule(params, u[:2], u[:2]))


def test_epochs_take_labels():
    params, labels = network(FULL), np.arange(30).reshape(3, 10) % 3 - 1
    losses = rnn.train_epochs(params, U, labels, optax.sgd(0.0), 6, loss=cross_entropy).losses
    y = plain_loop(params, U)[1]
    parts = [cross_entropy(y[:, part], labels[:, part]) for part in (slice(6), slice(6, None))]
    assert_close(losses, np.array(parts))


def test_a_loss_of_ones_own_sees_only_the_visible_units():
    def own(y, d):
        return jnp.square(d - y).sum() / 2

    params, targets = network(PLAIN), U[..., :1]
    assert_close(rnn.bptt(params, U, targets, loss=own), rnn.bptt(params, U, targets))
    mine, usual = (rnn.train_online(params, U, targets, 0.1, **a) for a in ({"loss": own}, {}))
    assert_close(mine.params, usual.params)
