import jax
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import brentq

from jaxassoc._core.similarity import sparsemax

project = jax.jit(sparsemax)


def test_sparsemax_has_its_worked_value_and_slope():
    z = np.float32([1, 0.5, -1, -np.inf])
    assert project(z).tolist() == [0.75, 0.25, 0, 0]
    slope = jax.jit(jax.grad(lambda z: sparsemax(z)[0]))(z)
    np.testing.assert_allclose(slope, [0.5, -0.5, 0, 0], atol=1e-6)
    assert np.isnan(project(z + np.float32([0, np.nan, 0, 0]))).all()


@given(st.integers(0, 99), st.sampled_from([0, 1e-3, 0.1, 1, 1e9]))
def test_sparsemax_cuts_at_the_level_that_leaves_a_sum_of_one(seed, scale):
    z = np.float32(scale * np.random.default_rng(seed).normal(size=(3, 200)))
    for row, got in zip(np.float64(z) - z.max(1, keepdims=True), project(z), strict=True):
        level = brentq(lambda t, row=row: np.maximum(row - t, 0).sum() - 1, -2, 0)
        np.testing.assert_allclose(got, np.maximum(row - level, 0), atol=1e-6)
