"""Learning curves."""

from typing import Any

import numpy as np

from jaxassoc._core.inputs import as_count, check_shape
from jaxassoc._temporal.loop import Trained, Validated
from jaxassoc._temporal.online import Online
from jaxassoc.linear import Descent
from jaxassoc.plot._arguments import named, on_host
from jaxassoc.plot._canvas import INK, Axes, chart, curve, legend, whole_ticks

ONLINE_POINTS, LOG_SPAN = 50, 100
DIVERGED = 1e100  # nearer the largest float, the margins of a logarithmic axis overflow


def learning_curve(results: Any, *, average: int | None = None, ax: Axes | None = None) -> Axes:
    """The error E against the number of updates, on a logarithmic scale if it spans 100 to 1.

    Several networks that were trained at once are drawn in faint, under their median. A curve that
    stops being finite ends there, and the legend says that it diverged. Validation losses get a
    curve of their own, with a ring at the network that was kept.

    `results` is from `jaxassoc.train`, `rnn.train_epochs`, any `train_online`, or `linear.pinv_gd`
    and `linear.solve_gd` with `history=True`. Or it is losses (..., updates), or a dict of these.
    Each point is the mean of `average` updates. By default that is 1, except that on-line learning,
    where E = ½ Σ e² is that of a single sample, gets about 50 points.

    Examples:
        >>> learning_curve([8, 4, 2, 1], average=2).lines[0].get_xydata().tolist()
        [[0.5, 6.0], [2.5, 1.5]]
    """
    curves, kept = [], []
    for label, result in named(results, "results"):
        for name, losses in _curves(label, result):
            losses[np.abs(losses) > DIVERGED] = np.inf
            usual = max(losses.shape[-1] // ONLINE_POINTS, 1) if isinstance(result, Online) else 1
            block = usual if average is None else as_count(average, "average")
            sound = np.isfinite(losses).all(-1)
            if isinstance(result, Trained | Validated | Online):  # NaN may be an early stop
                sound = ~np.asarray(result.diverged)
            if not sound.all():
                note = "some diverged" if sound.any() else "diverged"
                name = note if name is None else f"{name} ({note})"
            curves.append((name, _means(np.arange(losses.shape[-1]), block), _means(losses, block)))
        if isinstance(result, Validated):
            best = np.asarray(result.best_step)[..., None]
            kept.append((best.ravel(), np.take_along_axis(losses, best, -1).ravel()))
    ax = chart(ax, "updates", "error E")
    legend(ax, [(label, curve(ax, x, y, _median)) for label, x, y in curves])
    for steps, lowest in kept:
        ax.scatter(steps, lowest, facecolors="none", edgecolors=INK, zorder=4)
    values = np.concatenate([y.ravel() for *_, y in curves])
    positive = values[(values > 0) & np.isfinite(values)]
    if len(positive) and positive.max() >= LOG_SPAN * positive.min() and not (values < 0).any():
        ax.set_yscale("log")
    whole_ticks(ax.xaxis)
    return ax


def _curves(label: str | None, result: Any) -> list[tuple[str | None, np.ndarray]]:
    """The losses of a result, and then any validation losses, with their labels."""
    if not isinstance(result, Validated):
        return [(label, _losses(result))]
    both = on_host(result.losses, "results"), on_host(result.validation_losses, "results")
    updates = np.argmax(np.subtract(both[1].shape, both[0].shape))  # the axis that has one more
    return [
        (name if label is None else f"{label}, {name}", np.moveaxis(losses, updates, -1))
        for name, losses in zip(("training", "validation"), both, strict=True)
    ]


def _losses(result: Any) -> np.ndarray:
    """Shape (..., updates)."""
    if isinstance(result, Online):
        return (on_host(result.errors, "results") ** 2).sum(-1) / 2
    if isinstance(result, Descent):
        if result.losses is None:
            raise ValueError("results holds no losses. Run the descent with history=True.")
        return on_host(result.losses, "results")[..., : int(np.max(result.steps)) + 1]
    if isinstance(result, Trained):
        # Mapping `train` puts the networks before the updates, and mapping its rule after them.
        losses, stack = on_host(result.losses, "results"), np.shape(result.diverged)
        if stack and losses.shape[:-1] == stack == losses.shape[1:]:
            raise ValueError(
                f"results has losses of shape {losses.shape}, so either axis could be the updates. "
                "Pass .losses itself, with the updates last."
            )
        return losses if losses.shape[:-1] == stack else np.moveaxis(losses, 0, -1)
    losses = on_host(result, "results")
    check_shape("results", losses, (..., "updates"), "Give the loss of every update.")
    return losses


def _means(y: np.ndarray, block: int) -> np.ndarray:
    starts = np.arange(0, y.shape[-1], block)
    return np.add.reduceat(y, starts, axis=-1) / np.diff(starts, append=y.shape[-1])


def _median(rows: np.ndarray, axis: int) -> np.ndarray:
    """A network that diverged counts as the worst, so that the others still have a median."""
    return np.median(np.where(np.isnan(rows), np.inf, rows), axis)
