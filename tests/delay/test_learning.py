from dataclasses import replace

import jax
import numpy as np
import optax
import pytest

from bench.jobs.temporal_learning import delay_errors
from jaxassoc import delay, fir, train
from tests.temporal import KEY, assert_close

OPTIMIZER = delay.optimizer(optax.sgd(1e-4), optax.sgd(2e-2))


def wave(lag):
    return np.sin(2 * np.pi * (np.arange(3000)[:, None] - lag) / 100)


def start(tau):
    leaves = np.float32([[0.5]]), np.float32([[tau]]), np.float32([0])
    return (delay.Layer(*leaves, max_delay=6),)


def learn(form, tau, true_tau):
    targets = 0.8 * wave(true_tau)
    targets[:7] = np.nan
    if form == "online":
        return delay.train_online(start(tau), wave(0), targets, 0.02, 2.0).layers[0]
    return train(delay.temporal_backprop, start(tau), wave(0), targets, OPTIMIZER, 200).params[0]


@pytest.mark.parametrize("form", ["batch", "online"])
@pytest.mark.parametrize("tau", [1, 0, 6])
def test_a_weight_and_a_delay_are_recovered_from_any_start(form, tau):
    layer = learn(form, tau, 3.4)
    assert (layer.weights.item(), layer.delays.item()) == pytest.approx((0.8, 3.4), abs=0.01)


@pytest.mark.parametrize("form", ["batch", "online"])
@pytest.mark.parametrize(("true_tau", "end"), [(9, 6), (-3, 0)])
def test_delays_stop_at_the_ends_of_their_range(form, true_tau, end):
    assert learn(form, 1, true_tau).delays.item() == pytest.approx(end, abs=0.01)


def test_the_optimizer_takes_a_stack_that_holds_a_fir_layer():
    ones = jax.tree.map(np.ones_like, start(1) + fir.init(KEY, (1, 1), 1))
    updates, _ = OPTIMIZER.update(ones, OPTIMIZER.init(ones))
    steps = [-leaf.item() for leaf in jax.tree.leaves(updates)]
    assert steps == pytest.approx([1e-4, 2e-2, 1e-4, 1e-4, 1e-4])


def test_one_online_step_moves_weight_and_delay_each_at_its_own_rate():
    layers = start(0.25)
    (layers, _), error = delay.online_step(
        (layers, delay.online_state(layers)), ([2], [1]), 0.1, 0.4
    )
    # The synapse sees 1.5, and its input falls by 2 for each further sample of delay.
    assert_close(error, np.array([0.25]))
    assert_close(layers, [np.array([[0.5375]]), np.array([[0.15]]), np.array([0.025])])


def test_a_normalised_step_divides_both_rates_by_the_square_of_what_the_synapse_reads():
    layers = (replace(start(0.25)[0], bias=None),)
    result = delay.train_online(layers, [[2]], [[1]], 0.1 * 1.5**2, 0.4 * 1.5**2, normalized=True)
    assert_close(result.layers, [np.array([[0.5375]]), np.array([[0.15]])])
    assert OPTIMIZER.update(layers, OPTIMIZER.init(layers))[0][0].bias is None


def test_the_other_modules_online_rule_is_refused():
    with pytest.raises(ValueError, match="delay_rate=0"):
        fir.train_online(start(0.25), [[2]], [[1]], 0.1)
    with pytest.raises(ValueError, match="no delays to learn"):
        delay.train_online(delay.to_fir(start(1)), [[2]], [[1]], 0.1, 0.4)


def test_learned_delays_halve_the_error_on_mackey_glass():
    learned, frozen = delay_errors(jax.random.split(KEY, 1), np.array([0.1, 0.0]), steps=600)
    assert learned < frozen / 2
