import jax
import numpy as np
import pytest
from sklearn.datasets import load_digits

from jaxassoc import analysis, memory
from tests.memory.oracles import hebb, random_bits, sgn

KEY = jax.random.key(0)


def test_a_sweep_agrees_with_a_plain_simulation_and_traces_once():
    traces = []

    def rule(patterns, mask):
        traces.append(patterns.shape)
        return memory.hebbian(patterns, mask=mask)

    loads, noise = [0.1, 0.2, 0.4], [0, 0.2]
    sweep = analysis.capacity(KEY, rule, 100, loads, noise=noise, trials=60, max_steps=1)
    assert len(traces) == 1
    for i, load in enumerate(loads):
        x = random_bits(300, round(100 * load), 100, seed=i)
        for j, share in enumerate(noise):
            cues = x * np.where(np.arange(100) < 100 * share, -1, 1)
            right = np.array([sgn(c @ hebb(p)) == p for c, p in zip(cues, x, strict=True)])
            assert (
                abs(sweep.bit_error[i, j] - 1 + right.mean())
                < 2.5 * sweep.overlap_error[i, j] + 1e-4
            )
            assert abs(sweep.exact[i, j] - right.all(2).mean()) < 5 * sweep.exact_error[i, j] + 0.01
    assert (sweep.overlap_error < 0.01).all()


def test_a_rule_of_ones_own_needs_no_mask():
    def clipped(x):
        return memory.from_weights(jax.numpy.sign(memory.weights(memory.hebbian(x))))

    sweep = analysis.capacity(KEY, clipped, 100, [0.03, 0.4], trials=3, cues=4)
    assert sweep.exact.tolist() == [1, 0]
    with pytest.raises(ValueError, match="what rule returned"):
        analysis.capacity(KEY, lambda x: x.T @ x, 10, [0.1])


def test_correlated_patterns_have_the_overlap_asked_for():
    def first(x):  # every cue ends on the first pattern
        return memory.from_weights(np.zeros((400, 400)), -x[0])

    sweep = analysis.capacity(KEY, first, 400, [0.02], correlation=0.3, cues=8)
    assert sweep.overlap[0] == pytest.approx((1 + 7 * 0.3) / 8, abs=0.02)


def test_given_patterns_are_drawn_from_the_pool():
    digits = load_digits().data[:100] >= 8
    sweep = analysis.capacity(KEY, memory.hebbian, digits, [1 / 64, 0.2], trials=4, cues=4)
    assert sweep.exact.tolist() == [1, 0]
    with pytest.raises(ValueError, match="128 patterns, but source has 100"):
        analysis.capacity(KEY, memory.hebbian, digits, [2])


def test_a_load_that_the_rule_refuses_recalls_nothing():
    sweep = analysis.capacity(KEY, memory.pseudoinverse, 20, [0.25, 2], trials=3, cues=4)
    assert sweep.exact.tolist() == [1, 0]
    assert sweep.overlap.tolist() == pytest.approx([1, 0])
    assert sweep.refused.tolist() == [0, 1]


def test_a_rule_may_be_numpy_and_is_read_afresh_on_each_call():
    def in_numpy(x):
        return memory.from_weights(sign * hebb(np.asarray(x)))

    def in_jax(x):
        return memory.from_weights(sign * hebb(x))

    def sweep(rule):
        return analysis.capacity(KEY, rule, 45, [0.05], trials=2, cues=12, max_steps=1).overlap

    for sign in 1, -1:
        assert sweep(in_numpy) == sweep(in_jax) == pytest.approx(sign)
    sign = np.nan
    with pytest.raises(ValueError, match="no valid memory"):
        sweep(in_numpy)
