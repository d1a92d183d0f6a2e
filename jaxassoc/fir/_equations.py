"""The equations of FIR networks, on signals (..., time, channels).

They follow Haykin, *Neural Networks*, chapter 13, and Wan's temporal backpropagation. Tap l of a
layer reads x(t − l r), where the dilation r is 1 in the books. What lies in `_fast` gives the same.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import einsum, matmul
from jaxassoc._temporal.activations import activate
from jaxassoc._temporal.signals import delayed, plus_bias, shifts, short_sum
from jaxassoc.fir._layers import Layer, Layers, span

WayBack: TypeAlias = Callable[[Array], tuple[Any, Array]]
"""From a layer's δ to its gradient, and to the errors that it sends to the layer below."""

QUIET = 1e-4  # of the recent peak of the power: below this, a signal has died away
STRIDE = 0.03  # of the weights: the longest normalised step on such a signal
FADING = 0.999  # of that peak, at each sample


def one_step_ahead(network: Callable[[Array], Array], x: Array) -> Array:
    """The tapped-delay predictor: the estimate of x(t) is the network's output at x(t − 1)."""
    return network(delayed(x, 1))


def convolution_integral(h: Array, x: Array, widths: Array) -> Array:
    """The continuous-time neuron's Σᵢ ∫ hᵢ(λ) xᵢ(t − λ) dλ, from values at each t and node λ."""
    return einsum("tqi,tqio->to", x * widths[..., None], h)


def sampled_weights(h: Array, dt: float) -> Array:
    """The FIR neuron that approximates it: w(l) = h(l Δt) Δt."""
    return h * dt


def filtered(x: Array, weights: Array, r: int) -> Array:
    """What FIR synapses add to the excitation: Σₗ x(t − l r) w(l)."""
    past = shifts(x, (len(weights) - 1) * r)
    return _sum_over_taps(lambda tap: matmul(past(tap * r), weights[tap]), len(weights))


def filtered_backward(delta: Array, weights: Array, r: int) -> Array:
    """The errors that go back through the same synapses: Σₗ δ(t + l r) w(l)ᵀ."""
    future = shifts(delta, -(len(weights) - 1) * r)
    return _sum_over_taps(lambda tap: matmul(future(-tap * r), weights[tap].T), len(weights))


def weight_gradient(x: Array, delta: Array, taps: int, r: int) -> Array:
    """∂E/∂w(l) = −Σₜ x(t − l r)ᵀ δ(t), for every tap l."""
    past = shifts(x, (taps - 1) * r)
    return -lax.map(lambda tap: einsum("...i,...o->io", past(tap * r), delta), jnp.arange(taps))


def fir_synapses(layer: Layer, x: Array) -> tuple[Array, WayBack]:
    """The excitation v(t) = Σₗ x(t − l r) w(l) + b of one layer, and the way back through it."""
    w, r = layer.filters(), layer.dilation

    def way_back(delta: Array) -> tuple[Layer, Array]:
        gradient = layer.gradient(weight_gradient(x, delta, len(w), r), -einsum("...o->o", delta))
        return gradient, filtered_backward(delta, w, r)

    return plus_bias(filtered(x, w, r), layer.bias), way_back


def forward(
    layers: Layers, y: Array, synapses: Any, *each: Sequence[Any], axis: int = -1
) -> tuple[Array, list[tuple[Array, Any]]]:
    """The FIR multilayer perceptron: y = φ(v), layer upon layer. It keeps what δ will need.

    The `synapses` are `fir_synapses`. Others run it on one sample, unfolded or in blocks, with one
    more argument for each layer from `each`, and with the units along `axis`.
    """
    kept = []
    for layer, *own in zip(layers, *each, strict=True):
        v, way_back = synapses(layer, y, *own)
        y, slope = activate(layer.activation, v, axis)
        kept.append((slope, way_back))
    return y, kept


def backward(kept: list[tuple[Array, WayBack]], errors: Array) -> tuple[list[Array], list[Any]]:
    """Temporal backpropagation: each layer's δ(t) = φ′(v(t)) e(t), and its gradient.

    At the output e = −∂E/∂y, which for squared error is d − y. Below, e is `filtered_backward`.
    """
    deltas, gradients = [], []
    for slope, way_back in reversed(kept):
        deltas.append(slope * errors)
        gradient, errors = way_back(deltas[-1])
        gradients.append(gradient)
    return deltas[::-1], gradients[::-1]


def unfolded_synapses(copies: Any, y: Array, sources: Any) -> tuple[Array, WayBack]:
    """Unfolding in time: tap l of copy c reads the copy `sources[c, l]` below, with no delay."""
    read = y[..., sources, :]

    def way_back(delta: Array) -> tuple[Layer, Array]:
        products = einsum("...cli,...co->clio", read, delta)
        sent = einsum("...co,clio->...cli", delta, copies.weights)
        errors = jnp.zeros_like(y).at[..., sources, :].add(sent)
        return copies.gradient(-products, -einsum("...co->co", delta)), errors

    return plus_bias(einsum("...cli,clio->...co", read, copies.weights), copies.bias), way_back


def tapped_synapses(layer: Layer, x_t: Array, line: Array) -> tuple[Array, Array]:
    """The excitation at one instant, and the delay line with x(t) in front."""
    line = _push(x_t, line)
    return layer.excitation(line[..., : span(layer) + 1 : layer.dilation, :]), line


class Store(NamedTuple):
    """The past that one layer keeps for on-line learning, newest first.

    The layer waits D samples, and its own taps span M = (taps − 1) · dilation.

    Attributes:
        inputs: Its last D + M inputs.
        slopes: Its last D values of φ′(v). They start at zero, so δ is zero before the stream.
        deltas: Its last M values of δ, for the layer below. The first layer keeps none.
        peak: The recent peak of its inputs' power, for normalised steps.
    """

    inputs: Array
    slopes: Array
    deltas: Array
    peak: Array


def causal_backward(
    layers: Layers, stores: Sequence[Store], x_t: Array, errors_of: Callable[[Array], Array]
) -> tuple[list[Store], Array, list[tuple[Array, Array]]]:
    """The causal form: δ(t − D) = φ′(v(t − D)) Σₗ δ(t − D + l r) w(l)ᵀ, after one sample forward.

    That needs δ of the layer above up to the present, so a layer waits the span D of all above it.
    It gives the next stores, the output's errors, and for each layer the two factors of its update
    Δw(l) = η x(t − D − l r)ᵀ δ(t − D). A gap counts as zero, since no error comes back to it.
    """
    y, kept = forward(layers, x_t, tapped_synapses, [store.inputs for store in stores])
    after, factors, errors = [], [], [errors_of(y)]
    for layer, store, (slope, inputs) in reversed(list(zip(layers, stores, kept, strict=True))):
        slopes, r = _push(slope, store.slopes), layer.dilation
        deltas = _push(delta := _or_zero(slopes[-1]) * errors[-1], store.deltas)
        factors.append((_or_zero(inputs[-span(layer) - 1 :: r]), delta))
        after.append(Store(inputs[:-1], slopes[:-1], deltas[:-1], store.peak))
        if len(after) < len(layers):
            errors.append(layer.sent_back(deltas[::-r]))
    return after[::-1], errors[0], factors[::-1]


def normalised(layer: Layer, window: Array, delta: Array, peak: Array) -> tuple[Array, Array]:
    """Normalised LMS: δ over the summed squares of what a unit reads, the bias's 1 included.

    As a signal dies away, that would blow the noise of the targets up into the weights. The usual
    guard is a constant, which has a scale. Here a step is cut only if the power is far below its
    recent `peak`, and the step is also large beside the weights. The new peak comes back too.
    """
    power = layer.power(window) + (0 if layer.bias is None else 1)
    peak = jnp.maximum(FADING * peak, power.max())
    least = jnp.fmin(QUIET * peak, jnp.square(delta / STRIDE) / short_sum(layer.weights**2))
    power = jnp.maximum(power, least)
    silent = power < float(jnp.finfo(power.dtype).tiny) ** 0.75  # or δ / power could overflow
    return delta / jnp.where(silent, jnp.inf, power), peak


def _sum_over_taps(term: Callable[[Any], Array], taps: int) -> Array:
    term = jax.checkpoint(term)  # or jax.grad would keep a copy of the signal for each tap
    return lax.fori_loop(1, taps, lambda tap, total: total + term(tap), term(0))


def _push(newest: Array, earlier: Array) -> Array:
    return jnp.concatenate([newest[..., None, :], earlier], -2)


def _or_zero(x: Array) -> Array:
    return jnp.where(jnp.isnan(x), 0, x)
