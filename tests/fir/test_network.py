from dataclasses import replace

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from jaxassoc import check_grad, cross_entropy, fir, pad, sequence_cross_entropy, squared_error
from tests.temporal import (
    KEY,
    PHI,
    add_up,
    assert_close,
    by_convolution,
    fir_loop,
    randomised,
    seeds,
    signal,
)


def network(sizes=(2, 3, 2), taps=(4, 3), seed=0, **settings):
    return randomised(lambda: fir.init(KEY, sizes, taps, **settings), seed)


def synapse(taps):
    return (fir.Layer(np.reshape(taps, (-1, 1, 1)).astype(np.float32), np.zeros(1, np.float32)),)


X, TARGETS = signal(3, 20, 2), signal(3, 20, 2, seed=1, missing=0.3)


def test_init_scales_weights_by_their_fan_in():
    first, second = fir.init(KEY, (10, 30, 2), (20, 1), activation="logistic")
    assert (first.shape, second.shape) == ((20, 10, 30), (1, 30, 2))
    assert (first.activation, second.activation) == ("logistic", "linear")
    assert np.var(np.asarray(first.weights)) == pytest.approx(1 / 200, rel=0.1)
    assert not np.any(first.bias)


def test_an_impulse_gives_the_taps():
    y = fir.apply(synapse([1, 2, 3]), [[1], [0], [0], [0]])
    np.testing.assert_array_equal(y, [[1], [2], [3], [0]])


@pytest.mark.parametrize(("taps", "time"), [(3, 4), (1, 5), (4, 1), (9, 4), (300, 2000)])
def test_one_linear_synapse_is_lfilter(taps, time):
    w, x = signal(taps), signal(time, 1, seed=1)
    assert_close(fir.apply(synapse(w), x), lfilter(w, 1, x, axis=0))


def test_apply_equals_a_plain_loop():
    layers = tuple(replace(network((2, 2), 3)[0], activation=name) for name in PHI)
    assert_close(fir.apply(layers, X), fir_loop(layers, X))


@pytest.mark.parametrize("bad", [np.nan, np.inf, -3.4e38])
@pytest.mark.parametrize(
    ("layers", "x"),
    [(network(), X), (synapse(signal(300)), signal(2000, 1))],
    ids=["direct", "fft"],
)
def test_a_sample_reaches_only_the_outputs_that_read_it(layers, x, bad):
    expected, changed = np.array(fir.apply(layers, x)), x.copy()
    changed[..., 7, 0] += 5
    assert_close(np.array(fir.apply(layers, changed))[..., :7, :], expected[..., :7, :])
    changed[..., 7, 0] = bad
    expected[..., 7 : 7 + fir.receptive_field(layers), :] = np.nan
    assert_close(fir.apply(layers, changed), expected)


def test_an_infinite_weight_is_no_plausible_number():
    first, second = network()
    assert np.isnan(fir.apply((replace(first, bias=first.bias * np.inf), second), X)).all()


def test_a_gap_spoils_the_gradient_only_if_an_output_that_reads_it_has_a_target():
    layers, x, targets = network(), X.copy(), TARGETS.copy()
    x[1, 7, 0] = np.nan
    error, grads = fir.temporal_backprop(layers, x, targets)
    assert np.isnan(error)
    assert np.isnan(grads[0].weights).all()
    targets[1, 7:13] = np.nan
    assert_close(*(fir.temporal_backprop(layers, inputs, targets) for inputs in (x, X)))


def test_missing_targets_add_nothing_and_infinite_ones_give_nan():
    layers = network()
    error, _ = fir.temporal_backprop(layers, X, TARGETS)
    assert error == pytest.approx(np.nansum((TARGETS - fir_loop(layers, X)) ** 2) / 2, rel=1e-5)
    nothing = fir.temporal_backprop(layers, X, np.full_like(TARGETS, np.nan))
    assert not any(np.any(leaf) for leaf in jax.tree.leaves(nothing))
    assert np.isnan(fir.temporal_backprop(layers, X, np.full_like(TARGETS, np.inf))[0])


@pytest.mark.parametrize(
    ("case", "hidden", "output"),
    [(0, "tanh", "logistic"), (3, "relu", "softplus"), (4, jnp.sin, "linear")],
)
def test_temporal_backprop_equals_autodiff_on_random_networks(x64, case, hidden, output):
    rng = np.random.default_rng(case)
    sizes, batch = rng.integers(1, 5, rng.integers(3, 5)), rng.integers(1, 3, rng.integers(3))
    taps, time = rng.integers(1, 7, len(sizes) - 1), rng.integers(1, 25)

    @settings(max_examples=3)
    @given(seeds, st.floats(0, 0.9))
    def check(seed, missing):
        layers = network(sizes, taps, seed, activation=hidden, output_activation=output)
        x = signal(*batch, time, sizes[0], seed=seed)
        targets = signal(*batch, time, sizes[-1], seed=seed + 1, missing=missing)
        assert check_grad(fir.temporal_backprop, fir.apply, layers, x, targets).worst < 1e-10

    check()


def test_local_gradients_follow_their_recursion():
    layers = network()
    hidden, output = fir.local_gradients(layers, X, TARGETS)
    errors = np.nan_to_num(TARGETS - fir_loop(layers, X))
    later = np.pad(errors, [(0, 0), (0, 2), (0, 0)])
    back = sum(later[:, lag : lag + 20] @ w.T for lag, w in enumerate(layers[1].weights))
    assert_close((hidden, output), ((1 - fir_loop(layers[:1], X) ** 2) * back, errors))


@pytest.mark.parametrize("gap", [False, True])
def test_chunks_and_single_samples_give_the_whole_output(gap):
    layers, x = network(), X.copy()
    x[0, 1, 1] = np.inf if gap else 0
    state, pieces = fir.initial_state(layers), []
    for start, stop in [(0, 2), (2, 3), (3, 3), (3, 17), (17, 18), (18, 20)]:
        if stop == start + 1:
            state, y = fir.step(layers, state, x[:, start])
            pieces.append(np.asarray(y)[:, None])
        else:
            state, y = fir.stream(layers, state, x[:, start:stop])
            pieces.append(y)
    assert_close(np.concatenate(pieces, 1), fir.apply(layers, x))


def test_a_long_chunk_goes_on_from_a_short_one():
    layers, x = synapse([1, 2, 3]), signal(6000, 1)
    state, first = fir.stream(layers, fir.initial_state(layers), x[:4])
    y = np.r_[first, fir.stream(layers, state, x[4:])[1]]
    assert_close(y.ravel(), np.convolve(x.ravel(), [1, 2, 3])[:-2])


def test_a_gap_without_targets_spares_the_gradient_of_a_short_chunk():
    layers, x, targets = synapse([1, 2]), [[np.nan], [1], [2]], [[np.nan], [np.nan], [5]]
    state = fir.initial_state(layers)
    (grads,) = jax.grad(lambda net: squared_error(fir.stream(net, state, x)[1], targets))(layers)
    assert grads.weights.ravel().tolist() == [-2, -1]


def test_any_container_or_dtype_gives_the_same_output():
    layers, counts = synapse([1, 2, 3]), np.array([[200], [100], [0], [255]])
    for x in (counts.astype(np.uint8), counts.astype(np.float16), pd.DataFrame(counts)):
        np.testing.assert_array_equal(fir.apply(layers, x), [[200], [500], [800], [555]])


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda n: fir.apply(synapse([1]), np.ones(5)), r"x has shape \(5,\).*x\[\.\.\., None\]"),
        (lambda n: fir.apply(n, X.swapaxes(1, 2)), "x has shape.*time before channels"),
        (lambda n: fir.apply((fir.Layer([[[1]]], [0]),), X), "layers hold lists"),
        (lambda n: fir.apply(n[0], X), "layers is a Layer"),
        (lambda n: fir.apply((n[0], n[0]), X), "one input in the next layer"),
        (lambda n: fir.apply((replace(n[0], bias=np.ones(1)),), X), "one bias"),
        (lambda n: fir.apply(jax.tree.map(lambda a: a[None], n), X), "jax.vmap"),
        (lambda n: fir.temporal_backprop(n, X, TARGETS[..., :1]), "targets has shape.*NaN"),
        (lambda n: fir.step(n, fir.initial_state(n), [1.0]), "x_t has shape"),
        (lambda n: fir.step(n, fir.initial_state(n, (4,)), X[:, 0]), "state has.*initial_state"),
        (lambda n: fir.apply(n, X + 1j), "x is complex, but must be real"),
        (lambda n: fir.train_online(n, X[0], X[0] + 1j, 0.1), "targets is complex"),
        (lambda n: fir.apply(jax.tree.map(lambda a: a + 1j, n), X), "layers are complex"),
        (lambda n: fir.init(KEY, (1, 1), 2, dtype=complex), "dtype is complex"),
        (lambda n: fir.init(KEY, (1, 1), 2, dilations=0), "dilations is 0"),
        (lambda n: fir.apply((replace(n[0], dilation=1.5),), X), "dilation is 1.5"),
        (lambda n: fir.init(KEY, (1, 1), 2, bias=0.1), "bias is 0.1"),
        (lambda n: fir.init(KEY, (2, 2), 2, output_activation=jax.nn.softmax), "mixes units"),
        (lambda n: fir.apply((replace(n[0], activation=lambda v: v - v.mean()),), X), "mixes"),
        (lambda n: fir.temporal_backprop(n, X, [0, 1], loss=cross_entropy), "labels has shape"),
        (lambda n: fir.init(KEY, (3,), 2), "sizes is"),
        (lambda n: fir.init(KEY, (1, 2, 1), (2, 2, 2)), "taps has 3 entries"),
        (lambda n: fir.init(KEY, (1, 1), 0), "taps is 0"),
        (lambda n: fir.init(KEY, (1, 1), 1, activation="sigmoid"), "activation.*logistic"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(call, message):
    with pytest.raises(ValueError, match=message):
        call(network())


def test_an_activation_may_have_a_setting_for_each_unit():
    slopes = np.float32([0.1, 0.2, 0.3])
    (layer, _), x = network(), signal(3, 400, 2)
    leaky = replace(layer, activation=lambda v: jnp.where(v > 0, v, v * slopes))
    v = fir_loop((replace(layer, activation="linear"),), x)
    assert_close(fir.apply((leaky,), x), np.where(v > 0, v, v * slopes))


def test_dilated_layers_with_no_bias_give_a_plain_loop_whole_streamed_and_unfolded():
    layers, x = network(taps=(2, 3), dilations=(3, 4), bias=(False, True)), X.copy()
    x[0, 2, 1] = np.nan
    expected = fir_loop(layers, x)
    assert np.flatnonzero(np.isnan(expected[0, :, 0])).tolist() == [2, 5, 6, 9, 10, 13]
    assert (layers[0].bias, fir.receptive_field(layers)) == (None, 12)
    assert_close(fir.apply(layers, x), expected)
    state, first = fir.stream(layers, fir.initial_state(layers), x[:, :19])
    assert_close((first, fir.step(layers, state, x[:, 19])[1]), (expected[:, :19], expected[:, 19]))
    net = fir.unfold(layers, "forward")
    assert_close(fir.apply_unfolded(net, fir.windows(x, 12)), expected[:, 11:])


@pytest.mark.parametrize("loss", [cross_entropy, sequence_cross_entropy])
def test_padded_recordings_give_the_sum_of_their_own_gradients(x64, loss):
    layers, recordings = network(dilations=(1, 2)), [X[0, :9], X[1]]
    labels = [np.arange(len(r)) % 2 for r in recordings] if loss is cross_entropy else [1, 0]
    each = jax.value_and_grad(lambda net, x, labels: loss(by_convolution(net, x), labels))
    expected = add_up([jax.jit(each)(layers, *a) for a in zip(recordings, labels, strict=True)])
    labels = pad(labels) if loss is cross_entropy else labels
    assert_close(fir.temporal_backprop(layers, pad(recordings), labels, loss=loss), expected, 1e-10)
