"""From recordings to a model, in one call."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_key, float_dtype, is_traced
from jaxassoc._core.loops import on_cpu
from jaxassoc.series._data.outliers import codes, jumps, outliers
from jaxassoc.series._data.recordings import Recordings, check_finite, read_pair
from jaxassoc.series._data.scaling import encode, standardising
from jaxassoc.series._data.time_index import is_numbering
from jaxassoc.series._data.time_step import DAY, TimeStep, calendar
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.registry import as_families
from jaxassoc.series._model.assemble import assemble
from jaxassoc.series._model.model import Model
from jaxassoc.series._search.search import search
from jaxassoc.series._search.timeline import Timeline, TooFew
from jaxassoc.series._smoothers.fit import fit_smoothers, seasons_of, split

LEAST_SAMPLES, LEAST_TO_LEARN = 6, 16
"""For any model, and for a learned one beside the smoothers."""
MOST_CHANNELS, MOST_SMOOTHED_INPUTS = 100, 24
UNLIKE = 10
"""Recordings whose sizes and steps both differ by this factor cannot share one scale."""


class Data(NamedTuple):
    """All the recordings end to end, in the user's units."""

    y: np.ndarray
    u: np.ndarray
    recording: np.ndarray  # of each row
    names: tuple[Any, Any]  # of the channels of y and of u
    step: TimeStep | None
    calendar: tuple[float, ...]  # the steps in a day, a week and a year


def fit(
    key: Array,
    y: ArrayLike | Recordings,
    u: ArrayLike | Recordings | None = None,
    *,
    family: str | Family | Sequence[str | Family] | None = None,
    season: float | Sequence[float] | None = None,
    progress: bool = True,
) -> Model:
    """Fit a model of y(t), given its own past and the inputs up to and including u(t).

    Gross outliers become gaps, the data are scaled, and seasons and lags are chosen. Learned
    candidates are trained on three of four consecutive blocks in turn, and mixed, for each lead and
    output, by the error of their free runs in the block left out. Without an input they must earn
    their weight against plain smoothers. This runs on the CPU, and cannot be traced.

    Args:
        key: A JAX random key. The same key gives the same model.
        y: Outputs, (time,) or (time, outputs), as a list, an array or a data frame, or several
            as `Recordings`. NaN is a gap, and so is a row missing from a regular index.
        u: Inputs, if there are any, with a row for each row of y. Further rows are ignored.
        family: By default, all that suit the data. Else "arx", "polynomial", "narx", "kernel",
            "fir", "recurrent", "sandwich" or "state_space"; or one with its settings, as
            `NARX(lags=3)`; or a list of these. The model then holds no other family.
        season: The samples in a season, such as 12 or 365.25, or a list of several. By default
            they are found from the data and the calendar. `()` means none.
        progress: Show a bar on a terminal or in a notebook.

    Returns:
        The model, for `forecast`, `predict` and `step`. Print it to see what was chosen.

    Raises:
        ValueError: If the data are too few or unusable, or if no usable model is left.

    Examples:
        >>> from jaxassoc import series
        >>> u = np.random.default_rng(0).normal(size=43)
        >>> model = series.fit(jax.random.key(0), 2 * u[:40], u[:40])
        >>> ahead = series.forecast(model, 2 * u[:40], 3, u)
        >>> np.allclose(ahead.value, 2 * u[40:], atol=1e-4)
        True
    """
    families = {} if family is None else as_families(family)
    named, data = _as_seasons(season), _join(y, u)
    bad_y, bad_u = outliers(data.y, data.u, data.recording)
    y, u = np.where(bad_y, np.nan, data.y), np.where(bad_u, np.nan, data.u)
    _check_sizes(y, u, data.recording)
    scalings, dtype = (standardising(y), standardising(u)), float_dtype(y)
    zeros = np.zeros(y.shape[1])
    y, u, zero = encode(scalings[0], y), encode(scalings[1], u), encode(scalings[0], zeros)
    timeline = Timeline(y, u, data.recording, dtype, zeros.astype(bool), zeros)
    shifts = _shifts(timeline)
    seasons = seasons_of(timeline, shifts, named, data.calendar)

    # A plant under a periodic input would seem seasonal, so with inputs smoothers need a reason.
    by_days = bool(seasons.periods and data.step and data.step.seconds > 0.9 * DAY)
    may_smooth = not families and u.shape[1] <= MOST_SMOOTHED_INPUTS
    found = smoothed = None
    with on_cpu():
        rng = _generator(key)
        if u.shape[1] or not may_smooth or len(timeline.measured) >= LEAST_TO_LEARN:
            pieces = split(timeline, shifts) if may_smooth else timeline
            periods = tuple(round(period) for period in seasons.periods)
            try:
                found = search(rng, pieces, families, periods, progress)
            except TooFew:
                if not may_smooth or timeline.length < 3:
                    raise
        if may_smooth and not (found and u.shape[1] and not (named or by_days)):
            leads = max(min(timeline.length // 3, 24), found.runs.shape[1] if found else 2)
            smoothed = fit_smoothers(timeline, shifts, zero, seasons, leads)
        model = assemble(timeline, found, smoothed, seasons.periods, scalings, codes(data.y, bad_y))
    at_y, at_u = (tuple(map(tuple, np.argwhere(bad).tolist())) for bad in (bad_y, bad_u))
    model = replace(model, output_names=data.names[0], input_names=data.names[1])
    return replace(model, time_step=data.step, outliers=at_y, input_outliers=at_u)


def _as_seasons(season: Any) -> tuple[float, ...] | None:
    if season is None:
        return None
    periods = np.ravel(season)
    if periods.dtype.kind not in "iuf" or not np.all((periods >= 1) & (periods < np.inf)):
        raise ValueError(f"season is {season!r}, but must count samples, as 12 or [7, 365.25] do.")
    return tuple(sorted(set(periods[periods >= 2].tolist())))  # a season of 1 is none


def _shifts(timeline: Timeline) -> np.ndarray:
    """The first samples after one or two jumps of the level, in a series with no input."""
    after = jumps(timeline.y, timeline.recording)
    rows = np.flatnonzero(after.any(axis=1))
    lasting = len(rows) <= 2 and np.all(np.diff(rows) > 2) and len(timeline.y) >= LEAST_TO_LEARN
    confirmed = not after[-2:].any()  # by a third sample
    return after & (lasting and confirmed and not timeline.u.shape[1])


def _check_sizes(y: np.ndarray, u: np.ndarray, recording: np.ndarray) -> None:
    """Refuse recordings of very unlike size, unless their inputs differ as much."""
    edges = np.flatnonzero(np.diff(recording)) + 1
    every = zip(np.split(y, edges), np.split(u, edges), strict=True)
    pairs = [pair for pair in every if np.all(np.sum(~np.isnan(np.diff(pair[0].T)), 1) > 3)]
    if len(pairs) < 2:
        return
    sizes = np.array([np.nanquantile(np.abs(y), [0.25, 1], axis=0) for y, _ in pairs])
    steps = np.array([np.nanmean(np.abs(np.diff(y, axis=0)), axis=0) for y, _ in pairs])
    drives = np.array([np.abs(np.nan_to_num(u)).max(axis=0) for _, u in pairs])
    for k in range(y.shape[1]):
        small, large = np.where(steps[:, k] > 0, steps[:, k], np.inf).argmin(), steps[:, k].argmax()
        apart = sizes[large, 0, k] > 2 * sizes[small, 1, k] and steps[small, k] > 0
        driven = np.any(drives[large] > 2 * drives[small])
        if apart and steps[large, k] > UNLIKE * steps[small, k] and not driven:
            raise ValueError(
                f"y has recordings of very unlike size, from {sizes[small, 1, k]:.3g} to "
                f"{sizes[large, 1, k]:.3g} in channel {k}, but one model has one scale. Divide "
                "each by its own size, or fit a model to each."
            )


def _generator(key: Array) -> np.random.Generator:
    bits = jax.random.key_data(as_key(key))
    if is_traced(bits):
        raise ValueError("fit cannot run under jit or vmap. Call it in a Python loop.")
    return np.random.default_rng(np.asarray(bits).ravel())


def _join(y: Any, u: Any) -> Data:
    ys, us = (x if isinstance(x, Recordings) else [x] for x in (y, u))
    us = [None] * len(ys) if u is None else us
    if not ys or len(ys) != len(us):
        raise ValueError(
            f"y has {len(ys)} recordings and u has {len(us)}, but each must have the same number, "
            "and at least one. Pass both as series.Recordings([...])."
        )
    names: tuple[Any, Any] = None, None
    pairs = []
    # The longest recording shows the time step best.
    longest = int(np.argmax([np.shape(y)[:1] or (0,) for y in ys])) if len(ys) > 1 else 0
    placed = read_pair(ys[longest], us[longest])[0].placed
    step = None if is_numbering(placed.index) else placed.step
    for pair in zip(ys, us, strict=True):
        outputs, inputs = read_pair(*pair, *names, step)
        names = outputs.names, None if inputs is None else inputs.names
        rows = len(outputs.values)
        values = outputs.values, np.zeros((rows, 0)) if inputs is None else inputs.values[:rows]
        if any(map(is_traced, values)):
            raise ValueError("y or u is traced, but fit cannot run under jit, vmap or grad.")
        if len(values[1]) < rows:
            raise ValueError(f"u has {len(values[1])} rows, but needs {rows}: one for each of y.")
        pairs.append([np.asarray(x, np.float64) for x in values])
    y, u = map(_joined, "yu", zip(*pairs, strict=True))
    recording = np.repeat(np.arange(len(pairs)), [len(pair[0]) for pair in pairs])
    return Data(y, u, recording, names, step, calendar(placed.index, placed.rows) if step else ())


def _joined(name: str, parts: Sequence[np.ndarray]) -> np.ndarray:
    channels = sorted({part.shape[1] for part in parts})
    if len(channels) > 1:
        raise ValueError(f"{name} has recordings of {channels} channels, but they must be alike.")
    x = check_finite(np.concatenate(parts), name)
    if x.shape[1] > MOST_CHANNELS:
        raise ValueError(
            f"{name} has {x.shape[1]} channels, but the limit is {MOST_CHANNELS}. Time runs along "
            "the first axis; pass several recordings as series.Recordings([...])."
        )
    known = np.sum(~np.isnan(x), axis=0)
    if np.any(known < LEAST_SAMPLES):
        raise ValueError(
            f"{name} has {known.min()} known samples in channel {known.argmin()}, but fit needs at "
            f"least {LEAST_SAMPLES}. Time runs along the first axis."
        )
    return x
