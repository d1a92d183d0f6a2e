"""The temporal networks under JAX's transformations, strict settings and other devices."""

from dataclasses import replace

import jax
import jax.export
import numpy as np
import optax
import pytest
from jax.sharding import AxisType, Mesh, NamedSharding, PartitionSpec

from jaxassoc import check_grad, cross_entropy, delay, fir, rnn, sequence_cross_entropy, train
from tests.temporal import KEY, assert_close, randomised, signal


def fir_network():
    return fir.init(KEY, (2, 32, 32, 2), (20, 1, 200))


def delay_network():
    return delay.init(KEY, (2, 3, 2), 4)


def rnn_network():
    return rnn.init(KEY, 2, 3, outputs=2, leak=0.5, learn_initial=True)


def stream_and_step(module):
    def call(net, x, _):
        state, y = module.stream(net, module.initial_state(net), x)
        return y, module.step(net, state, x[0])[1]

    return call


def unfolded(layers, x, targets):
    windows = fir.windows(x, fir.receptive_field(layers))
    return fir.backprop_unfolded(fir.unfold(layers, "forward"), windows, targets[: len(windows)])[0]


def dilated_network():
    return fir.init(KEY, (2, 70, 2), 3, dilations=(1, 9), bias=False)


def classified(layers, x, targets):
    labels = (targets[:, 0] > 0).astype(np.int32)
    online = fir.train_online(layers, x, labels, 0.1, loss=cross_entropy, normalized=True)
    whole = fir.temporal_backprop(layers, x, labels[0], loss=sequence_cross_entropy)
    return online.errors, whole[0]


CALLS = {
    "dilated": (dilated_network, classified),
    "fir": (fir_network, lambda *a: fir.temporal_backprop(*a)[0]),
    "fir online": (fir_network, lambda *a: fir.train_online(*a, 0.1).errors),
    "unfolded": (fir_network, unfolded),
    "delay": (delay_network, lambda *a: check_grad(delay.temporal_backprop, delay.apply, *a).worst),
    "delay stream": (delay_network, stream_and_step(delay)),
    "delay online": (delay_network, lambda *a: delay.train_online(*a, 0.1, 0.1).errors),
    "rnn": (rnn_network, lambda *a: train(rnn.bptt, *a, optax.adam(0.1), 2).losses),
    "rnn stream": (rnn_network, stream_and_step(rnn)),
    "rnn epochs": (rnn_network, lambda *a: rnn.train_epochs(*a, optax.adam(0.1), 9).losses),
    "rtrl": (rnn_network, lambda *a: (rnn.rtrl(*a)[0], rnn.train_online(*a, 0.1).errors)),
}


@pytest.mark.parametrize("name", CALLS)
def test_lowers_for_accelerators_under_vmap_and_strict_settings_keeping_float32(x64, name):
    make, call = CALLS[name]
    x = jax.ShapeDtypeStruct((2, 2000, 2), np.float32)
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        function = jax.jit(jax.vmap(call, (None, 0, 0)))
        exported = jax.export.export(function, platforms=["cuda", "tpu"])(
            jax.eval_shape(make), x, x
        )
    assert {result.dtype.name for result in exported.out_avals} == {"float32"}
    text = exported.mlir_module()
    assert "callback" not in text
    assert all("HIGHEST" in line for line in text.splitlines() if "stablehlo.dot_general" in line)


@pytest.mark.parametrize(
    ("make", "apply", "rule"),
    [(delay_network, delay.apply, delay.temporal_backprop), (rnn_network, rnn.apply, rnn.bptt)],
)
def test_on_an_explicit_mesh_outputs_stay_split_and_gradients_are_whole(make, apply, rule):
    mesh = jax.make_mesh((1,), ("rows",), axis_types=(AxisType.Explicit,))
    net, x = (
        randomised(make),
        jax.device_put(signal(2, 9, 2), NamedSharding(mesh, PartitionSpec("rows"))),
    )
    y, (error, _) = jax.jit(lambda x: (apply(net, x), rule(net, x, x)))(x)
    assert jax.typeof(y).sharding.spec[0] == "rows"
    assert error.item() == pytest.approx(np.sum((np.asarray(y) - np.asarray(x)) ** 2) / 2, rel=1e-5)


@pytest.mark.parametrize("name", CALLS)
def test_loops_accept_data_that_vary_across_devices(name):
    make, call = CALLS[name]
    mesh, rows = Mesh(jax.devices()[:1], "rows"), PartitionSpec("rows")

    def each(x):
        net = jax.tree.map(lambda a: a + x[0, 0, 0], make())  # so that it varies too
        return jax.tree.map(lambda a: a[None], call(net, x[0], x[0]))

    sharded = jax.shard_map(each, mesh=mesh, in_specs=rows, out_specs=rows)
    results = jax.eval_shape(sharded, jax.ShapeDtypeStruct((1, 2000, 2), np.float32))
    assert {result.shape[0] for result in jax.tree.leaves(results)} == {1}


@pytest.mark.parametrize(
    ("make", "rule"), [(delay_network, delay.temporal_backprop), (rnn_network, rnn.bptt)]
)
def test_vmap_gives_each_network_its_own_gradient_even_beside_a_gap(make, rule):
    nets, x, targets = [randomised(make, seed) for seed in (0, 1)], signal(2, 9, 2), signal(9, 2)
    x[1, 4] = np.nan
    stack = jax.tree.map(lambda *leaves: np.stack(leaves), *nets)
    together = jax.tree.map(np.asarray, jax.vmap(rule, (0, 0, None))(stack, x, targets))
    assert_close(jax.tree.map(lambda a: a[0], together), rule(nets[0], x[0], targets))
    assert np.isnan(together[0][1])


@pytest.mark.parametrize(
    ("make", "rule"),
    [
        (fir_network, fir.temporal_backprop),
        (delay_network, delay.temporal_backprop),
        (rnn_network, rnn.bptt),
        (rnn_network, rnn.rtrl),
    ],
)
def test_the_rules_call_no_autodiff(monkeypatch, make, rule):
    for name in ("grad", "value_and_grad", "vjp", "jvp", "linearize", "linear_transpose"):
        monkeypatch.delattr(jax, name)
    net, x = jax.eval_shape(make), jax.ShapeDtypeStruct((13, 2), np.float32)
    assert jax.eval_shape(rule, net, x, x)[1] == net


@pytest.mark.parametrize(
    ("make", "apply"), [(delay_network, delay.apply), (rnn_network, rnn.apply)]
)
@pytest.mark.parametrize("mixing", [jax.nn.softmax, jax.nn.standardize, lambda v: v[..., ::-1]])
def test_an_activation_that_mixes_units_is_refused(make, apply, mixing):
    net = jax.eval_shape(make)
    first = replace(net[0] if isinstance(net, tuple) else net, activation=mixing)
    with pytest.raises(ValueError, match="mixes units"):
        jax.eval_shape(apply, (first,) if isinstance(net, tuple) else first, signal(9, 2))
