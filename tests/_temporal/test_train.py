import sys

import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxassoc import squared_error, train
from tests.temporal import KEY, assert_close, signal

X, START, ADAM = signal(6, 5, 2), np.float32([0.5, -1]), optax.adam(0.1)
TARGETS = X * [2, 3]
RULE = jax.value_and_grad(lambda w, x, targets: squared_error(w * x, targets))


def test_train_is_the_usual_optax_loop_and_can_be_continued():
    w, state, losses = START, ADAM.init(START), []
    for _ in range(100):
        losses.append(np.sum((w * X - TARGETS) ** 2) / 2)
        updates, state = jax.jit(ADAM.update)(np.sum((w * X - TARGETS) * X, (0, 1)), state)
        w = w + np.asarray(updates)
    first = train(RULE, START, X, TARGETS, ADAM, 50)
    second = train(RULE, first.params, X, TARGETS, ADAM, 50, optimizer_state=first.optimizer_state)
    assert_close((second.params, np.r_[first.losses, second.losses]), (w, np.array(losses)))
    assert not second.diverged


def test_a_number_of_steps_that_the_chunks_do_not_divide_makes_no_further_update():
    result = train(lambda w, *_: (w, -jnp.ones_like(w)), 0.0, X, TARGETS, optax.sgd(1.0), 101)
    assert (result.params, result.losses.tolist()) == (101, list(range(101)))


def test_a_rule_is_traced_once_for_each_call_and_a_jitted_one_once_in_all():
    traces = []

    def rule(*problem):
        traces.append(1)
        return RULE(*problem)

    for given, total in (rule, 2), (jax.jit(rule), 3):
        for start in (START, 2 * START):
            train(given, start, X, TARGETS, ADAM, 50)
        assert len(traces) == total


def test_batches_and_noise_are_drawn_afresh_and_do_not_depend_on_the_chunks():
    def peek(w, x, targets):
        return jnp.stack([x[0, 0, 0], targets[0, 0, 0], len(x)]), w

    def run(x):
        noisy = lambda key, x, d: (x + jax.random.uniform(key) / 2, d)  # noqa: E731
        return train(peek, START, x, x, ADAM, 50, key=KEY, batch_size=2, augment=noisy).losses

    rows = np.arange(6.0).reshape(6, 1, 1)
    inputs, targets, sizes = np.asarray(run(rows)).T
    assert (set(targets), set(sizes), len(set(inputs))) == (set(range(6)), {2}, 50)
    np.testing.assert_array_equal(np.floor(inputs), targets)
    assert_close(jax.jit(run)(rows), np.c_[inputs, targets, sizes])


def test_one_network_that_diverges_under_vmap_leaves_the_others_alone():
    rates = jnp.array([0.02, 10.0])
    result = jax.vmap(lambda rate: train(RULE, START, X, TARGETS, optax.sgd(rate), 50))(rates)
    assert result.diverged.tolist() == [False, True]
    assert_close(result.params[0], np.array([2, 3]), 1e-4)


def test_a_loss_that_runs_away_has_diverged_before_it_overflows():
    result = train(RULE, START, X, TARGETS, optax.sgd(1.0), 3)
    assert np.isfinite(result.losses).all()
    assert result.diverged


def test_a_vmapped_rule_gives_a_loss_for_each_network():
    starts = np.stack([START, START * np.nan])
    result = train(jax.vmap(RULE, (0, None, None)), starts, X, TARGETS, ADAM, 50)
    assert result.diverged.tolist() == [False, True]
    assert_close(result.losses[:, 0], train(RULE, START, X, TARGETS, ADAM, 50).losses)


@pytest.mark.parametrize(("terminal", "progress"), [(True, True), (True, False), (False, True)])
def test_the_bar_shows_only_when_wanted_and_watched(capsys, monkeypatch, terminal, progress):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: terminal)
    train(RULE, START, X, TARGETS, ADAM, 50, progress=progress)
    assert ("training" in capsys.readouterr().err) == (terminal and progress)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"optimizer": 0.1}, "optimizer is 0.1.*optax.adam"),
        ({"steps": 0}, "steps is 0"),
        ({"batch_size": 2}, "key is None"),
        ({"batch_size": 2, "key": KEY, "x": X[0]}, "Cut a single recording"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(changes, message):
    with pytest.raises(ValueError, match=message):
        train(RULE, START, **{"x": X, "targets": TARGETS, "optimizer": ADAM, "steps": 1, **changes})
