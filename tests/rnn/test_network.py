from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxassoc import rnn
from tests.rnn.problems import FULL, PLAIN, TARGETS, U, network, plain_loop
from tests.temporal import KEY, assert_close, signal


def test_init_has_three_leaves_and_eigenvalues_of_the_size_asked():
    params = rnn.init(KEY, 1, 3, gain=0.5)
    assert [leaf.shape for leaf in jax.tree.leaves(params)] == [(3, 3), (1, 3), (3,)]
    np.testing.assert_allclose(np.abs(np.linalg.eigvals(params.recurrent)), 0.5, rtol=1e-5)


@pytest.mark.parametrize("settings", [PLAIN, FULL])
def test_apply_equals_a_plain_loop(settings):
    params, given = network(settings), signal(3, 4)
    assert_close((rnn.states(params, U), rnn.apply(params, U)), plain_loop(params, U))
    assert_close(rnn.apply(params, U, given), plain_loop(params, U, given)[1])


def test_chunks_and_single_samples_give_the_whole_output():
    params = network(FULL)
    state, first = rnn.step(params, rnn.initial_state(params), U[:, 0])
    state, second = rnn.stream(params, state, U[:, 1:4])
    state, _ = rnn.stream(params, state, U[:, :0])
    _, third = rnn.stream(params, state, U[:, 4:])
    whole = np.concatenate([np.asarray(first)[:, None], second, third], 1)
    assert_close(whole, plain_loop(params, U)[1])


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_a_gap_spoils_only_its_own_future(bad):
    params, u = network(PLAIN), U.copy()
    u[1, 6, 0] = bad
    expected = plain_loop(params, U)[1]
    expected[1, 6:] = np.nan
    assert_close(rnn.stream(params, np.zeros((3, 4)), u), (expected[:, -1], expected))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda p: rnn.apply(p, U[..., :1]), "u has shape"),
        (lambda p: rnn.apply(p, U, np.zeros((2, 4))), "state has shape.*each signal"),
        (lambda p: rnn.apply(jax.tree.map(lambda a: a[None], p), U), "jax.vmap"),
        (lambda p: rnn.bptt(p, U, signal(3, 10, 5)), "targets has shape.*at most 4.*readout"),
        (lambda p: rnn.bptt(p, U, TARGETS[0]), "targets has shape"),
        (lambda p: rnn.bptt(network(FULL), U, TARGETS[..., :1]), r"must be \(3, 10, 2\)"),
        (lambda p: rnn.apply(replace(p, bias=p.bias * 1j), U), "complex"),
        (lambda p: rnn.apply(replace(p, bias=[0.0] * 4), U), "lists"),
        (lambda p: rnn.apply(replace(p, input=p.input.T), U), r"params.input has shape \(4, 2\)"),
        (lambda p: rnn.apply(replace(p, leak=2.0), U), "leak is 2"),
        (lambda p: rnn.train_online(p, U, U[:, 1:], 0.1, loss=jnp.vdot), "one for each sample"),
        (lambda p: rnn.train_epochs(p, U, U, None, 3, loss=jnp.vdot), "must divide the 10"),
        (lambda p: rnn.init(KEY, 1, 3, leak=0), "leak is 0"),
        (lambda p: rnn.init(KEY, 1, 3, leak=(0.5, 0.5)), "3 of them"),
        (lambda p: rnn.online_state(network(PLAIN, units=700)), "limit is.*bptt"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(call, message):
    with pytest.raises(ValueError, match=message):
        call(network(PLAIN))
