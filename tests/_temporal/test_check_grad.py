from dataclasses import replace
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxassoc import check_grad, cross_entropy, fir, rnn
from tests.temporal import KEY, randomised, signal

PROBLEM = (
    randomised(lambda: fir.init(KEY, (2, 3, 2), (4, 3))),
    signal(3, 20, 2),
    signal(3, 20, 2, seed=1, missing=0.3),
)


def check(spoil):
    return check_grad(lambda *problem: spoil(*fir.temporal_backprop(*problem)), fir.apply, *PROBLEM)


def test_a_right_rule_passes_in_float32():
    result = check(lambda error, grads: (error, grads))
    assert result.ok
    assert result.worst < 1e-5


@pytest.mark.parametrize(
    "mistake", [np.negative, lambda w: w[::-1], lambda w: 1.01 * w, lambda w: w * np.nan]
)
def test_a_wrong_rule_is_caught_in_the_leaf_where_it_is_wrong(mistake):
    def spoil(error, grads):
        return error, (replace(grads[0], weights=mistake(np.asarray(grads[0].weights))), grads[1])

    result = check(spoil)
    assert not result.ok
    assert not result.errors[0].weights < 1e-3
    assert max(result.errors[0].bias, result.errors[1].weights, result.loss_error) < 1e-5


def test_a_wrong_error_is_caught():
    result = check(lambda error, grads: (2 * error, grads))
    assert not result.ok
    assert result.loss_error == pytest.approx(1)


def test_no_rule_passes_without_a_target():
    line, w, x = jnp.multiply, np.float32(0.5), signal(5, 1)
    check = partial(check_grad, lambda w, *_: (0 * w, 0 * w), line, w, x)
    with pytest.raises(ValueError, match="targets are all NaN"):
        check(x * np.nan)
    assert not jax.jit(check)(x * np.nan).ok


def test_float64_catches_a_mistake_in_the_eighth_digit(x64):
    def rule(w, x, d):
        return np.sum((d - w * x) ** 2) / 2, -np.sum((d - w * x) * x) * (1 + 1e-8)

    result = check_grad(rule, lambda w, x: w * x, 0.5, *signal(2, 5, 1))
    assert not result.ok
    assert result.errors == pytest.approx(1e-8, rel=1e-3)


def test_a_rule_of_the_wrong_form_is_refused():
    with pytest.raises(ValueError, match=r"rule returned shapes.*shaped like params"):
        check(lambda error, grads: grads)


def test_any_loss_is_checked_and_handed_to_a_rule_that_takes_one():
    def apply(w, x):
        return w * x["signal"]

    def rule(w, x, labels, *, loss=None):
        return jax.value_and_grad(lambda w: loss(apply(w, x), labels))(w)

    problem = apply, np.float32([1, 2]), {"signal": signal(3, 2)}, [0, 1, -1]
    assert check_grad(rule, *problem, loss=cross_entropy).ok
    wrong = partial(rule, loss=lambda y, labels: 2 * cross_entropy(y, labels))
    assert not check_grad(lambda *a: wrong(*a), *problem, loss=cross_entropy).ok


def test_the_parameters_may_be_a_pytree_that_cannot_be_compared():
    class Gain:
        def __init__(self, w):
            self.w = w

    jax.tree_util.register_pytree_node(Gain, lambda g: ((g.w,), None), lambda _, w: Gain(*w))

    def rule(gain, x, d):
        e = d - gain.w * x
        return (e**2).sum() / 2, Gain(-(e * x).sum())

    assert check_grad(rule, lambda gain, x: gain.w * x, Gain(0.5), [[1.0]], [[3.0]]).ok


@pytest.mark.parametrize("prepare", [lambda loss: loss, jax.jit])
def test_any_loss_sees_only_the_visible_units_of_a_network_with_no_readout(prepare):
    loss = prepare(lambda y, d: ((d - y) ** 2).sum() / 2)
    problem = rnn.init(KEY, 1, 3), signal(6, 1), signal(6, 1) / 2
    assert check_grad(lambda *given: rnn.bptt(*given), rnn.apply, *problem, loss=loss).ok
