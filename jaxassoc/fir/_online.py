"""On-line learning in a FIR network, by the causal form of temporal backpropagation."""

from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_float, as_setting, check_shape, float_dtype
from jaxassoc._core.jax import jit
from jaxassoc._core.loops import sequential
from jaxassoc._temporal.arguments import check_signal, check_state, check_targets
from jaxassoc._temporal.losses import Loss, Scope, as_loss, error_signal, squared_error
from jaxassoc._temporal.online import Online, in_range, learn_stream, learned
from jaxassoc._temporal.signals import cast, cast_like
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._equations import Store
from jaxassoc.fir._fast.rows import as_rows
from jaxassoc.fir._gaps import marked
from jaxassoc.fir._layers import Layers, Stack, check_layers, span, stack_like

MOST_VALUES_IN_ONE_KERNEL = 32  # XLA makes one kernel of so small a loop, if it is not unrolled

OnlineState: TypeAlias = tuple[Store, ...]


def train_online(
    layers: Layers,
    x: ArrayLike,
    targets: Any,
    learning_rate: ArrayLike,
    *,
    normalized: bool = False,
    loss: Loss = squared_error,
    state: OnlineState | None = None,
) -> Online:
    """Learn from a stream, with one update for each sample.

    A hidden δ needs later δ of the layer above. So each layer waits D samples, the span of the
    layers above it, and at time t does weights[l] += η x(t − D − l)ᵀ δ(t − D) (Wan; Haykin, chapter
    13). One linear layer with no bias is the LMS filter: start it at zero. It learns around gaps.
    The equation is `causal_backward` in `fir/_equations.py`.

    Args:
        layers: The network.
        x: Inputs, shape (time, inputs).
        targets: Desired outputs (time, outputs), NaN for none; or what another loss takes.
        learning_rate: η. It may be traced.
        normalized: Divide each unit's rate by the summed squares of what it reads, the bias's 1
            included. That makes LMS into NLMS, which is stable for η below 2 at any scale.
        loss: `loss(outputs, target) -> E` of one sample, such as `jaxassoc.cross_entropy`.
        state: That of an earlier result, to go on with the same stream.

    Returns:
        `.layers` (or `.params`), `.errors` (d − y before each update), `.state` and `.diverged`.

    Examples:
        >>> from jaxassoc import fir
        >>> x = jax.random.normal(jax.random.key(0), (500, 1))
        >>> result = fir.train_online(fir.init(jax.random.key(1), (1, 1), 3), x, 2 * x, 0.05)
        >>> round(result.layers[0].weights[0].item(), 3)
        2.0
    """
    lesson = as_lesson((layers, state), (x, targets), loss, "stream")
    return follow(*lesson, bool(normalized), as_rates(learning_rate=learning_rate))


@jit()
def online_state(layers: Layers) -> OnlineState:
    """The empty store to start `online_step` or `online_gradient` from. It never grows.

    Examples:
        >>> from jaxassoc import fir
        >>> state = fir.online_state(fir.init(jax.random.key(0), (1, 8, 2), taps=(5, 3)))
        >>> [store.inputs.shape for store in state]
        [(6, 1), (2, 8)]
    """
    check_layers(layers)
    stores = []
    for k, layer in enumerate(layers):
        (_, inputs, outputs), wait = layer.shape, sum(map(span, layers[k + 1 :]))
        shapes = (wait + span(layer), inputs), (wait, outputs), (span(layer) * (k > 0), outputs), ()
        stores.append(Store(*(jnp.zeros(s, float_dtype(layers[0].weights)) for s in shapes)))
    return tuple(stores)


def online_step(
    carry: tuple[Stack, OnlineState],
    sample: tuple[ArrayLike, Any],
    learning_rate: ArrayLike,
    *,
    normalized: bool = False,
    loss: Loss = squared_error,
) -> tuple[tuple[Stack, OnlineState], Array]:
    """One step of `train_online`. With the rate bound, this is the function that `lax.scan` wants.

    The carry is the network and its state, at first from `online_state`. The sample is one input
    (inputs,) and its target. It gives the next carry, and the errors (outputs,) before the update.

    Examples:
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1)),)
        >>> (layers, _), e = fir.online_step((layers, fir.online_state(layers)), ([2], [3]), 0.5)
        >>> e.item(), layers[0].weights.ravel().tolist()
        (3.0, [3.0, 0.0])
    """
    lesson = as_lesson(carry, sample, loss, "sample")
    return learn_one(*lesson, bool(normalized), as_rates(learning_rate=learning_rate))


def online_gradient(
    layers: Stack, state: OnlineState, x_t: ArrayLike, target_t: Any, *, loss: Loss = squared_error
) -> tuple[OnlineState, tuple[Array, Stack]]:
    """`online_step` without its update, for learning on-line with any optax optimizer.

    It gives the next state, and a pair: the errors, and the terms of the gradient that this sample
    completes. With the weights held still, these add up to the gradient of `temporal_backprop`,
    once the first layer's wait has been filled with further samples that have no target.

    Examples:
        >>> from jaxassoc import fir
        >>> layers = (fir.Layer(jnp.zeros((2, 1, 1)), jnp.zeros(1)),)
        >>> state, (e, grads) = fir.online_gradient(layers, fir.online_state(layers), [2], [3])
        >>> grads[0].weights[0].item()
        -6.0
    """
    return learn_one(*as_lesson((layers, state), (x_t, target_t), loss, "sample"))


def as_rates(**rates: Any) -> dict[str, Any]:
    """The rates, under the names of their arguments."""
    return {name: as_setting(rate, name, 0) for name, rate in rates.items()}


def as_lesson(carry: Any, samples: Any, loss: Loss, scope: Scope) -> tuple[Layers, Any, Any, Loss]:
    """The layers, their state, a stream of samples or else one, and the loss."""
    (layers, state), (x, targets), stream = carry, samples, scope == "stream"
    x = as_float(x, "x" if stream else "the input")
    if loss is squared_error:  # which leaves every check to the trace
        targets = as_float(targets, "targets" if stream else "the target")
    else:
        check_layers(layers)
        shape, dtype = (*x.shape[:stream], layers[-1].shape[2]), float_dtype(layers[0].weights)
        loss, targets = as_loss(loss, targets, shape, dtype, scope)
    # Out here, the first chunk of a stream compiles for the others too.
    return layers, online_state(layers) if state is None else state, (x, targets), loss


@sequential
@jit("loss", "normalized")
def follow(
    layers: Layers, state: OnlineState, samples: Any, loss: Loss, normalized: bool, rates: Any
) -> Online:
    """`train_online`, for checked arguments."""
    (net, stores), (x, targets) = _prepare(layers, state), samples
    check_signal("x", x, layers[0].shape[1])
    remedy = "On-line learning follows one stream; use jax.vmap for several."
    check_shape("x", x, ("time", x.shape[-1]), remedy)
    if loss is squared_error:
        check_targets(targets, (len(x), layers[-1].shape[2]))

    def step(carry: tuple[Layers, OnlineState], sample: Any) -> tuple[Any, Array]:
        stores, errors, factors = equations.causal_backward(*carry, *_read(net, sample, loss))
        stores, grads = _gradients(carry[0], stores, factors, normalized)
        return (_descended(carry[0], grads, rates), stores), errors.astype(x.dtype)

    carry = (rows := as_rows(net)) or net, stores
    # Several samples in a turn spare the loop most copies of its stores.
    small = sum(a.size for a in jax.tree.leaves(carry)) <= MOST_VALUES_IN_ONE_KERNEL
    samples, unroll = (marked(stores[0].inputs, x), targets), 1 if small else 4 if rows else 2
    result = learn_stream(step, carry, samples, loss, rates, unroll)
    taught = [(a.filters(), a.bias) for a in result.params] if rows else result.params
    return result._replace(params=stack_like(layers, taught), state=cast_like(result.state, state))


@jit("loss", "normalized")
def learn_one(
    layers: Layers, state: Any, sample: Any, loss: Loss, normalized: bool = False, rates: Any = None
) -> Any:
    """`online_step`, or without rates `online_gradient`, for checked arguments."""
    (net, stores), (x_t, target_t) = _prepare(layers, state), sample
    remedy = "Pass one sample of one stream; use jax.vmap for several."
    check_shape("x_t", x_t, layers[0].shape[1:2], remedy)
    sample = [a[0] for a in marked(stores[0].inputs, x_t[None])], target_t
    stores, errors, factors = equations.causal_backward(net, stores, *_read(net, sample, loss))
    stores, grads = _gradients(net, stores, factors, normalized)
    state, grads = cast_like(stores, state), stack_like(layers, grads)
    if rates is None:
        return state, (errors.astype(x_t.dtype), grads)
    return (_descended(layers, grads, rates), state), errors.astype(x_t.dtype)


def _prepare(layers: Layers, state: OnlineState) -> tuple[Any, Any]:
    """The checked layers and state, in one dtype."""
    check_state(state, online_state(layers), "online_state(layers)")
    return cast((list(layers), tuple(state)), float_dtype(layers[0].weights))


def _descended(layers: Layers, grads: Layers, rates: dict[str, Any]) -> Layers:
    """Each parameter after a step at its own rate."""
    if any(hasattr(layer, "delays") for layer in layers) != ("delay_rate" in rates):
        raise ValueError(
            "layers have no delays to learn. Use fir for a FIR network."
            if "delay_rate" in rates
            else "layers have delays, which need a rate of their own. Use delay.train_online or "
            "delay.online_step, with delay_rate=0 to hold them still."
        )

    def step(path: Any, w: Array, g: Array) -> Array:
        return learned(w, g, rates["delay_rate" if path[-1].name == "delays" else "learning_rate"])

    return in_range(jax.tree.map_with_path(step, layers, grads))


def _read(layers: Layers, sample: Any, loss: Loss) -> tuple[Array, Any]:
    """A sample's input, and the function from the output to its errors. A gap gives none."""
    (x_t, near_gap), target_t = sample

    def errors_of(y: Array) -> Array:
        _, errors = error_signal(loss, y, target_t)
        return jnp.where(near_gap & jnp.isnan(errors), 0, errors)  # any other NaN is divergence

    return x_t.astype(layers[0].weights.dtype), errors_of


def _gradients(layers: Layers, stores: list[Store], factors: Any, normalized: bool) -> Any:
    """The stores, and each layer's term of the gradient."""
    grads = []
    for k, (layer, (window, delta)) in enumerate(zip(layers, factors, strict=True)):
        if normalized:
            delta, peak = equations.normalised(layer, window, delta, stores[k].peak)
            stores[k] = stores[k]._replace(peak=peak)
        grads.append(layer.instant_gradient(window, delta))
    return tuple(stores), grads
