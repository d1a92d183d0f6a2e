import jax
import numpy as np
import pytest
from scipy.signal import lfilter

from jaxassoc.fir._fast import blocks
from jaxassoc.fir._fast import plan as methods
from tests.temporal import assert_close, signal


@pytest.mark.parametrize(
    ("method", "hop", "shape", "time"),
    [
        ("direct", 2, (6, 2, 3), 11),
        ("direct", 4, (3, 3, 2), 8),
        ("direct", 4, (1, 3, 2), 7),
        ("direct", 2, (9, 2, 1), 3),
        ("dft", 4, (8, 2, 3), 13),
        ("dft", 8, (5, 3, 2), 17),
        ("fft", 1, (5, 2, 3), 70),
        ("fft", 4, (12, 17, 16), 9),
    ],
)
def test_every_method_equals_scipy_forward_and_backward(x64, method, hop, shape, time):
    taps, inputs, outputs = shape
    weights, x, delta = signal(*shape), signal(2, time, inputs), signal(2, time, outputs, seed=1)

    @jax.jit
    def ours(weights, x, delta):
        v, backward = methods.filter_bank(method, weights, blocks.to_blocks(x, hop))
        products, back = backward(blocks.to_blocks(delta, hop))
        return blocks.from_blocks(v, (2, time)), products, blocks.from_blocks(back, (2, time))

    v, back, products = np.zeros_like(delta), np.zeros_like(x), np.zeros(shape)
    for i, j in np.ndindex(inputs, outputs):
        v[..., j] += lfilter(weights[:, i, j], 1, x[..., i])
        back[..., i] += lfilter(weights[:, i, j], 1, delta[:, ::-1, j])[:, ::-1]
    for lag in range(min(taps, time)):
        products[lag] = np.einsum("rti,rtj->ij", x[:, : time - lag], delta[:, lag:])
    assert_close(ours(weights, x, delta), (v, products, back), 1e-13)


@pytest.mark.parametrize(
    ("shape", "method"), [((3, 4, 4), "direct"), ((20, 32, 32), "dft"), ((300, 2, 2), "fft")]
)
def test_the_method_follows_the_shape(shape, method):
    assert methods.choose([shape], 4, 5000)[1] == [method]
