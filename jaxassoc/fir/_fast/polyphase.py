"""Long filters without a transform: the plain equation, with a block of samples as one sample.

A narrow filter of many taps is then a wide one of few, which matrix products do far faster.
"""

import math

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import einsum
from jaxassoc._temporal.signals import pad_time, plus_bias
from jaxassoc.fir import _equations as equations
from jaxassoc.fir._layers import Layer

WIDTH = 128  # channels in a block, at which a product runs at full speed
MOST_WEIGHTS = 2**24


def synapses(layer: Layer, x: Array) -> tuple[Array, equations.WayBack]:
    """The same as `equations.fir_synapses`."""
    (taps, inputs, outputs), (*batch, time, _) = layer.shape, x.shape
    most = MOST_WEIGHTS // math.prod(layer.shape)
    hop = min(taps // 2, time // 8, WIDTH // math.isqrt(inputs * outputs), most)
    if hop < 2 or layer.dilation > 1:
        return equations.fir_synapses(layer, x)
    count, blocks = -(-(taps - 1) // hop) + 1, -(-time // hop)

    def widen(a: Array) -> Array:
        return pad_time(a, blocks * hop).reshape(*batch, blocks, hop * a.shape[-1])

    def narrow(a: Array) -> Array:
        return a.reshape(*batch, blocks * hop, a.shape[-1] // hop)[..., :time, :]

    # From sample n of a block to sample t of the block k later. Lags with no tap lie past the end.
    k, n, t = (lax.broadcasted_iota(jnp.int32, (count, hop, hop), axis) for axis in range(3))
    lags = jnp.where(k * hop + t < n, taps, k * hop + t - n)
    spread = layer.filters().at[lags].get(mode="fill", fill_value=0)
    weights = spread.swapaxes(2, 3).reshape(count, hop * inputs, hop * outputs)

    def way_back(delta: Array) -> tuple[Layer, Array]:
        each = equations.weight_gradient(widen(x), widen(delta), count, 1)
        each = each.reshape(count, hop, inputs, hop, outputs).swapaxes(2, 3)
        filters = jnp.zeros(layer.shape, x.dtype).at[lags].add(each, mode="drop")
        errors = narrow(equations.filtered_backward(widen(delta), weights, 1))
        return layer.gradient(filters, -einsum("...o->o", delta)), errors

    return plus_bias(narrow(equations.filtered(widen(x), weights, 1)), layer.bias), way_back
