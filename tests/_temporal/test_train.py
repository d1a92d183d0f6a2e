import gc
import sys
import time
import weakref
from functools import partial
from typing import NamedTuple

import chex
import jax
import jax.numpy as jnp
import numpy as np
import optax
import pytest

from jaxassoc import cross_entropy, delay, fir, load, rnn, save, squared_error, train
from jaxassoc._temporal.loop import KEPT_LOOPS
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


def test_stretches_make_each_update_once():
    result = train(lambda w, *_: (w, -jnp.ones_like(w)), 0.0, X, TARGETS, optax.sgd(1.0), 3001)
    assert (result.params, result.losses.tolist()) == (3001, list(range(3001)))


def test_a_rule_is_traced_once_for_each_call_and_a_jitted_one_once_in_all():
    traces = []

    def rule(*problem):
        traces.append(1)
        return RULE(*problem)

    for given, total in (rule, 2), (jax.jit(rule), 3):
        for start in (START, 2 * START):
            train(given, start, X, TARGETS, ADAM, 50)
        assert len(traces) == total


def test_batches_and_noise_are_drawn_afresh_and_do_not_depend_on_the_stretches():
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
        ({"targets": TARGETS * np.nan}, "targets are all NaN"),
        ({"targets": {"labels": [-1, -1]}}, "label −1"),
        ({"validation": (X, TARGETS * np.nan)}, "validation's targets are all NaN"),
        ({"validation": X}, "a pair"),
        ({"patience": 3}, "patience needs it"),
        ({"optimizer_state": optax.sgd(0.1).init(START)}, "optimizer_state has shapes"),
        ({"batch_size": 2, "key": KEY, "targets": TARGETS[1:]}, "the same recordings"),
        ({"steps": 0}, "steps is 0"),
        ({"batch_size": 2}, "key is None"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(changes, message):
    with pytest.raises(ValueError, match=message):
        train(RULE, START, **{"x": X, "targets": TARGETS, "optimizer": ADAM, "steps": 1, **changes})


def test_batches_are_drawn_from_the_rows_of_a_table():
    table = X.reshape(30, 2)
    result = train(RULE, START, table, table * [2, 3], ADAM, 300, key=KEY, batch_size=8)
    np.testing.assert_allclose(result.params, [2, 3], atol=1e-3)


@pytest.mark.parametrize("x", [X[0], (100 * X[0]).astype(np.int16), {"u": X[0]}], ids=type)
def test_batches_never_shuffle_the_time_of_a_signal(x):
    layers = fir.init(KEY, (2, 2), taps=2)
    for network in layers, {"net": layers}, delay.init(KEY, (2, 2), 3), rnn.init(KEY, 2, 2):
        with pytest.raises(ValueError, match="Cut a single recording"):
            train(RULE, network, x, TARGETS[0], ADAM, 1, key=KEY, batch_size=2)


@pytest.mark.parametrize("rule", [lambda w, *_: w, lambda w, *_: ((w[0], w), w)])
def test_a_gradient_alone_or_with_auxiliary_results_is_no_rule(rule):
    with pytest.raises(ValueError, match=r"must return \(E, grads\)"):
        train(rule, START, X, TARGETS, ADAM, 1)


def test_a_function_among_the_parameters_is_named():
    with pytest.raises(ValueError, match=r"params\['f'\] is a function.*partition"):
        train(RULE, {"w": START, "f": jnp.tanh}, X, TARGETS, ADAM, 1)


def test_the_bar_needs_no_error_stream(monkeypatch):
    monkeypatch.setattr(sys, "stderr", None)
    assert not train(RULE, START, X, TARGETS, ADAM, 50).diverged


def test_labels_and_pytrees_reach_the_rule_as_they_are_and_their_rows_stay_together():
    def peek(w, x, labels):
        assert (labels.dtype.kind, x["id"].dtype.kind, x["more"][1]) == ("i", "i", None)
        return (labels - x["id"] + x["more"][0].astype(int) - x["id"] % 8)[0] * 1.0, w

    ids = np.arange(6) + 2**30
    x = {"id": ids, "more": (np.arange(6.0), None)}
    assert not train(peek, START, x, ids, ADAM, 20, key=KEY, batch_size=2).losses.any()


def test_a_label_that_is_no_class_is_named():
    rule = jax.value_and_grad(lambda w, x, labels: cross_entropy(w * x, labels))
    with pytest.raises(ValueError, match="labels holds 2"):
        train(rule, START, X, np.full((6, 5), 2), ADAM, 2)


def test_traced_targets_that_are_all_missing_are_no_success():
    both = np.stack([TARGETS, TARGETS * np.nan])
    result = jax.vmap(lambda targets: train(RULE, START, X, targets, ADAM, 2))(both)
    assert result.diverged.tolist() == [False, True]


@pytest.mark.parametrize("optimizer", [optax.lbfgs(), optax.polyak_sgd()], ids=["lbfgs", "polyak"])
def test_optimizers_that_need_the_loss_use_the_rules_own_gradient(optimizer, tmp_path):
    def rule(w, x, targets):
        return RULE(jax.lax.stop_gradient(w), x, targets)

    result = train(rule, START, X, TARGETS, optimizer, 60)
    assert_close(result.params, np.array([2, 3]), 1e-4)
    save(tmp_path / "run.npz", result)
    chex.assert_trees_all_equal(load(tmp_path / "run.npz"), result)


class Count(NamedTuple):
    count: jax.Array


def test_a_saved_run_with_random_batches_goes_on_as_if_it_had_never_stopped(tmp_path):
    own = optax.GradientTransformation(
        lambda _: Count(jnp.float32(1)),
        lambda grads, state, _: (grads / state.count, Count(state.count + 1)),
    )
    run = partial(train, jax.jit(RULE), x=X, targets=TARGETS, optimizer=optax.chain(ADAM, own))
    run = partial(run, key=KEY, batch_size=2)
    save(tmp_path / "run.npz", run(START, steps=7))
    first = load(tmp_path / "run.npz")
    second, whole = run(first.params, steps=5, optimizer_state=first[2]), run(START, steps=12)
    chex.assert_trees_all_equal(second, whole._replace(losses=whole.losses[7:]))


def climb(w, x, targets):
    """With a rate of 1, w goes up by 1 at each update, whatever the loss."""
    return (w - targets[0]) ** 2, -jnp.ones_like(w)


CLIMB, UNIT = jax.jit(climb), optax.sgd(1.0)


@pytest.mark.parametrize(
    ("goal", "patience", "best", "made"),
    [(4, 3, 4, 7), (-1, 3, 0, 3), (30, 3, 9, 9), (4, None, 4, 9)],
)
def test_validation_keeps_the_best_network_and_patience_stops_the_run(goal, patience, best, made):
    held = None, [float(goal)]
    result = train(CLIMB, 0.0, None, [20.0], UNIT, 9, validation=held, patience=patience)
    assert (result.params, result.best_step, result.diverged) == (best, best, False)
    assert result.losses.tolist() == [(20 - w) ** 2 for w in range(made)]
    assert result.validation_losses.tolist() == [(goal - w) ** 2 for w in range(made + 1)]


def test_each_network_of_a_stack_stops_on_its_own():
    def fit(rule, start):
        return train(rule, start, None, [20.0], UNIT, 9, validation=(None, [4.0]), patience=2)

    starts = np.float32([0, 3])
    outside = jax.vmap(partial(fit, CLIMB))(starts)
    inside = fit(jax.vmap(CLIMB, (0, None, None)), starts)
    for result in outside, inside:
        assert (result.params.tolist(), result.best_step.tolist()) == ([4, 4], [4, 1])
        assert not result.diverged.any()
    assert (~np.isnan(outside.losses)).sum(1).tolist() == [6, 3]
    assert inside.losses.shape == (6, 2)


def test_a_run_can_be_differentiated_by_its_rate():
    def end(rate):
        return train(CLIMB, 0.0, None, [20.0], optax.sgd(rate), 9).params

    assert jax.grad(end)(0.5) == 9


def test_the_loops_of_old_optimizers_are_let_go():
    def rule(w, *_):
        return w, w

    kept = weakref.ref(rule)
    train(rule, 0.0, None, None, UNIT, 1)
    del rule
    for _ in range(KEPT_LOOPS):
        jax.eval_shape(lambda: train(CLIMB, 0.0, None, [0.0], optax.sgd(1.0), 1))
    gc.collect()
    assert kept() is None


def test_ctrl_c_stops_a_long_run_and_leaves_no_work_behind(monkeypatch):
    made = []

    def slowly():
        made.append(time.sleep(0.01))

    def hear(*_):  # Python hears a signal only when it next runs
        if len(made) >= 10:
            raise KeyboardInterrupt

    monkeypatch.setattr("tqdm.tqdm.update", hear)

    def rule(w, *_):
        jax.debug.callback(slowly)
        return w, w

    with pytest.raises(KeyboardInterrupt):
        train(rule, 0.0, None, None, UNIT, 3000)
    jax.effects_barrier()
    assert 10 <= len(made) < 40
