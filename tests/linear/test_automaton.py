import jax
import numpy as np
import pytest

from jaxassoc import linear
from jaxassoc.linear import Outcome


def rotation(angle):
    return [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]


def test_the_trajectory_is_the_normalised_power_iteration():
    result = linear.automaton(np.diag([2.0, 1.0]), [0.1, 3.0])
    path = np.stack([0.1 * 2.0 ** np.arange(20), np.full(20, 3)], 1)
    unit = path / np.linalg.norm(path, axis=1, keepdims=True)
    np.testing.assert_allclose(result.trajectory[:20], unit, atol=1e-6)
    np.testing.assert_allclose(result.direction, [1, 0], atol=1e-6)


@pytest.mark.parametrize(
    ("weights", "outcome", "period", "eigenvalue"),
    [
        (np.diag([2, 1]), Outcome.SETTLED, 0, 2),
        (np.diag([-2e30, 1e30]), Outcome.SETTLED, 0, -2e30),
        (np.diag([2e-30, 1e-30]), Outcome.SETTLED, 0, 2e-30),
        ([[0, 1], [0, 0]], Outcome.SETTLED, 0, 0),
        (rotation(np.pi / 2), Outcome.CYCLE, 4, None),
        (rotation(2 * np.pi / 7), Outcome.CYCLE, 7, None),
        (np.diag([1, -1]), Outcome.CYCLE, 2, None),
        (np.diag([1, 0.9999]), Outcome.NEITHER, 0, None),
        (rotation(1), Outcome.NEITHER, 0, None),
        (np.diag([1, -0.999]), Outcome.NEITHER, 0, None),
        ([[1, np.nan], [0, 1]], Outcome.NEITHER, 0, np.nan),
    ],
)
def test_outcomes(weights, outcome, period, eigenvalue):
    result = linear.automaton(np.float32(weights), [0.1, 3.0][:: 1 if period else -1])
    assert (result.outcome, result.period) == (outcome, period)
    assert result.converged == (outcome == Outcome.SETTLED)
    if eigenvalue is not None:
        np.testing.assert_allclose(result.eigenvalue, eigenvalue, rtol=1e-5)


def test_the_outcome_prints_by_name():
    assert "outcome=CYCLE" in repr(linear.automaton(np.float32(rotation(np.pi / 2)), [0.1, 3.0]))


def test_the_derivative_at_an_eigenvector_has_all_its_steps():
    def turn(w):
        return linear.automaton(np.diag([1, 0.98]) + w * np.eye(2, k=1), [1, 0]).direction[1]

    assert jax.jacfwd(turn)(0.0) == pytest.approx(1 / 0.02, rel=1e-3)


def test_every_start_finds_the_dominant_left_eigenvector_and_its_derivative():
    rng = np.random.default_rng(0)
    weights, starts = rng.random((5, 5)), rng.normal(size=(2, 3, 5))
    (values, left), (others, right) = np.linalg.eig(weights.T), np.linalg.eig(weights)
    left, right = left[:, values.real.argmax()].real, right[:, others.real.argmax()].real
    np.testing.assert_allclose(np.abs(linear.automaton(weights, starts).direction @ left), 1, 1e-5)
    gradient = jax.grad(lambda w: linear.automaton(w, starts[0, 0], steps=50).eigenvalue)(weights)
    np.testing.assert_allclose(gradient, np.outer(left, right) / (left @ right), atol=1e-5)


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="square"):
        linear.automaton(np.ones((2, 3)), [1, 1])
    with pytest.raises(ValueError, match="zero vector"):
        linear.automaton(np.eye(2), [0, 0])
    with pytest.raises(ValueError, match="start reaches 1e-60"):
        linear.automaton(np.eye(2), [1e-60, 0])
