from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings

from jaxassoc import check_grad, delay, fir
from tests.temporal import KEY, PHI, add_up, assert_close, fir_loop, randomised, seeds, signal

X, TARGETS = signal(20, 2), signal(20, 2, seed=1, missing=0.3)


def network(sizes=(2, 3, 2), max_delay=(3, 2.5), seed=0, **settings):
    """Delays on 0, on the maximum, on whole numbers and between them."""
    rng = np.random.default_rng(seed)

    def delays(layer):
        choices = [0, 1, layer.max_delay, *rng.uniform(0, layer.max_delay, 3)]
        return rng.choice(choices, layer.delays.shape).astype(layer.delays.dtype)

    layers = randomised(lambda: delay.init(KEY, sizes, max_delay, **settings), seed)
    return tuple(replace(layer, delays=delays(layer)) for layer in layers)


def interpolating_loop(layers, x):
    times = np.arange(-1, len(x))
    for layer in layers:
        v = np.tile(layer.bias.astype(float), (len(x), 1))
        for (i, j), tau in np.ndenumerate(layer.delays):
            v[:, j] += layer.weights[i, j] * np.interp(times[1:] - tau, times, np.r_[0, x[:, i]])
        x = PHI[layer.activation](v)
    return x


def test_init_spreads_the_delays_over_their_range():
    (layer,) = delay.init(KEY, (20, 20), 7)
    delays = np.asarray(layer.delays)
    assert 0 <= delays.min() < 0.2
    assert 6.8 < delays.max() <= 7


def test_apply_interpolates_between_samples():
    layers = network()
    assert_close(delay.apply(layers, X), interpolating_loop(layers, X))
    assert_close(fir_loop(delay.to_fir(layers), X), interpolating_loop(layers, X))


def test_to_fir_keeps_the_dilation_of_a_fir_layer_in_the_stack():
    below, above = network(), randomised(lambda: fir.init(KEY, (2, 2), 3, dilations=4))
    expected = fir_loop(above, interpolating_loop(below, X))
    assert_close(fir_loop(delay.to_fir(below + above), X), expected)


@pytest.mark.parametrize(
    ("sizes", "max_delay", "activation"),
    [((2, 3, 2), (3, 2.5), "tanh"), ((2, 1, 4, 2), 25, "logistic")],
)
def test_temporal_backprop_equals_autodiff(x64, sizes, max_delay, activation):
    @settings(max_examples=4)
    @given(seeds)
    def check(seed):
        layers = network(sizes, max_delay, seed, activation=activation)
        assert check_grad(delay.temporal_backprop, delay.apply, layers, X, TARGETS).worst < 1e-10

    check()


def test_every_delay_has_its_full_slope_even_when_whole_or_at_an_end(x64):
    layers = network()

    def error(layers):
        return np.nansum((TARGETS - interpolating_loop(layers, X)) ** 2) / 2

    _, grads = delay.temporal_backprop(layers, X, TARGETS)
    for k, layer in enumerate(layers):
        slopes = np.zeros_like(layer.delays)
        for place in np.ndindex(slopes.shape):
            nudged = layer.delays.copy()
            nudged[place] += 1e-7
            others = *layers[:k], replace(layer, delays=nudged), *layers[k + 1 :]
            slopes[place] = (error(others) - error(layers)) / 1e-7
        assert_close(grads[k].delays, slopes)


def test_online_terms_add_up_to_the_gradient(x64):
    layers, terms = network(), []
    state, flush = delay.online_state(layers), [(X[0], TARGETS[0] * np.nan)] * 3
    for sample in [*zip(X, TARGETS, strict=True), *flush]:
        state, (_, grads) = delay.online_gradient(layers, state, *sample)
        terms.append(grads)
    assert_close(add_up(terms), delay.temporal_backprop(layers, X, TARGETS)[1], 1e-12)


def test_a_gap_reaches_only_the_outputs_that_read_it_whole_or_streamed():
    layer = delay.Layer(np.ones((2, 2)), np.array([[1.5, 4.25], [0.0, 2.0]]), np.zeros(2), 6)
    x = X.copy()
    x[3, 0] = np.nan
    y = delay.apply((layer,), x)
    assert np.argwhere(np.isnan(y)).tolist() == [[4, 0], [5, 0], [7, 1], [8, 1]]
    state = delay.initial_state((layer,))
    for x_t, y_t in zip(x, np.asarray(y), strict=True):
        state, streamed = delay.step((layer,), state, x_t)
        assert_close(streamed, y_t)
    assert_close(delay.stream((layer,), delay.initial_state((layer,)), x)[1], y)


def test_a_delay_of_nan_is_no_plausible_number():
    first, second = network()
    layers = first, replace(second, delays=second.delays * np.nan)
    assert np.isnan(delay.apply(layers, X)).all()
    assert np.isnan(delay.step(layers, delay.initial_state(layers), X[0])[1]).all()


@pytest.mark.parametrize("max_delay", [-1, np.inf, np.nan, (1, 2, 3)])
def test_an_impossible_range_is_refused(max_delay):
    with pytest.raises(ValueError, match="max_delay"):
        delay.init(KEY, (1, 2, 1), max_delay)
