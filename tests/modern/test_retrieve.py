import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special

from jaxassoc import modern

# One store is small enough for direct distances, and the other is not.
STORES = pytest.mark.parametrize("shape", [(9, 5), (150, 40)])


def problem(shape, seed=0, noise=0.3):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape).astype(np.float32)
    return x, x[:6] + np.float32(noise * rng.normal(size=x[:6].shape))


def scores(x, q, similarity):
    x, q = np.float64(x), np.float64(q)
    if similarity == "cosine":
        return q @ x.T / np.outer(np.linalg.norm(q, axis=1), np.linalg.norm(x, axis=1))
    return q @ x.T if similarity == "dot" else -((q[:, None] - x) ** 2).sum(-1)


@STORES
@pytest.mark.parametrize("similarity", ["euclidean", "cosine", "dot"])
def test_retrieval_and_energy_follow_their_formulas(shape, similarity):
    x, q = problem(shape)
    x, q = 3 * x + 1, 3 * q + 1
    for beta in 0.01, 50.0:
        logits = beta * scores(x, q, similarity)
        got = modern.retrieve(x, q, similarity=similarity, beta=beta)
        np.testing.assert_allclose(got, special.softmax(logits, 1) @ x, atol=1e-4)
        energy = (similarity == "dot") * (q**2).sum(1) / 2 - special.logsumexp(logits, 1) / beta
        got = modern.energy(x, q, similarity=similarity, beta=beta)
        np.testing.assert_allclose(got, energy, rtol=1e-4, atol=1e-3)


@STORES
def test_the_default_beta_is_the_sharpness_over_the_nearest_distance_or_the_variance(shape):
    x, q = problem(shape, noise=np.linspace(0.3, 3, 6)[:, None])
    s = scores(x, q, "euclidean")
    beta = 2 / np.minimum(-s.max(1, keepdims=True), x.var(0).sum())
    expected = special.softmax(beta * s, 1) @ x
    np.testing.assert_allclose(modern.retrieve(x, q, sharpness=2), expected, atol=1e-4)


@pytest.mark.parametrize(
    "patterns",
    [
        [[1, 1], [10, 10]],
        [[1, 1], [2, 2], [100, 100]],
        [[1, 1], [2, 2], [1e12, 1e12]],
        [[1, 1]] * 2,
    ],
)
def test_a_stored_pattern_retrieves_itself_beside_long_ones_and_outliers(patterns):
    np.testing.assert_allclose(modern.retrieve(patterns, patterns), patterns, rtol=1e-6)


def test_in_a_large_store_too_a_close_pair_and_an_outlier_stay_apart():
    x, _ = problem((150, 40))
    x[1], x[0] = x[2] + 0.02, 1e5
    np.testing.assert_allclose(modern.retrieve(x, x), x, atol=1e-5)


@STORES
@given(
    seed=st.integers(0, 99),
    scale=st.sampled_from([1e-25, 1e-3, 1e3, 1e25]),
    shift=st.sampled_from([0, 1e3]),
)
def test_retrieval_moves_with_the_scale_and_offset_of_the_data(shape, seed, scale, shift):
    x, q = problem(shape, seed)
    moved = modern.retrieve((x + shift) * scale, (q + shift) * scale, sharpness=3)
    expected = modern.retrieve(x, q, sharpness=3)
    np.testing.assert_allclose(np.float64(moved) / scale - shift, expected, atol=5e-3)


@STORES
@pytest.mark.parametrize("similarity", ["euclidean", "cosine"])
def test_masked_queries_are_compared_on_known_entries_and_completed(shape, similarity):
    x, q = problem(shape, noise=0.01)
    known = np.arange(shape[1]) % 5 < 3
    got = modern.retrieve(
        x, np.where(known, q, np.nan), known=known, similarity=similarity, steps=2
    )
    np.testing.assert_allclose(got, np.where(known, q, x[:6]), atol=1e-5)


def test_values_are_read_out_after_the_last_step():
    x, q = problem((9, 5))
    values = np.arange(54.0).reshape(9, 2, 3)
    state = q
    for _ in range(3):
        shares = special.softmax(0.2 * scores(x, state, "euclidean"), 1)
        state = shares @ x
    np.testing.assert_allclose(modern.retrieve(x, q, beta=0.2, steps=3), state, atol=1e-5)
    got = modern.retrieve(x, q, values, beta=0.2, steps=3)
    np.testing.assert_allclose(got, np.tensordot(shares, values, 1), rtol=1e-5)
    assert (modern.energy(x, state, beta=0.2) < modern.energy(x, q, beta=0.2)).all()


def test_a_column_of_another_scale_does_not_blur_the_rest():
    x, _ = problem((150, 40))
    x[:, 0] = 1e5 * (np.arange(150) % 2)
    np.testing.assert_allclose(modern.retrieve(x, x), x, atol=1e-5)


def test_float64_data_keep_what_float32_would_round_away_or_are_refused():
    x = 1e9 + np.array([[1.0, 1], [2, 20]])
    assert modern.retrieve(x, x, [0, 1]).tolist() == [0, 1]
    with pytest.raises(ValueError, match="float32"):
        modern.retrieve(1e-60 * x, x)
    with pytest.raises(ValueError, match="Subtract its offset"):
        modern.retrieve(x, x, similarity=lambda q, x: -abs(q - x).max())


def test_vmap_over_queries_does_not_copy_the_store_for_each():
    x, _ = problem((150, 40))
    compiled = jax.jit(jax.vmap(modern.retrieve, (None, 0))).lower(x, x).compile()
    assert compiled.memory_analysis().temp_size_in_bytes < 20 * x.nbytes
    np.testing.assert_allclose(compiled(x, x), x, atol=1e-6)


def test_many_queries_go_through_in_blocks():
    x, _ = problem((40_000, 2))
    values = np.arange(40_000.0)
    np.testing.assert_allclose(
        modern.retrieve(x, x[:301], values, sharpness=1e3), values[:301], atol=0.5
    )


@STORES
@pytest.mark.usefixtures("x64")
def test_gradients_equal_finite_differences(shape):
    x, q = map(np.float64, problem(shape, noise=0.7))
    dx, dq = map(np.float64, problem(shape, seed=1))
    loss = jax.jit(lambda x, q: (modern.retrieve(x, q, sharpness=2) ** 3).sum())
    slope = (loss(x + 1e-6 * dx, q + 1e-6 * dq) - loss(x - 1e-6 * dx, q - 1e-6 * dq)) / 2e-6
    gx, gq = jax.grad(loss, (0, 1))(x, q)
    assert (gx * dx).sum() + (gq * dq).sum() == pytest.approx(float(slope), rel=1e-6)


@STORES
def test_gradients_are_finite_at_a_stored_pattern(shape):
    x, _ = problem(shape)
    gx, gq = jax.jit(jax.grad(lambda x, q: modern.retrieve(x, q).sum(), (0, 1)))(x, x[:6])
    np.testing.assert_allclose(gx, np.arange(len(x))[:, None] < np.full(x.shape, 6), atol=1e-5)
    np.testing.assert_allclose(gq, 0, atol=1e-5)


@STORES
@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_what_is_not_finite_comes_out_as_nan(shape, bad):
    x, q = problem(shape)
    q[0, 0] = bad
    assert np.isnan(modern.retrieve(x, q)).all(1).tolist() == [True] + [False] * 5
    x[-1, 0] = bad
    assert np.isnan(modern.retrieve(x, q)).all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"queries": np.ones(3)}, "queries has shape"),
        ({"patterns": np.ones((2, 2, 2))}, "Flatten"),
        ({"values": np.ones(3)}, "values has shape"),
        ({"similarity": "l1"}, "similarity"),
        ({"beta": 0}, "beta"),
        ({"steps": 0}, "steps"),
    ],
)
def test_bad_arguments_are_named(settings, message):
    with pytest.raises(ValueError, match=message):
        modern.retrieve(**{"patterns": np.eye(2), "queries": np.ones(2), **settings})
