import jax
import numpy as np
import pytest

from jaxassoc import analysis, bits, memory
from tests.memory.oracles import assert_recalls_like_the_loop, random_bits

KEY = jax.random.key(0)


def sparse(patterns, units, on, kept, seed=0):
    """Patterns with `on` bits each, and cues that keep some of those."""
    ranks = np.random.default_rng(seed).random((patterns, units)).argsort(1)
    return ranks < on, ranks < kept


def covariance(x):
    centred = x - x.mean()
    return centred.T @ centred * (1 - np.eye(x.shape[1]))


SMALL, PARTS = sparse(8, 45, 7, 4)
LARGE, CUES = sparse(200, 500, 25, 10)


def test_the_weights_are_the_covariance_of_the_stored_rows_in_any_coding():
    mask = np.arange(8) != 3
    mem = memory.covariance(np.where(mask[:, None], 255 * SMALL, np.nan), mask=mask)
    np.testing.assert_allclose(memory.weights(mem), covariance(SMALL[mask]), atol=1e-5)


@pytest.mark.parametrize(("update", "threshold"), [("sync", 1.3), ("async", None)])
def test_units_fire_above_the_threshold_and_unknown_bits_start_off(update, threshold):
    a, weights = SMALL.mean(), covariance(SMALL)
    if threshold is None:
        midway = 45 * a * (1 - a) * (0.5 - a)
        weights, theta = weights - midway / 2 / (45 * a) * (1 - np.eye(45)), midway / 2
    else:
        theta = threshold
    mem, cues = memory.covariance(SMALL, threshold=threshold), random_bits(12, 45, seed=1)
    cues[:8] = 2 * PARTS - 1
    result = memory.recall(mem, cues, update=update)
    assert_recalls_like_the_loop(result, lambda s: (s > 0) @ weights - theta, cues, update=update)
    on = cues > 0
    energy = -np.einsum("ci,ij,cj->c", on, weights, on) / 2 + theta * on.sum(1)
    np.testing.assert_allclose(memory.energy(mem, cues), energy, atol=1e-3)
    if update == "sync":
        completed = memory.recall(mem, np.ones_like(PARTS), known=PARTS)
        assert_recalls_like_the_loop(
            completed, lambda s: (s > 0) @ weights - theta, np.ones((8, 45)), PARTS
        )


def test_the_most_excited_fire_with_a_count_for_each_cue_and_known_bits_among_them():
    x, cues, k = random_bits(8, 45), random_bits(12, 45, seed=1), np.arange(1, 45, 4)[:, None]
    k, known = np.vstack([k, [45]]), np.arange(45) < 3
    drive = np.where(known, np.inf * cues, cues @ (x.T @ x - 8 * np.eye(45)))
    ranks = np.argsort(np.argsort(-drive, stable=True))
    state, _ = memory.step(memory.hebbian(x), cues, active=k[:, 0], known=known)
    np.testing.assert_array_equal(state, np.where(known, cues, np.where(ranks < k, 1, -1)))


def test_a_traced_count_that_is_impossible_is_invalid():
    ends = jax.vmap(lambda k: memory.recall(memory.covariance(SMALL), PARTS[0], active=k))
    result = ends(np.float32([7, 0, 46, 2.5]))
    assert result.status.tolist() == [memory.Status.FIXED_POINT] + [memory.Status.INVALID] * 3
    np.testing.assert_array_equal(result.state[0] > 0, SMALL[0])


def test_ten_bits_of_25_recall_200_patterns_in_500_units():
    weights, on = covariance(LARGE), CUES
    for _ in range(10):
        on = np.argsort(np.argsort(-(on @ weights))) < 25
    got = np.asarray(memory.recall(memory.covariance(LARGE), CUES, active=25).state) > 0
    assert (got == LARGE).all(1).mean() >= 0.95
    assert (got == on).all(1).mean() >= 0.98  # ties may part the two


def test_random_bits_have_the_activity_asked_for():
    on = np.asarray(bits.random(KEY, (2000, 100), activity=0.05)) > 0
    assert on.mean() == pytest.approx(0.05, abs=0.002)
    assert on.sum(1).var() == pytest.approx(100 * 0.05 * 0.95, rel=0.1)


def test_recalling_nothing_has_no_overlap_though_few_bits_are_wrong():
    def silent(x):
        return memory.from_weights(np.zeros((45, 45)), 1)

    sweep = analysis.capacity(KEY, silent, SMALL, [0.1], trials=2, cues=12)
    got = sweep.overlap[0], sweep.bit_error[0], sweep.activity
    np.testing.assert_allclose(got, [0, 7 / 45, 7 / 45], atol=1e-6)


def test_a_sweep_draws_its_activity_and_erases_its_share_of_the_on_bits():
    def still(x):
        return memory.from_weights(np.eye(45))

    sweep = analysis.capacity(KEY, still, 45, [0.1], activity=2 / 9, erased=0.3, trials=2, cues=12)
    np.testing.assert_allclose([sweep.overlap[0], sweep.bit_error[0]], [0.7, 3 / 45], atol=1e-6)


@pytest.mark.slow
def test_the_covariance_rule_has_a_capacity_and_the_diagnosis_recommends_it():
    settings = {"activity": 0.05, "erased": 0.6, "active": 25, "trials": 2}
    sweep = analysis.capacity(KEY, memory.covariance, 500, [0.2, 3], **settings)
    assert sweep.exact.tolist() == [1, 0]
    diagnosis = analysis.diagnose(memory.hebbian(LARGE), LARGE, cues=CUES)
    assert diagnosis.recommended == "covariance"
    assert "sparseness" in diagnosis.causes
    assert "correlation" not in diagnosis.causes
    assert "active=25" in diagnosis.report
