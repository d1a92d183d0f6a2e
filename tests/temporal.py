"""Problems and plain-loop oracles for the tests of the temporal networks."""

import inspect
from functools import cache, wraps
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from hypothesis import strategies as st
from jax import lax

from jaxassoc.fir._fast import plan as planning

KEY = jax.random.key(0)
PHI = {
    "tanh": np.tanh,
    "logistic": lambda v: 1 / (1 + np.exp(-v)),
    "relu": lambda v: np.maximum(v, 0),
    "softplus": lambda v: np.log1p(np.exp(v)),
    "linear": lambda v: v,
}
seeds = st.integers(0, 2**16)


def signal(*shape, seed=0, missing=0.0):
    rng = np.random.default_rng([seed, *shape])
    return np.where(rng.random(shape) < missing, np.nan, rng.normal(size=shape))


def randomised(make, seed=0, scale=0.4):
    """The network that `make` would return, with every leaf random, biases too."""
    rng, shapes = np.random.default_rng(seed), jax.eval_shape(make)
    return jax.tree.map(lambda a: (scale * rng.normal(size=a.shape)).astype(a.dtype), shapes)


def assert_close(actual, expected, tolerance=1e-5):
    """Leaf by leaf, relative to the largest expected entry, with NaN in the same places."""
    for a, b in zip(jax.tree.leaves(actual), jax.tree.leaves(expected), strict=True):
        assert np.shape(a) == np.shape(b)
        size = np.abs(np.nan_to_num(b)).max(initial=0)
        np.testing.assert_allclose(a, b, rtol=0, atol=tolerance * max(size, 1e-3))


def at(x, t):
    return x[..., t, :] if t >= 0 else np.zeros_like(x[..., 0, :])


def fir_loop(layers, x):
    for layer in layers:
        weights, r = np.asarray(layer.weights), layer.dilation
        bias = 0 if layer.bias is None else np.asarray(layer.bias)
        v = [sum(at(x, t - r * k) @ w for k, w in enumerate(weights)) for t in range(x.shape[-2])]
        x = PHI[layer.activation](np.stack(v, -2) + bias)
    return x


@cache
def forced(function, plan):
    """`fir.apply` or `fir.temporal_backprop`, by this plan on any device."""

    @wraps(inspect.unwrap(function))
    def run(*args, **options):
        with patch.multiple(planning, for_cpu=lambda *_: plan, for_accelerator=lambda *_: plan):
            return inspect.unwrap(function)(*args, **options)

    return jax.jit(run, static_argnames=("loss",) * (function.__name__ != "apply"))


def by_convolution(layers, x):
    """A tanh network by XLA's convolution, for jax.grad. A gap spoils every later output."""
    y = jnp.nan_to_num(x).reshape(-1, *x.shape[-2:])
    for k, layer in enumerate(layers):
        w, r = layer.filters()[::-1], layer.dilation
        y = lax.conv_general_dilated(
            jnp.tanh(y) if k else y,
            w,
            [1],
            [((len(w) - 1) * r, 0)],
            rhs_dilation=[r],
            dimension_numbers=("NWC", "WIO", "NWC"),
            precision="highest",
        ) + (0 if layer.bias is None else layer.bias[None, None])
    spoiled = jnp.isnan(jnp.cumsum(x.sum(-1, keepdims=True), -2))
    return jnp.where(spoiled, jnp.nan, y.reshape(*x.shape[:-1], -1))


def add_up(trees):
    return jax.tree.map(lambda *leaves: np.sum(leaves, axis=0), *trees)


def descended(params, grads, rate):
    return jax.tree.map(lambda w, g: np.asarray(w) - rate * np.asarray(g), params, grads)
