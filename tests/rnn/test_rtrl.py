import numpy as np

from jaxassoc import cross_entropy, rnn
from tests.rnn.problems import FULL, TARGETS, U, network
from tests.temporal import add_up, assert_close, descended


def test_online_learning_applies_each_samples_gradient_and_can_be_continued():
    params = network(FULL)
    first = rnn.train_online(params, U, TARGETS, 0.1)
    second = rnn.train_online(first.params, U, TARGETS, 0.1, state=first.state)
    state, errors = rnn.online_state(params, (3,)), []
    carry = params, state
    for t in [*range(10)] * 2:
        carry, _ = rnn.online_step(carry, (U[:, t], TARGETS[:, t]), 0.1)
        state, (error, grads) = rnn.online_gradient(params, state, U[:, t], TARGETS[:, t])
        params = descended(params, grads, 0.1)
        errors.append(error)
    assert_close(second[:3], (params, np.stack(errors[10:], 1), state))
    assert_close(carry, (params, state))
    assert not second.diverged


def test_divergence_is_reported():
    assert rnn.train_online(network(FULL), U, TARGETS, 1e9).diverged


def test_a_target_after_a_gap_in_the_input_gives_no_plausible_error():
    u = U.copy()
    u[0, 4] = np.nan
    assert np.isnan(rnn.rtrl(network(FULL), u, TARGETS)[0])


def test_a_stream_with_a_gap_teaches_what_it_would_without_that_sample():
    params, u = network(FULL), U[0].copy()
    u[4, 1] = np.nan
    got = rnn.train_online(params, u, TARGETS[0], 0.1)
    wanted = rnn.train_online(params, *(np.delete(a, 4, 0) for a in (u, TARGETS[0])), 0.1)
    assert_close(
        got[:3], (wanted.params, np.insert(np.asarray(wanted.errors), 4, 0, 0), wanted.state)
    )
    assert not got.diverged


def test_with_the_weights_held_still_any_loss_gives_the_gradient_of_bptt():
    params, labels = network(FULL), np.arange(30).reshape(3, 10) % 3 - 1
    state, grads, errors = rnn.online_state(params, (3,)), [], []
    for t in range(10):
        state, (e, g) = rnn.online_gradient(
            params, state, U[:, t], labels[:, t], loss=cross_entropy
        )
        grads.append(g)
        errors.append(e)
    assert_close(add_up(grads), rnn.bptt(params, U, labels, loss=cross_entropy)[1])
    held = rnn.train_online(params, U, labels, 0, loss=cross_entropy)
    assert_close(held.errors, np.stack(errors, 1))
