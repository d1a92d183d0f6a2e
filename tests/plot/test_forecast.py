import numpy as np
import pandas as pd
import pytest

from jaxassoc import plot, series
from tests.plot.drawn import band_at

VALUE = np.array([[3.0, 30.0], [4.0, 40.0]])
AHEAD = series.Forecast(VALUE, VALUE - 1, VALUE + 2)
PAST = pd.DataFrame(
    {"a": [0, 1, 2], "b": [0, 10, 20]}, index=pd.Index([1990, 1992, 1993], name="t")
)


def test_arrays_are_drawn_against_the_steps_ahead(ax):
    plot.forecast(AHEAD, [[1, 10], [2, 20]], [[5, 50]], channel=1, ax=ax)
    drawn = [line.get_xydata().tolist() for line in ax.lines]
    assert drawn == [[[-1, 10], [0, 20]], [[1, 30], [2, 40]], [[1, 50]]]
    assert band_at(ax.collections[0], 2) == (39, 42)


def test_a_frame_gives_times_gaps_and_names(ax):
    plot.forecast(AHEAD, PAST, pd.DataFrame({"b": [50], "a": [5]}, [1994]), channel="b", ax=ax)
    past, ahead, actual = (line.get_xydata() for line in ax.lines)
    np.testing.assert_allclose(past, [[1990, 0], [1991, np.nan], [1992, 10], [1993, 20]])
    np.testing.assert_allclose(ahead, [[1994, 30], [1995, 40]])
    np.testing.assert_allclose(actual, [[1994, 50]])
    assert ax.lines[0].get_markevery() == [0]
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("t", "b")


@pytest.mark.parametrize(
    "index",
    [
        pd.date_range("2020-01-01", periods=3, freq="MS"),
        pd.date_range("2020-01-01", periods=3, freq="MS", tz="Asia/Tokyo"),
        pd.period_range("2020-01", periods=3, freq="M"),
    ],
)
def test_dates_go_on_by_the_calendar(index, ax):
    plot.forecast(AHEAD, PAST.set_axis(index), ax=ax)
    expected = np.array(["2020-04", "2020-05"], "datetime64[D]")
    np.testing.assert_array_equal(ax.lines[1].get_xdata(), expected)


def test_dates_without_a_frequency_go_on_by_their_step(ax):
    days = pd.to_datetime(["2020-01-01", "2020-01-03", "2020-01-05"])
    plot.forecast(AHEAD, PAST.set_axis(days), ax=ax)
    expected = np.array(["2020-01-07", "2020-01-09"], "datetime64[D]")
    np.testing.assert_array_equal(ax.lines[1].get_xdata(), expected)


def test_channels_that_do_not_fit_are_refused():
    with pytest.raises(ValueError, match="channel is 'c'"):
        plot.forecast(AHEAD, PAST, channel="c")
    with pytest.raises(ValueError, match="past has 1 channels"):
        plot.forecast(AHEAD, [1, 2])
