import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.lib.stride_tricks import sliding_window_view
from scipy.signal import lfilter

from jaxassoc import cross_entropy, fir, sequence_cross_entropy
from tests.temporal import (
    KEY,
    add_up,
    assert_close,
    at,
    by_convolution,
    descended,
    randomised,
    signal,
)

X, TARGETS = signal(31, 2), signal(31, 2, seed=1, missing=0.2)


def network(taps=(3, 2, 4)):
    return randomised(lambda: fir.init(KEY, (2, 3, 4, 2), taps))


def causal_rule(layers, x, targets, rate, normalized=False):
    """The rule as it is written, with every past value kept."""
    w, b = (
        [a.weights.copy() for a in layers],
        [np.zeros(a.shape[2]) if a.bias is None else a.bias.copy() for a in layers],
    )
    r, biased = [a.dilation for a in layers], [a.bias is not None for a in layers]
    top, errors = len(w) - 1, []
    waits = [sum((len(w[j]) - 1) * r[j] for j in range(k + 1, top + 1)) for k in range(top + 1)]
    y = [x] + [np.zeros((len(x), len(bias))) for bias in b]
    delta = [np.zeros_like(units) for units in y[1:]]
    for t in range(len(x)):
        for k in range(top + 1):
            v = b[k] + sum(at(y[k], t - lag * r[k]) @ tap for lag, tap in enumerate(w[k]))
            y[k + 1][t] = v if k == top else np.tanh(v)
        delta[top][t] = np.nan_to_num(targets[t] - y[-1][t])
        errors.append(delta[top][t])
        ready = [(k, t - waits[k]) for k in range(top, -1, -1) if t >= waits[k]]
        for k, s in ready[1:]:
            back = sum(tap @ delta[k + 1][s + lag * r[k + 1]] for lag, tap in enumerate(w[k + 1]))
            delta[k][s] = (1 - y[k + 1][s] ** 2) * back
        for k, s in ready:
            read = np.array([at(y[k], s - lag * r[k]) for lag in range(len(w[k]))])
            change = rate * delta[k][s] / (np.sum(read**2) + biased[k] if normalized else 1)
            b[k] += biased[k] * change
            w[k] += read[..., None] * change
    return [(w[k], b[k] if biased[k] else None) for k in range(top + 1)], np.array(errors)


def test_train_online_is_the_causal_rule():
    result = fir.train_online(network(), X, TARGETS, 0.05)
    assert_close((result.layers, result.errors), causal_rule(network(), X, TARGETS, 0.05))
    assert not result.diverged


@pytest.mark.parametrize("sizes", [(2, 3, 1), (2, 3, 40, 1), (2, 2100, 1)], ids=str)
def test_layers_of_any_width_follow_the_causal_rule(sizes):
    layers, targets = randomised(lambda: fir.init(KEY, sizes, 2), scale=0.05), TARGETS[:, :1]
    result = fir.train_online(layers, X, targets, 0.002)
    assert_close((result.layers, result.errors), causal_rule(layers, X, targets, 0.002), 1e-4)


@pytest.mark.parametrize("taps", [(3, 2, 4), (1, 5, 1)])
def test_with_weights_held_still_the_updates_add_up_to_the_gradient(x64, taps):
    layers, flush = network(taps), sum(taps[1:]) - 2
    x = np.r_[X, signal(flush, 2)]
    targets = np.r_[TARGETS, np.full((flush, 2), np.nan)]
    state, terms = fir.online_state(layers), []
    for sample in zip(x, targets, strict=True):
        state, (_, grads) = fir.online_gradient(layers, state, *sample)
        terms.append(grads)
    assert_close(add_up(terms), fir.temporal_backprop(layers, X, TARGETS)[1], 1e-12)


def test_a_stream_can_be_continued_by_steps_or_by_another_call():
    x, targets = np.r_[X, -X, X[:5]], np.r_[TARGETS, TARGETS, TARGETS[:5]]
    first = fir.train_online(network(), X, TARGETS, 0.05)
    second = fir.train_online(first.layers, -X, TARGETS, 0.05, state=first.state)
    carry, errors = (second.layers, second.state), [*first.errors, *second.errors]
    for sample in zip(x[62:], targets[62:], strict=True):
        carry, error = fir.online_step(carry, sample, 0.05)
        errors.append(error)
    assert_close((carry[0], np.array(errors)), causal_rule(network(), x, targets, 0.05), 1e-4)


@pytest.mark.parametrize("bias", [True, (True, False)])
def test_dilated_layers_follow_the_causal_rule_with_normalised_steps(x64, bias):
    layers = randomised(lambda: fir.init(KEY, (2, 3, 2), 3, dilations=(2, 3), bias=bias))
    result = fir.train_online(layers, X, TARGETS, 0.3, normalized=True)
    assert_close((result.params, result.errors), causal_rule(layers, X, TARGETS, 0.3, True), 1e-10)


def lms(x, d, rate, normalized):
    w, errors = np.zeros(8), []
    for u, target in zip(sliding_window_view(np.r_[np.zeros(7), x], 8)[:, ::-1], d, strict=True):
        errors.append(target - w @ u)
        w += rate * errors[-1] * u / (u @ u if normalized else 1)
    return w, np.array(errors)


def adapt(x, d, rate, normalized=True, **settings):
    layers = (fir.Layer(np.zeros((8, 1, 1), np.float32), None),)
    return fir.train_online(layers, x[:, None], d[:, None], rate, normalized=normalized, **settings)


NOISE, ECHO = signal(2000), signal(8) * 0.7 ** np.arange(8)


def echo(x):
    return lfilter(ECHO, 1, x) + 1e-3 * signal(2000, seed=1)


@pytest.mark.parametrize(("rate", "normalized"), [(0.02, False), (0.5, True)])
def test_one_linear_layer_with_no_bias_is_lms_or_nlms(rate, normalized):
    result = adapt(NOISE, echo(NOISE), rate, normalized)
    ours = np.ravel(result.layers[0].weights), np.ravel(result.errors)
    assert_close(ours, lms(NOISE, echo(NOISE), rate, normalized))


@settings(max_examples=10)
@given(st.floats(-6, 6), st.floats(-3, 3), st.sampled_from([0, 0.5]))
def test_normalised_steps_cancel_an_echo_in_any_units_through_silence(exponent, gain, pole):
    x = lfilter([1], [1, -pole], NOISE * (np.arange(2000) // 200 % 2))
    result = adapt(x * 10**exponent, echo(x) * 10 ** (exponent + gain), 0.5)
    assert np.std(result.errors[1000:]) / 10 ** (exponent + gain) < 0.03
    assert not result.diverged


@pytest.mark.parametrize("size", [1e9, 9.97e36])
def test_normalised_steps_go_on_after_a_spike(size):
    x = np.where(np.arange(2000) == 9, size, NOISE)
    assert_close(np.ravel(adapt(x, echo(NOISE), 0.5).layers[0].weights), ECHO, 0.01)


def huber(y, target):
    return optax.huber_loss(y, target["value"], delta=0.5).sum()


@pytest.mark.parametrize(
    ("loss", "targets"), [(cross_entropy, np.arange(31) % 3 - 1), (huber, {"value": X[::-1]})]
)
def test_any_loss_of_a_sample_gives_its_own_step(x64, loss, targets):
    layers = randomised(lambda: fir.init(KEY, (2, 2), 2))
    result, windows = fir.train_online(layers, X, targets, 0.1, loss=loss), np.r_[0 * X[:1], X]
    slope = jax.jit(jax.grad(lambda net, x, d: loss(by_convolution(net, x)[-1], d)))
    carry = layers, fir.online_state(layers)
    for t in range(31):
        target = jax.tree.map(lambda a, t=t: a[t], targets)
        layers = descended(layers, slope(layers, windows[t : t + 2], target), 0.1)
        carry, _ = fir.online_step(carry, (X[t], target), 0.1, loss=loss)
    assert_close((result.layers, carry[0]), (layers, layers), 1e-10)


@settings(max_examples=5)
@given(st.integers(0, 30), st.sampled_from([np.nan, np.inf]))
def test_outputs_that_read_a_gap_are_learned_around(t, gap):
    x, without = X.copy(), TARGETS.copy()
    x[t, 0], without[t : t + 7] = gap, np.nan
    result = fir.train_online(network(), x, TARGETS, 0.05)
    assert_close(result[:2], causal_rule(network(), X, without, 0.05))
    assert not result.diverged


def test_divergence_is_reported_and_leaves_no_plausible_errors():
    result = fir.train_online(network(), X, TARGETS, 1e4)
    assert result.diverged
    assert np.isnan(result.errors[-1]).any()


@pytest.mark.parametrize("scale", [1e-6, 1, 1e6])
@pytest.mark.parametrize("loud", [np.s_[1900:], np.s_[1000:1100]], ids=["last", "then silence"])
def test_a_runaway_has_diverged_before_it_overflows_and_a_burst_has_not(scale, loud):
    x = np.zeros(2000)
    x[loud] = scale * NOISE[loud]
    d = lfilter(ECHO, 1, x) + 1e-3 * scale * NOISE[::-1]
    wild, calm = (adapt(x, d, rate / scale**2, False) for rate in (0.6, 0.02))
    assert np.isfinite(wild.layers[0].weights).all()
    assert (bool(wild.diverged), bool(calm.diverged)) == (True, False)


@pytest.mark.parametrize(
    ("rate", "gain", "wild"), [(2.2, 1, True), (1.9, 1, False), (1, 1e-5, False)]
)
def test_a_slow_runaway_shows_in_chunks_of_two_samples(rate, gain, wild):
    layers, state = randomised(lambda: fir.init(KEY, (1, 1), 8, bias=False)), None
    for x, d in zip(*(a[:600].reshape(-1, 2, 1) for a in (NOISE, gain * echo(NOISE))), strict=True):
        layers, _, state, diverged = fir.train_online(
            layers, x, d, rate, normalized=True, state=state
        )
        if diverged:
            break
    assert diverged == wild
    assert np.abs(layers[0].weights).max() < 1e3


def test_huge_weights_have_diverged_behind_saturated_units_too():
    layers = randomised(lambda: fir.init(KEY, (2, 2), 2, output_activation="tanh"))
    first = fir.train_online(layers, X, TARGETS / 4, 1e12)
    assert first.diverged
    assert fir.train_online(first.layers, X, TARGETS / 4, 1e12, state=first.state).diverged


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"x": X[None], "targets": TARGETS[None]}, "one stream; use jax.vmap"),
        ({"targets": TARGETS[1:]}, "targets has shape"),
        ({"loss": sequence_cross_entropy}, "one sample at a time"),
        ({"loss": cross_entropy, "targets": np.arange(31)}, "labels holds 2"),
        ({"learning_rate": -1}, "learning_rate is -1"),
        ({"state": (np.zeros((2, 2)),)}, "state has shapes.*online_state"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(changes, message):
    with pytest.raises(ValueError, match=message):
        fir.train_online(network(), **{"x": X, "targets": TARGETS, "learning_rate": 0.1, **changes})
