import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from jax.sharding import AxisType

import jaxassoc
from jaxassoc import modern
from tests.devices.jobs import split
from tests.modern.problems import CASES, KINDS, SMALL, awkward, scores

SLOW = pytest.mark.slow


def assert_exact(found, wanted, rounding=1e-5):
    """The best, in order, but for ties within rounding of the gaps between the scores."""
    got = np.take_along_axis(wanted, np.asarray(found.indices), 1)
    best = -np.sort(-wanted, 1)[:, : got.shape[1]]
    gaps = np.minimum(
        np.abs(best), np.ptp(wanted[:, np.isfinite(wanted[0])], axis=1, keepdims=True)
    )
    assert (np.abs(got - best) <= rounding * gaps).all()
    assert all(len(set(row)) == len(row) for row in found.indices.tolist())
    with np.errstate(over="ignore"):
        np.testing.assert_allclose(found.scores, np.float32(got), rtol=1e-4)


@CASES
@settings(max_examples=40)
@given(st.sampled_from(KINDS), st.integers(0, 99))
def test_search_equals_brute_force(similarity, shape, kind, seed):
    x, q = awkward(kind, seed, shape)
    assert_exact(modern.search(x, q, 4, similarity=similarity), scores(x, q, similarity))


@SLOW
@pytest.mark.parametrize("similarity", ["euclidean", "cosine", "dot", "manhattan"])
def test_search_reads_neither_hidden_rows_nor_unknown_entries(similarity):
    x, q = awkward("plain")
    mask, known = np.arange(150) % 3 > 0, np.arange(40) % 4 > 0
    wanted = np.where(mask, scores(x[:, known], q[:, known], similarity), -np.inf)
    x[~mask], q[:, ~known] = np.nan, np.inf
    stored = modern.store(x, similarity=similarity)
    assert_exact(modern.search(stored, q, 4, mask=mask, known=known), wanted)


def test_a_long_store_is_searched_to_its_last_row():
    x, _ = awkward("plain", shape=(50_021, 3))
    q, mask = x[[0, 777, -1]], np.arange(len(x)) % 5 != 2
    wanted = np.where(mask, scores(x, q, "euclidean"), -np.inf)
    assert_exact(modern.search(x, q, 4, mask=mask), wanted)


def test_a_store_carries_its_mask_and_says_where_nothing_is_found():
    x, q = awkward("plain", shape=SMALL)
    x[3:], q[0, 0] = np.inf, np.nan
    found = modern.search(modern.store(x, mask=np.arange(20) < 3), q, 3, mask=np.arange(20) > 0)
    assert found.indices[:3].tolist() == [[-1, -1, -1], [1, 2, -1], [2, 1, -1]]
    assert np.isnan(found.scores[0]).all()
    assert np.isneginf(found.scores[1:, 2]).all()
    nothing = modern.search(modern.store(x, mask=np.zeros(20)), q, 3, mask=np.ones(20))
    assert (nothing.indices == -1).all()
    assert np.isneginf(nothing.scores[1:]).all()


@pytest.mark.parametrize("offset", [np.int32(10**9), 10**15, -1e12])
def test_a_store_keeps_what_lies_beside_an_offset_in_a_file_too(offset, tmp_path):
    x = np.random.default_rng(0).integers(-30, 30, SMALL, np.int32)
    jaxassoc.save(tmp_path / "store.npz", modern.store(x + np.array([offset])))
    stored, q = jaxassoc.load(tmp_path / "store.npz"), x[:6] + 1
    assert_exact(modern.search(stored, q + np.array([offset]), 4), scores(x, q, "euclidean"))
    np.testing.assert_allclose(
        modern.retrieve(stored, q + np.array([offset])), x[:6] + 1.0 * offset, 2e-7
    )


def test_a_function_of_ones_own_ranks_and_has_a_gradient():
    x, q = awkward("plain", shape=SMALL)

    def best(weights):
        found = modern.search(x, q[0], similarity=lambda q, x: -(weights * abs(q - x)).sum())
        return found.scores[0], found.indices[0]

    slope, index = jax.jit(jax.grad(best, has_aux=True))(jnp.arange(5.0))
    assert index == (np.arange(5) * abs(q[0] - x)).sum(1).argmin()
    np.testing.assert_allclose(slope, -abs(q[0] - x[index]), rtol=1e-5)


@pytest.mark.devices
@pytest.mark.parametrize("axis_type", [AxisType.Auto, AxisType.Explicit])
def test_a_mesh_can_split_the_patterns(axis_type):
    x, q = awkward("twins", shape=(400, 40))
    mask = np.arange(400) != 2
    stored = modern.store(split(x, jax.devices("cpu"), axis_type), mask=mask)
    assert stored.patterns.sharding.shard_shape(x.shape) == (100, 40)
    compiled = jax.jit(lambda s: modern.search(s, q, 4)).lower(stored).compile()
    assert_exact(compiled(stored), np.where(mask, scores(x, q, "euclidean"), -np.inf))
    assert "f32[400,40]" not in compiled.as_text()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"k": 3}, "k is 3"),
        ({"mask": [1, 0, 1]}, "mask has shape"),
        ({"mask": [0, 5]}, "not a list of indices"),
        ({"similarity": lambda q, x: q - x}, "one number"),
    ],
)
def test_bad_arguments_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        modern.search(np.eye(2), [1, 1], **settings)


def test_a_store_refuses_another_similarity():
    with pytest.raises(ValueError, match="made for 'euclidean'"):
        modern.search(modern.store(np.eye(20, 5)), np.ones(5), similarity="dot")


def test_the_columns_of_frames_match_by_name_in_a_file_too(tmp_path):
    x, q = awkward("plain", shape=SMALL)
    patterns, queries = (pd.DataFrame(a, columns=list("abcde")) for a in (x, q))
    jaxassoc.save(tmp_path / "store.npz", modern.store(patterns))
    stored, shuffled = jaxassoc.load(tmp_path / "store.npz"), queries[list("cedab")]
    assert_exact(modern.search(stored, shuffled, 4), scores(x, q, "euclidean"))
    assert modern.search(patterns, shuffled.iloc[3]).indices.item() == 3
    shuffled = patterns[list("cedab")][:6].assign(e=np.nan)
    got = modern.retrieve(stored, shuffled, known=shuffled.notna())
    np.testing.assert_allclose(got, x[:6], atol=1e-5)


def test_a_mask_in_the_call_hides_the_padding_that_fills_most_of_a_store():
    x, q = awkward("padded", shape=SMALL)
    mask, stored = np.arange(20) < 6, modern.store(x, similarity="dot")
    wanted = np.where(mask, scores(x, q, "dot"), -np.inf)
    assert_exact(modern.search(stored, q, 4, mask=mask), wanted)


def test_a_product_keeps_what_lies_beside_an_offset():
    x, q = map(np.float64, awkward("plain", shape=SMALL))
    found = modern.search(x + 1e9, q, similarity="dot")
    best = (q @ x.T).argmax(1)
    np.testing.assert_array_equal(found.indices[:, 0], best)
    np.testing.assert_allclose(found.scores[:, 0], (q * (x[best] + 1e9)).sum(1), rtol=1e-4)
    energy = modern.energy(x + 1e9, q, similarity="dot", beta=1.0)
    np.testing.assert_allclose(energy, -found.scores[:, 0], rtol=1e-4)
