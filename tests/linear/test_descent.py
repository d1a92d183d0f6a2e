import jax
import numpy as np
import optax
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_breast_cancer

from jaxassoc import linear
from tests.linear.problems import KINDS, error, exact, matrix, tolerance

Y = np.random.default_rng(1).normal(size=(11, 3)).astype(np.float32)
ADAM = optax.adam(0.01)


@settings(max_examples=100)
@given(
    st.sampled_from(KINDS), st.integers(0, 1000), st.sampled_from([1e-25, 1, 1e25]), st.booleans()
)
def test_default_descent_reaches_the_pseudoinverse_at_any_scale(kind, seed, scale, tall):
    x = matrix(kind, seed) * np.float32(scale)
    x = x.T if tall and kind != "tiny row" else x
    result = linear.pinv_gd(x)
    assert result.converged
    assert error(result.value, exact(x)) < 3 * tolerance(x)


def test_each_column_is_solved_at_its_own_scale():
    x, y = matrix("low rank"), Y * np.float32([1e-20, 0, 1e15])
    result = linear.solve_gd(x, y)
    assert result.converged
    np.testing.assert_array_equal(result.value[:, 1], 0)
    for column in 0, 2:
        assert error(result.value[:, column], exact(x) @ y[:, column]) < 1e-5


@pytest.mark.parametrize("kind", ["random", "low rank"])
def test_adam_ends_on_the_least_norm_answer(kind):
    x = matrix(kind)
    result = linear.pinv_gd(x, optimizer=ADAM)
    assert result.converged
    assert error(result.value, exact(x)) < 1e-3


def test_an_optimizer_with_a_line_search_works():
    x = matrix("random")
    assert error(linear.solve_gd(x, Y, optimizer=optax.lbfgs()).value, exact(x) @ Y) < 1e-4


def test_plain_descent_follows_the_gradient_and_needs_a_rate_below_the_limit():
    x = matrix("random")
    limit = 1 / np.linalg.norm(x, 2) ** 2

    @jax.jit
    def run(rate):
        return linear.solve_gd(x, Y, optimizer=optax.sgd(rate), max_steps=400, history=True)

    w, losses = np.zeros((26, 3)), []
    for _ in range(10):
        losses.append(((x @ w - Y) ** 2).sum())
        w -= 0.9 * limit * 2 * x.T @ (x @ w - Y)
    np.testing.assert_allclose(run(0.9 * limit).losses[:10], losses, rtol=1e-4)
    assert run(0.9 * limit).converged
    assert not run(1.1 * limit).converged


def test_the_loss_curve_falls_from_the_norm_of_y_to_the_least_residual():
    x = matrix("low rank")
    result = linear.solve_gd(x, Y, max_steps=30, history=True)
    assert result.losses.shape == (31,)
    assert (np.diff(result.losses) < 1e-5).all()
    ends = (Y**2).sum(), ((x @ exact(x) @ Y - Y) ** 2).sum()
    np.testing.assert_allclose(result.losses[np.array([0, -1])], ends, rtol=1e-5)


def test_descent_stops_where_rounding_hides_the_slope_and_does_not_run_away():
    x, y = load_breast_cancer(return_X_y=True)
    x = np.c_[x, x[:, [3, 5]], y**0]
    x = np.float32(x / 2.0 ** np.frexp(x.max(0))[1])
    result = linear.solve_gd(x, y)
    assert result.converged
    assert error(x @ result.value, x @ exact(x) @ y) < 1e-4


def test_failures_say_so_and_spare_the_rest_of_a_vmap():
    stack = np.stack([matrix("random"), matrix(1e4), matrix("random")])
    stack[2, 0, 0] = np.nan
    result = jax.vmap(lambda x: linear.pinv_gd(x, max_steps=30))(stack)
    assert result.converged.tolist() == [True, False, False]
    assert result.steps[0] < result.steps[1] == 30
    assert np.isnan(result.value[2]).all()


def test_the_gradient_is_that_of_the_exact_answer():
    x = matrix("random")
    gradient = jax.grad(lambda y: linear.solve_gd(x, y).value.sum())(Y[:, 0])
    np.testing.assert_allclose(gradient, exact(x).sum(0), atol=1e-5)
