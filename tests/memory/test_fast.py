"""Each fast path beside the equation that it stands in front of, with any device's settings."""

from functools import partial

import jax
import numpy as np
import pytest

from jaxassoc import memory
from jaxassoc.memory import Status, _equations
from jaxassoc.memory._dynamics import Dynamics
from jaxassoc.memory._fast import settle, sweep
from tests.memory.oracles import assert_recalls_like_the_loop, hebb, linear, random_bits

PATTERNS, CUES = random_bits(8, 45), random_bits(40, 45, seed=1)
KNOWN = np.random.default_rng(0).random(CUES.shape) < np.linspace(0, 1.2, 40)[:, None]


@pytest.mark.parametrize(
    ("update", "plan"),
    [
        ("sync", settle.Plan()),
        ("sync", settle.Plan(stride=4)),
        ("sync", settle.Plan(packed=True, stages=1)),
        ("async", settle.Plan()),
    ],
)
def test_every_plan_settles_like_the_plain_loop(update, plan):
    @jax.jit
    def run(mem, s):
        steps = np.zeros(len(s), np.int32)
        start = _equations.Run(s, s, KNOWN, steps, steps + Status.MAX_STEPS.value)
        plain = partial(_equations.settle, max_steps=5)
        equation = _equations.update_together if update == "sync" else _equations.update_in_turn
        return settle.by_plan(plain, Dynamics(mem, s, equation), start, plan)

    end = run(memory.hebbian(PATTERNS), CUES * KNOWN)
    result = memory.Recall(end.state, end.steps, end.status, end.status == Status.FIXED_POINT)
    excite = linear(hebb(PATTERNS))
    assert_recalls_like_the_loop(result, excite, CUES, KNOWN, update=update, max_steps=5)


@pytest.mark.parametrize("size", [7, 45])
def test_a_sweep_in_blocks_of_any_size_equals_one_unit_at_a_time(size):
    rng, mem = np.random.default_rng(0), memory.hebbian(PATTERNS)
    arguments = CUES, np.float32(rng.integers(-9, 9, CUES.shape)), rng.permutation(45)
    blocked = jax.jit(lambda s, *rest: sweep.by_blocks(mem.plan_sweep(s), s, *rest, size))
    plain = jax.jit(partial(_equations.update_in_turn, mem.excite))
    np.testing.assert_array_equal(blocked(*arguments), plain(*arguments))


def test_results_print_their_statuses_by_name():
    result = memory.recall(memory.from_weights([[0, -1], [-1, 0]]), [[1, 1], [1, -1]])
    assert "status=[CYCLE, FIXED_POINT]" in repr(result)
    assert "status=CYCLE" in str(jax.tree.map(lambda a: a[0], result))
