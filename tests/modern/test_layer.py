"""Masks, the other similarities and sparsemax, and retrieval from awkward data."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import softmax

from jaxassoc import modern
from tests.modern.problems import CASES, KINDS, LARGE, SMALL, awkward, scores

SLOW = pytest.mark.slow


@jax.jit
def length(q, x):
    return -jnp.linalg.norm(q - x)


@CASES
@settings(max_examples=40)
@given(st.sampled_from(KINDS), st.integers(0, 99))
def test_sharp_retrieval_finds_the_nearest_pattern(similarity, shape, kind, seed):
    x, q = awkward(kind, seed, shape)
    wanted = scores(x, q, similarity)
    got = modern.retrieve(x, q, np.eye(len(x)), similarity=similarity, sharpness=1e5)
    assert (np.sum(got * (wanted == wanted.max(1, keepdims=True)), 1) > 0.99).all()


@SLOW
def test_twins_among_many_queries_have_the_weights_and_gradient_of_the_formula():
    x, _ = awkward("twins")
    q = x[11:32] + np.float32(5e-5)

    def formula(q):
        return jax.nn.softmax(-3e6 * ((q[:, None] - x) ** 2).sum(-1)) @ np.sin(np.arange(150))

    def ours(q):
        return modern.retrieve(x, q, np.sin(np.arange(150)), beta=3e6)

    got, wanted = (
        jax.jit(jax.value_and_grad(lambda q, f=f: f(q).sum()))(q) for f in (ours, formula)
    )
    assert got[0] == pytest.approx(float(wanted[0]), rel=1e-3)
    np.testing.assert_allclose(got[1], wanted[1], atol=1e-3 * abs(wanted[1]).max())
    assert (modern.search(x, q).indices[:, 0] == scores(x, q, "euclidean").argmax(1)).all()


def test_a_fill_value_changes_no_other_weight():
    x, q = awkward("plain")
    q, filled = 4 * q, x.copy()
    filled[-1, 3] = 9.97e36
    reach = np.minimum(x[:-1].var(0).sum(), -scores(x[:-1], q, "euclidean").max(1, keepdims=True))
    wanted = softmax(np.float64(scores(x[:-1], q, "euclidean") / reach), 1) @ x[:-1]
    np.testing.assert_allclose(modern.retrieve(filled, q, sharpness=1), wanted, atol=1e-4)


@SLOW
def test_nor_does_it_under_manhattan_distance():
    x, q = awkward("plain", shape=SMALL)
    filled = np.r_[x, np.full_like(x[:1], 9.97e36)]
    got, wanted = (
        modern.retrieve(a, 9 * q, similarity="manhattan", sharpness=1) for a in (filled, x)
    )
    np.testing.assert_allclose(got, wanted, atol=1e-4)


def test_a_query_at_the_end_of_the_floats_gets_the_pattern_furthest_its_way():
    x, q = awkward("plain")
    np.testing.assert_array_equal(modern.retrieve(x, 1e36 * q), x[(q @ x.T).argmax(1)])


@SLOW
@pytest.mark.parametrize(
    ("similarity", "shape"),
    [
        ("dot", SMALL),
        ("cosine", SMALL),
        ("manhattan", SMALL),
        (length, SMALL),
        ("euclidean", LARGE),
    ],
)
def test_hidden_rows_reach_neither_the_result_nor_beta_nor_the_gradient(similarity, shape):
    x, q = awkward("plain", shape=shape)
    mask = np.arange(len(x)) % 3 == 1

    @jax.jit
    def slopes(x, mask):
        def loss(x, q, sharpness):
            options = {"similarity": similarity, "sharpness": sharpness, "mask": mask}
            return jnp.sin(modern.retrieve(x, q, 2 * x[:, 0], **options)).sum()

        return jax.value_and_grad(loss, (0, 1, 2))(x, q, 0.7)

    value, (dx, dq, ds) = slopes(x[mask], None)
    for padding in np.nan, 1e30, 0:
        got, (gx, gq, gs) = slopes(np.where(mask[:, None], x, np.float32(padding)), mask)
        for a, b in (got, value), (gx[mask], dx), (gx[~mask], 0), (gq, dq), (gs, ds):
            np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-4, equal_nan=False)


def test_an_empty_bag_gives_nan_and_spares_the_gradient_of_the_others():
    x, q = awkward("plain", shape=SMALL)
    masks = np.arange(20) < np.array([[0], [7]])

    def pool(q):
        pooled = jax.vmap(lambda m: modern.retrieve(x, q, similarity="dot", beta=0.5, mask=m))(
            masks
        )
        return pooled[1].sum(), pooled

    slope, pooled = jax.jit(jax.grad(pool, has_aux=True))(q[0])
    shares = softmax(0.5 * x[:7] @ q[0])
    assert np.isnan(pooled[0]).all()
    np.testing.assert_allclose(pooled[1], shares @ x[:7], atol=1e-5)
    wanted = 0.5 * (shares * (x[:7].sum(1) - shares @ x[:7].sum(1))) @ x[:7]
    np.testing.assert_allclose(slope, wanted, atol=1e-5)


def test_sparsemax_weighs_by_its_worked_value():
    options = {"similarity": lambda q, x: q @ x, "separation": "sparsemax", "beta": 1}
    assert modern.retrieve([[1], [0.5], [-1]], [1], np.eye(3), **options).tolist() == [
        0.75,
        0.25,
        0,
    ]


@SLOW
def test_manhattan_retrieval_has_the_value_and_gradient_of_its_formula():
    x, q = awkward("plain")

    def formula(x, q):
        return (jax.nn.softmax(-0.1 * abs(q[:, None] - x).sum(-1))[..., None] * x).sum(1)

    def ours(x, q):
        return modern.retrieve(x, q, similarity="manhattan", beta=0.1)

    got, wanted = (
        jax.jit(jax.value_and_grad(lambda *a, f=f: (f(*a) ** 2).sum(), (0, 1)))(x, 3 * q)
        for f in (ours, formula)
    )
    for a, b in zip(jax.tree.leaves(got), jax.tree.leaves(wanted), strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-3, atol=1e-3)


@SLOW
def test_cosine_retrieval_is_sharp_on_a_weak_match():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 256)) + rng.normal(size=256)
    q = x[:100] + 3.5 * rng.normal(size=(100, 256))
    nearest = x[(q @ x.T / np.linalg.norm(x, axis=1)).argmax(1)]
    off = np.linalg.norm(modern.retrieve(x, q, similarity="cosine") - nearest, axis=1)
    assert (off < 0.1 * np.linalg.norm(nearest, axis=1)).mean() > 0.9
