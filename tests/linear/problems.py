"""Matrices of one shape and many kinds, so that the tests share their compilations."""

import numpy as np

SHAPE = (11, 26)
KINDS = ["random", "repeated rows", "low rank", "offset", "zero row", "tiny row", 1e2, 1e4]


def matrix(kind, seed=0, shape=SHAPE):
    """A float32 matrix. A number as the kind is its condition number."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=shape)
    if kind == "repeated rows":
        x[1], x[2] = x[0], -x[0]
    elif kind == "low rank":
        x = x[:, :4] @ rng.normal(size=(4, shape[1]))
    elif kind == "offset":
        x += 20
    elif kind in ("zero row", "tiny row"):
        x[3] *= 1e-9 if kind == "tiny row" else 0
    elif kind != "random":
        left, values, right = np.linalg.svd(x, full_matrices=False)
        x = left * np.geomspace(1, 1 / kind, len(values)) @ right
    return x.astype(np.float32)


def exact(x, ridge=0.0, rtol=1e-6):
    """The pseudoinverse by a float64 SVD."""
    left, values, right = np.linalg.svd(np.float64(x), full_matrices=False)
    kept = values > rtol * values[0]
    return right[kept].T * (values[kept] / (values[kept] ** 2 + ridge)) @ left[:, kept].T


def error(got, wanted):
    return np.linalg.norm(np.float64(got) - wanted) / np.linalg.norm(wanted)


def tolerance(x):
    """What a stable method reaches in float32."""
    return 1e-5 + 5e-7 * np.linalg.norm(np.float64(x), 2) * np.linalg.norm(exact(x), 2)
