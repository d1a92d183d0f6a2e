import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse, stats

from jaxassoc import bits
from jaxassoc.bits import _packed
from jaxassoc.bits._twovalued import read

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "x",
    [
        [True, False],
        [1, 0],
        np.uint8([255, 0]),
        [0.25, -7.0],
        np.int64([2**32, 0]),
        [1e-60, 0],
        [1e60, -1e60],
    ],
)
def test_a_bit_is_on_where_its_value_is_above_zero(x):
    assert bits.bipolar(x).tolist() == [1, -1]
    assert bits.binary(x).tolist() == [1, 0]
    assert bits.bipolar(x).dtype == jnp.float32


ROWS = st.lists(
    st.sampled_from([-np.inf, -2, -1, -0.0, 0, 1, 3, np.inf, np.nan, -np.nan]),
    min_size=3,
    max_size=3,
)


def two_valued(x):
    return np.isfinite(x).all() and len(set(x[x > 0])) <= 1 and len(set(x[x <= 0])) <= 1


@given(ROWS)
def test_data_are_valid_with_at_most_one_value_on_each_side_of_zero(values):
    x = np.float32(values)
    expected = np.where(x > 0, 1, -1) if two_valued(x) else np.full(3, np.nan)
    np.testing.assert_array_equal(jax.jit(bits.bipolar)(x), expected)
    np.testing.assert_array_equal(jax.jit(bits.binary)(x), (expected + 1) / 2)
    for pair in (x, np.ones(3, bool)), (np.ones(3, bool), x):
        np.testing.assert_array_equal(jax.jit(bits.hamming)(*pair), (3 - expected.sum()) / 2)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_every_short_row_is_judged_on_its_known_bits(dtype, x64):
    values = [-np.inf, -2, -1, -0.0, 0, 1, 1 + np.finfo(dtype).eps, np.inf, np.nan, -np.nan]
    entries = list(itertools.product(values, [False, True]))
    x, known = np.moveaxis(np.array(list(itertools.product(entries, repeat=3)), dtype), 2, 0)
    valid = jax.jit(lambda x, known: read(x, by_row=True, known=known)[1])(x, known > 0)
    assert valid.tolist() == [two_valued(row[mask > 0]) for row, mask in zip(x, known, strict=True)]


def test_a_sparse_matrix_is_read_as_its_entries():
    assert bits.bipolar(sparse.csr_matrix([[1, 0]])).tolist() == [[1, -1]]


@pytest.mark.parametrize("key", [0, None, np.zeros(2), jnp.uint32(3)])
def test_what_is_not_a_key_is_refused(key):
    with pytest.raises(ValueError, match=r"key is .*jax\.random\.key\(seed\)"):
        bits.random(key, 3)
    with pytest.raises(ValueError, match="key is"):
        bits.corrupt(key, [1, 0], 1)


@pytest.mark.parametrize("impl", ["threefry2x32", "rbg", "unsafe_rbg"])
def test_any_kind_of_key_draws_and_damages(impl):
    key = jax.random.key(0, impl=impl)
    x = bits.random(key, (3, 40))
    assert ((bits.corrupt(key, x, 5) != x).sum(1) == 5).all()


@pytest.mark.parametrize("x", [[10**9, 10**9 + 1], [-(10**12), 1 - 10**12], [0, 1e-60, 2e-60]])
def test_values_that_float32_would_merge_are_still_told_apart(x):
    with pytest.raises(ValueError, match="two-valued"):
        bits.bipolar(x)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([-1, 0, 1], "values -1, 0, 1.*Threshold"),
        ([1, 2], "values 1, 2"),
        ([-1, 0], "values -1, 0"),
        ([1, np.nan], "NaN"),
        ([1, None], "NaN"),
        (np.ma.masked_array([1, 0], [False, True]), "NaN"),
        ([np.inf, np.inf], "infinity"),
        ([[1, 0], [1]], "rectangular"),
        (["0110"], "text"),
        ([1j, 0], "complex"),
    ],
)
def test_invalid_data_are_refused_with_the_cause(x, message):
    with pytest.raises(ValueError, match=message):
        bits.bipolar(x)


def test_random_bits_are_fair_and_uncorrelated():
    x = np.asarray(bits.random(KEY, (4000, 37)))
    assert set(np.unique(x)) == {-1, 1}
    assert np.abs(x.mean(0)).max() < 0.07
    assert np.abs(x.T @ x / 4000 - np.eye(37)).max() < 0.08


def test_the_same_key_gives_the_same_bits_in_x64(request):
    def draw():
        return bits.corrupt(KEY, bits.random(KEY, 70), 9).tolist()

    before = draw()
    request.getfixturevalue("x64")
    assert draw() == before


@pytest.mark.parametrize("units", [1, 32, 77])
def test_corrupt_flips_exactly_as_many_bits_as_each_row_asks_for(units):
    x, flips = bits.random(KEY, (units + 1, units)), np.arange(units + 1)
    np.testing.assert_array_equal((bits.corrupt(KEY, x, flips) == -x).sum(1), flips)


def test_corrupt_picks_every_set_of_bits_equally_often():
    flipped = np.asarray(bits.corrupt(KEY, np.ones((20_000, 6)), 3)) < 0
    counts = np.unique(flipped, axis=0, return_counts=True)[1]
    assert len(counts) == 20
    assert stats.chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("flips", [-1, 6, 0.5, np.nan])
def test_impossible_flips_are_refused_or_give_nan_when_traced(flips):
    with pytest.raises(ValueError, match="flips"):
        bits.corrupt(KEY, np.ones(5), flips)
    damaged = jax.vmap(lambda f: bits.corrupt(KEY, np.ones(5), f))(jnp.float32([flips, 2]))
    assert np.isnan(damaged[0]).all()
    assert damaged[1].sum() == 1


def test_hamming_broadcasts_and_reads_any_coding():
    a, b = np.random.default_rng(0).random((2, 5, 40)) < 0.5
    expected = (a[:, None] != b).sum(-1)
    np.testing.assert_array_equal(bits.hamming(a[:, None], b * np.uint8(255)), expected)
    np.testing.assert_array_equal(bits.hamming(a[0], 2.0 * b - 1), expected[0])
    with pytest.raises(ValueError, match="equal length"):
        bits.hamming(a, b[:, :1])
    with pytest.raises(ValueError, match="all pairs"):
        bits.hamming(a, b[:3])


@pytest.mark.parametrize("method", [_packed.overlaps_by_counting, _packed.overlaps_by_product])
@pytest.mark.parametrize("units", [5, 1061])
def test_packed_overlaps_are_the_dot_products(method, units):
    x = np.random.default_rng(0).choice([-1, 1], (7, units))
    overlaps = jax.jit(lambda on: method(_packed.pack(on[:3]), _packed.pack(on), units))(x > 0)
    np.testing.assert_array_equal(overlaps, x[:3] @ x.T)
