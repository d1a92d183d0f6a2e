import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

import jaxassoc
from jaxassoc import bits, memory
from tests.linear.problems import exact
from tests.memory.oracles import hebb, random_bits, sgn

PATTERNS, CUES = random_bits(8, 45), random_bits(12, 45, seed=1)
DIGITS = load_digits()
IMAGES = DIGITS.data >= 8


@pytest.mark.parametrize("pairs", [8, 30])
def test_hebb_weights_are_the_sum_of_outer_products(pairs):
    x, y = random_bits(pairs, 45), random_bits(pairs, 20, seed=1)
    for coupling in 0, 0.5, 1:
        mem = memory.hebbian(x, self_coupling=coupling)
        np.testing.assert_array_equal(memory.weights(mem), hebb(x, coupling))
    mem = memory.hebbian(x, y)
    np.testing.assert_array_equal(memory.weights(mem), sum(map(np.outer, x, y)))
    np.testing.assert_array_equal(memory.associate(mem, CUES), sgn(CUES @ x.T @ y))


def test_self_coupling_has_no_effect_with_targets():
    mem = memory.hebbian(PATTERNS, PATTERNS, self_coupling=0.3)
    np.testing.assert_array_equal(memory.weights(mem), hebb(PATTERNS, 1))


def test_hebb_projects_on_the_span_and_orthogonally_for_orthogonal_patterns():
    excitation = np.asarray(memory.excitation(memory.hebbian(PATTERNS, self_coupling=1), CUES))
    np.testing.assert_allclose(excitation @ exact(PATTERNS) @ PATTERNS, excitation, atol=1e-9)
    x = np.array([[1, 1, 1, 1], [1, -1, 1, -1]])
    weights = memory.weights(memory.hebbian(x, self_coupling=1))
    np.testing.assert_allclose(weights, 4 * exact(x) @ x, atol=1e-9)


def test_200_equal_int8_patterns_do_not_overflow():
    weights = memory.weights(memory.hebbian(np.ones((200, 3), np.int8)))
    np.testing.assert_array_equal(weights, 200 * (1 - np.eye(3)))


@pytest.mark.parametrize("split", [4, 26])
def test_pairs_added_later_give_the_same_weights(split):
    x, y = random_bits(30, 45), random_bits(30, 20, seed=1)
    first = memory.hebbian(x[:split], self_coupling=0.5)
    np.testing.assert_array_equal(memory.weights(memory.add(first, x[split:])), hebb(x, 0.5))
    np.testing.assert_array_equal(memory.weights(first), hebb(x[:split], 0.5))
    both = memory.add(memory.hebbian(x[:split], y[:split]), x[split:] > 0, y[split:])
    np.testing.assert_array_equal(memory.weights(both), x.T @ y)


def test_a_small_addition_stays_factored():
    mem = memory.add(memory.hebbian(PATTERNS[:4]), PATTERNS[4:])
    assert isinstance(mem, memory.Factors)
    np.testing.assert_array_equal(memory.excitation(mem, CUES), CUES @ hebb(PATTERNS))


@pytest.mark.parametrize(
    ("pairs", "outputs", "solver"),
    [
        (8, None, "direct"),
        (30, None, "direct"),
        (8, 20, "direct"),
        (60, 20, "direct"),
        (8, None, "descent"),
    ],
)
def test_the_pseudoinverse_rule_equals_the_svd_with_repeats_and_inverses(pairs, outputs, solver):
    x = random_bits(pairs, 45)
    x[1], x[2] = x[0], -x[0]
    y = None if outputs is None else random_bits(pairs, outputs, seed=1)
    for ridge in np.float32([0, 5]):
        mem = memory.pseudoinverse(
            x, y, ridge=jax.numpy.asarray(ridge), self_coupling=1, solver=solver
        )
        expected = exact(x, ridge) @ (x if y is None else y)
        np.testing.assert_allclose(memory.weights(mem), expected, atol=2e-5)
        assert mem.converged is None if solver == "direct" else mem.converged


def test_the_pseudoinverse_keeps_a_little_of_its_diagonal():
    weights = exact(PATTERNS) @ PATTERNS * (1 - 0.85 * np.eye(45))
    got = memory.excitation(memory.pseudoinverse(PATTERNS), CUES)
    np.testing.assert_allclose(got, CUES @ weights, atol=1e-5)


def test_patterns_that_span_all_units_need_a_ridge():
    x = random_bits(12, 6)
    with pytest.raises(ValueError, match=r"span all 6 units.*dense"):
        memory.pseudoinverse(x)
    assert memory.recall(jax.jit(memory.pseudoinverse)(x), x[0]).status == memory.Status.INVALID
    assert memory.pseudoinverse(x, ridge=1).valid
    assert memory.pseudoinverse(np.tile(x[:3], (4, 1))).valid


def test_hebb_keeps_none_of_ten_digits_and_the_pseudoinverse_keeps_all():
    x = IMAGES[:10]
    assert (memory.recall(memory.hebbian(x), x).steps > 0).all()
    assert (memory.recall(memory.pseudoinverse(x), x).steps == 0).all()


@pytest.mark.parametrize("rule", [memory.hebbian, memory.pseudoinverse, memory.dense])
def test_a_mask_equals_leaving_the_patterns_out(rule):
    mask = np.arange(8) % 2 == 1
    masked = rule(np.where(mask[:, None], PATTERNS, np.nan), mask=mask)
    expected = memory.excitation(rule(PATTERNS[mask]), CUES)
    np.testing.assert_allclose(memory.excitation(masked, CUES), expected, atol=1e-5)


def test_a_memory_of_100000_units_is_small():
    x = bits.random(jax.random.key(0), (3, 100_000))
    mem = memory.hebbian(x)
    assert sum(leaf.nbytes for leaf in jax.tree.leaves(mem)) < 2 * x.nbytes
    cue = bits.corrupt(jax.random.key(1), x[1], 40_000)
    np.testing.assert_array_equal(memory.recall(mem, cue).state, x[1])


def test_the_default_classifier_answers_like_the_nearest_pattern():
    x, labels, cues = IMAGES[:300], DIGITS.target[:300], IMAGES[:600]
    distances = (cues[:, None] != x).sum(-1)
    clear = np.diff(np.sort(distances)[:, :2])[:, 0] > 0
    answers = memory.classify(memory.classifier(x, labels), cues)
    np.testing.assert_array_equal(answers[clear], labels[distances.argmin(1)][clear])


def test_a_hebb_classifier_gives_the_label_most_excited():
    labels = np.arange(8) % 3
    mem = memory.classifier(PATTERNS, labels, rule=memory.hebbian)
    evidence = CUES @ PATTERNS.T @ np.eye(3)[labels]
    np.testing.assert_array_equal(memory.classify(mem, CUES), evidence.argmax(1))


@pytest.mark.parametrize(
    "labels",
    [
        list("abcdabcd"),
        np.arange(8) - 3,
        np.arange(8) / 4,
        2**40 + np.arange(8),
        20240101.0 + 200 * np.arange(8),
        [True, False] * 4,
        np.arange(8) / 10,
        [-1, *(2**63 + i for i in range(7))],
        pd.array(2**60 + np.arange(8), "Int64"),
        pd.Categorical(list("abcdabcd")),
        pd.Series(pd.date_range("2020", periods=8, tz="UTC")),
    ],
)
def test_labels_come_back_as_given(labels):
    answers = memory.classify(memory.classifier(PATTERNS, labels), PATTERNS)
    assert answers.tolist() == list(labels)


@pytest.mark.parametrize("kind", ["u8", "M8[ns]", "M8[D]", "m8[s]", "i1"])
def test_labels_keep_their_type_in_a_file_too(kind, tmp_path):
    labels = (np.arange(8) - 3).astype(kind)
    jaxassoc.save(tmp_path / "reader.npz", memory.classifier(PATTERNS, labels))
    answers = memory.classify(jaxassoc.load(tmp_path / "reader.npz"), PATTERNS)
    np.testing.assert_array_equal(np.asarray(answers), labels, strict=True)


def test_fractions_as_labels_round_only_under_jit():
    reader = memory.classifier(PATTERNS, np.arange(8) / 10)
    np.testing.assert_allclose(jax.jit(memory.classify)(reader, PATTERNS), np.arange(8) / 10, 1e-6)


def test_a_classifier_can_be_built_under_vmap_and_marks_bad_cues():
    x, labels = random_bits(2, 4, 45), np.array([[5, 9, 5, 2], [1, 1, 1, 0]])
    cues = x.copy()
    cues[0, 0, 0] = np.nan
    answers = jax.vmap(lambda x, y, c: memory.classify(memory.classifier(x, y), c))(x, labels, cues)
    assert answers.tolist() == [[-(2**31), 9, 5, 2], [1, 1, 1, 0]]
