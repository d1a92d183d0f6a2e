"""From recordings to a model, in one call."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxassoc._core.inputs import ArrayLike, as_key, float_dtype, is_traced
from jaxassoc.series._data.recordings import Recordings, check_finite, read_pair
from jaxassoc.series._data.scaling import encode, standardising
from jaxassoc.series._data.seasons import find_seasons
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.registry import as_families
from jaxassoc.series._model.assemble import assemble
from jaxassoc.series._model.model import Model
from jaxassoc.series._search.search import search

LEAST_SAMPLES = 16
MOST_CHANNELS = 100


def fit(
    key: Array,
    y: ArrayLike | Recordings,
    u: ArrayLike | Recordings | None = None,
    *,
    family: str | Family | Sequence[str | Family] | None = None,
    progress: bool = True,
) -> Model:
    """Fit a model of y(t), given its own past and the inputs up to and including u(t).

    The data are scaled, lags are chosen, and candidates are trained on three of four consecutive
    blocks in turn. They are mixed, for each lead and output, by the error of their free runs in
    the block left out, and then trained further on all the data. This runs on the host, so it
    cannot be traced.

    Args:
        key: A JAX random key. The same key gives the same model.
        y: Outputs, (time,) or (time, outputs), as a list, an array or a pandas object, or several
            as `Recordings`. NaN is a gap, and so is a row missing from a regular index.
        u: Inputs, if there are any, with a row for each row of y. Further rows are ignored.
        family: By default, all that suit the data. Else "arx", "polynomial", "narx", "fir" or
            "recurrent"; or an `ARX`, `Polynomial`, `NARX`, `FIR` or `Recurrent` with its sizes and
            optimizer; or a list of these. The model then holds no other family.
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
    rng = _generator(key)
    families = None if family is None else as_families(family)
    outputs, inputs, recording, names = _join(y, u)
    scaling, input_scaling = standardising(outputs), standardising(inputs)
    y, u = encode(scaling, outputs), encode(input_scaling, inputs)
    seasons = find_seasons(y, recording)
    found = search(rng, y, u, recording, float_dtype(outputs), families, seasons, progress)
    return assemble(found, (scaling, input_scaling), names)


def _generator(key: Array) -> np.random.Generator:
    bits = jax.random.key_data(as_key(key))
    if is_traced(bits):
        raise ValueError("fit cannot run under jit or vmap. Call it in a Python loop.")
    return np.random.default_rng(np.asarray(bits).ravel())


def _join(y: Any, u: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray, tuple[Any, Any]]:
    """All outputs and inputs end to end, each row's recording, and the names of the channels."""
    ys, us = (x if isinstance(x, Recordings) else [x] for x in (y, u))
    us = [None] * len(ys) if u is None else us
    if not ys or len(ys) != len(us):
        raise ValueError(
            f"y has {len(ys)} recordings and u has {len(us)}, but each must have the same number, "
            "and at least one. Pass both as series.Recordings([...])."
        )
    names: tuple[Any, Any] = None, None
    pairs = []
    for pair in zip(ys, us, strict=True):
        outputs, inputs = read_pair(*pair, *names)
        names = outputs.names, None if inputs is None else inputs.names
        rows = len(outputs.values)
        values = outputs.values, np.zeros((rows, 0)) if inputs is None else inputs.values[:rows]
        if any(map(is_traced, values)):
            raise ValueError("y or u is traced, but fit cannot run under jit, vmap or grad.")
        if len(values[1]) < rows:
            raise ValueError(f"u has {len(values[1])} rows, but needs {rows}: one for each of y.")
        pairs.append([np.asarray(x, np.float64) for x in values])
    y, u = (
        _joined(name, parts) for name, parts in zip("yu", zip(*pairs, strict=True), strict=True)
    )
    return y, u, np.repeat(np.arange(len(pairs)), [len(pair[0]) for pair in pairs]), names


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
