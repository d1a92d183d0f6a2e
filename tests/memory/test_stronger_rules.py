import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

from jaxassoc import bits, memory
from tests.memory.oracles import assert_recalls_like_the_loop, energy_gap, hebb, random_bits, sgn

PATTERNS, CUES = random_bits(8, 45), random_bits(12, 45, seed=1)
KEY = jax.random.key(0)


def storkey(patterns):
    n = patterns.shape[1]
    w = np.zeros((n, n))
    for x in patterns:
        h = np.array(
            [[w[i] @ x - w[i, i] * x[i] - w[i, j] * x[j] for j in range(n)] for i in range(n)]
        )
        w = w + (np.outer(x, x) - x[:, None] * h.T - h * x) / n
        np.fill_diagonal(w, 0)
    return w


def test_storkey_on_the_worked_example():
    weights = memory.weights(memory.storkey([[1, 1, -1, -1], [1, -1, 1, -1]]))
    np.testing.assert_allclose(weights, -0.75 * np.eye(4)[::-1], atol=1e-6)


@pytest.mark.parametrize(("first", "total"), [(4, 8), (8, 20), (70, 71), (70, 73)])
def test_storkey_follows_its_equation_and_can_be_added_to(first, total):
    x = random_bits(total, 45)
    mem = memory.add(memory.storkey(x[:first]), x[first:])
    assert isinstance(mem, memory.Factors if total == 8 else memory.Matrix)
    np.testing.assert_allclose(memory.excitation(mem, CUES), CUES @ storkey(x), atol=1e-4)


def test_margin_learning_holds_a_load_of_one_and_a_half():
    x = random_bits(225, 150)
    mem = memory.margin(x)
    weights = np.asarray(memory.weights(mem))
    assert mem.converged
    assert (np.diag(weights) == 0).all()
    assert (x * (x @ weights) > 0).all()


@pytest.mark.parametrize(("kappa", "reached"), [(0.0, True), (1.2, True), (3.0, False)])
def test_margin_learning_says_whether_it_reached_kappa(kappa, reached):
    mem = memory.margin(PATTERNS, kappa=kappa)
    weights = np.asarray(memory.weights(mem))
    least = (PATTERNS * (PATTERNS @ weights) / np.linalg.norm(weights, axis=0)).min()
    assert mem.converged == reached == (least > kappa)


def test_margin_learning_admits_that_patterns_one_bit_apart_cannot_both_hold():
    x = PATTERNS.copy()
    x[1] = x[0]
    x[1, 0] *= -1
    mem = memory.margin(x)
    assert not mem.converged
    np.testing.assert_array_equal(memory.associate(mem, x[2:]), x[2:])


@pytest.mark.parametrize("degree", [None, 2, 3, 12])
def test_the_dense_excitation_compares_sharpens_and_mixes(degree):
    a = np.float64(CUES @ PATTERNS.T)
    if degree is None:
        mem = memory.dense(PATTERNS, beta=0.3)
        shares = np.exp(0.3 * a) / np.exp(0.3 * a).sum(1, keepdims=True)
        energy = -np.log(np.exp(0.3 * a).sum(1)) / 0.3
    else:
        mem = memory.dense(PATTERNS, PATTERNS, degree=degree)
        shares = (a / np.abs(a).max(1, keepdims=True)) ** (degree - 1)
        energy = -45 / degree * ((a / 45) ** degree).sum(1)
    np.testing.assert_allclose(memory.excitation(mem, CUES), shares @ PATTERNS, atol=1e-5)
    np.testing.assert_allclose(memory.energy(mem, CUES), energy, rtol=1e-4)
    with pytest.raises(ValueError, match="no weight matrix"):
        memory.weights(mem)


@pytest.mark.parametrize(("update", "degree"), [("sync", 3), ("async", 4)])
def test_under_a_power_each_unit_takes_the_state_of_lower_energy(update, degree):
    known = np.arange(45) < 9
    result = memory.recall(memory.dense(PATTERNS, degree=degree), CUES, update=update, known=known)
    assert_recalls_like_the_loop(result, energy_gap(PATTERNS, degree), CUES, known, update=update)


@pytest.mark.parametrize("degree", [2, 301])
def test_the_lowest_and_highest_degrees_give_the_exact_signs(degree):
    cues, mask = np.vstack([CUES[:8], PATTERNS[:4]]), np.arange(8) != 5
    gaps = np.array([energy_gap(PATTERNS[mask], degree)(cue) for cue in cues])
    clear = 10**5 * abs(gaps) >= abs(gaps).max(1, keepdims=True) * (degree > 2)
    clear[8:] = True
    got = np.asarray(memory.associate(memory.dense(PATTERNS, degree=degree, mask=mask), cues))
    np.testing.assert_array_equal(got[clear], sgn(gaps)[clear])
    if degree == 2:
        np.testing.assert_array_equal(got, sgn(cues @ hebb(PATTERNS[mask])))


def test_dense_recall_and_classification_work_in_blocks():
    x = jax.ShapeDtypeStruct((20_000, 64), bool)

    def job(x):
        reader = memory.Classifier(memory.dense(x, x[:, :3]), np.arange(3), None)
        return memory.recall(memory.dense(x), x), memory.classify(reader, x)

    assert jax.jit(job).lower(x).compile().memory_analysis().temp_size_in_bytes < 2**31


def test_blocks_of_cues_change_no_result(monkeypatch):
    monkeypatch.setattr(memory._rules.dense, "MOST_SCORES", (1, 1))
    cues = random_bits(19, 45, seed=3)
    result = memory.recall(memory.dense(PATTERNS, degree=3), cues)
    assert_recalls_like_the_loop(result, energy_gap(PATTERNS, 3), cues)


@pytest.mark.parametrize("beta", [None, 0.3])
def test_a_dense_memory_is_added_to_as_if_stored_at_once(beta):
    mem = memory.add(memory.dense(PATTERNS[:4], beta=beta), PATTERNS[4:] > 0)
    shares = np.exp((beta or 1 + np.log(8) / 2) * np.float64(CUES @ PATTERNS.T))
    expected = shares @ PATTERNS / shares.sum(1, keepdims=True)
    np.testing.assert_allclose(memory.excitation(mem, CUES), expected, atol=1e-5)


@pytest.mark.parametrize("rule", [memory.hebbian, memory.storkey, memory.dense])
def test_patterns_added_one_by_one_seldom_change_the_shape(rule):
    x, shapes = random_bits(20, 120), set()
    mem = rule(x[:16])
    for row in x[16:]:
        mem = memory.add(mem, [row])
        shapes.add(str(jax.tree.map(np.shape, jax.tree.leaves(mem))))
    assert len(shapes) == 1
    got, expected = (memory.excitation(m, x) for m in (mem, rule(x)))
    np.testing.assert_allclose(got, expected, atol=1e-4)


@pytest.mark.parametrize("degree", [None, 500])
def test_a_dense_memory_of_10000_units_does_not_overflow(degree):
    x = random_bits(5, 10_000)
    mem = memory.dense(x, degree=degree)
    np.testing.assert_array_equal(memory.recall(mem, bits.corrupt(KEY, x, 4000)).state, x)
    assert np.isfinite(memory.energy(mem, x)).all()


@pytest.mark.parametrize("beta", [0.05, 0.3, 3.0])
def test_a_dense_output_is_the_sign_of_the_mix_whether_or_not_one_pattern_dominates(beta):
    mem = memory.dense(PATTERNS, beta=beta)
    for cue in [*CUES, *PATTERNS]:
        mix = np.exp(beta * (PATTERNS @ cue).astype(float)) @ PATTERNS
        clear = np.abs(mix) > 1e-4 * np.abs(mix).max()
        np.testing.assert_array_equal(memory.associate(mem, cue)[clear], np.sign(mix[clear]))


def test_a_dense_memory_holds_every_digit_and_a_pattern_among_all_its_neighbours():
    x = bits.bipolar(load_digits().data >= 8)
    np.testing.assert_array_equal(memory.associate(memory.dense(x), x), x)
    crowd = np.vstack([np.ones(64), *[1 - 2 * np.eye(64)[0]] * 1796])
    np.testing.assert_array_equal(memory.associate(memory.dense(crowd), crowd), crowd)


@pytest.mark.parametrize("rule", [memory.storkey, memory.margin])
def test_a_mask_equals_leaving_the_patterns_out(rule):
    mask = np.arange(8) % 2 == 1
    masked = memory.excitation(rule(PATTERNS, mask=mask), CUES)
    np.testing.assert_allclose(masked, memory.excitation(rule(PATTERNS[mask]), CUES), atol=1e-3)


@pytest.mark.parametrize("rule", [memory.hebbian, memory.pseudoinverse, memory.dense])
def test_a_sequence_replays_in_order_from_a_damaged_start(rule):
    x = random_bits(5, 120)
    cue = bits.corrupt(KEY, x[3], 10)
    played = memory.replay(memory.sequence(x, rule=rule), cue, 4)
    np.testing.assert_array_equal(played, x[[4, 0, 1, 2]])
    played = memory.replay(memory.sequence(x, rule=rule, cyclic=False), x[1], 4)
    np.testing.assert_array_equal(played, x[[2, 3, 4, 4]])


@pytest.mark.parametrize("outputs", [6, 20])
def test_bidirectional_recall_alternates_until_both_sides_settle(outputs):
    y = random_bits(8, outputs, seed=2)
    mem, weights = memory.hebbian(PATTERNS, y), PATTERNS.T @ y
    for side, w, cues in ("patterns", weights, CUES), ("targets", weights.T, CUES[:, :outputs]):
        near = cues
        for _ in range(30):
            near = sgn(sgn(near @ w) @ w.T)
        pair = memory.recall_pair(mem, cues, side=side)
        got = pair[:2] if side == "patterns" else pair[1::-1]
        assert pair.converged.all()
        np.testing.assert_array_equal(got[0], near)
        np.testing.assert_array_equal(got[1], sgn(near @ w))


def test_a_dense_memory_runs_backward():
    y = random_bits(8, 20, seed=2)
    pair = memory.recall_pair(memory.dense(PATTERNS, y), bits.corrupt(KEY, y, 1), side="targets")
    np.testing.assert_array_equal(pair.pattern, PATTERNS)


def test_glauber_updates_sample_the_boltzmann_distribution():
    x = np.float32([[1, 1, 1], [1, 1, -1], [1, -1, 1]])
    ends = memory.recall(
        memory.hebbian(x),
        np.ones((20_000, 3)),
        update="async",
        key=KEY,
        temperature=0.9,
        max_steps=30,
    ).state
    states, counts = np.unique(ends, axis=0, return_counts=True)
    odds = np.exp(np.einsum("si,ij,sj->s", states, hebb(x) / 3, states) / 2 / 0.9)
    np.testing.assert_allclose(counts / 20_000, odds / odds.sum(), atol=0.01)


@pytest.mark.parametrize(("temperature", "overlap"), [(0.5, 0.9575), (1.6, 0)])
def test_the_overlap_at_a_temperature(temperature, overlap):
    x = random_bits(2, 1000)
    cues = np.tile(x[0], (40, 1))
    end = memory.recall(
        memory.hebbian(x), cues, update="sync", key=KEY, temperature=temperature, max_steps=30
    )
    assert (end.state @ x[0]).mean() / 1000 == pytest.approx(
        overlap, abs=0.02 if overlap == 0 else 0.005
    )


def test_cooling_escapes_a_mixture_state_and_holds_known_bits():
    x = random_bits(3, 200)
    mem, known = memory.hebbian(x), np.arange(200) < 4
    cues = np.tile(sgn(x.sum(0)), (10, 1))
    assert (memory.recall(mem, cues).steps == 0).all()
    schedule = [0.7] * 150 + [0] * 5
    end = memory.recall(mem, cues, update="async", key=KEY, temperature=schedule, known=known)
    assert end.converged.all()
    assert (np.abs(end.state @ x.T).max(1) >= 192).all()
    np.testing.assert_array_equal(end.state[:, :4], cues[:, :4])
    with pytest.raises(ValueError, match="key is None"):
        memory.recall(mem, cues, temperature=1)


def test_annealing_lowers_the_energy_by_default():
    edges = np.triu(random_bits(45, 45) > 0, 1)
    mem = memory.from_weights(-1.0 * (edges | edges.T))
    ends = memory.recall(mem, CUES, key=KEY, temperature=np.r_[np.geomspace(4, 0.25, 50), 0, 0, 0])
    assert memory.energy(mem, ends.state).max() < memory.energy(mem, CUES).min()


def test_a_warm_sequence_still_moves_all_its_units_at_once():
    x = random_bits(5, 120)
    path = memory.trajectory(memory.sequence(x), x[0], key=KEY, temperature=[0.05] * 3)
    np.testing.assert_array_equal(path.states, x[:4])
