"""Every fast path against the plain equation, and that against jax.grad of a convolution."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.signal import lfilter

from jaxassoc import cross_entropy, delay, fir, sequence_cross_entropy, squared_error
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._fast import blocks, plan, polyphase
from jaxassoc.fir._fast.pieces import Cut
from jaxassoc.fir._fast.plan import Plan
from tests.temporal import KEY, assert_close, by_convolution, forced, randomised, signal


@pytest.mark.parametrize(
    ("method", "hop", "shape", "time", "r"),
    [
        ("toeplitz", 2, (6, 2, 3), 11, 1),
        ("toeplitz", 4, (3, 3, 2), 8, 1),
        ("toeplitz", 4, (1, 3, 2), 7, 1),
        ("toeplitz", 2, (9, 2, 1), 3, 1),
        ("toeplitz", 1, (3, 2, 3), 11, 4),
        ("toeplitz", 1, (4, 3, 2), 11, 5),
        ("dft", 4, (8, 2, 3), 13, 1),
        ("dft", 8, (5, 3, 2), 17, 1),
        ("fft", 1, (5, 2, 3), 70, 1),
        ("fft", 4, (12, 17, 16), 9, 1),
    ],
)
def test_every_method_and_the_equation_equal_scipy(x64, method, hop, shape, time, r):
    taps, inputs, outputs = shape
    weights, x, delta = signal(*shape), signal(2, time, inputs), signal(2, time, outputs, seed=1)

    @jax.jit
    def both(layer, x, delta):
        v, way_back = blocks.synapses(layer, blocks.to_blocks(x, hop), method)
        gradient, back = way_back(blocks.to_blocks(delta, hop))
        fast = blocks.from_blocks(v, (2, time)), gradient, blocks.from_blocks(back, (2, time))
        v, way_back = equations.fir_synapses(layer, x)
        return fast, (v, *way_back(delta))

    v, back, products = np.zeros_like(delta), np.zeros_like(x), np.zeros(shape)
    for i, j in np.ndindex(inputs, outputs):
        response = np.kron(weights[:, i, j], np.eye(r)[0])
        v[..., j] += lfilter(response, 1, x[..., i])
        back[..., i] += lfilter(response, 1, delta[:, ::-1, j])[:, ::-1]
    for tap, lag in zip(range(taps), range(0, time, r), strict=False):
        products[tap] = np.einsum("rti,rtj->ij", x[:, : time - lag], delta[:, lag:])
    for result in both(fir.Layer(weights, None, dilation=r), x, delta):
        assert_close(result, (v, -products, back), 1e-13)


@pytest.mark.parametrize(("shape", "time"), [((12, 2, 3), 43), ((50, 3, 1), 17)])
def test_blocks_as_samples_give_the_equation(x64, shape, time):
    problem = fir.Layer(signal(*shape), signal(shape[2])), signal(2, time, shape[1])

    def both_ways(synapses, layer, x):
        v, way_back = synapses(layer, x)
        return v, way_back(jnp.sin(v))

    run = jax.jit(both_ways, static_argnums=0)
    assert_close(run(polyphase.synapses, *problem), run(equations.fir_synapses, *problem), 1e-13)


@pytest.mark.parametrize(
    ("shape", "method"), [((3, 4, 4), "toeplitz"), ((20, 32, 32), "dft"), ((300, 2, 2), "fft")]
)
def test_the_method_follows_the_shape(shape, method):
    assert plan.for_cpu([fir.Layer(np.zeros(shape), None)], 4, 5000, 1).methods == (method,)


def test_dilation_adds_no_work():
    def work(r):
        layers = jax.eval_shape(lambda: fir.init(KEY, (8, 8), 3, dilations=r))
        return (
            jax.jit(fir.apply).lower(layers, np.ones((500, 8))).compile().cost_analysis()["flops"]
        )

    assert work(100) < 1.5 * work(2)


def spread(y, targets):
    """No sum over recordings or time, and with targets of its own kind."""
    return jnp.nanvar(y) * targets["scale"]


SLOW = pytest.mark.slow
ROWS, TIME = Cut(2, 0), Cut(4, 1, 8)


@pytest.mark.parametrize(
    ("loss", "cut", "methods"),
    [
        (squared_error, TIME, ("toeplitz",) * 2),
        (sequence_cross_entropy, ROWS, ("toeplitz",) * 2),
        (spread, TIME, ()),
        pytest.param(squared_error, ROWS, ("fft", "toeplitz"), marks=SLOW),
        pytest.param(cross_entropy, TIME, ("dft", "toeplitz"), marks=SLOW),
        pytest.param(cross_entropy, ROWS, (), marks=SLOW),
        pytest.param(sequence_cross_entropy, TIME, ("toeplitz",) * 2, marks=SLOW),
        pytest.param(spread, ROWS, ("toeplitz",) * 2, marks=SLOW),
        pytest.param(spread, Cut(), ("dft", "toeplitz"), marks=SLOW),
    ],
)
def test_any_loss_in_any_pieces_gives_the_gradient_of_autodiff(x64, loss, cut, methods):
    layers = randomised(lambda: fir.init(KEY, (2, 3, 2), 3, dilations=(1, 3), bias=(True, False)))
    x, chosen = signal(3, 1, 41, 2), Plan(1, methods, cut)
    x[1, 0, 30:] = np.nan
    targets = {
        squared_error: x * signal(*x.shape, seed=1, missing=0.2),
        cross_entropy: np.where(np.isnan(x[..., 0]), -1, x[..., 0] > 0),
        sequence_cross_entropy: np.array([[1], [0], [1]]),
        spread: {"scale": 3.0},
    }[loss]
    true = jax.value_and_grad(lambda net: loss(by_convolution(net, x), targets))
    assert_close(
        forced(fir.temporal_backprop, chosen)(layers, x, targets, loss=loss),
        jax.jit(true)(layers),
        1e-10,
    )
    assert_close(forced(fir.apply, chosen)(layers, x), jax.jit(by_convolution)(layers, x), 1e-12)


def test_learned_delays_take_any_loss_on_a_fast_path(x64):
    layers, x = delay.init(KEY, (2, 4, 3), 5, bias=False), signal(2, 300, 2)
    true = jax.value_and_grad(lambda net: sequence_cross_entropy(by_convolution(net, x), [2, 0]))
    ours = delay.temporal_backprop(layers, x, [2, 0], loss=sequence_cross_entropy)
    assert_close(ours, jax.jit(true)(layers), 1e-10)


@pytest.mark.parametrize("recordings", [1, 3, 7, 32, 301])
@pytest.mark.parametrize("time", [50, 5000, 10**6])
def test_pieces_cover_the_job_and_add_little_to_it(recordings, time):
    layers = [fir.Layer(np.zeros((9, 64, 64)), None, dilation=2)]
    cut = plan.for_cpu(layers, recordings, time, 1).cut
    assert 1 <= cut.pieces * np.prod(cut.sizes(recordings, time)) / (recordings * time) < 1.13
