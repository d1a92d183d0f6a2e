"""What the search chooses, and what it costs."""

import jax
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter

from jaxassoc import series
from jaxassoc.series._families.regression import Structure, regress
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.search import search, weigh
from jaxassoc.series._search.simulation import simulation_errors
from jaxassoc.series._search.timeline import Taps, Timeline, rounded_up
from jaxassoc.series._search.validation import FoldFit, checks_for, compiled_runs
from tests.series.systems import KEY, linear_plant, rmse


def normal(*shape, seed=0):
    return np.random.default_rng(seed).normal(size=shape)


def timeline_of(y, u, differenced):
    recording = (np.arange(len(y)) >= len(y) - 9).astype(int)
    return Timeline(y, u, recording, np.dtype("f"), np.array(differenced), np.zeros(y.shape[1]))


def test_candidates_are_weighed_by_the_fourth_power_of_their_errors():
    np.testing.assert_allclose(weigh(np.array([[[0.5], [1.0]]])).ravel(), [16 / 17, 1 / 17])


def test_numpys_validation_runs_are_those_of_the_step_that_forecasts():
    y, u = linear_plant(120)
    timeline = timeline_of(np.c_[y, y.cumsum()] / 5, np.c_[u, normal(120, seed=1)], [False, True])
    fit, _ = regress(timeline, Structure(Taps(2, 3, (0, 4)), 2, 1), "polynomial")
    checks = checks_for(timeline, 6)
    known = ~np.isnan(checks.truth)
    expected = np.concatenate(compiled_runs(fit.folds, checks))
    np.testing.assert_allclose(checks.runs(fit)[known], expected[known], atol=2e-3)


def test_a_short_series_with_gaps_compiles_nothing(caplog):
    y = np.exp(0.3 * normal(131, 1))
    y[[40, 41, 90]] = np.nan
    zero = np.zeros(1)
    timeline = Timeline(y - 1, y[:, :0], np.zeros(131, int), np.dtype("f"), zero > 0, zero)
    with jax.log_compiles():
        found = search(None, timeline, {}, (12,), False)
    assert found.names
    assert not caplog.records


def test_hundreds_of_lengths_share_a_few_sizes():
    sizes = np.array([rounded_up(n) for n in range(150, 1000)])
    assert len(set(sizes)) == 12
    assert np.all((np.arange(150, 1000) <= sizes) & (sizes <= 1.25 * np.arange(150, 1000)))


@pytest.mark.parametrize("end", [[2, 18], [1, 3, 10], [-1, -30]])
def test_a_refit_that_explodes_is_not_used(end):
    y = np.r_[0.01 * normal(55), end]
    ahead = series.forecast(series.fit(KEY, y, family="arx"), y, 24).value
    assert np.abs(ahead).max() < 10 * np.abs(y).max()


def test_growth_that_every_fold_shows_goes_on():
    y = 1.1 ** np.arange(70)
    ahead = series.forecast(series.fit(KEY, y[:50], family="arx"), y[:50], 20).value
    np.testing.assert_allclose(ahead, y[50:], rtol=0.02)


@given(st.integers(0, 99), st.sampled_from([1e-7, 1e-4, 1e-2]), st.sampled_from([30, 120]))
@settings(max_examples=10, deadline=None, derandomize=True)
def test_an_input_that_barely_moved_teaches_nothing_about_large_moves(seed, wobble, n):
    u = np.c_[normal(n + 4, seed=seed), 20 + wobble * normal(n + 4, seed=seed + 100)]
    u[n:] = [30, 25]  # the first has shown its effect, and the second has not
    y = 5 * u[:n, 0] + normal(n, seed=seed + 200)
    ahead = series.forecast(series.fit(KEY, y, u[:n], family=series.ARX(lags=1)), y, 4, u).value
    np.testing.assert_allclose(ahead, 150, atol=40)


@pytest.mark.parametrize(("jump", "slope"), [(0, 0), (5, 0), (30, 0), (0, 6)])
@pytest.mark.parametrize("seed", range(3))
def test_an_input_that_first_moves_at_the_end_starts_a_trend_only_if_that_is_clear(
    seed, jump, slope
):
    t = np.arange(200)
    u = (t >= 170) * 1.0
    truth = 0.2 * t + jump * u + slope * u.cumsum()
    y = (truth + np.random.default_rng(seed).normal(size=200))[:180]
    ahead = series.forecast(series.fit(KEY, y, u, family="arx"), y, 20, u)
    np.testing.assert_allclose(ahead.value, truth[180:], atol=5 + 2 * slope)


def test_a_step_after_a_long_rest_is_learned_in_full():
    u = np.repeat([0.0, 1, 0, 1], [170, 30, 30, 30])
    truth = lfilter([0, 2], [1, -0.8], u)
    y = (truth + 0.1 * np.random.default_rng(0).normal(size=260))[:200]
    ahead = series.forecast(series.fit(KEY, y, u, family="arx"), y, 60, u)
    np.testing.assert_allclose(ahead.value, truth[200:], atol=1)


def test_a_wide_linear_plant_is_recovered():
    a, b, u, y = (
        0.1 * normal(30, 30),
        normal(30, 30, seed=1),
        normal(700, 30, seed=2),
        np.zeros((700, 30)),
    )
    for t in range(2, 700):
        y[t] = y[t - 1] @ a + u[t - 2] @ b
    ahead = series.forecast(series.fit(KEY, y[:650], u[:650]), y[:650], 50, u).value
    assert rmse(ahead, y[650:]) < 1e-3 * y.std()


def judged(differenced, *faults):
    """The errors of candidates whose runs are the truth plus a fault of the checks."""
    checks = checks_for(timeline_of(normal(8000, 1), np.zeros((8000, 1)), [differenced]), 1)

    def candidate(fault):
        def run(_, checks):
            return np.nan_to_num(checks.truth).reshape(4, -1, checks.leads, 1) + fault(checks)

        return checks.validate(FoldFit("", "", None, None, run))

    return simulation_errors(checks, [*map(candidate, faults)])[..., 0]


def test_a_slow_drift_wins_short_runs_and_loses_long_ones():
    errors = judged(False, lambda c: 0.1, lambda c: np.arange(c.leads)[:, None] / 2000)
    assert errors.argmin(axis=1)[[100, 255, -1]].tolist() == [1, 1, 0]


def test_an_integrator_that_rectifies_pulses_loses_long_runs():
    def linear(checks):
        return 0.2 + 0.01 * np.nancumsum(checks.inputs(0), axis=2)

    errors = judged(True, linear, lambda c: 0.1 + 0.2 * np.nancumsum(c.inputs(0) ** 2, axis=2))
    assert errors.argmin(axis=1)[[255, -1]].tolist() == [1, 0]


def test_a_fit_tries_the_pulses_on_an_output_that_it_finds_to_integrate(monkeypatch):
    u = normal(4000)
    y = np.cumsum(u + 0.3 * u**2 - 0.3) + 0.01 * normal(4000, seed=1)

    def last_weights(share):
        monkeypatch.setattr("jaxassoc.series._search.thresholds.DRIFT", share)
        model = series.fit(KEY, y, u, family=["arx", series.Polynomial(lags=1, degree=2)])
        curved = ["polynomial" in name for name in model.names]
        return np.asarray(model.committee.weights)[-1, curved].sum()

    monkeypatch.setattr("jaxassoc.series._search.thresholds.OUT_OF_THE_RUNNING", np.inf)
    assert last_weights(0) > 0.99 > 0.01 > last_weights(100)


def test_one_bad_fold_does_not_decide_alone():
    errors = judged(False, lambda c: 0.2, lambda c: np.reshape([0.5, 0.1, 0.1, 0.1], (4, 1, 1, 1)))
    assert errors[100].argmin() == 1


@pytest.mark.parametrize(
    ("early", "late", "trails"), [(9, 1.2, False), (0.1, 1.5, True), (0.1, [0.5] + [9] * 15, False)]
)
def test_a_family_gives_up_only_if_it_trails_in_the_last_fold_at_every_lead(early, late, trails):
    y, none = np.zeros((96, 1)), np.zeros(1)
    timeline = Timeline(y, y, np.zeros(96, int), np.dtype("f"), none > 0, none)
    contest = Contest(None, timeline, (0,), (), False)
    contest.checks = checks = checks_for(timeline, 1)

    def erring(early, late):
        runs = np.full((4, len(checks.times) // 4, checks.leads, 1), float(early))
        runs[-1, :, :, 0] = late
        return FoldFit("", "", None, None, lambda *_: runs)

    contest.linear = [checks.validate(erring(1, 1))]
    assert contest.trails(erring(early, late)) == trails
