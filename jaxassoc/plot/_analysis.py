"""Measurements of memories, beside what theory predicts."""

import math
from collections.abc import Mapping
from statistics import NormalDist
from typing import Any

import numpy as np

from jaxassoc import analysis, bits
from jaxassoc import theory as predicted
from jaxassoc._core.inputs import ArrayLike, check_option
from jaxassoc.analysis import Basin, Capacity
from jaxassoc.analysis._equations import is_sparse
from jaxassoc.plot._arguments import named, on_host
from jaxassoc.plot._canvas import INK, SKY, VERMILION, Axes, band, chart, curve, legend, whole_ticks

BINS = 50
MEASURES = {
    "overlap": "overlap with the pattern",
    "exact": "share recalled exactly",
    "bit_error": "share of bits wrong",
}
THEORY: dict[str, Any] = {"color": INK, "linestyle": "-", "linewidth": 1}


def crosstalk(patterns: ArrayLike, targets: ArrayLike = None, *, ax: Axes | None = None) -> Axes:
    """A histogram of Hebb's crosstalk on every stored bit, and the normal curve of random patterns.

    The crosstalk is multiplied by the bit and divided by the signal, so the bit flips below −1.
    The curve has variance (m − 1)/n. Without targets the diagonal is left out, as it is by
    `memory.hebbian`, and then n − 1 takes the place of n. The arguments are as for that.

    Examples:
        >>> ax = crosstalk([[1, 1, 1, 1], [1, 1, 0, 0]])
        >>> [text.get_text() for text in ax.get_legend().texts]
        ['measured: 0.0% below −1', 'normal curve: 4.2% below −1']
    """
    noise = on_host(analysis.crosstalk(patterns, targets), "patterns")
    noise *= np.asarray(bits.bipolar(patterns if targets is None else targets))
    others, signal = len(noise) - 1, np.shape(patterns)[1]
    if targets is None:
        noise, signal = noise - others, signal - 1
    if not others * signal:
        raise ValueError("patterns must be two or more, of two units or more, to have crosstalk.")
    normal = NormalDist(0, math.sqrt(others / signal))
    ax = chart(ax, "crosstalk × bit / signal", "density")
    # Crosstalk comes in steps of 2 or 4, and a bin that held more of them would stand out.
    width = 4 * max(round(np.ptp(noise) / BINS / 4), 1)
    bins = (np.arange(noise.min() - 1, noise.max() + width, width) / signal).tolist()
    *_, bars = ax.hist(noise.ravel() / signal, bins, density=True, color=SKY)
    x = np.linspace(-4, 4, 201) * normal.stdev
    (line,) = ax.plot(x, [normal.pdf(value) for value in x], **THEORY)
    ax.axvline(-1, ymax=0.8, color=VERMILION, linestyle="--", linewidth=1)
    ax.text(-1, 0.5, "bit flips ", transform=ax.get_xaxis_transform(), ha="right", color=VERMILION)
    ax.margins(y=0.3)
    ax.set_xlim(left=min(ax.get_xlim()[0], -1 - 0.2 * np.ptp(ax.get_xlim())))
    measured = f"measured: {np.mean(noise < -signal):.1%} below −1"
    expected = f"normal curve: {normal.cdf(-1):.1%} below −1"
    legend(ax, [(measured, bars[0]), (expected, line)], loc="upper right")  # type: ignore[index]
    return ax


def basin(basins: Basin | Mapping[Any, Basin], *, ax: Axes | None = None) -> Axes:
    """An `analysis.basin`, or a dict of them: the share of cues that come back, by their distance.

    A band shows one standard error. A stack from `jax.vmap` is drawn in faint, under its mean.

    Examples:
        >>> import jax
        >>> from jaxassoc import memory
        >>> result = analysis.basin(jax.random.key(0), memory.hebbian([[0] * 5]), [0] * 5)
        >>> basin(result).lines[0].get_ydata().tolist()
        [1.0, 1.0, 0.0]
    """
    results = named(basins, "basins", Basin, "analysis.basin")
    curves = [(label, on_host(result.shares, "basins"), result.errors) for label, result in results]
    ax = chart(ax, "bits flipped in the cue", "share that comes back")
    for label, shares, errors in curves:
        legend(ax, [(label, line := curve(ax, np.arange(shares.shape[-1]), shares))])
        if shares.ndim == 1:
            band(ax, line, shares - np.asarray(errors), shares + np.asarray(errors))
    ax.set_ylim(-0.03, 1.03)
    whole_ticks(ax.xaxis)
    return ax


def capacity(
    sweeps: Capacity | Mapping[Any, Capacity],
    measure: str = "overlap",
    *,
    theory: str | None = "iterated",
    ax: Axes | None = None,
) -> Axes:
    """Recall against load, with a curve for each level of noise and a band of one standard error.

    `sweeps` comes from `analysis.capacity`, or is a dict of such. `measure` is "overlap", "exact"
    or "bit_error". `theory` is Hebb's, for many units and random patterns: "iterated" for recall to
    the end, "one_step" for sweeps with `max_steps=1`, or None. For "exact" it has no curve, and
    marks the critical load. It is left out where all the sweeps are of sparse patterns.

    Examples:
        >>> import jax
        >>> from jaxassoc import memory
        >>> sweep = analysis.capacity(jax.random.key(0), memory.hebbian, 200, [0.02, 0.4], trials=4)
        >>> capacity(sweep, "exact").lines[0].get_ydata().tolist()
        [1.0, 0.0]
    """
    check_option("measure", measure, MEASURES)
    check_option("theory", theory, ("iterated", None) + ("one_step",) * (measure != "exact"))
    results = named(sweeps, "sweeps", Capacity, "analysis.capacity")
    curves = [each for name, sweep in results for each in _curves(name, sweep, measure)]
    ax = chart(ax, "load (patterns per unit)", MEASURES[measure])
    for label, loads, values, errors in curves:
        (line,) = ax.plot(loads, values, marker="o", markersize=3, zorder=3)
        band(ax, line, values - errors, values + errors)
        legend(ax, [(label, line)])
    if theory and not all(s.activity is not None and is_sparse(s.activity) for _, s in results):
        legend(ax, [_theory(ax, theory, measure, max(loads[-1] for _, loads, *_ in curves))])
    return ax


def _curves(name: str | None, sweep: Capacity, measure: str) -> list[tuple[Any, ...]]:
    """For each level of noise: a label, and the loads in order with their values and errors."""
    loads, noise = on_host(sweep.loads, "sweeps"), on_host(sweep.noise, "sweeps").ravel()
    if loads.ndim > 1:
        raise ValueError("sweeps is a stack from jax.vmap. Give a dict with one entry for each.")
    errors = getattr(sweep, f"{measure}_error", sweep.wrong_error)
    measured = getattr(sweep, measure), sweep.overlap_error / 2 if errors is None else errors
    order = np.argsort(loads)
    columns = (on_host(a, "sweeps").reshape(len(loads), -1)[order].T for a in measured)
    prefix = "" if name is None else f"{name}, "
    labels = [f"{prefix}{100 * share:.3g}% flipped" for share in noise]
    labels = [name] if name is not None and len(noise) == 1 else labels
    return [(label, loads[order], *pair) for label, *pair in zip(labels, *columns, strict=True)]


def _theory(ax: Axes, kind: str, measure: str, most: float) -> tuple[str, Any]:
    if measure == "exact":
        return "Hebb's critical load", ax.axvline(float(predicted.critical_load()), **THEORY)
    loads = np.linspace(0, most, 501)[1:]
    label, overlap = "Hebb in theory", np.asarray(predicted.retrieval_overlap(loads))
    if kind == "one_step":
        label, overlap = f"{label}, one step", 1 - 2 * np.asarray(predicted.one_step_error(loads))
    (line,) = ax.plot(loads, overlap if measure == "overlap" else (1 - overlap) / 2, **THEORY)
    return label, line
