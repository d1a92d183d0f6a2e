"""Awkward patterns of one shape, and a brute force with more digits than float64."""

import numpy as np
import pytest

LARGE, SMALL = (150, 40), (20, 5)
KINDS = [
    "plain",
    "tiny",
    "huge",
    "offset",
    "fill",
    "padded",
    "clusters",
    "twins",
    "distant",
    "bits",
]
CASES = pytest.mark.parametrize(
    ("similarity", "shape"),
    [
        ("euclidean", LARGE),
        pytest.param("manhattan", LARGE, marks=pytest.mark.slow),
        pytest.param("euclidean", SMALL, marks=pytest.mark.slow),
        pytest.param("cosine", LARGE, marks=pytest.mark.slow),
    ],
)


def awkward(kind, seed=0, shape=LARGE):
    """Float32 patterns, and six queries."""
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(size=shape), 0.3 * rng.normal(size=(6, shape[1]))
    if kind == "fill":
        x[5:7, 0] = 9.97e36
    elif kind == "padded":
        x[6:] = 1e30
    elif kind == "clusters":
        x += 1e4 * rng.normal(size=(2, shape[1]))[np.arange(len(x)) % 2]
    elif kind == "twins":
        x[:14], noise = x[0] + 1e-4 * x[:14], 1e-4 * noise
    elif kind == "distant":
        noise *= 10.0 ** np.arange(2, 14, 2)[:, None]
    elif kind == "bits":
        x, noise = x > 0, noise > 0.3
    x = x + 1e3 * (kind == "offset")
    scale = {"tiny": 1e-15, "huge": 1e15}.get(kind, 1)
    return np.float32(scale * x), np.float32(scale * (x[:6] + noise))


def scores(x, q, similarity):
    x, q = np.longdouble(x), np.longdouble(q)
    if similarity == "cosine":
        x, q = (a / np.maximum(np.sqrt((a * a).sum(1, keepdims=True)), 1e-300) for a in (x, q))
    if similarity in ("cosine", "dot"):
        return q @ x.T
    return -(np.abs(q[:, None] - x) ** (2 if similarity == "euclidean" else 1)).sum(-1)
