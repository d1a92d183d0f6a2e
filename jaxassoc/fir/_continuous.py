"""The continuous-time neuron, and the FIR neuron that samples it."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_count, as_float, as_setting, check_shape, is_traced
from jaxassoc._core.scale import finite_or_nan
from jaxassoc._temporal.activations import Activation, activate, check_activation
from jaxassoc.fir._equations import convolution_integral, sampled_weights
from jaxassoc.fir._layers import Layer

MAX_TAPS = 2**26
_gauss_legendre = cache(np.polynomial.legendre.leggauss)


def continuous_neuron(
    response: Callable[[Array], ArrayLike],
    signal: Callable[[Array], ArrayLike],
    times: ArrayLike,
    duration: ArrayLike,
    *,
    threshold: ArrayLike = 0.0,
    activation: Activation = "logistic",
    nodes: int = 128,
) -> Array:
    """Neurons whose synapses filter in continuous time: y(t) = φ(Σᵢ ∫ hᵢ(λ) xᵢ(t − λ) dλ − θ).

    The signal starts at time 0, so λ runs from 0 to min(t, duration). The integral is by
    Gauss–Legendre quadrature, exact to rounding for smooth functions. It gives (time, outputs).

    Args:
        response: h. From a vector of n lags, it gives (n,), (n, inputs) or (n, inputs, outputs).
        signal: x. From a vector of n times, it gives (n,) or (n, inputs).
        times: When to evaluate the output, shape (time,).
        duration: The lag beyond which h is zero.
        threshold: θ: one number, or one for each output.
        activation: φ, as in `init`.
        nodes: Of the quadrature. Use more for functions that jump, or oscillate over 30 times.

    Examples:
        >>> v = continuous_neuron(lambda s: jnp.exp(-s), jnp.ones_like, [1], 5, activation="linear")
        >>> round(v.item(), 4), round(1 - math.exp(-1), 4)
        (0.6321, 0.6321)
    """
    times = as_float(times, "times")
    check_shape("times", times, ("time",), "Pass a vector of times.")
    rule = _gauss_legendre(as_count(nodes, "nodes"))
    points, widths = (jnp.asarray(a[None], times.dtype) for a in rule)
    t = finite_or_nan(times)[:, None]
    half = jnp.clip(t, 0, jnp.asarray(as_setting(duration, "duration", 0), t.dtype)) / 2
    lags = half * (points + 1)
    h = _sample("response", response, lags, 3)
    x = _sample("signal", signal, jnp.maximum(t - lags, 0), 2)
    if x.shape[2] != h.shape[2]:
        raise ValueError(
            f"signal has {x.shape[2]} inputs and response has {h.shape[2]}. "
            "Give each input an impulse response."
        )
    v = finite_or_nan(convolution_integral(h, x, half * widths))
    return activate(activation, v + _bias(threshold, h)[None])[0]


def from_impulse_response(
    response: Callable[[Array], ArrayLike],
    duration: float,
    dt: float,
    *,
    threshold: ArrayLike = 0.0,
    activation: Activation = "logistic",
    dtype: Any = float,
) -> tuple[Layer]:
    """The FIR neurons that approximate `continuous_neuron` on a signal sampled every `dt`.

    weights[l] = h(l dt) dt for l = 0 … duration / dt, and the bias is −θ. The error is of order dt.
    The other arguments are those of `continuous_neuron` and `init`. The result is a network of one
    layer. Networks are tuples, so `+` stacks them.

    Examples:
        >>> (layer,) = from_impulse_response(lambda s: 4 - 4 * s, duration=1, dt=0.25)
        >>> layer.weights.ravel().tolist()
        [1.0, 0.75, 0.5, 0.25, 0.0]
    """
    check_activation("activation", activation)
    if is_traced(duration) or is_traced(dt) or not (dt > 0 and 0 <= duration < MAX_TAPS * dt):
        raise ValueError(
            f"duration is {duration} and dt is {dt}, but they must be plain numbers with dt > 0 "
            f"and 0 ≤ duration / dt < {MAX_TAPS:,}, since that is the number of delays."
        )
    taps = math.floor(duration / dt + 1e-3) + 1  # 0.3 / 0.1 falls just short of 3
    lags = jnp.asarray(np.minimum(np.arange(taps) * dt, duration), dtype)
    h = finite_or_nan(_sample("response", response, lags, 3))
    return (Layer(sampled_weights(h, float(dt)), _bias(threshold, h), activation),)


def _sample(name: str, function: Callable[[Array], ArrayLike], at: Array, rank: int) -> Array:
    """A function's values at these times, with `rank − 1` more axes."""
    values = jnp.asarray(as_float(function(at.ravel()), name), at.dtype)
    values = values if values.ndim else jnp.broadcast_to(values, at.size)
    if values.ndim > rank or len(values) != at.size:
        raise ValueError(
            f"{name} gave shape {values.shape} for {at.size} times, but must give one row for "
            f"each, and at most {rank} axes. Wrap a function of a single time in jax.vmap."
        )
    return values.reshape(at.shape + (*values.shape, 1, 1)[1:rank])


def _bias(threshold: ArrayLike, h: Array) -> Array:
    threshold = as_float(threshold, "threshold")
    if threshold.ndim:
        remedy = "Give one number, or one for each output."
        check_shape("threshold", threshold, h.shape[-1:], remedy)
    return -jnp.broadcast_to(threshold, h.shape[-1:]).astype(h.dtype)
