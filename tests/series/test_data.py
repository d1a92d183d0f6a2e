import subprocess
import sys

import chex
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from jaxassoc import series
from jaxassoc.series._data.recordings import read_pair, read_signal
from tests.series.systems import TRAIN, fit_arx, linear_model, linear_plant, rmse

Y, U = linear_plant()


def run(y, u):
    value = series.forecast(fit_arx(y[:TRAIN], u[:TRAIN]), y[:TRAIN], 50, u).value
    assert isinstance(value, np.ndarray)
    assert value.dtype == np.float64
    return value


@pytest.mark.parametrize("hold", [list, pd.Series, lambda x: pd.Series(x, dtype="Float64")])
def test_containers_give_the_same_forecast(hold):
    np.testing.assert_array_equal(run(hold(Y), hold(U)), run(Y, U))


@pytest.mark.parametrize(("offset", "scale"), [(1e9, 1), (0, 1e-9), (-5, 1e200)])
def test_units_do_not_matter(offset, scale):
    value = run(offset + scale * Y, offset + scale * U)
    np.testing.assert_allclose((value - offset) / scale, run(Y, U), atol=1e-4)


@pytest.mark.parametrize(("offset", "dtype"), [(10**12, np.int64), (100, np.uint8)])
def test_counts_equal_floats(offset, dtype):
    counts = np.round(5 * Y)
    np.testing.assert_allclose(
        run((offset + counts).astype(dtype), U) - offset, run(counts, U), atol=1e-3
    )


def test_constant_channels_stay_constant_and_harm_nothing():
    value = run(np.c_[Y, np.full(600, 0.1)], np.c_[U, np.full(600, 7)])
    np.testing.assert_allclose(value[:, 0], run(Y, U), atol=1e-3)
    np.testing.assert_allclose(value[:, 1], 0.1, rtol=1e-7)


def test_gaps_are_skipped_and_the_callers_arrays_are_kept():
    y, u = linear_plant(noise=0)
    holes, rng = [y.copy(), u.copy()], np.random.default_rng(0)
    for x in holes:
        x[rng.choice(TRAIN - 10, 50)] = np.nan
    before = [x.copy() for x in holes]
    assert rmse(run(*holes), y[TRAIN : TRAIN + 50]) < 1e-3
    np.testing.assert_array_equal(holes, before)
    np.testing.assert_array_equal(run(*map(np.ma.masked_invalid, holes)), run(*holes))


def test_no_window_crosses_between_recordings():
    """Each is too short alone, and one row across a join would spoil the exact fit."""
    pieces = [linear_plant(40, seed, noise=0) for seed in range(30)]
    ys, us = ([p[i][-8 - n % 7 :] for n, p in enumerate(pieces)] for i in (0, 1))
    model = fit_arx(series.Recordings(ys), series.Recordings(us))
    y, u = linear_plant(noise=0)
    assert rmse(series.forecast(model, y[:20], 100, u).value, y[20:120]) < 1e-3


def test_columns_match_by_name():
    frame = pd.DataFrame({"level": Y, "flow": np.roll(Y, 1) * U, "pump": U, "valve": U**2})
    model = fit_arx(frame[["level", "flow"]][:TRAIN], frame[["pump", "valve"]][:TRAIN])
    y, u = frame.to_numpy()[:, :2], frame.to_numpy()[:, 2:]
    shuffled = frame[["valve", "flow", "pump", "level"]]
    expected = series.forecast(model, y[:50], 5, u)
    chex.assert_trees_all_equal(series.forecast(model, shuffled[:50], 5, shuffled), expected)
    state = series.initial_state(model, y[:50], u[:50])
    _, prediction = series.step(model, state, shuffled.iloc[50], shuffled.iloc[50])
    np.testing.assert_allclose(prediction, expected.value[0], atol=1e-5)
    with pytest.raises(ValueError, match=r"must have each of \['level', 'flow'\]"):
        series.forecast(model, frame[["level", "pump"]], 5, frame)


def test_missing_rows_are_gaps_and_u_is_aligned_by_time():
    times = pd.date_range("2020-01-01", periods=600, freq="h")
    y, u = pd.Series(Y, times)[100:200].drop(times[[150, 198]]), pd.Series(U, times)
    holes = y.reindex(times[100:200]).to_numpy()
    model = linear_model()
    chex.assert_trees_all_equal(
        series.forecast(model, y, 9, u), series.forecast(model, holes, 9, U[100:])
    )
    expected = series.predict(model, holes, U[100:])[~np.isnan(holes)]
    np.testing.assert_array_equal(series.predict(model, y, u), expected)


@pytest.mark.parametrize(
    "index",
    [
        *(
            pd.date_range("2020-01-01", periods=99, freq=f)
            for f in ("ms", "W", "B", "ME", "QS", "YE")
        ),
        *(pd.date_range("2020-03-27", periods=99, freq=f, tz="Europe/Berlin") for f in "hD"),
        pd.period_range("2020-01", periods=99, freq="M"),
        pd.timedelta_range(0, periods=99, freq="4s"),
        pd.Index(1900 + 5 * np.arange(99)),
        pd.Index(0.1 * np.arange(99)),
    ],
)
@given(missing=st.sets(st.integers(1, 97), max_size=20))
def test_every_regular_index_shows_its_missing_rows(index, missing):
    values = read_signal(pd.Series(1.0, index.delete(list(missing))), "y", None).values
    assert len(values) == 99
    assert set(np.flatnonzero(np.isnan(values))) == missing


@pytest.mark.parametrize(
    ("y", "u", "message"),
    [
        (pd.Series(1.0, [0, 1, 2.5, 3.7]), None, "irregular"),
        (pd.Series(1.0, pd.to_datetime([0, 10**9, 10**9 + 1, 2 * 10**9])), None, "irregular"),
        (pd.Series(1.0, [0, 2, 1]), None, "sort_index"),
        (pd.Series(1.0, [5, 6]), pd.Series(1.0, [0, 1]), "must cover the times of y"),
        (pd.DataFrame({"t": pd.to_datetime([0, 1]), "y": 1}), None, "set_index"),
        (pd.DataFrame({"name": ["a", "b"], "y": 1}), None, "not a rectangular array of numbers"),
        (np.zeros((2, 3, 4)), None, "Recordings"),
        (np.ones(3) * 1j, None, "complex"),
    ],
)
def test_ambiguous_data_are_refused(y, u, message):
    with pytest.raises(ValueError, match=message):
        read_pair(y, u)


def test_pandas_is_not_imported():
    code = (
        "import sys; from jaxassoc import series; series.scores([1, 2], [1, 3]); "
        "sys.exit('pandas' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_a_column_names_the_output_in_print_and_in_a_dict():
    y, u = linear_plant(TRAIN)
    model = fit_arx(pd.DataFrame({"level": y}), pd.DataFrame({"pump": u}))
    assert "RMSE of level" in repr(model)
    state, message = series.initial_state(model), {"pump": 0.5, "note": "ok", "level": 2.0}
    expected = series.step(model, state, [2.0], [0.5])
    for sample in message, pd.Series(message):
        chex.assert_trees_all_equal(series.step(model, state, sample, sample), expected)


def test_a_forecast_is_scored_by_time_where_rows_are_missing():
    assert series.scores(pd.Series([1.0, 2.0, 4.0], [10, 11, 13]), [1, 2, 3, 4]).rmse == 0
