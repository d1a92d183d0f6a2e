"""Real matrices."""

import jax.numpy as jnp
import numpy as np
import scipy.linalg

from bench.functions._cases import Case, case, numpy
from bench.harness import close
from jaxassoc import linear

SIZES = {
    "usual": {"m": 203, "n": 619, "k": 47},
    "large": {"m": 641, "n": 1959, "k": 47},
}


def normal(*shapes):
    rng = np.random.default_rng(0)
    return tuple(jnp.asarray(rng.standard_normal(shape, np.float32)) for shape in shapes)


@case("linear.hebbian", **SIZES)
def hebbian(m, n, k):
    peers = numpy(lambda x, y: x.T @ y)
    return Case(linear.hebbian, normal((m, n), (m, k)), peers, wrt=0, flops=2 * m * n * k)


@case("linear.associate", **SIZES)
def associate(m, n, k):
    peers = numpy(lambda w, x: x @ w)
    return Case(linear.associate, normal((n, k), (m, n)), peers, wrt=0, flops=2 * m * n * k)


@case("linear.residual", **SIZES)
def residual(m, n, k):
    arguments, peers = normal((m, n), (m, k), (n, k)), numpy(lambda x, y, w: squares(x @ w - y))
    return Case(linear.residual, arguments, peers, wrt=2, flops=2 * m * n * k)


def squares(a):
    return np.vdot(a, a)


@case("linear.penrose", **SIZES)
def penrose(m, n, k):
    def errors(x, p):
        xp, px = x @ p, p @ x
        pairs = (xp @ x, x), (p @ xp, p), (xp.T, xp), (px.T, px)
        return np.sqrt([squares(got - wanted) / squares(wanted) for got, wanted in pairs])

    x, noise = normal((m, n), (n, m))
    arguments = x, linear.pinv(x) + noise / n / 10
    return Case(linear.penrose, arguments, numpy(errors), wrt=1, flops=2 * m * n * (3 * m + n))


@case("linear.pinv", **SIZES)
def pinv(m, n, k):
    peers = numpy(np.linalg.pinv) | {"SciPy": lambda x: lambda: scipy.linalg.pinv(x)}
    return Case(linear.pinv, normal((m, n)), peers, wrt=0, flops=4 * m * m * n + 2 * m**3)


def least_squares(m, n, k):
    def by_qr(x, y):
        return lambda: scipy.linalg.lstsq(x, y, lapack_driver="gelsy", check_finite=False)[0]

    short, long = sorted((m, n))
    flops = 2 * short * long * (short + k) + short**3
    return Case(linear.solve, normal((m, n), (m, k)), {"SciPy": by_qr}, wrt=0, flops=flops)


case("linear.solve", **SIZES)(least_squares)
case("linear.solve, tall", usual={"m": 5003, "n": 61, "k": 3})(least_squares)


@case("linear.solve, ridge", usual=SIZES["usual"])
def ridge(m, n, k):
    def by_gram(x, y):
        return x.T @ np.linalg.solve(x @ x.T + np.eye(m, dtype=x.dtype), y)

    arguments, peers = normal((m, n), (m, k)), numpy(by_gram)
    return Case(lambda x, y: linear.solve(x, y, ridge=1.0), arguments, peers, wrt=0)


def conjugate_gradients(x, y):
    w, error = np.zeros((x.shape[1], y.shape[1]), x.dtype), y.copy()
    direction = x.T @ error
    first = previous = np.einsum("ij,ij->j", direction, direction)
    while (previous > 1e-12 * first).any():
        image = x @ direction
        size = previous / np.einsum("ij,ij->j", image, image)
        w += size * direction
        error -= size * image
        slope = x.T @ error
        steepness = np.einsum("ij,ij->j", slope, slope)
        direction, previous = slope + steepness / previous * direction, steepness
    return w


def descent(function, arguments, baseline, columns):
    flops = 4 * arguments[0].size * columns * int(function(*arguments).steps)
    return Case(lambda *a: function(*a).value, arguments, numpy(baseline), wrt=0, flops=flops)


@case("linear.solve_gd", **SIZES)
def solve_gd(m, n, k):
    return descent(linear.solve_gd, normal((m, n), (m, k)), conjugate_gradients, k)


@case("linear.pinv_gd", **SIZES)
def pinv_gd(m, n, k):
    eye = np.eye(m, dtype=np.float32)
    return descent(linear.pinv_gd, normal((m, n)), lambda x: conjugate_gradients(x, eye), m)


@case(
    "linear.automaton",
    usual={"starts": 11, "n": 53},
    large={"starts": 110, "n": 53},
)
def automaton(starts, n):
    def power_iteration(w, x):
        path = np.empty((1001, starts, n), x.dtype)
        for t in range(len(path)):
            path[t] = x = x / np.linalg.norm(x, axis=1, keepdims=True)
            if t % 8 == 7 and abs(x - path[t - 1]).max() < 1e-6:
                path[t:] = x
                break
            x = x @ w
        return path.swapaxes(0, 1)

    patterns, x = normal((-(-n // 5), n), (starts, n))
    return Case(
        linear.automaton,
        (patterns.T @ patterns, x),
        numpy(power_iteration),
        lambda ours, theirs: close(1e-3)(ours.trajectory, theirs),
        wrt=0,
    )
