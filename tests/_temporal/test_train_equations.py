"""What optimizers are given, and how `train` and `check_grad` reach their verdicts."""

import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxassoc import check_grad, delay, train


def test_an_optimizer_sees_the_parameters_and_a_loss_that_is_falling_has_not_diverged():
    def rule(w, x, targets):
        return jnp.select([w == 2, w == 4], [1e4, 1e3], 1.0), 0 * w

    doubling = optax.add_decayed_weights(1.0)
    result = train(rule, 1.0, [0.0], [0.0], doubling, 3)
    assert result.losses.tolist() == [1, 1e4, 1e3]
    assert not result.diverged


def test_a_bias_learns_at_the_rate_of_the_weights():
    layers = (delay.Layer(np.ones((1, 1)), np.ones((1, 1)), np.ones(1), 2),)
    optimizer = delay.optimizer(optax.sgd(1.0), optax.sgd(10.0))
    (change,), _ = optimizer.update(layers, optimizer.init(layers))
    assert (change.weights.item(), change.delays.item(), change.bias.item()) == (-1, -10, -1)


def test_a_small_leaf_is_judged_by_its_own_size_and_one_that_vanishes_by_the_largest():
    def apply(w, x):
        return (w[0] + 0.01 * w[1] + 0 * w[2]) * x

    def rule(w, x, d):  # the true gradient is −1, −0.01 and 0
        return 0.5, (-1.0, -0.0105, 1e-7)

    _, small, vanishing = check_grad(rule, apply, (0.0, 0.0, 0.0), [[1]], [[1]]).errors
    assert small == pytest.approx(0.05, rel=1e-3)
    assert vanishing == pytest.approx(1e-7 / (1e4 * np.finfo(np.float32).eps), rel=1e-3)
