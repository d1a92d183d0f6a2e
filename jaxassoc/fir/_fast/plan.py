"""How a network is filtered: the one place where the method is chosen from the shapes.

The costs are in multiply-adds, and were fitted to times on a CPU.
"""

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import by_device
from jaxassoc.fir._fast import dft, fft, outliers
from jaxassoc.fir._fast import toeplitz as direct
from jaxassoc.fir._fast.blocks import Backward, overlapped

HOPS = (1, 2, 4, 8, 17, 33, 65)
MOST_TAPS_BY_MATRIX = 128  # the constant matrices grow as the square of this
MOST_BLOCKS_OVERLAPPED = 16  # each one is an operation to compile
GATHER = 1e6  # so dear that only a filter too long for the other methods pays it
COPY = 30  # the cost of moving one number through memory


def choose(
    shapes: Sequence[tuple[int, ...]], recordings: int, time: int, devices: int = 1
) -> tuple[int, list[str]]:
    """The block length, and the cheapest method for each layer's (taps, inputs, outputs)."""

    def plan(hop: int) -> tuple[float, int, list[str]]:
        samples = recordings * hop * math.ceil(time / hop)
        costs = [_costs(min(taps, max(1, time)), i, o, hop, samples) for taps, i, o in shapes]
        for cost in costs:
            if devices > 1 and "fft" in cost:  # XLA gathers a batch that is split, to transform it
                cost["fft"] *= GATHER
        chosen = [min(cost, key=cost.__getitem__) for cost in costs]
        return sum(min(cost.values()) for cost in costs), hop, chosen

    return min(map(plan, HOPS))[1:]


def _costs(taps: int, inputs: int, outputs: int, hop: int, samples: int) -> dict[str, float]:
    """What each method that applies would take for one layer: to filter, and to set up."""
    synapses, units, narrow = inputs * outputs, inputs + outputs, min(inputs, outputs)
    if taps == 1:
        return {"direct": samples * synapses}
    size = hop + taps - 1
    overlap = size / hop
    per_sample: float = (180 + 2 * COPY * (hop > 1)) * units + 16 * synapses
    costs = {"fft": samples * per_sample + 500 * taps * synapses}
    if taps <= MOST_TAPS_BY_MATRIX and overlap <= MOST_BLOCKS_OVERLAPPED:
        per_sample = synapses * size + COPY * narrow * overlap
        costs["direct"] = samples * per_sample + (taps + COPY) * hop * size * synapses
        per_sample = (narrow * (taps - 1) + units * (hop + COPY) + 4 * synapses) * overlap
        costs["dft"] = samples * per_sample + (taps + 2 * COPY) * size * synapses
    return costs


def count_pieces(shapes: Sequence[tuple[int, ...]], recordings: int, time: int) -> int:
    """Into how many pieces of time to cut the work: one, or an even number."""
    # On a CPU a layer's activations should stay in the cache, and all but tiny jobs should be two
    # pieces that can run side by side.
    least, most = by_device(cpu=(2**12, 2**18), accelerator=(2**26, 2**26))
    values = recordings * time * max(max(shape[1:]) for shape in shapes)
    pairs = math.ceil(values / (2 * most)) if values >= 2 * least else 0
    # Pieces overlap by a receptive field, which may add an eighth to the work and no more.
    return max(1, 2 * min(pairs, time // (16 * sum(shape[0] for shape in shapes))))


def filter_bank(method: str, weights: Array, x: Array) -> tuple[Array, Backward]:
    """Σₗ x(t − l) weights[l] for a blocked signal, and the function that takes δ back."""
    taps, used = len(weights), min(len(weights), x.shape[0] * x.shape[-1])
    if used == 1:
        v, used_backward = direct.filter_instants(weights[:1], x)
    elif method == "taps":
        v, used_backward = outliers.filter_by_taps(weights[:used], x)
    elif method == "fft":
        v, used_backward = fft.filter_signal(weights[:used], x)
    else:
        module = direct if method == "direct" else dft
        v, used_backward = overlapped(module.filter_blocks, weights[:used], x)

    def backward(delta: Array) -> tuple[Array, Array]:
        products, back = used_backward(delta)
        return jnp.pad(products, [(0, taps - used), (0, 0), (0, 0)]), back

    return v, backward
