"""Terms of the memories' equations that symmetric weights and roomy limits would hide."""

import jax
import numpy as np
import pytest
from scipy.optimize import nnls
from scipy.special import expit

from jaxassoc import analysis, memory
from jaxassoc.memory import Status
from tests.memory.oracles import (
    assert_recalls_like_the_loop,
    hebb,
    linear,
    random_bits,
    sgn,
    update_once,
)

PATTERNS, CUES = random_bits(8, 45), random_bits(12, 45, seed=1)
KEY = jax.random.key(0)


def test_the_way_back_has_the_same_diagonal_and_no_thresholds():
    weights, thresholds = hebb(PATTERNS), np.arange(45) % 5 - 2
    for mem, theta in (
        (memory.hebbian(PATTERNS), 0),
        (memory.from_weights(weights, thresholds), thresholds),
    ):
        got = memory.excitation(memory.bidirectional(mem), CUES)
        np.testing.assert_array_equal(got, sgn(CUES @ weights - theta) @ weights.T)


@pytest.mark.parametrize("degree", [2, 3])
def test_a_sweep_over_pairs_reads_the_patterns_and_mixes_the_targets(degree):
    def excite(state):
        return (state @ PATTERNS.T) ** (degree - 1) @ y

    y = random_bits(8, 45, seed=2)
    mem = memory.hebbian(PATTERNS, y) if degree == 2 else memory.dense(PATTERNS, y, degree=3)
    expected = [update_once(excite, cue, "async", np.ones(45, bool)) for cue in CUES]
    np.testing.assert_array_equal(memory.step(mem, CUES, update="async")[0], expected)


def test_the_signal_is_1_except_for_hebb_where_it_counts_the_inputs():
    x, y = random_bits(30, 45), random_bits(30, 20, seed=1)
    got = analysis.margins(memory.hebbian(x, y), x, y)
    np.testing.assert_allclose(got, y * (x @ x.T @ y) / 45, rtol=1e-6)
    got = analysis.margins(memory.margin(PATTERNS), PATTERNS)
    np.testing.assert_allclose(np.mean(np.asarray(got), 0), 1, rtol=1e-4)


def test_one_pair_there_and_back_has_a_margin_of_1_even_from_a_single_input():
    mem = memory.bidirectional(memory.hebbian([[1]], PATTERNS[:1]))
    assert analysis.margins(mem, [[1]]).item() == pytest.approx(1)


def test_the_projection_is_refused_from_full_rank_exactly():
    x = 1 - 2 * np.eye(6, dtype=np.float32)
    with pytest.raises(ValueError, match="span all 6 units"):
        memory.pseudoinverse(x)
    assert memory.pseudoinverse(x[[0, 1, 2, 3, 4, 4]]).valid


def test_margin_learning_reaches_nearly_the_widest_margin_and_claims_no_more():
    def widest(unit):  # the distance from 0 to the hull of the other bits, signed by this one
        points = np.delete(PATTERNS, unit, 1).T * PATTERNS[:, unit]
        shares, _ = nnls(np.vstack([points, np.ones(8)]), np.eye(45)[-1])
        return np.linalg.norm(points @ shares / shares.sum())

    best = float(min(map(widest, range(45))))
    assert memory.margin(PATTERNS, kappa=0.99 * best).converged
    assert not memory.margin(PATTERNS, kappa=1.01 * best).converged


def test_margin_learning_holds_many_more_rows_than_units_if_they_are_separable():
    x = np.tile(PATTERNS, (12, 1))
    assert (x * (x @ np.asarray(memory.weights(memory.margin(x)))) > 0).all()


def test_a_masked_row_does_not_scale_a_polynomial_excitation():
    mask, cues = np.arange(8) % 2 == 1, np.vstack([CUES[1:], -np.ones((1, 45), np.float32)])
    a = cues @ PATTERNS[mask].T
    expected = (a / np.abs(a).max(1, keepdims=True)) ** 2 @ PATTERNS[mask]
    got = memory.excitation(memory.dense(PATTERNS, PATTERNS, degree=3, mask=mask), cues)
    np.testing.assert_allclose(got, expected, atol=1e-5)


def test_known_bits_and_a_limit_on_steps_hold_for_the_slowest_of_many_cues():
    mem, cues = memory.hebbian(PATTERNS), np.tile(PATTERNS, (16, 1))
    known = np.random.default_rng(0).random(cues.shape) < 0.4
    result = memory.recall(mem, cues, known=known, max_steps=3)
    assert_recalls_like_the_loop(result, linear(hebb(PATTERNS)), cues, known, max_steps=3)
    assert (np.asarray(result.status) == Status.MAX_STEPS).any()


def test_a_trajectory_starts_with_zeros_for_unknown_bits():
    known = np.arange(45) < 9
    path = memory.trajectory(memory.hebbian(PATTERNS), CUES, 1, known=known)
    np.testing.assert_array_equal(np.asarray(path.states)[:, 0], CUES * known)


def test_a_return_is_no_cycle_beyond_the_limit_or_in_a_random_order():
    rivals, chase = (memory.from_weights([[0, w], [-1, 0]]) for w in (-1, 1))
    assert memory.recall(rivals, [1, 1], max_steps=1).status == Status.MAX_STEPS
    assert memory.recall(chase, [1, 1], update="async").status == Status.CYCLE
    assert memory.recall(chase, [1, 1], update="async", key=KEY).status == Status.MAX_STEPS


def test_a_warm_step_there_and_back_turns_units_on_with_glaubers_probability():
    y = random_bits(8, 20, seed=2)
    weights, mem = PATTERNS.T @ y, memory.bidirectional(memory.hebbian(PATTERNS, y))
    state, _ = memory.step(mem, np.tile(CUES[0], (4000, 1)), KEY, temperature=1.5)
    h = sgn(CUES[0] @ weights) @ weights.T / 20
    np.testing.assert_allclose((np.asarray(state) > 0).mean(0), expit(2 * h / 1.5), atol=0.04)


def test_a_schedule_runs_in_order_on_the_free_bits_and_only_rest_counts_as_converged():
    mem, known = memory.from_weights(np.zeros((45, 45)), -PATTERNS[0]), np.arange(45) < 4
    cooled, warmed = (
        memory.recall(mem, CUES, update="async", key=KEY, known=known, temperature=schedule)
        for schedule in ([100, 100, 0], [0, 0, 100])
    )
    np.testing.assert_array_equal(cooled.state, np.where(known, CUES, PATTERNS[0]))
    assert np.all(cooled.converged)
    assert not np.any(warmed.converged)
