import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxassoc import linear
from tests.linear.problems import KINDS, error, exact, matrix, tolerance

Y = np.random.default_rng(1).normal(size=(11, 3)).astype(np.float32)


def test_worked_pseudoinverses():
    np.testing.assert_allclose(25 * linear.pinv([[1, 2], [2, 4]]), [[1, 2], [2, 4]], atol=1e-5)
    got = 3 * linear.pinv([[1, 0], [0, 1], [1, 1]])
    np.testing.assert_allclose(got, [[2, -1, 1], [-1, 2, 1]], atol=1e-5)


@settings(max_examples=150)
@given(
    st.sampled_from([*KINDS, 1e5]),
    st.integers(0, 1000),
    st.sampled_from([1e-25, 1e-12, 1e-9, 1, 1e9, 1e18, 1e25]),
    st.booleans(),
)
def test_pinv_equals_a_float64_svd_for_any_rank_and_scale(kind, seed, scale, tall):
    x = matrix(kind, seed) * np.float32(scale)
    x = x.T if tall and kind != "tiny row" else x
    assert error(linear.pinv(x), exact(x)) < tolerance(x)


@pytest.mark.parametrize("shape", [(1, 5), (77, 150)])
def test_pinv_at_sizes_with_one_and_three_levels_of_blocks(shape):
    for kind in "random", 1e3:
        x = matrix(kind, shape=shape)
        assert error(linear.pinv(x), exact(x)) < tolerance(x)


def test_the_pseudoinverse_of_zero_is_zero():
    np.testing.assert_array_equal(linear.pinv(0 * matrix("random")), 0)


@pytest.mark.parametrize("rtol", [0.5, 0.03, 1e-5])
def test_rtol_sets_the_cutoff(rtol):
    for x in matrix("random"), matrix(1e2):
        assert error(linear.pinv(x, rtol=rtol), exact(x, rtol=rtol)) < 1e-4
        assert error(linear.solve(x, Y, ridge=9, rtol=rtol), exact(x, 9, rtol) @ Y) < 1e-4


def test_each_matrix_of_a_vmap_is_as_if_alone():
    stack = np.stack([matrix(kind) for kind in [*KINDS, "random", "random"]])
    stack[-1, 0, 0], stack[-2, 1, 1] = np.nan, np.inf
    got = jax.vmap(linear.pinv)(stack)
    assert np.isnan(got[-2:]).all()
    for x, p in zip(stack[:-2], got, strict=False):
        assert error(p, exact(x)) < tolerance(x)


@pytest.mark.parametrize("kind", ["random", "repeated rows", "low rank", "zero row", 1e4])
def test_ridge_equals_the_filtered_svd_and_tends_to_the_pseudoinverse(kind):
    x = matrix(kind)
    for ridge in 10, 1e-2, 1e-6, 1e-12:
        assert error(linear.solve(x, Y, ridge=ridge), exact(x, ridge) @ Y) < 3 * tolerance(x)
    assert error(linear.solve(x, Y, ridge=1e-14), exact(x) @ Y) < 3 * tolerance(x)


def test_least_squares_meets_the_normal_equations_and_the_trace_formula():
    x = matrix("low rank")
    w = np.asarray(linear.solve(x, Y))
    np.testing.assert_allclose(x.T @ x @ w, x.T @ Y, atol=1e-4)
    least = np.trace(Y.T @ (np.eye(11) - x @ exact(x)) @ Y)
    np.testing.assert_allclose(linear.residual(x, Y), least, rtol=1e-5)
    np.testing.assert_allclose(linear.residual(x, Y, 0 * w), (Y**2).sum(), rtol=1e-5)


def test_each_penrose_residual_measures_its_own_condition():
    x, p = matrix("low rank"), matrix("random", 1).T
    wanted = [(x @ p @ x, x), (p @ x @ p, p), ((x @ p).T, x @ p), ((p @ x).T, p @ x)]
    np.testing.assert_allclose(linear.penrose(x, p), [error(*w) for w in wanted], rtol=1e-4)
    assert linear.penrose(x, linear.pinv(x)).max() < 1e-5


def test_hebb_recalls_orthogonal_real_pairs():
    x = 2 * np.linalg.svd(matrix("random"), full_matrices=False)[2]
    np.testing.assert_allclose(linear.associate(linear.hebbian(x, Y, rate=0.25), x), Y, atol=1e-5)


@pytest.mark.usefixtures("x64")
@pytest.mark.parametrize("tall", [False, True])
def test_derivatives_equal_finite_differences_in_both_modes(tall):
    rng = np.random.default_rng(0)
    rows, columns = (6, 4) if tall else (4, 6)
    y, dy = rng.normal(size=(2, rows))
    probe = rng.normal(size=columns)

    def loss(left, right, y, ridge):
        return linear.solve(left @ right, y, ridge=ridge) @ probe

    forward, value = jax.jit(lambda a, da: jax.jvp(loss, a, da)[1]), jax.jit(loss)
    backward = jax.jit(jax.grad(loss, (0, 1, 2, 3)))
    for rank, ridge in (4, 0.0), (2, 0.0), (4, 0.3), (2, 0.3), (0, 0.3):
        left, dleft = rng.normal(size=(2, rows, 4))
        right, dright = rng.normal(size=(2, 4, columns))
        left[:, rank:] = 0
        if ridge == 0:  # the pseudoinverse is smooth only while the rank stays the same
            dleft[:, rank:] = 0
        args, moves = (left, right, y, ridge), (dleft, dright, dy, ridge)
        ahead, behind = (
            [a + h * d for a, d in zip(args, moves, strict=True)] for h in (1e-6, -1e-6)
        )
        slope = (value(*ahead) - value(*behind)) / 2e-6
        np.testing.assert_allclose(forward(args, moves), slope, rtol=1e-5)
        reverse = sum(np.sum(g * d) for g, d in zip(backward(*args), moves, strict=True))
        np.testing.assert_allclose(reverse, slope, rtol=1e-5)


def test_the_gradient_is_right_at_repeated_singular_values():
    gradient = jax.grad(lambda x: jnp.trace(linear.pinv(x)))(2 * jnp.eye(2))
    np.testing.assert_allclose(gradient, -np.eye(2) / 4, atol=1e-6)


@pytest.mark.parametrize("scale", [1e-25, 1e25])
def test_the_gradient_holds_at_any_scale(scale):
    x, y = np.array([[2.0, 1], [0, 1]]), np.array([1.0, 3])
    expected = -np.outer(np.linalg.solve(x.T, np.ones(2)), np.linalg.solve(x, y))
    gradient = jax.grad(lambda x: linear.solve(x, scale * y).sum())(scale * x)
    np.testing.assert_allclose(scale * gradient, expected, rtol=1e-4)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: linear.pinv(np.ones((2, 3, 4))), r"x has shape \(2, 3, 4\).*vmap"),
        (lambda: linear.pinv(np.ones((0, 3))), "at least one row"),
        (lambda: linear.solve(np.eye(3), np.ones(4)), r"y has shape \(4,\)"),
        (lambda: linear.solve(np.eye(3), np.ones(3), ridge=-1), "ridge is -1"),
        (lambda: linear.solve(np.eye(3), np.ones(3), ridge=[1, 2]), "one number"),
        (lambda: linear.penrose(np.ones((2, 3)), np.ones((2, 3))), "p has shape"),
        (lambda: linear.associate(np.eye(3), np.ones(4)), "x has shape"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
