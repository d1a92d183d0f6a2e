"""On-line learning in a FIR network, by the causal form of temporal backpropagation."""

from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float, as_setting
from jaxassoc._temporal.signals import as_sample
from jaxassoc.fir import _causal as online
from jaxassoc.fir._causal import Online, OnlineState, Rates
from jaxassoc.fir._stack import Layers, Stack


def train_online(
    layers: Layers,
    x: ArrayLike,
    targets: ArrayLike,
    learning_rate: ArrayLike,
    *,
    state: OnlineState | None = None,
) -> Online:
    """Learn from a stream, with one update for each sample.

    A hidden δ needs later δ of the layer above. So each layer waits D samples, the sum of
    taps − 1 over the layers above it, and at time t does weights[l] += η x(t − D − l)ᵀ δ(t − D).

    Args:
        layers: The network.
        x: Inputs, shape (time, inputs).
        targets: Desired outputs, shape (time, outputs), NaN where there is none.
        learning_rate: η. It may be traced.
        state: That of an earlier result, to go on with the same stream.

    Returns:
        `.layers`, `.errors` (d − y before each update, or zero), `.state` and `.diverged`.

    Examples:
        >>> import jax
        >>> from jaxassoc import fir
        >>> x = jax.random.normal(jax.random.key(0), (500, 1))
        >>> result = fir.train_online(fir.init(jax.random.key(1), (1, 1), 3), x, 2 * x, 0.05)
        >>> round(result.layers[0].weights[0].item(), 3)
        2.0
    """
    x, targets = as_float(x, "x"), as_float(targets, "targets")
    return online.train(layers, state, x, targets, _rates(learning_rate))


def online_state(layers: Layers) -> OnlineState:
    """The empty store to start `online_step` or `online_gradient` from. It never grows.

    Examples:
        >>> import jax
        >>> from jaxassoc import fir
        >>> state = fir.online_state(fir.init(jax.random.key(0), (1, 8, 2), taps=(5, 3)))
        >>> [store.inputs.shape for store in state]
        [(6, 1), (2, 8)]
    """
    return online.initial_state(layers)


def online_step(
    carry: tuple[Stack, OnlineState], sample: tuple[ArrayLike, ArrayLike], learning_rate: ArrayLike
) -> tuple[tuple[Stack, OnlineState], Array]:
    """One step of `train_online`. With the rate bound, this is the function that `lax.scan` wants.

    Args:
        carry: The network and its state, from `online_state` or from the last call.
        sample: One input (inputs,) and its target (outputs,).
        learning_rate: η. It may be traced.

    Returns:
        The next carry, and the errors d − y before the update, shape (outputs,).

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1)),)
        >>> (layers, _), e = fir.online_step((layers, fir.online_state(layers)), ([2], [3]), 0.5)
        >>> e.item(), layers[0].weights.ravel().tolist()
        (3.0, [3.0, 0.0])
    """
    return online.step(carry, as_sample(*sample), _rates(learning_rate))


def online_gradient(
    layers: Stack, state: OnlineState, x_t: ArrayLike, target_t: ArrayLike
) -> tuple[OnlineState, tuple[Array, Stack]]:
    """`online_step` without its update, for learning on-line with any optax optimizer.

    With the weights held still, these terms add up to the gradient of `temporal_backprop`, once the
    first layer's wait has been filled with further samples that have no target.

    Args:
        layers: The network.
        state: From `online_state`, or from the last call.
        x_t: One input, shape (inputs,).
        target_t: Its target, shape (outputs,), NaN where there is none.

    Returns:
        The next state, and a pair: the errors d − y, and the terms of the gradient that this
        sample completes.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1)),)
        >>> state, (e, grads) = fir.online_gradient(layers, fir.online_state(layers), [2], [3])
        >>> grads[0].weights[0].item()
        -6.0
    """
    return online.gradient(layers, state, *as_sample(x_t, target_t))


def _rates(learning_rate: ArrayLike) -> Rates:
    return {"weights": as_setting("learning_rate", learning_rate, 0)}
