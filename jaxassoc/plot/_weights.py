"""What a network has learned: weight matrices, filters and delays."""

import itertools
import math
from typing import Any

import numpy as np

from jaxassoc import delay, memory, rnn
from jaxassoc._core.inputs import ArrayLike, check_option, check_shape
from jaxassoc.fir._layers import Layers, check_layers
from jaxassoc.plot._arguments import on_host
from jaxassoc.plot._canvas import COLOURS, GREY, MARKERS, Axes, axes, chart, legend, whole_ticks

MOST_WEIGHTS = 2**24


def weights(source: memory.Memory | rnn.Network | ArrayLike, *, ax: Axes | None = None) -> Axes:
    """A weight matrix as a map: red where a weight is positive, and blue where it is negative.

    `source` is a linear memory, a recurrent network, or a matrix (inputs, outputs).

    Examples:
        >>> weights(memory.hebbian([[1, -1]])).images[0].get_array().tolist()
        [[0.0, -1.0], [-1.0, 0.0]]
    """
    if isinstance(source, memory.Memory):
        if (size := math.prod(source.shape)) > MOST_WEIGHTS:
            raise ValueError(
                f"source has {size:,} weights, but the limit is {MOST_WEIGHTS:,}. "
                "Draw some of its rows, from memory.weights."
            )
        source = memory.weights(source)
    matrix = on_host(source.recurrent if isinstance(source, rnn.Network) else source, "source")
    check_shape("source", matrix, ("inputs", "outputs"), "Draw one matrix at a time.")
    return _map(axes(ax, (4.6, 3.8)), matrix, "to unit", "from unit")


def filters(layers: Layers, layer: int = 0, *, ax: Axes | None = None) -> Axes:
    """The impulse response of each synapse in a layer: up to six as curves, and more as a map.

    `layers` is a network from `fir` or `delay`, and `layer` the index of the one to draw.

    Examples:
        >>> from jaxassoc import fir
        >>> synapse = fir.Layer(np.array([1.0, 2.0, 3.0]).reshape(3, 1, 1), np.zeros(1))
        >>> filters((synapse,)).lines[0].get_ydata().tolist()
        [1.0, 2.0, 3.0]
    """
    check_layers(layers)
    check_option("layer", layer, range(-len(layers), len(layers)))
    taps, inputs, outputs = layers[layer].shape
    responses = on_host(layers[layer].filters(), "layers").reshape(taps, -1)
    r = layers[layer].dilation
    names = [f"{i} → {j}" for i in range(inputs) for j in range(outputs)]
    if len(names) > len(COLOURS):
        ax = _map(axes(ax), responses.T, "lag (samples)", "synapse, from → to")
        ax.xaxis.set_major_formatter(lambda tap, _: f"{tap * r:g}")
        ticks = range(0, len(names), -(-len(names) // 16))
        ax.set_yticks(ticks, [names[row] for row in ticks])
        return ax
    ax = chart(ax, "lag (samples)", "weight")
    lines = ax.plot(r * np.arange(taps), responses, "o-" if r == 1 else "o:", markersize=3)
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    legend(ax, zip(names, lines, strict=True), title="synapse")
    whole_ticks(ax.xaxis)
    return ax


def delays(layers: tuple[delay.Layer, ...], *, ax: Axes | None = None) -> Axes:
    """Each synapse of a `delay` network as a stem, at its delay and as tall as its weight.

    Examples:
        >>> layer = delay.Layer(np.array([[0.8]]), np.array([[3.4]]), np.zeros(1), max_delay=6)
        >>> delays((layer,)).lines[0].get_xydata().tolist()
        [[3.4, 0.8]]
    """
    check_layers(layers)
    if not all(isinstance(layer, delay.Layer) for layer in layers):
        raise ValueError("layers have no learned delays. Draw a FIR network with plot.filters.")
    ax = chart(ax, "delay (samples)", "weight")
    entries = []
    for k, (layer, marker) in enumerate(zip(layers, itertools.cycle(MARKERS), strict=False)):
        x, y = (on_host(a, "layers").ravel() for a in (layer.delays, layer.weights))
        (heads,) = ax.plot(x, y, marker=marker, linestyle="none", markersize=5)
        ax.vlines(x, 0, y, color=heads.get_color(), linewidth=1)
        entries.append((f"layer {k}" if len(layers) > 1 else None, heads))
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=0)
    ax.update_datalim([(0, 0), (max(layer.max_delay for layer in layers), 0)])
    ax.autoscale_view()
    legend(ax, entries)
    return ax


def _map(ax: Axes, matrix: np.ndarray, x: str, y: str) -> Axes:
    from matplotlib import colormaps

    limit: Any = np.abs(matrix[np.isfinite(matrix)]).max(initial=0) or 1
    colours = colormaps["RdBu_r"].with_extremes(bad=GREY)  # or NaN would look like zero
    image = ax.imshow(matrix, cmap=colours, vmin=-limit, vmax=limit, aspect="auto", origin="upper")
    ax.figure.colorbar(image, ax=ax, label="weight")
    ax.set(xlabel=x, ylabel=y)
    ax.grid(False)
    whole_ticks(ax.xaxis, ax.yaxis)
    return ax
