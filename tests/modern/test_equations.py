"""Soft retrieval, in which every weight shows and not only the largest."""

import numpy as np
import pytest
from scipy.special import softmax

from jaxassoc import modern

X = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)
Q = X[:6] + np.float32(np.linspace(0.2, 2, 6)[:, None] * np.random.default_rng(1).normal(size=5))


def unit(rows):
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


@pytest.mark.parametrize("similarity", ["cosine", "dot"])
def test_for_the_default_beta_a_product_counts_as_half_a_squared_distance(similarity):
    x, q = (unit(X), unit(Q)) if similarity == "cosine" else (X, Q)
    nearest = ((q[:, None] - x) ** 2).sum(-1).min(1, keepdims=True)
    reach = x.var(0).sum()
    if similarity == "cosine":  # a weak match, whose gaps noise has shrunk, is sharpened more
        reach = np.minimum(reach * np.maximum((1 - nearest / 2) ** 2, 1 / 5), nearest)
    got = modern.retrieve(X, Q, similarity=similarity, sharpness=0.5)
    np.testing.assert_allclose(got, softmax(q @ x.T / reach, 1) @ X, atol=1e-4)


def test_the_first_step_compares_the_known_entries_and_the_next_compares_all():
    known, values = np.arange(5) < 3, np.arange(9.0)
    settings = {"similarity": "cosine", "beta": 2.0, "known": known}
    shares = softmax(2 * unit(Q[:, known]) @ unit(X[:, known]).T, 1)
    np.testing.assert_allclose(modern.retrieve(X, Q, values, **settings), shares @ values, 1e-5)
    shares = softmax(2 * unit(np.where(known, Q, shares @ X)) @ unit(X).T, 1)
    got = modern.retrieve(X, Q, steps=2, **settings)
    np.testing.assert_allclose(got, np.where(known, Q, shares @ X), atol=1e-5)
