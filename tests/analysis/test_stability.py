import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

from jaxassoc import analysis, memory
from jaxassoc.analysis import Kind
from tests.memory.oracles import hebb, random_bits, sgn

PATTERNS, TARGETS = random_bits(8, 45), random_bits(8, 20, seed=1)
DIGITS = load_digits().data[:10] >= 8


def test_crosstalk_is_the_sum_over_the_other_pairs():
    expected = [
        sum((PATTERNS[q] @ PATTERNS[p]) * TARGETS[q] for q in range(8) if q != p) for p in range(8)
    ]
    np.testing.assert_array_equal(analysis.crosstalk(PATTERNS > 0, TARGETS), expected)
    assert not analysis.crosstalk([[1, 1], [1, -1]]).any()
    with pytest.raises(ValueError, match="targets has the values"):
        analysis.crosstalk(PATTERNS, TARGETS + np.eye(8, 20))


def test_small_crosstalk_is_sufficient_but_not_necessary():
    x = random_bits(60, 8, 45)
    certain = np.asarray(jax.vmap(analysis.guaranteed)(x))
    crosstalk = x @ x.swapaxes(1, 2) @ x - 45 * x
    np.testing.assert_array_equal(certain, np.abs(crosstalk).max(2) < 45 - 8)
    kept = np.asarray(jax.vmap(lambda x: analysis.stable(memory.hebbian(x), x))(x))
    np.testing.assert_array_equal(kept, [(sgn(p @ hebb(p)) == p).all(1) for p in x])
    assert kept[certain].all()
    assert kept[~certain].any()


def test_margins_are_bits_times_their_excitation():
    mem, weights = memory.hebbian(PATTERNS, TARGETS), PATTERNS.T @ TARGETS
    raw = TARGETS * (PATTERNS @ weights)
    np.testing.assert_allclose(analysis.margins(mem, PATTERNS, TARGETS), raw / 45, rtol=1e-6)
    got = analysis.margins(mem, PATTERNS, TARGETS, normalise=True)
    np.testing.assert_allclose(got, raw / np.linalg.norm(weights, axis=0), rtol=1e-6)
    with pytest.raises(ValueError, match="Give the targets"):
        analysis.margins(mem, PATTERNS)


def test_one_percent_of_stored_bits_flip_at_a_load_of_0_185():
    x = random_bits(185, 1000)
    assert (analysis.margins(memory.hebbian(x), x) < 0).mean() == pytest.approx(0.0096, abs=0.001)


def test_three_orthogonal_patterns_make_a_spurious_mixture_stable():
    *x, mixture = ([c == "+" for c in s] for s in ("++++----", "++--++--", "+-+-+-+-", "+++-+---"))
    mem = memory.hebbian(x)
    assert memory.excitation(mem, mixture).tolist() == [9, 1, 1, -1, 1, -1, -1, -9]
    assert analysis.stable(mem, [mixture, np.logical_not(x[0])]).all()
    name = analysis.identify(x, mixture)
    assert (name.kind, name.distance) == (Kind.SPURIOUS, 2)


def test_states_are_named():
    near = -PATTERNS[5] * np.where(np.arange(45) < 3, -1, 1)
    states = np.stack([PATTERNS[2], -PATTERNS[7], near, np.full(45, np.nan)])
    name = jax.jit(analysis.identify)(PATTERNS, states)
    assert name.kind.tolist() == [Kind.STORED, Kind.INVERSE, Kind.SPURIOUS, Kind.INVALID]
    assert name.pattern.tolist() == [2, 7, 5, -1]
    assert name.inverted.tolist() == [False, True, True, False]
    np.testing.assert_array_equal(name.distance, [0, 0, 3, np.nan])
    np.testing.assert_allclose(analysis.overlaps(PATTERNS), PATTERNS @ PATTERNS.T / 45, rtol=1e-6)


def test_the_diagnosis_blames_correlation_for_the_digits():
    mem = memory.hebbian(DIGITS)
    diagnosis = analysis.diagnose(mem, DIGITS, cues=DIGITS)
    assert diagnosis.causes[0] == "correlation"
    assert diagnosis.alternatives == {"pseudoinverse": 10, "dense": 10}
    for words in "stores 0 of 10", "Use memory.pseudoinverse", "0 are recalled", "spurious":
        assert words in str(diagnosis)
    assert "stores all 10" in str(analysis.diagnose(memory.pseudoinverse(DIGITS), DIGITS))


def test_the_diagnosis_blames_load_for_random_patterns_and_finds_conflicts():
    x = random_bits(60, 45)
    diagnosis = analysis.diagnose(memory.hebbian(x), x)
    assert (diagnosis.causes, diagnosis.recommended) == (("load",), "dense")
    assert analysis.diagnose(memory.from_weights(hebb(x)), x).causes == ("load",)
    x = PATTERNS.copy()
    x[1] = x[0]
    assert "conflict" in analysis.diagnose(memory.hebbian(x, TARGETS), x, TARGETS).causes


def test_the_diagnosis_sees_that_a_crowded_projection_corrects_nothing():
    x, known = load_digits().data[:60] >= 8, np.arange(64) % 4 > 0
    diagnosis = analysis.diagnose(memory.pseudoinverse(x), x, cues=x, known=known)
    assert diagnosis.stable.all()
    assert (diagnosis.causes[0], diagnosis.recommended) == ("span", "dense")
    assert analysis.diagnose(memory.pseudoinverse(x), x).recommended == "dense"


def test_the_diagnosis_names_occlusion_and_the_cues_that_lie_nearer_another_pattern():
    mem, known = memory.dense(DIGITS), np.arange(64) >= 44
    cues = DIGITS & known
    distances = (cues[:, None] != DIGITS).sum(-1)
    failed = (memory.recall(mem, cues).state != np.where(DIGITS, 1, -1)).any(1)
    nearer = failed & (distances.min(1) < distances.diagonal())
    diagnosis = analysis.diagnose(mem, DIGITS, cues=cues)
    assert diagnosis.causes[:2] == ("occlusion", "ambiguity")
    assert f"Ambiguity: {nearer.sum()} of" in diagnosis.report
    assert "occlusion" not in analysis.diagnose(mem, DIGITS, cues=DIGITS ^ ~known).causes


def test_the_diagnosis_lists_the_cues_that_cycle_and_tries_them_one_unit_at_a_time():
    mem, patterns = memory.from_weights([[0, 1], [1, 0]]), [[0, 0], [1, 1]]
    diagnosis = analysis.diagnose(mem, patterns, cues=[[0, 0], [0, 1]])
    assert "never came to rest (median error 1 bits): row 1." in diagnosis.report
    assert 'with update="async", 2 are recalled' in diagnosis.report


def test_the_diagnosis_does_not_take_frozen_states_for_storage():
    diagnosis = analysis.diagnose(memory.from_weights(np.eye(45)), PATTERNS)
    assert (diagnosis.causes[0], diagnosis.recommended) == ("freezing", "dense")
