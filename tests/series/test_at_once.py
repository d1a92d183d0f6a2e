"""Predicting all rows at once gives what the step does, or leaves the job to it."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from jaxassoc import series
from jaxassoc.series._data.arguments import signals
from jaxassoc.series._model.at_once import predict_at_once
from jaxassoc.series._model.running import run_over
from tests.series.systems import KEY, linear_plant, logistic_map, noise

Y, U = linear_plant(400)
WIDE = np.c_[U, noise(400, 1)]
PLANTS = {
    "linear": (Y, U),
    "one output integrates": (np.c_[Y, (Y + WIDE[:, 1]).cumsum()], WIDE),
    "skewed": (np.exp(Y / 3), U),
    "no input": (logistic_map(400), None),
}


@cache
def fitted(name):
    y, u = PLANTS[name]
    return series.fit(KEY, y[:200], u, family=["arx", "polynomial"])


def both_ways(model, y, u):
    y, u = signals(model, y, u, 0)[1:]
    return predict_at_once(model.committee, y, u), run_over(model.committee, None, y, u)[1]


@pytest.mark.parametrize("name", PLANTS)
def test_clean_rows_are_predicted_at_once_as_the_step_does(name):
    y, u = PLANTS[name]
    at_once, in_turn = both_ways(model := fitted(name), y[:260], u)
    np.testing.assert_allclose(at_once[model.lags :], in_turn[model.lags :], atol=1e-9)


@settings(max_examples=40)
@given(
    st.booleans(),
    st.integers(0, 99),
    st.sampled_from([1, 30]),
    st.sampled_from([0.1, 0.3, 1, 5, 1e3, np.nan]),
)
def test_a_spike_an_offset_or_a_gap_gives_the_same_or_no_answer(in_y, row, length, size):
    y, u, model = Y[:100].copy(), U[:100].copy(), fitted("linear")
    (y if in_y else u)[row : row + length] += size
    at_once, in_turn = both_ways(model, y, u)
    assert at_once is None or np.allclose(at_once[model.lags :], in_turn[model.lags :], atol=1e-9)
