"""How a network is filtered: the one place where the plain equation or a fast path is chosen."""

import math
from functools import partial
from typing import Any, NamedTuple

import jax
from jax import Array, lax

from jaxassoc._core.jax import per_device
from jaxassoc._core.sharding import devices_under
from jaxassoc.fir._equations import backward, forward
from jaxassoc.fir._fast import blocks, outliers, polyphase
from jaxassoc.fir._fast.pieces import Cut
from jaxassoc.fir._layers import Layer, Layers, span

HOPS = (1, 2, 4, 8, 17, 33, 65)
BLOCK = 64  # on an accelerator: samples in a transform, which fill a tile of its product
MOST_PLAIN_WORK = 2**14  # multiply-adds: so small a job is all overhead
MOST_TAPS_BY_MATRIX = 128  # the constant matrices grow as the square of this
MOST_BLOCKS_OVERLAPPED = 16  # each one is an operation to compile
MOST_DILATED_TAPS = 64  # likewise
GATHER = 1e6  # so dear that only a filter too long for the other methods pays it


class Prices(NamedTuple):
    """What a CPU takes for each kind of work, in multiply-adds: `python -m bench.fir_costs`."""

    product: float = 1  # a multiply-add in a matrix product
    copy: float = 30  # moving a number through memory
    shift: float = 2e4  # fetching the end of a neighbouring block, however little it holds
    transform: float = 180  # a number through the FFT
    mix: float = 16  # a synapse at one frequency of it
    response: float = 500  # a weight through the FFT


class Plan(NamedTuple):
    """How to filter. The default is the plain equation, on the whole job."""

    hop: int = 1  # the samples in a block
    methods: tuple[str, ...] = ()  # for each layer "toeplitz", "dft" or "fft"; or none
    cut: Cut = Cut()
    polyphase: bool = False  # whether, with no methods, the equation runs on blocks


def planned(function: Any, layers: Layers, x: Array, gaps: Array, targets: Any = None) -> Any:
    """`function(plan)`, with the best plan for this device that is safe for these signals."""

    def safely(plan: Plan) -> Any:
        chosen = zip(layers, plan.methods, strict=False)
        fourier = [layer.shape[0] for layer, method in chosen if method != "toeplitz"]
        if not fourier:
            return function(plan)
        exact = Plan(cut=plan.cut._replace(together=1), polyphase=True)
        safe = outliers.is_even(x, gaps, min(fourier)) & outliers.has_no_spike(targets, x)
        # The checkpoint keeps the rare branch from adding to what `jax.grad` stores for the usual.
        return lax.cond(safe, lambda: function(plan), jax.checkpoint(lambda: function(exact)))

    job = layers, math.prod(x.shape[:-2]), x.shape[-2], devices_under(x)
    return per_device(safely, cpu=for_cpu(*job), accelerator=for_accelerator(*job))


def passes(synapses: Any, layers: Layers, plan: Plan, x: Array) -> tuple[Array, Any]:
    """`forward` and `backward` through these `synapses`, or through what the plan puts in front.

    It gives the output, and the function from its errors to the gradient.
    """
    if plan.methods:
        cut = partial(blocks.to_blocks, hop=plan.hop)
        y, kept = forward(layers, cut(x), blocks.synapses, plan.methods, axis=1)
        return blocks.from_blocks(y, x.shape[:-1]), lambda errors: backward(kept, cut(errors))[1]
    y, kept = forward(layers, x, polyphase.synapses if plan.polyphase else synapses)
    return y, lambda errors: backward(kept, errors)[1]


def for_accelerator(layers: Layers, recordings: int, time: int, devices: int) -> Plan:
    """Large pieces, and long blocks, whose transforms take a GPU no longer than short ones."""
    cut = choose_cut(layers, recordings, time, devices, 2**26, 2**26)
    memory = max(layer.shape[0] for layer in layers) - 1
    hop = BLOCK - memory if 2 * memory <= BLOCK else BLOCK
    hops = (1, hop) if time >= 16 * BLOCK else HOPS
    return cheapest(layers, recordings, time, devices, cut, hops, Prices(copy=100, transform=250))


def for_cpu(layers: Layers, recordings: int, time: int, devices: int) -> Plan:
    """Pieces that fit the cache."""
    cut = choose_cut(layers, recordings, time, devices, 2**12, 2**18)
    return cheapest(layers, recordings, time, devices, cut, HOPS, Prices())


def cheapest(
    layers: Layers, recordings: int, time: int, devices: int, cut: Cut, hops: Any, prices: Prices
) -> Plan:
    """The block length and the methods that cost the least."""
    tiny = recordings * time * sum(math.prod(layer.shape) for layer in layers) <= MOST_PLAIN_WORK
    if tiny or any(a.dilation > 1 and a.shape[0] > MOST_DILATED_TAPS for a in layers):
        return Plan(cut=cut)

    def plan(hop: int) -> tuple[float, Plan]:
        each = [costs(layer, hop, cut.sizes(recordings, time), prices) for layer in layers]
        for cost in each:
            if devices > 1 and "fft" in cost:  # XLA gathers a batch that is split, to transform it
                cost["fft"] *= GATHER
        methods = tuple(min(cost, key=cost.__getitem__) for cost in each)
        return sum(min(cost.values()) for cost in each), Plan(hop, methods, cut)

    return min(map(plan, (1,) if any(layer.dilation > 1 for layer in layers) else hops))[1]


def costs(layer: Layer, hop: int, piece: list[int], price: Prices) -> dict[str, float]:
    """What each method that applies would take for one layer: to filter, and to set up."""
    (taps, inputs, outputs), (recordings, time) = layer.shape, piece
    taps = min(taps, max(1, time))
    samples, size = recordings * hop * math.ceil(time / hop), hop + taps - 1
    synapses, units, narrow = inputs * outputs, inputs + outputs, min(inputs, outputs)
    if taps == 1 or layer.dilation > 1:
        return {"toeplitz": price.product * samples * taps * synapses}
    each = (price.transform + 2 * price.copy * (hop > 1)) * units + price.mix * synapses
    cost = {"fft": samples * each + price.response * taps * synapses}
    if taps <= MOST_TAPS_BY_MATRIX and size <= hop * MOST_BLOCKS_OVERLAPPED:
        each = price.product * synapses * size + price.copy * narrow * size / hop
        matrix = (price.product * taps + price.copy) * size * synapses
        shifts = price.shift * size / hop
        cost["toeplitz"] = samples * each + shifts + matrix * hop
        each = price.product * (narrow * (taps - 1) + units * hop + 4 * synapses)
        each = (each + price.copy * units) * size / hop
        cost["dft"] = samples * each + shifts + matrix + price.copy * size * synapses
    return cost


def choose_cut(
    layers: Layers, recordings: int, time: int, devices: int, least: int, most: int
) -> Cut:
    """Pairs of pieces, in which a layer holds between `least` and `most` values if it can."""
    # A dilated layer runs in blocks of one sample, so it holds a copy of its signal for each tap.
    widths = (max(*a.shape[1:], a.shape[0] * min(a.shape[1:]) * (a.dilation > 1)) for a in layers)
    values = recordings * time * max(widths)
    pairs = math.ceil(values / (2 * most)) if values >= 2 * least else 0
    # Overlap and padding may add an eighth to the work, and no more.
    overlap = sum(map(span, layers))
    in_time = 2 * min(pairs, time // (16 * (overlap + len(layers))))
    divisible = devices == 1 and (in_time or pairs >= 4)  # short recordings gain only if many
    counts = range(2 * min(pairs, recordings // 2), 0, -2) if divisible else ()
    in_recordings = next((n for n in counts if -recordings % n <= recordings / 16), 0)
    if 2 * in_recordings > in_time:
        return Cut(in_recordings, 0)
    return Cut(in_time, 1, overlap) if in_time and values >= 16 * least else Cut()
