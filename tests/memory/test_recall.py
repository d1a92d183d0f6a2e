import dataclasses
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxassoc import bits, memory
from jaxassoc.memory import Status
from tests.memory import oracles
from tests.memory.oracles import assert_recalls_like_the_loop, hebb, linear, random_bits

UPDATES = pytest.mark.parametrize("update", ["sync", "async"])
KEY = jax.random.key(0)
PATTERNS, CUES = random_bits(8, 45), random_bits(12, 45, seed=1)


@UPDATES
@pytest.mark.parametrize(
    ("units", "pairs", "cues"), [(1, 2, 3), (64, 10, 5), (67, 14, 130), (33, 18, 5)]
)
@given(seed=st.integers(0, 1000), self_coupling=st.sampled_from([0.0, 0.5, 1.0]))
def test_hebb_recall_equals_the_plain_loop_ties_included(
    update, units, pairs, cues, seed, self_coupling
):
    x, s = random_bits(pairs, units, seed=seed), random_bits(cues, units, seed=seed + 1)
    result = memory.recall(memory.hebbian(x, self_coupling=self_coupling), s, update=update)
    assert_recalls_like_the_loop(result, linear(hebb(x, self_coupling)), s, update=update)


@UPDATES
@pytest.mark.parametrize("max_steps", [0, 2])
def test_max_steps_bounds_the_run_and_the_last_step_may_converge(update, max_steps):
    cues = np.vstack([PATTERNS, CUES])
    result = memory.recall(memory.hebbian(PATTERNS), cues, update=update, max_steps=max_steps)
    assert_recalls_like_the_loop(
        result, linear(hebb(PATTERNS)), cues, update=update, max_steps=max_steps
    )
    assert (result.converged & (result.steps == max_steps)).any()
    assert not result.converged.all()


@UPDATES
def test_asymmetric_weights_with_thresholds_are_read_by_column(update):
    rng = np.random.default_rng(0)
    weights, thresholds = hebb(PATTERNS) + rng.integers(-3, 4, (45, 45)), rng.integers(-9, 9, 45)
    result = memory.recall(memory.from_weights(weights, thresholds), CUES, update=update)
    assert_recalls_like_the_loop(result, linear(weights, thresholds), CUES, update=update)


@pytest.mark.parametrize("units", [3, 41])
@UPDATES
def test_an_excitation_of_exactly_zero_turns_a_unit_on(units, update):
    patterns, cue = np.ones((2, units)), np.ones(units)
    patterns[1, 1:] = cue[0] = -1
    mem = memory.hebbian(patterns)
    assert isinstance(mem, memory.Matrix if units == 3 else memory.Factors)
    assert memory.excitation(mem, cue)[0] == 0
    np.testing.assert_array_equal(memory.recall(mem, cue, update=update).state, 1)


def test_two_rival_units_cycle_together_and_settle_in_turn():
    mem = memory.from_weights([[0, -1], [-1, 0]])
    together, in_turn = memory.recall(mem, [1, 1]), memory.recall(mem, [1, 1], update="async")
    assert (together.status, together.steps, together.converged) == (Status.CYCLE, 2, False)
    assert (in_turn.state.tolist(), in_turn.steps, in_turn.converged) == ([-1, 1], 1, True)
    longer = memory.recall(memory.from_weights([[0, 1], [-1, 0]]), [1, 1])
    assert (longer.status, longer.steps) == (Status.MAX_STEPS, 100)


@UPDATES
def test_known_bits_are_held_and_the_others_start_neutral(update):
    cues = np.vstack([PATTERNS, CUES] * 2)
    known = np.random.default_rng(0).random(cues.shape) < 0.5
    known[0], known[1] = True, False
    junk = np.where(known, cues, np.resize([np.nan, 7, 0], cues.shape))
    result = memory.recall(memory.hebbian(PATTERNS), junk, update=update, known=known)
    assert_recalls_like_the_loop(result, linear(hebb(PATTERNS)), cues, known, update=update)


def test_filling_in_counts_as_a_step_even_where_the_cue_was_right():
    result = memory.recall(memory.hebbian(PATTERNS[:2]), PATTERNS[:2], known=np.arange(45) < 23)
    assert result.steps.tolist() == [1, 1]


def test_half_a_pattern_is_completed():
    known = np.where(np.arange(45) < 23, 1, -1)
    result = memory.recall(memory.hebbian(PATTERNS[:2]), PATTERNS[:2] * known, known=known)
    np.testing.assert_array_equal(result.state, PATTERNS[:2])


@pytest.mark.parametrize("pairs", [8, 30])
def test_a_key_gives_each_sweep_its_own_order_shared_by_the_cues(pairs):
    patterns = random_bits(pairs, 45)
    mem, expected = memory.hebbian(patterns), [CUES]
    for turn in range(3):
        order = jax.random.permutation(jax.random.split(jax.random.fold_in(KEY, turn))[0], 45)
        sweep = partial(oracles.update_once, linear(hebb(patterns)), order=np.asarray(order))
        expected.append([sweep(s, "async", np.ones(45, bool)) for s in expected[-1]])
    path = memory.trajectory(mem, CUES, 3, update="async", key=KEY)
    np.testing.assert_array_equal(path.states, np.swapaxes(expected, 0, 1))
    result = memory.recall(mem, CUES, update="async", key=KEY, max_steps=3)
    np.testing.assert_array_equal(result.state, expected[-1])


def test_the_energy_follows_its_formula_and_never_rises_asynchronously():
    weights, thresholds = hebb(PATTERNS), np.arange(45) % 5 - 2
    mem = memory.from_weights(weights, thresholds)
    formula = -np.einsum("ci,ij,cj->c", CUES, weights, CUES) / 2
    np.testing.assert_array_equal(memory.energy(memory.hebbian(PATTERNS), CUES), formula)
    energies = memory.trajectory(mem, CUES, update="async").energies
    np.testing.assert_array_equal(energies[:, 0], formula + CUES @ thresholds)
    assert (np.diff(energies) <= 0).all()
    assert (energies[:, -1] < energies[:, 0]).all()


@pytest.mark.parametrize("key", [None, jax.random.key(1, impl="rbg")])
def test_single_flips_are_recorded_in_their_order_and_each_lowers_the_energy(key):
    weights, mem = hebb(PATTERNS), memory.hebbian(PATTERNS)
    path = memory.trajectory(mem, CUES, 3, key=key, flips=True)
    states = np.asarray(path.states)
    assert (np.diff(states, axis=1) != 0).sum(-1).max() == 1
    np.testing.assert_array_equal(path.energies, -((states @ weights) * states).sum(-1) / 2)
    assert (np.diff(path.energies) <= 0).all()
    end = memory.recall(mem, CUES, update="async", key=key, max_steps=3)
    np.testing.assert_array_equal(states[:, -1], end.state)
    if key is None:
        expected = [CUES[0]]
        for unit in list(range(45)) * 3:
            new = oracles.update_once(linear(weights), expected[-1], "async", np.arange(45) == unit)
            expected += [new] * bool((new != expected[-1]).any())
        np.testing.assert_array_equal(states[0, : len(expected)], expected)


@given(
    off=st.sampled_from([0, -1, -1e-30, -1e15]),
    on=st.sampled_from([1, 255, 1e-50, 1e50]),
    junk=st.floats(),
    container=st.sampled_from([np.array, np.ndarray.tolist, pd.DataFrame]),
)
def test_recall_depends_on_no_coding_container_or_unread_value(off, on, junk, container):
    known, mask = np.arange(45) % 3 > 0, np.arange(8) != 2
    x, cues = (np.where(a > 0, float(on), off) for a in (PATTERNS, CUES))
    x[2], cues[:, ~known] = junk, junk
    result = memory.recall(memory.hebbian(container(x), mask=mask), container(cues), known=known)
    assert_recalls_like_the_loop(result, linear(hebb(PATTERNS[mask])), CUES, known)


def test_scanning_the_step_gives_the_trajectory():
    mem, known = memory.hebbian(PATTERNS), np.arange(45) < 9
    state, changed = jax.lax.scan(partial(memory.step, mem), CUES, length=4)
    states = memory.trajectory(mem, CUES, 4).states
    np.testing.assert_array_equal(state, states[:, -1])
    np.testing.assert_array_equal(changed.T, np.diff(states, axis=1).any(-1))
    expected = np.where(known, CUES, oracles.sgn(CUES @ hebb(PATTERNS)))
    np.testing.assert_array_equal(memory.step(mem, CUES, known=known)[0], expected)


def test_cues_keep_their_batch_shape_and_may_be_none_at_all():
    mem = memory.hebbian(PATTERNS)
    result = memory.recall(mem, CUES.reshape(3, 4, 45))
    assert result.steps.shape == (3, 4)
    np.testing.assert_array_equal(result.state.reshape(12, 45), memory.recall(mem, CUES).state)
    assert memory.recall(mem, CUES[:0]).state.shape == (0, 45)


@UPDATES
def test_vmap_over_cues_marks_a_bad_cue_and_spares_the_rest(update):
    cues = CUES.copy()
    cues[0, 3], cues[1, 3] = np.nan, 0
    result = jax.vmap(partial(memory.recall, memory.hebbian(PATTERNS), update=update))(cues)
    assert (result.status[:2] == Status.INVALID).all()
    assert np.isnan(result.state[:2]).all()
    assert not result.converged[:2].any()
    rest = jax.tree.map(lambda a: a[2:], result)
    assert_recalls_like_the_loop(rest, linear(hebb(PATTERNS)), cues[2:], update=update)


@pytest.mark.parametrize("rule", [memory.hebbian, memory.pseudoinverse, memory.dense])
def test_vmap_over_memories_marks_a_bad_one_and_spares_the_rest(rule):
    stack = random_bits(3, 4, 45)
    cues = bits.corrupt(KEY, stack, 2)
    stack[0, 0, 0] = 0.5
    memories = jax.vmap(rule)(stack)
    result = jax.vmap(memory.recall)(memories, cues)
    assert (result.status[0] == Status.INVALID).all()
    assert np.isnan(jax.vmap(memory.associate)(memories, cues)[0]).all()
    np.testing.assert_array_equal(result.state[1:], stack[1:])
    with pytest.raises(ValueError, match=r"stack of memories.*vmap"):
        memory.recall(memories, cues)


def test_weights_that_are_not_finite_make_recall_invalid():
    assert (
        memory.recall(memory.from_weights([[0, np.nan], [1, 0]]), [1, 1]).status == Status.INVALID
    )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Ring(memory.Memory):
    """Each unit follows the vote of itself and its two neighbours."""

    bias: jax.Array
    shape, dtype, valid = (45, 45), jnp.float32, True

    def excite(self, states):
        return states + jnp.roll(states, 1, -1) + jnp.roll(states, -1, -1) + self.bias


@UPDATES
def test_any_excitation_makes_a_memory(update):
    result = memory.recall(Ring(jnp.zeros(())), CUES, update=update)
    assert_recalls_like_the_loop(
        result, lambda s: s + np.roll(s, 1) + np.roll(s, -1), CUES, update=update
    )
