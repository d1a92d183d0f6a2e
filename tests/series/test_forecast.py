import chex
import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxassoc import series
from tests.series.systems import (
    TRAIN,
    fit_arx,
    linear_model,
    linear_plant,
    rmse,
    valve,
    valve_model,
)

Y, U = valve()


def test_a_free_run_equals_a_plain_loop_over_the_weights():
    model, (y, u) = linear_model(), linear_plant()
    (net,) = [jax.tree.map(lambda a: np.asarray(a)[0], c.nets) for c in model.committee.candidates]
    (y0, ys), (u0, us) = model.output_scaling, model.input_scaling
    z, v = list((y[:50] - y0) / ys), (u - u0) / us
    for t in range(50, 350):
        z.append(
            net.bias[0] + z[-1:-3:-1] @ net.feedback[:, 0] + v[t : t - 3 : -1] @ net.input[:, 0]
        )
    value = series.forecast(model, y[:50], 300, u).value
    np.testing.assert_allclose(value, y0 + ys * np.array(z[50:]), atol=1e-4)


def test_nothing_after_the_start_is_read():
    model, spoiled = valve_model(), np.r_[U[:120], np.inf, 1e9]
    ahead = series.forecast(model, Y[:100], 20, U)
    chex.assert_trees_all_equal(series.forecast(model, Y[:100], 20, spoiled), ahead)
    changed = np.r_[Y[:100], 1e6 + Y[100:]]
    np.testing.assert_array_equal(
        series.predict(model, changed, U)[:101], series.predict(model, Y, U)[:101]
    )


@pytest.mark.parametrize("horizon", [1, 7])
def test_predict_is_a_forecast_from_each_start(horizon):
    model, (y, u) = linear_model(), linear_plant()
    y[125] = np.nan
    predictions = series.predict(model, y, u, horizon=horizon)
    assert np.flatnonzero(np.isnan(predictions)).tolist() == list(range(model.lags + horizon - 1))
    for t in (10, 126, 133, 599):
        value = series.forecast(model, y[: t - horizon + 1], horizon, u).value[-1]
        assert predictions[t] == pytest.approx(value, abs=1e-5)


def test_a_gap_at_the_end_of_the_past_is_the_start_of_the_free_run():
    whole = series.forecast(valve_model(), Y[:100], 30, U)
    rest = series.forecast(valve_model(), np.r_[Y[:100], np.full(10, np.nan)], 20, U)
    chex.assert_trees_all_close(rest, jax.tree.map(lambda a: a[10:], whole), atol=1e-6)


def test_streaming_equals_predict_and_goes_on_as_forecast():
    model, y = valve_model(), np.where(np.arange(600) % 23 == 0, np.nan, Y)
    state, predictions = series.initial_state(model, y[:140], U[:140]), []
    for t in range(140, 200):
        assert series.step(model, state, None, U[t])[1] == series.step(model, state, 9.0, U[t])[1]
        state, prediction = series.step(model, state, y[t], U[t])
        predictions.append(prediction)
    np.testing.assert_allclose(predictions, series.predict(model, y, U)[140:200], atol=1e-5)
    expected = series.forecast(model, y[:200], 20, U)
    chex.assert_trees_all_close(series.forecast(model, state, 20, U[200:]), expected, atol=1e-5)
    chex.assert_trees_all_equal_shapes(state, series.initial_state(model))


def test_step_suits_scan():
    model, (y, u) = linear_model(), linear_plant()
    start = series.initial_state(model)
    _, scanned = jax.lax.scan(lambda state, x: series.step(model, state, *x), start, (y, u))
    np.testing.assert_allclose(scanned[2:], series.predict(model, y, u)[2:], atol=1e-4)


@pytest.mark.parametrize("past", [0, 3])
def test_a_short_past_is_forgotten(past):
    value = series.forecast(valve_model(), Y[200 : 200 + past], 200, U[200:]).value
    assert rmse(value[80:], Y[280 + past : 400 + past]) < 0.02


def test_a_very_long_run_stays_in_range():
    u = np.random.default_rng(0).normal(size=100 * TRAIN + 50)
    ahead = series.forecast(valve_model(), Y[:50], 100 * TRAIN, u)
    assert np.isfinite(ahead).all()
    assert np.abs(ahead.value).max() < 10


def test_only_the_newest_past_matters():
    y, u = linear_plant(5000)
    long, short = (series.forecast(linear_model(), y[s:4990], 10, u[s:]) for s in (0, 4900))
    chex.assert_trees_all_close(long, short, atol=1e-6)


@pytest.mark.parametrize("gap", [slice(0), slice(-2, -1), slice(-9, -2)])
def test_a_forecast_that_skips_old_rows_equals_one_from_the_state_that_read_them(gap):
    model, (y, u) = linear_model(), linear_plant()
    for signal in y, u:
        signal[:300][gap] = np.nan
        state = series.initial_state(model, y[:300], u[:300])
        expected = series.forecast(model, state, 5, u[300:])
        chex.assert_trees_all_close(series.forecast(model, y[:300], 5, u), expected, atol=1e-5)


def test_jit_vmap_and_grad_agree_with_numpy_and_finite_differences():
    model, past = valve_model(), np.where(np.arange(40) == 30, np.nan, Y[:40])

    def last(y, u):
        return series.forecast(model, y, 10, u).value[-1]

    plans, pasts = jnp.array([U[:50], 0.3 * U[:50]]), jnp.array([past, past])
    with jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        values, (by_y, by_u) = jax.jit(jax.vmap(jax.value_and_grad(last, (0, 1))))(pasts, plans)
    assert values.dtype == jnp.float32
    assert np.isfinite(by_y).all()
    plan, nudge = 0.3 * U[:50], 1e-2 * np.eye(50)[47]
    assert values[1] == pytest.approx(last(past, plan), abs=1e-5)
    assert by_u[1, 47] == pytest.approx(
        (last(past, plan + nudge) - last(past, plan - nudge)) / 2e-2, 0.02
    )


def test_a_model_is_an_argument_of_jit_and_lowers_for_accelerators():
    def ahead(model, y, u):
        return series.forecast(model, y, 5, u)

    y, u = jnp.asarray(Y[:20]), jnp.asarray(U[:25])
    text = jax.jit(ahead).trace(valve_model(), y, u).lower(lowering_platforms=("tpu",)).as_text()
    products = [line for line in text.splitlines() if "dot_general" in line]
    assert products
    assert all("HIGHEST" in line for line in products)
    assert "callback" not in text
    traced, plain = jax.jit(ahead), ahead(linear_model(), Y[:20], U)
    chex.assert_trees_all_close(traced(linear_model(), y, u), plain, atol=1e-5)
    assert np.isnan(traced(linear_model(), y, u.at[21].set(jnp.inf)).value[1:]).all()


def test_x64_follows_the_data(x64):
    y, u = linear_plant(noise=0)
    model = fit_arx(y[:TRAIN], u[:TRAIN])
    assert rmse(series.forecast(model, y[:20], 50, u).value, y[20:70]) < 1e-6
    for dtype in (jnp.float32, jnp.float64):
        ahead = series.forecast(model, jnp.asarray(y[:20], dtype), 5, jnp.asarray(u, dtype))
        assert {a.dtype for a in ahead} == {np.dtype(dtype)}


@pytest.mark.parametrize("level", [0.5, 0.9, 0.99])
def test_intervals_cover_new_data(level):
    y, u = linear_plant(4400, seed=1)
    inside = []
    for t in range(0, 4000, 20):
        _, lower, upper = series.forecast(linear_model(), y[t : t + 10], 20, u[t:], level=level)
        inside.append((lower <= y[t + 10 : t + 30]) & (y[t + 10 : t + 30] <= upper))
    assert np.mean(inside) == pytest.approx(level, abs=0.25 * (level * (1 - level)) ** 0.5)


def test_the_interval_of_counts_ends_at_zero_and_still_covers():
    y = np.random.default_rng(0).poisson(0.7, 2 * TRAIN).astype(float)
    model = fit_arx(y[:TRAIN])
    ahead = series.forecast(model, y[:TRAIN], TRAIN)
    assert (ahead.lower == 0).all()
    assert np.mean(y[TRAIN:] <= ahead.upper) > 0.85
    assert series.forecast(fit_arx(y[:TRAIN] - 0.01), y[:TRAIN], 1).lower < -0.2


def test_an_input_may_drive_a_positive_output_and_its_interval_below_zero():
    y, u = linear_plant()
    model = fit_arx(y[:TRAIN] + 20, u[:TRAIN])
    lowered = u - 9 * (np.arange(600) >= 9)
    value, lower, upper = (a[-1] for a in series.forecast(model, y[:9] + 20, 40, lowered))
    assert upper < 0
    assert value - lower == pytest.approx(upper - value)


def test_the_interval_of_a_random_walk_grows_past_the_validated_leads():
    y = np.random.default_rng(0).normal(size=2000).cumsum()
    ahead = series.forecast(fit_arx(y), y, 1000)
    ratio = (ahead.upper - ahead.value) / (1.645 * np.sqrt(np.arange(1, 1001)))
    assert ratio.min() > 0.7
    assert ratio.max() < 2.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m: series.forecast(m, Y[:20], 5), "u is missing, but this model needs 25 rows"),
        (lambda m: series.forecast(m, Y[:20], 5, U[:24]), "24 rows, but this model needs 25 rows"),
        (lambda m: series.forecast(m, Y[:20], 5, np.r_[U[:20], [np.nan] * 5]), "needs 25 rows"),
        (lambda m: series.predict(m, Y), "needs 600 rows"),
        (lambda m: series.forecast(m, np.c_[Y, Y][:20], 5, U), "y has 2 channels"),
        (lambda m: series.forecast(m, [np.inf], 5, U), "infinity"),
        (lambda m: series.forecast(m, Y[:20], 0, U), "steps is 0"),
        (lambda m: series.forecast(m, Y[:20], 5, U, level=90), "level is 90"),
        (lambda m: series.forecast(Y, Y[:20], 5, U), "must come from series.fit"),
        (lambda m: series.step(m, series.initial_state(m), 1.0), "u_t is missing"),
        (lambda m: series.step(m, None, 1.0, 1.0), "series.initial_state"),
        (lambda m: series.scores(Y, Y[:5]), "Slice y"),
    ],
)
def test_what_cannot_be_run_is_refused(call, message):
    with pytest.raises(ValueError, match=message):
        call(linear_model())


def test_scores_equal_those_of_scikit_learn():
    from sklearn import metrics

    y, guess = np.random.default_rng(0).normal(size=(2, 30, 2))
    each = {"multioutput": "raw_values"}
    for scores in (
        series.scores(np.r_[y, [[np.nan, 1]]], np.r_[guess, [[1, np.nan]]]),
        jax.jit(series.scores)(y, guess),
    ):
        np.testing.assert_allclose(
            scores.rmse, metrics.root_mean_squared_error(y, guess, **each), 1e-5
        )
        np.testing.assert_allclose(scores.mae, metrics.mean_absolute_error(y, guess, **each), 1e-5)
        np.testing.assert_allclose(1 - scores.nmse, metrics.r2_score(y, guess, **each), 1e-5)


def test_a_stable_plants_interval_does_not_grow_along_a_long_simulation():
    rng = np.random.default_rng(0)
    u = rng.uniform(-1, 1, 31_000)
    y = np.convolve(u, 0.5 ** np.arange(40))[: len(u)] + 1e-3 * rng.normal(size=len(u))
    ahead = series.forecast(series.fit(jax.random.key(0), y[:1000], u[:1000]), y[:1000], 30_000, u)
    assert np.median((ahead.upper - ahead.lower)[-1000:]) / 2 < 3e-3
    assert 0.85 < np.mean((ahead.lower < y[1000:]) & (y[1000:] < ahead.upper)) < 0.99
