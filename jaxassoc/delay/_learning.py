"""Learning weights and delays, each at its own rate, with the delays kept in range."""

from functools import partial
from typing import Any

import jax
import optax
from jax import Array

from jaxassoc._core.inputs import ArrayLike
from jaxassoc._core.jax import jit
from jaxassoc._temporal.losses import Loss, squared_error
from jaxassoc._temporal.online import Online, in_range
from jaxassoc.fir._layers import Layers, Stack
from jaxassoc.fir._online import OnlineState, as_lesson, as_rates, follow, learn_one


@jit()
def clip(layers: Stack) -> Stack:
    """Put every delay back in [0, max_delay]. In a loop of your own, call it after each update.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import delay
        >>> layer = delay.Layer(jnp.ones((1, 2)), jnp.array([[-1.0, 9.0]]), jnp.zeros(2), 4)
        >>> delay.clip((layer,))[0].delays.tolist()
        [[0.0, 4.0]]
    """
    return in_range(layers)


def optimizer(
    weights: optax.GradientTransformation, delays: optax.GradientTransformation
) -> optax.GradientTransformation:
    """One optax optimizer out of two, since delays usually want a larger rate than weights.

    `weights` serves the biases too. `delays=optax.set_to_zero()` freezes the delays.

    Examples:
        >>> from jaxassoc import delay
        >>> both = delay.optimizer(optax.sgd(1.0), optax.sgd(10.0))
        >>> ones = jax.tree.map(jax.numpy.ones_like, delay.init(jax.random.key(0), (1, 1), 5))
        >>> (update,), _ = both.update(ones, both.init(ones))
        >>> update.weights.item(), update.delays.item()
        (-1.0, -10.0)
    """

    def label(path: Any, _: Any) -> str:
        return "delays" if jax.tree_util.GetAttrKey("delays") in path else "weights"

    labels = partial(jax.tree.map_with_path, label)
    return optax.multi_transform({"weights": weights, "delays": delays}, labels)


def train_online(
    layers: Layers,
    x: ArrayLike,
    targets: Any,
    learning_rate: ArrayLike,
    delay_rate: ArrayLike,
    *,
    normalized: bool = False,
    loss: Loss = squared_error,
    state: OnlineState | None = None,
) -> Online:
    """Learn from a stream, with Δw = −η₁ ∂E/∂w and Δτ = −η₂ ∂E/∂τ at each sample.

    η₁ is `learning_rate`, for weights and biases, and η₂ is `delay_rate`. Both may be traced, and
    `normalized` divides both. The rest is as in `fir.train_online`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import delay
        >>> wave = lambda lag: jnp.sin((jnp.arange(3000.0)[:, None] - lag) / 10)
        >>> start = delay.Layer(jnp.ones((1, 1)), jnp.ones((1, 1)), jnp.zeros(1), max_delay=5)
        >>> result = delay.train_online((start,), wave(0), wave(3.4), 0.01, 1.0)
        >>> round(result.layers[0].delays.item(), 2)
        3.4
    """
    rates = as_rates(learning_rate=learning_rate, delay_rate=delay_rate)
    lesson = as_lesson((layers, state), (x, targets), loss, "stream")
    return follow(*lesson, bool(normalized), rates)


def online_step(
    carry: tuple[Stack, OnlineState],
    sample: tuple[ArrayLike, Any],
    learning_rate: ArrayLike,
    delay_rate: ArrayLike,
    *,
    normalized: bool = False,
    loss: Loss = squared_error,
) -> tuple[tuple[Stack, OnlineState], Array]:
    """One step of `train_online`: `fir.online_step` with a `delay_rate`.

    Examples:
        >>> from jaxassoc import delay
        >>> layers = delay.init(jax.random.key(0), (1, 1), max_delay=5)
        >>> carry, e = delay.online_step((layers, delay.online_state(layers)), ([0], [3]), 0.1, 1)
        >>> e.item()
        3.0
    """
    rates = as_rates(learning_rate=learning_rate, delay_rate=delay_rate)
    return learn_one(*as_lesson(carry, sample, loss, "sample"), bool(normalized), rates)
