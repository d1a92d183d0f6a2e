from functools import cache

import numpy as np
import pandas as pd
import pytest

import jaxassoc
from jaxassoc import series
from jaxassoc.series._data.recordings import read_pair, read_signal
from jaxassoc.series._data.time_step import calendar
from tests.series.systems import KEY, fit_arx, linear_model, linear_plant

Y, U = linear_plant(200)
HOURS = pd.date_range("2024-01-01", periods=2000, freq="h")
BARS = pd.date_range("2024-01-01", periods=2000, freq="30min")
HOLIDAYS = ["2024-01-15", "2024-05-27"]
FREQUENCIES = ["15min", "bh", "B", "D", "2W", "SMS", "MS", "BME", "QE", "YS", "WOM-2TUE"]
INDEXES = {
    **{freq: pd.date_range("2024-01-01 09:00", periods=120, freq=freq) for freq in FREQUENCIES},
    "Sunday to Thursday": pd.bdate_range("2024", periods=120, freq="C", weekmask="1111001"),
    "shop hours": HOURS[(HOURS.hour >= 8) & (HOURS.hour < 20) & (HOURS.day_of_week < 5)][:120],
    "market bars": BARS[BARS.indexer_between_time("9:30", "15:30")][:120],
    "local days": pd.date_range("2024-07-10", periods=120, tz="Europe/Paris"),
    "local hours": pd.date_range("2024-03-27", periods=120, freq="h", tz="Europe/Paris"),
    "the fifteenth": pd.date_range("2020-01-15", periods=120, freq=pd.DateOffset(months=1)),
    "periods": pd.period_range("2020Q1", periods=120, freq="Q"),
    "durations": pd.timedelta_range(0, periods=120, freq="4ms"),
    "years": pd.Index(1900 + 5 * np.arange(120)),
    "nanoseconds": pd.Index(17 * 10**17 + 7 * np.arange(120)),
}


@cache
def hourly_model():
    return fit_arx(pd.Series(Y, HOURS[:200]))


@pytest.mark.parametrize("missing", [[], [3, 50]])
@pytest.mark.parametrize("name", INDEXES)
def test_a_regular_index_shows_its_gaps_and_goes_on(name, missing):
    index = INDEXES[name]
    y = read_signal(
        pd.Series(1.0, index[:110].delete(missing) if missing else index[:110]), "y", None
    )
    assert np.flatnonzero(np.isnan(y.values)).tolist() == missing
    assert y.placed.following(10).tolist() == index[110:].tolist()
    again = read_signal(pd.Series(1.0, index[[100, 104, 109]]), "y", None, y.placed.step)
    assert again.rows.tolist() == [0, 4, 9]


def test_a_model_keeps_its_holidays_and_a_forecast_its_times_in_a_file(tmp_path):
    days = pd.bdate_range(
        "2024", periods=110, freq="C", holidays=HOLIDAYS, tz="Asia/Tokyo", name="day"
    )
    y = pd.Series(Y[:100], days[:100])
    model = fit_arx(y)
    jaxassoc.save(tmp_path / "model.npz", (model, series.forecast(model, y, 10)))
    model, got = jaxassoc.load(tmp_path / "model.npz")
    assert got.times.equals(days[100:])
    assert (got.times.dtype, got.times.name) == (days.dtype, "day")
    again = series.forecast(model, y.drop(days[50]), 10)
    assert again.times.equals(got.times)
    assert len(got) == 3


def test_a_past_at_another_step_has_gaps_or_is_refused():
    y = pd.Series(Y, HOURS[:200])
    got = series.forecast(hourly_model(), y[:99:2], 3)
    holes = np.where(np.arange(99) % 2, np.nan, Y[:99])
    np.testing.assert_array_equal(got, series.forecast(hourly_model(), holes, 3))
    assert got.times.equals(HOURS[99:102])
    assert series.forecast(hourly_model(), y[:1], 3).times.equals(HOURS[1:4])
    assert series.forecast(hourly_model(), Y, 3).times is None
    with pytest.raises(ValueError, match=r"step of 30 minutes, but .* 1 hour"):
        series.forecast(hourly_model(), pd.Series(Y, BARS[:200]), 3)


def test_a_stray_row_is_named_and_does_not_halve_the_step():
    with pytest.raises(ValueError, match="02:30"):
        read_signal(pd.Series(1.0, HOURS[:99].union(BARS[5:6])), "y", None)


@pytest.mark.parametrize(
    ("name", "periods"),
    [
        ("MS", [12]),
        ("B", [5, 260.9]),
        ("periods", [4]),
        ("shop hours", [12, 60, 3130.7]),
        ("YS", []),
    ],
)
def test_the_calendar_suggests_seasons(name, periods):
    found = calendar(INDEXES[name], np.arange(120))
    assert found[:2] == pytest.approx(periods[:2], 0.001)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d %b %Y", "%Y%m%d"])
def test_dates_as_text_are_times(form):
    days = pd.date_range("2020-01-01", periods=40).delete(20)
    y = pd.Series(1.0, days.strftime(form))
    assert np.flatnonzero(np.isnan(read_signal(y, "y", None).values)).tolist() == [20]
    with pytest.raises(ValueError, match="goes back"):
        read_pair(y, y[::-1])


def test_labels_in_another_order_and_stacked_series_are_refused():
    y = pd.Series(1.0, list("abc"))
    with pytest.raises(ValueError, match="different orders"):
        read_pair(y, y[::-1])
    with pytest.raises(ValueError, match="Recordings"):
        read_pair(pd.Series(1.0, pd.MultiIndex.from_product([["a", "b"], HOURS[:5]])), None)


def test_an_array_beside_an_index_with_a_gap_is_matched_or_refused():
    y, u = pd.Series(Y, HOURS[:200])[:50].drop(HOURS[48]), pd.Series(U, HOURS[:200]).drop(HOURS[48])
    expected = series.forecast(linear_model(), y, 5, u).value
    for pair in (y, u.to_numpy()[:54]), (y.to_numpy(), u[:54]):
        np.testing.assert_array_equal(
            series.forecast(linear_model(), pair[0], 5, pair[1]).value, expected
        )
    with pytest.raises(ValueError, match="cannot be matched"):
        series.forecast(linear_model(), y, 5, U)


def test_polars_and_arrow_tables_match_by_name_and_by_time():
    polars = pytest.importorskip("polars")
    table = polars.DataFrame({"t": HOURS[:200].to_numpy(), "y": Y, "a": U, "b": U**2})
    model = fit_arx(table.select("t", "y"), table.select("t", "a", "b"))
    assert (model.input_names, str(model.time_step)) == (("a", "b"), "1 hour")
    expected = series.forecast(model, np.r_[Y[:48], np.nan, Y[49]], 5, np.c_[U, U**2]).value
    past, inputs = table[[*range(48), 49]], table.select("b", "a", "t")
    for pair in (
        (past, inputs),
        (past.to_arrow(), inputs.to_arrow()),
        (past.to_pandas(), inputs.to_pandas()),
    ):
        got = series.forecast(model, pair[0], 5, pair[1])
        np.testing.assert_array_equal(got.value[:, 0], expected)
        assert got.times.tolist() == HOURS[50:55].tolist()


def test_the_calendar_finds_a_season_that_an_array_would_hide():
    days = pd.bdate_range("2024", periods=30)
    y = np.tile([1.0, 0, 0, 0, -1], 6) + 0.6 * U[:30]
    assert series.fit(KEY, pd.Series(y, days)).seasons == (5,)
    assert series.fit(KEY, y).seasons == ()


@pytest.mark.parametrize(
    ("freq", "form", "kind"),
    [
        ("MS", "%Y%m", int),
        ("D", "%Y%m%d", int),
        ("MS", "%d/%m/%Y", str),
        ("W-MON", "%G%V", int),
        ("W-MON", "%G-W%V", str),
    ],
)
def test_dates_written_as_numbers_or_day_first_lie_on_their_grid(freq, form, kind):
    dates = pd.date_range("2020-09", periods=42, freq=freq)
    y = pd.Series(np.arange(40.0), dates[:40].strftime(form).astype(kind))
    signal = read_signal(y.drop(y.index[7]), "y", None)
    np.testing.assert_array_equal(signal.values[:, 0], np.where(y == 7, np.nan, y))
    assert list(signal.placed.following(2)) == list(dates[40:])


@pytest.mark.parametrize(("freq", "form"), [("2B", "%Y-%m-%d"), ("MS", "%b-%y")])
def test_a_missing_row_is_seen_among_working_days_and_a_spreadsheets_months(freq, form):
    times = pd.date_range("2020-01-01", periods=43, freq=freq)
    line = pd.Series(np.arange(40.0), times[:40].strftime(form))
    y = line.drop(line.index[37])
    ahead = series.forecast(series.fit(KEY, y), y, 3)
    assert list(ahead.times) == list(times[40:])
    np.testing.assert_allclose(ahead.value, [40, 41, 42], atol=0.1)
