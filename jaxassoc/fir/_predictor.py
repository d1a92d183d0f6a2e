"""The tapped-delay predictor: a static network from (x(t−1), …, x(t−p)) to x(t)."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_count, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._temporal.activations import Activation
from jaxassoc._temporal.arguments import as_signal
from jaxassoc._temporal.signals import count_recent, delayed
from jaxassoc.fir._equations import one_step_ahead
from jaxassoc.fir._layers import Layer, Layers, init, receptive_field
from jaxassoc.fir._network import apply


def predictor(
    key: Array,
    channels: int,
    lags: int,
    hidden: Sequence[int] = (),
    *,
    activation: Activation = "tanh",
    dtype: Any = float,
) -> tuple[Layer, ...]:
    """A tapped-delay predictor: a FIR network whose only delays are at its input.

    It sees `lags` past samples. `hidden` lists the sizes of its hidden layers: with none, it is a
    linear autoregression. The rest is as in `init`. Train it on `prediction_pairs`, for `predict`.

    Examples:
        >>> import jax
        >>> [layer.weights.shape for layer in predictor(jax.random.key(0), 1, 12, hidden=(4,))]
        [(12, 1, 4), (1, 4, 1)]
    """
    hidden = np.atleast_1d(hidden).tolist()
    taps = [as_count(lags, "lags")] + [1] * len(hidden)
    return init(key, (channels, *hidden, channels), taps, activation=activation, dtype=dtype)


@jit("lags", x=as_signal, lags=as_count)
def prediction_pairs(x: ArrayLike, lags: int) -> tuple[Array, Array]:
    """The inputs and targets on which a network learns to predict a series one step ahead.

    They are x(t − 1) and x(t), both shaped like x (..., time, channels). A target is NaN, and so
    left out, unless the `lags` samples before it, the network's receptive field, are all known.

    Examples:
        >>> [a.ravel().tolist() for a in prediction_pairs([[1], [2], [3], [4]], lags=2)]
        [[0.0, 1.0, 2.0, 3.0], [nan, nan, 3.0, 4.0]]
    """
    gaps = delayed(count_recent(jnp.isnan(x), lags), 1)
    return delayed(x, 1), jnp.where(gaps == 0, x, jnp.nan).at[..., :lags, :].set(jnp.nan)


@jit(x=as_signal)
def predict(layers: Layers, x: ArrayLike) -> Array:
    """Predict every sample of a series from the samples before it.

    The layers were trained on `prediction_pairs`. The estimates are shaped like x (..., time,
    channels), and NaN where too little of the past is known.

    Examples:
        >>> from jaxassoc import fir
        >>> straight_on = fir.Layer(jnp.array([2.0, -1.0]).reshape(2, 1, 1), jnp.zeros(1))
        >>> predict((straight_on,), [[1], [2], [4], [0]]).ravel().tolist()
        [nan, nan, 3.0, 6.0]
    """
    estimates = one_step_ahead(partial(apply, layers), x)
    return estimates.at[..., : receptive_field(layers), :].set(jnp.nan)


@jit("length", x=as_signal, length=as_count)
def windows(x: ArrayLike, length: int) -> Array:
    """Every full window of a series, newest sample first: what a tapped delay line holds.

    From (..., time, channels) it makes (..., time − length + 1, length, channels).
    A static predictor maps `windows(x[:-1], p)` to `x[p:]`.

    Examples:
        >>> windows([[1], [2], [3], [4]], 3)[..., 0].tolist()
        [[3.0, 2.0, 1.0], [4.0, 3.0, 2.0]]
    """
    if x.shape[-2] < length:
        remedy = "Use a longer series or a shorter window."
        raise shape_error("x", x, f"(..., at least {length}, channels)", remedy)
    return x[..., jnp.arange(length - 1, x.shape[-2])[:, None] - jnp.arange(length)[None], :]
