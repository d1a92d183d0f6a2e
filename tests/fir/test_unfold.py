import jax
import numpy as np
import pytest

from jaxassoc import check_grad, fir, squared_error
from tests.temporal import KEY, assert_close, by_convolution, fir_loop, randomised, signal

DIRECTIONS = "forward", "backward"


def network():
    return randomised(lambda: fir.init(KEY, (2, 3, 2, 2), (3, 2, 4), activation="logistic"))


@pytest.mark.parametrize(
    ("sizes", "taps", "free", "counts"),
    [
        ((2, 2, 2, 1), 3, 30, (102, 150)),
        ((5, 5, 5, 1), 11, 605, (8855, 36355)),
        ((1, 12, 12, 1), (25, 5, 5), 1080, (6360, 11160)),
    ],
)
def test_sizes_are_the_worked_values(sizes, taps, free, counts):
    layers = jax.eval_shape(lambda: fir.init(KEY, sizes, taps))
    assert sum(layer.weights.size for layer in layers) == free
    for way, count in zip(DIRECTIONS, counts, strict=True):
        assert fir.unfolded_size(sizes, taps, way) == count
        assert jax.eval_shape(lambda n, way=way: fir.unfold(n, way), layers).num_weights == count


@pytest.mark.parametrize("direction", DIRECTIONS)
def test_unfolded_temporal_and_automatic_gradients_agree(x64, direction):
    layers, x, targets = network(), signal(2, 15, 2), signal(2, 15, 2, seed=1, missing=0.3)
    targets[:, :6] = np.nan
    net, windows = fir.unfold(layers, direction), fir.windows(x, 7)
    assert_close(fir.apply_unfolded(net, windows), fir_loop(layers, x)[:, 6:], 1e-12)

    def folded(layers, x, targets):
        error, grads = fir.backprop_unfolded(net, windows, targets[:, 6:])
        return error, fir.fold(grads)

    assert_close(folded(layers, x, targets), fir.temporal_backprop(layers, x, targets), 1e-12)
    assert check_grad(folded, fir.apply, layers, x, targets).worst < 1e-10
    untied = randomised(lambda: net, seed=1)
    assert check_grad(fir.backprop_unfolded, fir.apply_unfolded, untied, windows, targets[:, 6:]).ok


@pytest.mark.parametrize(("direction", "copies"), [("forward", [5, 3, 1]), ("backward", [6, 3, 1])])
def test_dilated_layers_are_copied_only_for_the_lags_that_are_read(x64, direction, copies):
    shape, dilations = ((2, 2, 2, 2), (2, 2, 3)), (1, 4, 2)
    layers = randomised(lambda: fir.init(KEY, *shape, dilations=dilations, bias=False))
    net, x, targets = fir.unfold(layers, direction), signal(12, 2), signal(12, 2, seed=1)
    assert [len(layer.weights) for layer in net.copies] == copies
    assert fir.unfolded_size(*shape, direction, dilations=dilations) == net.num_weights
    targets[:9] = np.nan
    error, grads = fir.backprop_unfolded(net, fir.windows(x, 10), targets[9:])
    true = jax.value_and_grad(lambda net: squared_error(by_convolution(net, x), targets))
    assert_close((error, fir.fold(grads)), jax.jit(true)(layers), 1e-10)


def test_each_copy_knows_its_time_and_its_sources():
    layers = randomised(lambda: fir.init(KEY, (1, 1, 1, 1), 2))
    forward, backward = (fir.unfold(layers, way) for way in DIRECTIONS)
    assert [lags.tolist() for lags in forward.lags] == [[0, 1, 2], [0, 1], [0]]
    assert [lags.tolist() for lags in backward.lags] == [[0, 1, 1, 2], [0, 1], [0]]
    assert forward.sources[1].tolist() == [[0, 1], [1, 2]]
    assert backward.sources[1].tolist() == [[0, 1], [2, 3]]


def test_what_cannot_be_done_is_refused():
    deep = randomised(lambda: fir.init(KEY, [2] * 21, 10))
    with pytest.raises(ValueError, match=r"444,444,444,444,444,444,440 weights.*134,217,728"):
        fir.unfold(deep, "backward")
    with pytest.raises(ValueError, match="direction is 'up'"):
        fir.unfold(deep, "up")
    with pytest.raises(ValueError, match=r"windows has shape.*fir.windows\(x, 7\)"):
        fir.apply_unfolded(fir.unfold(network(), "forward"), signal(5, 2))
