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
from jaxassoc.plot._arguments import check_result, named, on_host
from jaxassoc.plot._canvas import (
    INK,
    SKY,
    VERMILION,
    Axes,
    Entries,
    band,
    chart,
    curve,
    legend,
    whole_ticks,
)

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
    `memory.hebbian`, and then n − 1 takes the place of n.

    Args:
        patterns: Two-valued inputs, shape (pairs, inputs), as for `analysis.crosstalk`.
        targets: Two-valued outputs, shape (pairs, outputs). By default, the patterns.
        ax: Where to draw. By default, a new figure.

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
    *_, bars = ax.hist(noise.ravel() / signal, _bins(noise, signal), density=True, color=SKY)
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


def _bins(noise: np.ndarray, signal: int) -> list[float]:
    """Crosstalk comes in steps of 2 or 4, and a bin that held more of them would stand out."""
    width = 4 * max(round(np.ptp(noise) / BINS / 4), 1)
    return (np.arange(noise.min() - 1, noise.max() + width, width) / signal).tolist()


def basin(basins: Basin | Mapping[Any, Basin], *, ax: Axes | None = None) -> Axes:
    """The share of the cues that come back, against their distance from the pattern.

    A band shows one standard error. A stack from `jax.vmap` is drawn in faint, under its mean.

    Args:
        basins: From `analysis.basin`, or a dict of them.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import jax
        >>> from jaxassoc import memory
        >>> result = analysis.basin(jax.random.key(0), memory.hebbian([[0] * 5]), [0] * 5)
        >>> basin(result).lines[0].get_ydata().tolist()
        [1.0, 1.0, 0.0]
    """
    curves = []
    for label, result in named(basins, "basins"):
        check_result("basins", result, Basin, "analysis.basin")
        curves.append((label, on_host(result.shares, "basins"), on_host(result.errors, "basins")))
    ax = chart(ax, "bits flipped in the cue", "share that comes back")
    entries: Entries = []
    for label, shares, errors in curves:
        line = curve(ax, np.arange(shares.shape[-1]), shares)
        if shares.ndim == 1:
            band(ax, line, shares - errors, shares + errors)
        entries.append((label, line))
    ax.set_ylim(-0.03, 1.03)
    whole_ticks(ax.xaxis)
    legend(ax, entries)
    return ax


def capacity(
    sweeps: Capacity | Mapping[Any, Capacity],
    measure: str = "overlap",
    *,
    theory: str | None = "iterated",
    ax: Axes | None = None,
) -> Axes:
    """Recall against load, with a curve for each level of noise and a band of one standard error.

    Args:
        sweeps: From `analysis.capacity`, or a dict of them.
        measure: "overlap", "exact" or "bit_error".
        theory: What to draw for Hebb's rule on many units and random patterns: "iterated" for
            recall to the end, "one_step" for sweeps with `max_steps=1`, or None. Theory has no
            curve for "exact", so there "iterated" marks the critical load. None of it holds for
            sparse patterns, and for those alone it is left out.
        ax: Where to draw. By default, a new figure.

    Examples:
        >>> import jax
        >>> from jaxassoc import memory
        >>> sweep = analysis.capacity(jax.random.key(0), memory.hebbian, 200, [0.02, 0.4], trials=4)
        >>> capacity(sweep, "exact").lines[0].get_ydata().tolist()
        [1.0, 0.0]
    """
    check_option("measure", measure, MEASURES)
    check_option("theory", theory, ("iterated", None) + ("one_step",) * (measure != "exact"))
    curves = [c for name, sweep in named(sweeps, "sweeps") for c in _curves(name, sweep, measure)]
    ax = chart(ax, "load (patterns per unit)", MEASURES[measure])
    entries: Entries = []
    for label, loads, values, errors in curves:
        (line,) = ax.plot(loads, values, marker="o", markersize=3, zorder=3)
        band(ax, line, values - errors, values + errors)
        entries.append((label, line))
    activities = [sweep.activity for _, sweep in named(sweeps, "sweeps")]
    if theory is not None and not all(a is not None and is_sparse(a) for a in activities):
        entries.append(_theory(ax, theory, measure, max(loads[-1] for _, loads, *_ in curves)))
    legend(ax, entries)
    return ax


def _curves(name: str | None, sweep: Capacity, measure: str) -> list[tuple[Any, ...]]:
    """For each level of noise: a label, and the loads in order with their values and errors."""
    check_result("sweeps", sweep, Capacity, "analysis.capacity")
    loads, noise = on_host(sweep.loads, "sweeps"), on_host(sweep.noise, "sweeps").ravel()
    if loads.ndim > 1:
        raise ValueError("sweeps is a stack from jax.vmap. Give a dict with one entry for each.")
    if measure != "bit_error":
        errors = getattr(sweep, f"{measure}_error")
    else:
        errors = sweep.overlap_error / 2 if sweep.wrong_error is None else sweep.wrong_error
    order = np.argsort(loads)
    columns = (
        on_host(a, "sweeps").reshape(len(loads), -1)[order].T
        for a in (getattr(sweep, measure), errors)
    )
    prefix = "" if name is None else f"{name}, "
    labels = [f"{prefix}{100 * share:.3g}% flipped" for share in noise]
    labels = [name] if name is not None and len(noise) == 1 else labels
    return [(label, loads[order], *pair) for label, *pair in zip(labels, *columns, strict=True)]


def _theory(ax: Axes, kind: str, measure: str, most: float) -> tuple[str, Any]:
    if measure == "exact":
        return "Hebb's critical load", ax.axvline(float(predicted.critical_load()), **THEORY)
    loads = np.linspace(0, most, 501)[1:]
    if kind == "iterated":
        label, overlap = "Hebb in theory", np.asarray(predicted.retrieval_overlap(loads))
    else:
        label = "Hebb in theory, one step"
        overlap = 1 - 2 * np.asarray(predicted.one_step_error(loads), float)
    (line,) = ax.plot(loads, overlap if measure == "overlap" else (1 - overlap) / 2, **THEORY)
    return label, line
