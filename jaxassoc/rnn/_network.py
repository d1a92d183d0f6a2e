"""The fully recurrent network, and the state that it starts from."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import as_count, as_key, as_setting, as_shape, is_traced, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._temporal.activations import Activation, check_activation
from jaxassoc._temporal.weights import Shapes, random_weights


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Network:
    """A fully recurrent network: y(t) = (1 − leak) y(t−1) + leak φ(y(t−1) W + u(t) U + b).

    Attributes:
        recurrent: W, shape (units, units), indexed from → to.
        input: U, shape (inputs, units).
        bias: b, shape (units,).
        readout: None, or the weights (units, outputs) of a linear output layer.
        readout_bias: None, or its bias (outputs,).
        initial: None for a zero state before the first sample, or a learned one (units,).
        leak: One share in (0, 1], or one for each unit. It is static: it does not train.
        activation: The name of φ, or a function. It is static too.
    """

    recurrent: Array
    input: Array
    bias: Array
    readout: Array | None = None
    readout_bias: Array | None = None
    initial: Array | None = None
    leak: float | tuple[float, ...] = field(default=1.0, metadata={"static": True})
    activation: Activation = field(default="tanh", metadata={"static": True})


def init(
    key: Array,
    inputs: int,
    units: int,
    *,
    outputs: int | None = None,
    leak: float | Sequence[float] = 1.0,
    learn_initial: bool = False,
    gain: float = 0.9,
    activation: Activation = "tanh",
    dtype: Any = float,
) -> Network:
    """A recurrent network with random weights and zero biases.

    The recurrent weights are an orthogonal matrix times `gain`, so at first every direction of the
    state fades at the same rate.

    Args:
        key: A JAX random key.
        inputs: The number of input channels. It may be 0.
        units: The number of recurrent units.
        outputs: The size of a linear readout. Without one, the units are the output.
        leak: The share of its state that a unit replaces at each step: one number in (0, 1], or
            one for each unit. Small values make slow units.
        learn_initial: Make the state before the first sample a parameter, starting at zero.
        gain: The size of every eigenvalue of the recurrent weights.
        activation: "tanh", "logistic", "relu", "softplus", "linear", or a function that acts on
            each element alone.
        dtype: Of the parameters. By default float32, or float64 in JAX's x64 mode.

    Examples:
        >>> params = init(jax.random.key(0), 2, 5, outputs=1)
        >>> params.recurrent.shape, params.input.shape, params.readout.shape
        ((5, 5), (2, 5), (5, 1))
    """
    inputs, units = as_count(inputs, "inputs", 0), as_count(units, "units")
    shapes = (inputs, units), (units, 0 if outputs is None else as_count(outputs, "outputs"))
    check_activation("activation", activation, units)
    gain, shares = as_setting(gain, "gain", 0), _as_leak(leak, units)
    arrays = _draw(as_key(key), gain, shapes, bool(learn_initial), dtype)
    return replace(arrays, leak=shares, activation=activation)


@jit("shapes", "learn_initial", "dtype")
def _draw(key: Array, gain: Array, shapes: Shapes, learn_initial: bool, dtype: Any) -> Network:
    units, outputs = shapes[1]
    keys, zeros = jax.random.split(key, 3), jnp.zeros(units, dtype)
    rotation = jax.random.orthogonal(keys[0], units, dtype=jnp.float32).astype(dtype)
    incoming, readout = random_weights(keys[1:], shapes, dtype)
    net = Network(jnp.asarray(gain, dtype) * rotation, incoming, zeros)
    if outputs:
        net = replace(net, readout=readout, readout_bias=jnp.zeros(outputs, dtype))
    return replace(net, initial=zeros if learn_initial else None)


def _as_leak(leak: Any, units: int) -> float | tuple[float, ...]:
    if is_traced(leak):
        raise ValueError("leak is traced, but is a static setting. Pass plain numbers.")
    shares = np.asarray(leak, float)
    if shares.shape not in [(), (units,)] or not np.all((shares > 0) & (shares <= 1)):
        raise ValueError(
            f"leak is {leak}, but must be above 0 and at most 1: one number, or {units} of them."
        )
    return tuple(shares.tolist()) if shares.ndim else shares.item()


@jit("batch_shape", batch_shape=as_shape)
def initial_state(params: Network, batch_shape: tuple[int, ...] = ()) -> Array:
    """The state before the first sample: the learned one if there is one, or else zeros.

    Its shape is (*batch_shape, units), for signals with those leading axes.

    Examples:
        >>> initial_state(init(jax.random.key(0), 1, 3)).tolist()
        [0.0, 0.0, 0.0]
    """
    check_network(params)
    state = jnp.zeros_like(params.bias) if params.initial is None else params.initial
    return jnp.broadcast_to(state, (*batch_shape, len(state)))


def check_network(params: Network) -> None:
    """Refuse what is not a single recurrent network."""
    if not isinstance(params, Network):
        raise ValueError(f"params is a {type(params).__name__}, but must come from rnn.init.")
    arrays = {k: a for k, a in vars(params).items() if k not in ("leak", "activation")}
    if not all(a is None or (hasattr(a, "shape") and np.isrealobj(a)) for a in arrays.values()):
        raise ValueError("params hold lists or complex numbers, but must hold real arrays.")
    units, outputs = params.bias.shape[-1:], getattr(params.readout, "shape", ())[-1:]
    shapes = 2 * units, params.input.shape[:1] + units, units, units + outputs, outputs, units
    for (name, array), shape in zip(arrays.items(), shapes, strict=True):
        if array is not None and array.shape != shape:
            remedy = "Index weights from → to, and use jax.vmap for a stack of networks."
            raise shape_error(f"params.{name}", array, str(shape), remedy)
    if params.leak != 1:
        _as_leak(params.leak, *units)
