"""Running a FIR network, whole or as a stream, and its gradient."""

from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float
from jaxassoc.fir import _stream as streaming
from jaxassoc.fir._fast import pieces as network
from jaxassoc.fir._stack import Layers, Stack
from jaxassoc.fir._stream import State


def apply(layers: Layers, x: ArrayLike) -> Array:
    """Run a network over whole signals. Every delay line starts at zero.

    Layer upon layer, y(t) = φ(Σₗ x(t − l) weights[l] + bias). A sample that is NaN or infinite
    makes the outputs that read it NaN, and no others. The layers may have learned delays.

    Args:
        layers: The network.
        x: Inputs, shape (..., time, inputs).

    Returns:
        Outputs, shape (..., time, outputs), in the floating dtype of `x`.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> synapse = fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1))
        >>> fir.apply((synapse,), [[1], [0], [0], [0]]).ravel().tolist()
        [1.0, 2.0, 3.0, 0.0]
    """
    return network.apply(layers, as_float(x, "x"))


def temporal_backprop(layers: Stack, x: ArrayLike, targets: ArrayLike) -> tuple[Array, Stack]:
    """The error E = ½ Σ (d − y)² and its gradient, by temporal backpropagation.

    Errors are filtered backward through the same synapses, δ(t) = φ′(v(t)) Σₗ δ(t + l) weights[l]ᵀ,
    and then ∂E/∂weights[l] = −Σₜ x(t − l)ᵀ δ(t). No automatic differentiation is used. A layer
    with learned delays τ gets ∂E/∂τᵢⱼ = Σₜ δⱼ(t) wᵢⱼ xᵢ′(t − τᵢⱼ) as well.

    Args:
        layers: The network.
        x: Inputs, shape (..., time, inputs).
        targets: Desired outputs, shape (..., time, outputs), NaN where there is none.

    Returns:
        E and a gradient shaped like `layers`, both summed over the leading axes.

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> silent = fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1))
        >>> error, grads = fir.temporal_backprop((silent,), [[1], [2]], [[jnp.nan], [3]])
        >>> error.item(), grads[0].weights.ravel().tolist()
        (4.5, [-6.0, -3.0])
    """
    return network.backprop(layers, as_float(x, "x"), as_float(targets, "targets"))


def local_gradients(layers: Layers, x: ArrayLike, targets: ArrayLike) -> tuple[Array, ...]:
    """The local gradients δ(t) = −∂E/∂v(t) that temporal backpropagation passes down.

    Args:
        layers: The network.
        x: Inputs, shape (..., time, inputs).
        targets: Desired outputs, shape (..., time, outputs), NaN where there is none.

    Returns:
        For each layer from the first to the output, δ of shape (..., time, units).

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> layer = fir.Layer(jnp.array([1.0, 2.0]).reshape(2, 1, 1), jnp.zeros(1))
        >>> deltas = fir.local_gradients((layer, layer), [[0], [0], [0]], [[0], [0], [1]])
        >>> [delta.ravel().tolist() for delta in deltas]
        [[0.0, 2.0, 1.0], [0.0, 0.0, 1.0]]
    """
    return network.local_gradients(layers, as_float(x, "x"), as_float(targets, "targets"))


def initial_state(layers: Layers, batch_shape: tuple[int, ...] = ()) -> State:
    """Empty delay lines, to start `step` or `stream` from.

    Args:
        layers: The network.
        batch_shape: The leading axes of the signals to come.

    Returns:
        For each layer, zeros of shape (*batch_shape, taps − 1, inputs). The newest input is first.

    Examples:
        >>> import jax
        >>> from jaxassoc import fir
        >>> [line.shape for line in fir.initial_state(fir.init(jax.random.key(0), (1, 8, 2), 3))]
        [(2, 1), (2, 8)]
    """
    return streaming.initial_state(layers, tuple(batch_shape))


def step(layers: Layers, state: State, x_t: ArrayLike) -> tuple[State, Array]:
    """Take one sample. With `layers` bound, this is the function that `lax.scan` wants.

    Args:
        layers: The network.
        state: From `initial_state`, or from the last call of `step` or `stream`.
        x_t: One sample, shape (..., inputs).

    Returns:
        The next state, and the output of shape (..., outputs).

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1)),)
        >>> state, first = fir.step(layers, fir.initial_state(layers), [1])
        >>> state, second = fir.step(layers, state, [0])
        >>> first.item(), second.item()
        (1.0, 2.0)
    """
    return streaming.step(layers, state, as_float(x_t, "x_t"))


def stream(layers: Layers, state: State, x: ArrayLike) -> tuple[State, Array]:
    """Take a chunk of samples. Chunks of any lengths give the same output as the whole signal.

    Args:
        layers: The network.
        state: From `initial_state`, or from the last call of `step` or `stream`.
        x: The next inputs, shape (..., time, inputs).

    Returns:
        The next state, and the outputs of shape (..., time, outputs).

    Examples:
        >>> import jax.numpy as jnp
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), jnp.zeros(1)),)
        >>> state, _ = fir.stream(layers, fir.initial_state(layers), [[1], [0]])
        >>> fir.stream(layers, state, [[0], [0]])[1].ravel().tolist()
        [3.0, 0.0]
    """
    return streaming.stream(layers, state, as_float(x, "x"))
