"""Least squares does not depend on the columns' units or offsets. The oracle uses fractions."""

from fractions import Fraction

import jax
import numpy as np
import optax
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jaxassoc import linear
from tests.linear.problems import error

K = np.arange(26.0)
fractions = np.vectorize(Fraction, [object])


def smallest(x, y, ridge=0):
    """(XᵀX + λI)⁻¹XᵀY by exact elimination, with a λ so small that it only picks the least W."""
    x, y = fractions(np.float64(x)), fractions(np.float64(y))
    penalty = (Fraction(ridge) or Fraction(1, 2**300)) * np.eye(x.shape[1], dtype=object)
    table = np.c_[x.T @ x + penalty, x.T @ y]
    for i in range(len(table)):
        row = table[i] / table[i, i]
        table -= np.outer(table[:, i], row)
        table[i] = row
    return np.float64(table[:, -1])


def unlike(seed, rows, dependent):
    """Six columns whose units span up to twelve decades, and outputs that need them all."""
    rng = np.random.default_rng(seed)
    x = np.float64(rng.integers(-99, 99, (rows, 6)))
    if dependent:
        x[:, 1], x[:, 4] = x[:, 0], x[:, 2] - 2 * x[:, 3]
    y = x @ rng.normal(size=6) + rng.normal(size=rows)
    return np.float32(x * 2.0 ** rng.integers(-20, 20, 6)), np.float32(y)


def assert_fits(x, y, got, wanted, tolerance=1e-4):
    x = np.float64(x)
    assert np.linalg.norm(x @ (np.float64(got) - wanted)) < tolerance * np.linalg.norm(y)
    assert error(got, wanted) < 10 * tolerance


@settings(max_examples=40)
@given(st.integers(0, 999), st.sampled_from([5, 26]), st.booleans())
@example(403, 26, True)
def test_the_answer_fits_and_is_the_smallest_in_any_units(seed, rows, dependent):
    x, y = unlike(seed, rows, dependent)
    wanted = smallest(x, y)
    assert_fits(x, y, linear.solve(x, y), wanted)
    if rows == 26:
        assert_fits(x, y, linear.solve(x, y, ridge=1e-3), smallest(x, y, 1e-3))


@pytest.mark.slow
@pytest.mark.parametrize("rows", [5, 26])
def test_so_do_the_pseudoinverse_and_descent_under_jit(rows):
    @jax.jit
    def answers(x, y):
        descents = linear.solve_gd(x, y), linear.pinv_gd(x)
        return linear.pinv(x), descents

    for seed in range(12):
        x, y = unlike(seed, rows, seed % 2)
        inverse, (weights, descended) = answers(x, y)
        assert weights.converged
        assert descended.converged
        for got in np.float64(inverse) @ y, weights.value, np.float64(descended.value) @ y:
            assert_fits(x, y, got, smallest(x, y), 1e-3)


@pytest.mark.slow
def test_an_optimizer_that_has_learned_only_the_large_column_has_not_converged():
    x = np.float32(np.c_[1e4 * np.cos(K), 1e-4 * np.sin(K)])
    rate = 0.5 / (x[:, 0] ** 2).sum()
    assert not linear.solve_gd(x, x @ [1e-4, 1e4], optimizer=optax.sgd(rate), max_steps=9).converged


@pytest.mark.slow
def test_the_gradient_holds_in_any_units():
    x, y = unlike(0, 26, False)
    sizes = np.abs(x).max(0)
    p = np.linalg.pinv(np.float64(x / sizes))
    w, back = p @ y, p.sum(0)
    wanted = np.outer(y - x / sizes @ w, p @ back) - np.outer(back, w)
    got = jax.grad(lambda x: linear.solve(x, y) @ sizes)(x)
    assert error(got * sizes, wanted) < 1e-4


def test_a_long_sum_does_not_swamp_the_intercept():
    x = np.float32(np.c_[np.ones(50_000), np.arange(50_000)])
    np.testing.assert_allclose(linear.solve(x, x @ np.float32([700, 300])), [700, 300], rtol=2e-3)


@pytest.mark.parametrize(
    ("x", "y"),
    [
        (np.c_[(1990 + K) ** 2, 1990 + K, K**0], (K - 9) ** 2),
        (np.c_[4.1e9 + 900 * K, K**0], 5 + 3 * K),
        (np.int32(np.c_[10**9 + 90 * K, 10**9 + 70 * np.cos(K)]), 9 * K - 7 * np.cos(K)),
        (np.c_[1.7e18 + 6e11 * K, K % 2, 1 - K % 2, K**0, 0 * K], K + 5 * (K % 2)),
    ],
)
def test_host_data_keep_what_lies_beside_a_large_offset(x, y):
    wanted = smallest(x, y)
    least = ((x @ wanted - y) ** 2).sum()
    np.testing.assert_allclose(linear.solve(x, y), wanted, rtol=1e-5, atol=1e-20)
    assert error(np.float64(linear.pinv(x)) @ y, wanted) < 1e-4
    assert error(jax.jit(lambda y: linear.solve(x, y))(np.float32(y)), wanted) < 1e-4
    assert linear.residual(x, y) == pytest.approx(least, rel=1e-4, abs=1e-6)
    assert linear.residual(x, y, wanted) == pytest.approx(least, rel=1e-4, abs=1e-6)
    np.testing.assert_allclose(linear.associate(wanted, x), x @ wanted, atol=1e-4)


@pytest.mark.slow
def test_descent_does_too():
    x, y = np.c_[4.1e9 + 900 * K, K**0, K**0], 5 + 3 * K
    result = linear.solve_gd(x, y)
    assert result.converged
    np.testing.assert_allclose(result.value, smallest(x, y), rtol=1e-4)


def test_an_offset_in_the_outputs_leaves_the_slope():
    assert linear.solve(np.c_[K, K**0], 1e9 + K / 7)[0] == pytest.approx(1 / 7)
    assert linear.hebbian((K - K.mean())[:, None], 1e9 + K).item() == pytest.approx(26 * K.var())


def test_what_float32_cannot_hold_is_refused():
    x = np.c_[1.7e9 + K, K**0]
    with pytest.raises(ValueError, match="no float32 weights"):
        linear.solve(x, np.pi * K)
    with pytest.raises(ValueError, match="Subtract its offset"):
        jax.jit(lambda ridge: linear.solve(x, K, ridge=ridge))(0.1)
    assert np.isnan(linear.solve(np.where(K[:, None] == 3, np.nan, x), K)).all()
