"""Every public function under JAX's transformations and strict settings, and for accelerators."""

from unittest.mock import patch

import chex
import jax
import jax.export
import jax.monitoring
import numpy as np
import pytest

from jaxassoc._core import programs
from tests.devices.calls import CALLS, EXEMPT, SHAPE, public_functions

KEYS = jax.random.split(jax.random.key(0))
DATA = np.random.default_rng(0).normal(size=(2, *SHAPE)).astype(np.float32)
EVERY_FUNCTION = pytest.mark.parametrize("name", sorted(CALLS))

events = []
jax.monitoring.register_event_duration_secs_listener(lambda event, *_, **__: events.append(event))


def compilations():
    return events.count("/jax/core/compile/backend_compile_duration")


@pytest.fixture
def strict():
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


def test_no_public_function_is_forgotten():
    assert sorted(public_functions()) == sorted([*CALLS, *EXEMPT])


def test_compilations_are_seen():
    before = compilations()
    jax.jit(lambda x: x + 1)(DATA)
    assert compilations() == before + 1


@pytest.mark.devices
@EVERY_FUNCTION
def test_it_compiles_once_and_gives_the_same_under_jit_and_vmap(name, strict):
    (first_key, second_key), (first, second) = KEYS, jax.numpy.asarray(DATA)
    # Earlier tests may have filled the bound on programs, which would drop some between the calls.
    with patch.multiple(programs, MOST_PROGRAMS=np.inf, MOST_MAPS=np.inf):
        results = [CALLS[name](first_key, first)]
        before = compilations()
        results.append(CALLS[name](second_key, second))
    assert compilations() == before
    expected = jax.tree.map(lambda *a: np.float64(a), *results)
    together = jax.tree.map(np.float64, jax.jit(jax.vmap(CALLS[name]))(KEYS, DATA))
    chex.assert_trees_all_close(together, expected, rtol=1e-3, atol=1e-4)


@pytest.mark.devices
@EVERY_FUNCTION
def test_in_x64_it_keeps_its_float_type_and_lowers_for_accelerators(name, strict, x64):
    def float_types(leaves):
        return {a.dtype.name for a in jax.tree.leaves(leaves) if a.dtype.kind == "f"}

    assert float_types(jax.eval_shape(CALLS[name], KEYS[0], np.float64(DATA[0]))) <= {"float64"}
    exported = jax.export.export(jax.jit(CALLS[name]), platforms=["cuda", "tpu"])(KEYS[0], DATA[0])
    assert float_types(exported.out_avals) <= {"float32"}
    text = exported.mlir_module()
    assert "callback" not in text
    products = [line for line in text.splitlines() if ".dot" in line or ".convolution" in line]
    assert all("HIGHEST" in line for line in products if "stablehlo." in line)
