import dataclasses
import sys

import chex
import jax
import numpy as np
import optax
import pytest
from scipy.signal import lfilter

from jaxassoc import series
from tests.series.systems import (
    KEY,
    TRAIN,
    fit_arx,
    linear_model,
    linear_plant,
    logistic_map,
    rmse,
    valve,
    valve_model,
)


def free_run_error(model, y, u):
    return rmse(series.forecast(model, y[:TRAIN], len(y) - TRAIN, u).value, y[TRAIN:])


def test_arx_recovers_the_impulse_response():
    y, u = np.zeros(10), np.eye(30)[10]
    response, rest = (series.forecast(linear_model(), y, 20, k * u).value for k in (1, 0))
    np.testing.assert_allclose(
        response - rest, lfilter([0.5, 1], [1, -1.2, 0.5], u[10:]), atol=0.02
    )


@pytest.mark.slow
def test_defaults_come_near_the_noise_of_a_nonlinear_plant():
    model = valve_model()
    assert free_run_error(model, *valve()) < 0.02
    errors = model.validation
    assert errors.model[-1, 0] < 0.2 * errors.linear[-1, 0] < 0.2 * errors.last_value[-1, 0]
    assert any(name.startswith("linear ARX") for name in model.names)


def test_model_prints_its_choice_beside_both_baselines():
    model = valve_model()
    text = str(model)
    assert all(name in text for name in model.names)
    for label, errors in zip(
        ["this model", "linear ARX ", "last value"], model.validation[:3], strict=True
    ):
        assert any(label in line and f"{errors[-1, 0]:.3g}" in line for line in text.splitlines())


def test_last_value_baseline_is_the_size_of_one_step():
    y, _ = linear_plant()
    assert linear_model().validation.last_value[0, 0] == pytest.approx(
        np.diff(y[:TRAIN]).std(), 0.05
    )


def test_an_input_that_acts_at_once_is_learned_and_output_lag_0_is_not_offered():
    u, noise = np.random.default_rng(0).normal(size=(2, 120))
    model = series.fit(KEY, np.c_[2 * u, noise][:100], u[:100])
    predictions = series.predict(model, np.c_[2 * u, noise], u)[100:]
    np.testing.assert_allclose(predictions[:, 0], 2 * u[100:], atol=1e-3)
    assert rmse(predictions[:, 1], noise[100:]) > 0.8 * noise[100:].std()


def test_a_dead_time_is_found():
    u = np.random.default_rng(0).normal(size=TRAIN + 50)
    y = lfilter(np.r_[np.zeros(60), 1], [1, -0.5], u)
    assert free_run_error(series.fit(KEY, y[:TRAIN], u[:TRAIN], family="arx"), y, u) < 1e-3


@pytest.mark.parametrize(
    ("slope", "season", "noise"), [(0.5, 0, 0), (0.5, 0, 1), (0, 3, 0.1), (-0.2, 3, 0.3)]
)
def test_a_trend_or_a_season_continues(slope, season, noise):
    rng, t = np.random.default_rng(0), np.arange(180)
    clean = slope * t + season * np.tile(rng.normal(size=12), 15)
    y = (clean + noise * rng.normal(size=180))[:120]
    value = series.forecast(series.fit(KEY, y), y, 60).value
    assert rmse(value, clean[120:]) < 1.5 * noise + 0.01


def test_a_season_longer_than_the_usual_lags_continues():
    y = np.tile(np.random.default_rng(0).normal(size=70), 7)
    assert free_run_error(series.fit(KEY, y[:TRAIN], family="arx"), y, None) < 0.01


def test_a_trend_in_one_output_leaves_the_other_its_mean():
    rng = np.random.default_rng(0)
    y = np.c_[np.arange(TRAIN), np.zeros(TRAIN)] + lfilter(
        [1], [1, -0.5], rng.normal(size=(TRAIN, 2)), 0
    )
    y[-1, 1] = 4
    last = series.forecast(fit_arx(y), y, 200).value[-1]
    assert last[0] == pytest.approx(TRAIN + 199, abs=5)
    assert last[1] == pytest.approx(0, abs=0.4)


def test_thirty_samples_give_an_exact_model_and_five_an_error():
    y = np.sin(0.7 * np.arange(40))
    assert rmse(series.forecast(series.fit(KEY, y[:30]), y[:30], 10).value, y[30:]) < 1e-3
    with pytest.raises(ValueError, match=r"5 known samples.* at least 6"):
        series.fit(KEY, y[:5])
    with pytest.raises(ValueError, match="at least 42"):
        series.fit(KEY, y, family=series.ARX(lags=20))


def test_polynomial_recovers_the_logistic_map():
    y = logistic_map()
    model = series.fit(KEY, y[:TRAIN], family=series.Polynomial(lags=1, degree=2))
    np.testing.assert_allclose(series.predict(model, y)[1:], 3.9 * y[:-1] * (1 - y[:-1]), atol=1e-4)
    assert np.isfinite(series.forecast(model, [5.0], 500).value).all()


def test_a_named_fir_network_learns_and_the_key_decides_it():
    y, family = logistic_map(), series.FIR(units=8, taps=(2, 1), members=1, steps=1000)
    first, again, other = (
        series.fit(jax.random.key(k), y[:TRAIN], family=family) for k in (0, 0, 1)
    )
    assert first.names == ("FIR network: 1-8-1, taps 2,1",)
    assert rmse(series.predict(first, y)[TRAIN:], y[TRAIN:]) < 0.1 * y.std()
    chex.assert_trees_all_equal(first, again)
    assert not np.array_equal(first.validation.model, other.validation.model)


def test_a_named_recurrent_network_takes_an_optax_optimizer_and_finds_its_state():
    y, u = valve()
    family = series.Recurrent(units=2, members=1, optimizer=optax.adam(0.02), steps=300)
    model = series.fit(KEY, y[:TRAIN], u[:TRAIN], family=family)
    assert [name.split(",")[0] for name in model.names] == ["recurrent: 2 units"]
    assert free_run_error(model, y, u) < 0.25 * y.std()
    low, high = (series.forecast(model, y[:30] + shift, 1, u).value for shift in (-0.2, 0.2))
    assert high[0] > low[0] + 0.02


def test_a_family_that_diverges_leaves_no_model():
    family = series.FIR(units=1, taps=1, members=1, optimizer=optax.sgd(1e20), steps=10)
    with pytest.raises(ValueError, match="No usable model"):
        series.fit(KEY, logistic_map(TRAIN), family=family)


def test_a_model_and_its_state_hold_only_arrays_and_plain_static_fields():
    def check(node):
        if dataclasses.is_dataclass(node):
            for field in dataclasses.fields(node):
                value = getattr(node, field.name)
                if field.metadata.get("static"):
                    assert all(type(v) in (str, int, float, bool) for v in jax.tree.leaves(value))
                else:
                    check(value)
        elif isinstance(node, tuple):
            for child in node:
                check(child)
        else:
            assert isinstance(node, np.ndarray | jax.Array | None)

    check(valve_model())
    check(series.initial_state(valve_model()))


def test_the_bar_shows_on_a_terminal_only(capsys, monkeypatch):
    y, u = linear_plant(TRAIN)
    fit_arx(y, u)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    series.fit(KEY, y, u, family=series.ARX(lags=2), progress=False)
    assert capsys.readouterr() == ("", "")
    fit_arx(y, u)
    assert "linear models" in capsys.readouterr().err


def test_the_bar_that_a_notebook_keeps_is_full(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "ipykernel", None)
    fit_arx(*linear_plant(TRAIN))
    assert "100%" in capsys.readouterr().err.split("\r")[-1]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda y: series.fit(0, y), "must be a random key"),
        (lambda y: series.fit(KEY, y, family="lstm"), "family is 'lstm'"),
        (lambda y: series.fit(KEY, y, family=["arx", series.ARX()]), "twice"),
        (lambda y: series.NARX(units=0), "units is 0"),
        (lambda y: series.Polynomial(degree=5), "degree is 5"),
        (lambda y: series.fit(KEY, y, family=series.Polynomial(lags=100)), "limit is 3000"),
        (lambda y: series.fit(KEY, y, family=series.NARX(units=2000)), "limit is 3000"),
        (lambda y: series.fit(KEY, y, y[:50]), "u has 50 rows, but needs 400"),
        (lambda y: series.fit(KEY, [y, y]), "Recordings"),
        (lambda y: series.fit(KEY, series.Recordings([y, y]), y), "2 recordings and u has 1"),
        (lambda y: series.fit(KEY, np.r_[y, np.inf]), "infinity"),
        (lambda y: series.fit(KEY, y, season="weekly"), "must count samples"),
        (lambda y: fit_arx(np.tile([[1, np.nan], [np.nan, 2]], (20, 1))), "in a row"),
        (lambda y: jax.jit(lambda y: series.fit(KEY, y))(y), "cannot run under jit"),
    ],
)
def test_what_cannot_be_fitted_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(logistic_map(TRAIN))
