"""The pseudoinverse, directly and by gradient descent."""

import jax
import jax.numpy as jnp
import numpy as np

from bench.harness import Job, speed, to_torch
from jaxassoc import linear


def matrices(shape, kind):
    rng = np.random.default_rng(0)
    *batch, rows, columns = shape
    short, long = sorted((rows, columns))
    x = rng.normal(size=(*batch, short, long))
    if kind == "dependent rows":
        x[..., -short // 4 :, :] = rng.normal(size=(*batch, -(-short // 4), 8)) @ x[..., :8, :] / 3
    if kind == "condition 1e4":
        left, _, right = np.linalg.svd(x, full_matrices=False)
        x = left * np.geomspace(1, 1e-4, short) @ right
    return np.ascontiguousarray(x if rows == short else x.swapaxes(-1, -2), np.float32)


def error(got, exact):
    return np.linalg.norm(got - exact) / np.linalg.norm(exact)


def pseudoinverse(shape, kind, floor):
    host = matrices(shape, kind)
    x = jnp.asarray(host)
    rtol = float(np.finfo(np.float32).eps * max(8, max(shape[-2:]) ** 0.5))
    exact = np.linalg.pinv(host.astype(np.float64), rtol)

    def with_scipy():
        import scipy.linalg

        return lambda: scipy.linalg.pinv(host, atol=0, rtol=rtol)

    def with_torch():
        tensor = to_torch(host)
        import torch

        return lambda: torch.linalg.pinv(tensor, rtol=rtol)

    peers = {
        "NumPy": lambda: lambda: np.linalg.pinv(host, rtol),
        "SciPy": with_scipy,
        "torch": with_torch,
        "JAX": lambda: lambda: jnp.linalg.pinv(x, rtol=rtol),
    }
    # What a float32 SVD reaches is the standard. NumPy works in float64 inside.
    allowed = 3 * error(np.asarray(jnp.linalg.pinv(x, rtol=rtol)), exact)

    def agree(ours, theirs):
        return error(ours, exact) <= allowed and error(theirs, exact) < 1e-2

    ours = linear.pinv if x.ndim == 2 else jax.vmap(linear.pinv)
    return Job(f"{'×'.join(map(str, shape))}, {kind}", lambda: ours(x), peers, agree, floor)


SHAPES = (512, 2048), (2048, 512), (512, 32, 128)


@speed
def pinv():
    for shape in SHAPES:
        yield pseudoinverse(shape, "full rank", 4)
    yield pseudoinverse((333, 1001), "full rank", None)


@speed
def pinv_hard():
    for kind in "dependent rows", "condition 1e4":
        for shape in SHAPES:
            yield pseudoinverse(shape, kind, 0.7)


@speed
def pinv_gd():
    from sklearn.datasets import load_digits

    host = np.where(load_digits().data[:100] >= 8, 1, -1).astype(np.float32)
    x, eye = jnp.asarray(host), np.eye(100, dtype=np.float32)
    exact = np.linalg.pinv(host.astype(np.float64), 1e-6)
    # The peers are told the best rate and the number of steps needed, for nothing.
    values = np.linalg.svd(host.astype(np.float64), compute_uv=False)
    values = values[values > 1e-6 * values[0]]
    rate = np.float32(2 / (values[0] ** 2 + values[-1] ** 2))
    left = (1 - rate * values**2) ** np.arange(30_000)[:, None] / values
    steps = int(np.argmax(np.linalg.norm(left, axis=1) < 0.9e-4 * np.linalg.norm(exact)))

    def descend(w, x):
        return w - rate * (x.T @ (x @ w - eye))

    def with_numpy():
        w = np.zeros_like(host.T)
        for _ in range(steps):
            w = descend(w, host)
        return w

    @jax.jit
    def with_jax(x):
        with jax.default_matmul_precision("highest"):
            return jax.lax.fori_loop(0, steps, lambda _, w: descend(w, x), jnp.zeros_like(x.T))

    yield Job(
        "100 bipolar digits, to an error of 1e-4",
        lambda: linear.pinv_gd(x).value,
        {"descent in NumPy": lambda: with_numpy, "descent in JAX": lambda: lambda: with_jax(x)},
        lambda ours, theirs: error(ours, exact) < 1e-4 and error(theirs, exact) < 2e-4,
        30,
    )
