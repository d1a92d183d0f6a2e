"""Whole signals through a network of filters, and their errors back through it."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import jit
from jaxassoc._core.sharding import devices_under
from jaxassoc._temporal.activations import activate
from jaxassoc._temporal.signals import (
    check_signal,
    check_targets,
    half_square,
    output_errors,
    pad_time,
    spoil,
    spoil_targets,
    usable,
)
from jaxassoc.fir._fast import outliers
from jaxassoc.fir._fast import plan as methods
from jaxassoc.fir._fast.blocks import Backward, from_blocks, to_blocks
from jaxassoc.fir._gaps import without_gaps
from jaxassoc.fir._stack import Layers, check_layers, receptive_field, stack_like

Plan = tuple[int, list[str]]
"""The block length, and each layer's method."""


@jit()
def apply(layers: Layers, x: Array) -> Array:
    """The output."""
    layers, (x, spoiled) = _prepare(layers, x)

    def output(plan: Plan, x: Array, _: Array) -> Array:
        return from_blocks(_forward(layers, plan, x)[0], x.shape[:-1])

    y, overlap = _map_pieces(output, layers, x), receptive_field(layers) - 1
    later = jnp.moveaxis(y[1:, ..., overlap:, :], 0, -3)
    y = jnp.concatenate([y[0], lax.collapse(later, later.ndim - 3, later.ndim - 1)], -2)
    return spoil(y[..., : x.shape[-2], :], spoiled)


@jit(summed=True)
def backprop(layers: Layers, x: Array, targets: Array) -> tuple[Array, Any]:
    """E and its gradient."""
    net, (x, spoiled) = _prepare(layers, x)
    targets = _prepare_targets(net, spoiled, targets)

    def sums(plan: Plan, x: Array, counts: Array, targets: Array) -> Any:
        errors, deltas, products = _backward(net, plan, x, jnp.where(counts, targets, jnp.nan))
        return half_square(errors), products, [delta.sum((0, 2, 3)) for delta in deltas]

    pieces = _map_pieces(sums, net, x, targets)
    loss, products, totals = jax.tree.map(lambda a: a.sum(0), pieces)
    grads = [layer.gradient(-p, -t) for layer, p, t in zip(net, products, totals, strict=True)]
    return loss, stack_like(layers, grads)


@jit()
def local_gradients(layers: Layers, x: Array, targets: Array) -> tuple[Array, ...]:
    """δ of every layer."""
    layers, (x, spoiled) = _prepare(layers, x)
    targets = _prepare_targets(layers, spoiled, targets)

    def deltas(plan: Plan) -> tuple[Array, ...]:
        return tuple(from_blocks(d, x.shape[:-1]) for d in _backward(layers, plan, x, targets)[1])

    return _planned(deltas, layers, x, x.shape[-2])


def _prepare(layers: Layers, x: Array) -> tuple[Layers, tuple[Array, Array]]:
    check_layers(layers)
    check_signal("x", x, layers[0].shape[1])
    return usable(layers, x.dtype), without_gaps(layers, x)


def _prepare_targets(layers: Layers, spoiled: Array, targets: Array) -> Array:
    check_targets(targets, (*spoiled.shape[:-1], layers[-1].shape[2]))
    return spoil_targets(targets, spoiled)


def _planned(function: Callable[[Plan], Any], layers: Layers, x: Array, length: int) -> Any:
    """`function(plan)`, with the best plan for pieces of this length that is safe for `x`."""
    shapes = [layer.shape for layer in layers]
    plan = methods.choose(shapes, math.prod(x.shape[:-2]), length, devices_under(x))
    if set(plan[1]) == {"direct"}:
        return function(plan)
    # The checkpoint keeps the rare branch from adding to what `jax.grad` stores for the usual one.
    careful = jax.checkpoint(lambda: function((1, ["taps"] * len(layers))))
    return lax.cond(outliers.is_even(x), lambda: function(plan), careful)


def _forward(layers: Layers, plan: Plan, x: Array) -> tuple[Array, list[tuple[Array, Backward]]]:
    """The blocked output, and for each layer its slopes and its way back."""
    hop, chosen = plan
    y, kept = to_blocks(x, hop), []
    for layer, method in zip(layers, chosen, strict=True):
        v, backward = methods.filter_bank(method, layer.filters(), y)
        y, slope = activate(layer.activation, v + layer.bias.reshape(1, -1, 1, 1), 1)
        kept.append((slope, backward))
    return y, kept


def _backward(
    layers: Layers, plan: Plan, x: Array, targets: Array
) -> tuple[Array, list[Array], list[Array]]:
    """The blocked errors, and for each layer its blocked δ and Σₜ x(t − l)ᵀ δ(t)."""
    y, kept = _forward(layers, plan, x)
    back = errors = output_errors(y, to_blocks(targets, len(y), jnp.nan))
    deltas, products = [], []
    for slope, backward in reversed(kept):
        deltas.append(slope * back)
        product, back = backward(deltas[-1])
        products.append(product)
    return errors, deltas[::-1], products[::-1]


def _map_pieces(function: Callable[..., Any], layers: Layers, x: Array, *more: Array) -> Any:
    """Stack `function(plan, x, counts, *more)` over pieces of time, which bounds the memory.

    A piece starts early enough to fill the delay lines. `counts` is False for those samples, which
    belong to the piece before, and past the end of the signal.
    """
    time, overlap = x.shape[-2], receptive_field(layers) - 1
    shapes = [layer.shape for layer in layers]
    pieces = methods.count_pieces(shapes, math.prod(x.shape[:-2]), time)
    if pieces == 1:
        whole = _planned(lambda plan: function(plan, x, jnp.array(True), *more), layers, x, time)
        return jax.tree.map(lambda a: a[None], whole)
    stride = -(-(time - overlap) // pieces)
    signals = [pad_time(a, overlap + pieces * stride) for a in (x, *more)]

    def piece(plan: Plan, _: None, start: Array) -> tuple[None, Any]:
        x, *more = (lax.dynamic_slice_in_dim(a, start, overlap + stride, -2) for a in signals)
        t = lax.broadcasted_iota(start.dtype, (*x.shape[:-1], 1), x.ndim - 2)
        return None, function(plan, x, ((t >= overlap) | (start == 0)) & (start + t < time), *more)

    def every_piece(plan: Plan) -> Any:
        # A batch of small products runs on one core, so two pieces at a time keep a second busy.
        unroll = 1 if "taps" in plan[1] else 2
        return lax.scan(partial(piece, plan), None, stride * jnp.arange(pieces), unroll=unroll)[1]

    return _planned(every_piece, layers, x, overlap + stride)
