from functools import partial

import jax
import jax.export
import jax.numpy as jnp
import numpy as np
import pytest

from jaxassoc import fir, rnn
from jaxassoc._core.jax import afresh, jit, per_device, pytree, static


def test_a_setting_follows_where_the_work_runs():
    function = jax.jit(lambda x: per_device(lambda f: f(x), cpu=jnp.sin, accelerator=jnp.tanh))
    assert function(jax.device_put(1.0, jax.devices("cpu")[0])) == pytest.approx(np.sin(1))
    text = jax.export.export(function, platforms=["cuda"])(1.0).mlir_module()
    assert "tanh" in text
    assert "sine" not in text


@pytest.mark.parametrize(("platform", "pieces"), [("cpu", False), ("cuda", True), ("tpu", True)])
def test_a_long_recurrence_is_cut_into_pieces_for_accelerators_alone(platform, pieces):
    params, u = jax.eval_shape(lambda: rnn.init(jax.random.key(0), 1, 3)), np.ones((1600, 1), "f")
    text = jax.export.export(jax.jit(rnn.bptt), platforms=[platform])(params, u, u).mlir_module()
    assert ("tensor<100x3xf32>" in text) == pieces
    assert "callback" not in text


def test_a_function_with_a_gpus_compiler_options_still_transforms(monkeypatch):
    monkeypatch.setattr(jax, "default_backend", lambda: "gpu")
    cube, x = jit(tuned=False)(lambda x: x**3), jnp.float32(2)
    pull = jax.vjp(cube, x)[1]
    results = cube(x), jax.jit(cube)(x), jax.jit(lambda: cube(x))(), jax.vmap(cube)(x[None])[0]
    assert list(results) == [8] * 4
    assert [jax.grad(cube)(x), jax.jit(lambda c: pull(c)[0])(jnp.float32(1))] == [12] * 2


def test_a_rule_that_holds_a_users_function_is_traced_anew():
    ours, mixed = (
        partial(fir.temporal_backprop),
        partial(fir.temporal_backprop, loss=lambda y, d: 0),
    )
    assert afresh(ours) is ours
    assert afresh(mixed) is not mixed


def test_a_pytree_traces_all_but_its_static_fields_and_keeps_an_inherited_repr():
    class Named:
        def __repr__(self):
            return "named"

    @pytree
    class Scaled(Named):
        gain: float
        kind: str = static(default="plain")

    assert jax.tree.leaves(Scaled(2.0)) == [2.0]
    result = jax.jit(lambda scaled: scaled)(Scaled(2.0))
    assert (result.gain, result.kind, repr(result)) == (2, "plain", "named")
