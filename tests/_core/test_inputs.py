import datetime
from decimal import Decimal

import jax
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxassoc._core.inputs import as_array, as_float, as_given, check_shape

TABLE = np.array([[1, 4], [np.nan, 0], [3, 1]])
COLUMNS = {"a": [1, None, 3], "b": [4, 0, 1]}
NOISE = np.random.default_rng(0).normal(size=(700, 2))


@pytest.mark.parametrize(
    "held",
    [
        pd.DataFrame(COLUMNS, dtype="Int64"),
        pd.DataFrame(COLUMNS, dtype="Float32").astype({"b": int}),
        pd.DataFrame(COLUMNS, dtype="Float64").to_numpy(),
        pd.DataFrame(COLUMNS, dtype="Int8").astype({"b": "category"}),
        pd.Series(list(TABLE)),
        [[Decimal(1), 4], [None, False], [3, True]],
        np.ma.masked_equal([[1, 4], [9, 0], [3, 1]], 9),
        TABLE.astype(">f4"),
        TABLE.astype(np.longdouble),
    ],
)
def test_any_container_gives_the_same_numbers_and_gaps(held):
    np.testing.assert_array_equal(as_float(held, "x"), np.float32(TABLE), strict=True)


def test_polars_frames_have_gaps_and_their_dates_are_refused():
    pl = pytest.importorskip("polars")
    frame = pl.DataFrame(COLUMNS)
    np.testing.assert_array_equal(as_float(frame, "x"), TABLE)
    np.testing.assert_array_equal(as_float(frame["a"] > 1, "x"), [0, np.nan, 1])
    with pytest.raises(ValueError, match="holds times"):
        as_array(frame.with_columns(day=datetime.date(2020, 1, 1)), "x")


@pytest.mark.parametrize(
    "times",
    [
        np.array(["2020", "2021"], "M8[ns]"),
        np.array([1, 2], "m8[s]"),
        [datetime.date(2020, 1, 1)],
        pd.DataFrame({"t": pd.date_range("2020", periods=2, tz="UTC"), "y": [1, 2]}),
    ],
)
def test_times_have_no_unit_and_are_refused(times):
    with pytest.raises(ValueError, match="holds times"):
        as_array(times, "x")


def test_a_ragged_list_of_traced_arrays_is_refused_by_name():
    with pytest.raises(ValueError, match="x is not a rectangular"):
        jax.eval_shape(lambda x: as_array(x, "x"), [np.ones(2), np.ones(3)])


def test_whole_numbers_are_not_narrowed_on_reading():
    assert as_array([10**12 + 1], "x").item() == 10**12 + 1
    assert as_given([2**62 + 1], "x").item() == 2**62 + 1


@given(st.sampled_from([1e8, -1e9, 1e13]), st.sampled_from([float, int]), st.booleans())
def test_a_variation_that_float32_would_lose_is_refused(offset, dtype, damaged):
    x = (5 * NOISE + [0, offset]).astype(dtype)
    if damaged:
        x = x.astype(float)
        x[:50], x[-50:] = np.nan, 0
    for signal in x, x[:, 1], x.reshape(7, 100, 2):
        with pytest.raises(ValueError, match="Subtract its offset"):
            as_float(signal, "x")


@pytest.mark.parametrize(
    "x",
    [
        1e20 * NOISE,
        101_325 + NOISE,
        1 + 1e-12 * NOISE,
        np.full((9, 2), 1e9 + 0.5),
        np.full((9, 2), [1e9, np.nan]),
        np.where(NOISE > 0, 9.97e36, NOISE),
        10**7 + np.arange(9),
    ],
)
def test_data_that_survive_rounding_are_taken(x):
    np.testing.assert_array_equal(as_float(x, "x"), np.float32(x))


@pytest.mark.parametrize(
    ("wanted", "text", "good", "bad"),
    [
        ((3,), "(3,)", [(3,)], [(), (4,), (3, 1)]),
        (("rows", 3), "(rows, 3)", [(0, 3), (5, 3)], [(3,), (3, 5), (1, 5, 3)]),
        ((..., 2, 3), "(..., 2, 3)", [(2, 3), (4, 1, 2, 3)], [(), (3,), (2, 3, 1)]),
    ],
)
def test_a_shape_is_checked_against_sizes_words_and_leading_axes(wanted, text, good, bad):
    for shape in good:
        check_shape("x", np.zeros(shape), wanted, "Mend it.")
    for shape in bad:
        with pytest.raises(ValueError, match="has shape") as error:
            check_shape("x", np.zeros(shape), wanted, "Mend it.")
        assert str(error.value) == f"x has shape {shape}, but must be {text}. Mend it."
