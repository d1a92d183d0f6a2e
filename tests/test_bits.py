import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxassoc import _packed, bits

KEY = jax.random.key(0)


@pytest.mark.parametrize(
    "x",
    [[True, False], [1, 0], np.uint8([255, 0]), [0.25, -7.0], np.int64([2**32, 0])],
)
def test_a_bit_is_on_where_its_value_is_above_zero(x):
    assert bits.bipolar(x).tolist() == [1, -1]
    assert bits.binary(x).tolist() == [1, 0]
    assert bits.bipolar(x).dtype == jnp.float32


@given(
    st.lists(
        st.sampled_from([-np.inf, -2, -1, -0.0, 0, 1, 3, np.inf, np.nan]), min_size=3, max_size=3
    )
)
def test_data_are_valid_with_at_most_one_value_on_each_side_of_zero(values):
    x = np.float32(values)
    valid = np.isfinite(x).all() and len(set(x[x > 0])) <= 1 and len(set(x[x <= 0])) <= 1
    expected = np.where(x > 0, 1, -1) if valid else np.full(3, np.nan)
    np.testing.assert_array_equal(jax.jit(bits.bipolar)(x), expected)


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
    np.testing.assert_array_equal((bits.corrupt(KEY, x, flips) != x).sum(1), flips)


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
