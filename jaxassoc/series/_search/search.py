"""From standardised recordings to a committee of learned candidates."""

from typing import Any

import numpy as np

from jaxassoc._core.progress import progress_bar
from jaxassoc.series._families.fir import fir_taps
from jaxassoc.series._search.linear import add_polynomials, search_linear
from jaxassoc.series._search.networks import add_networks
from jaxassoc.series._search.selection import Found, select
from jaxassoc.series._search.timeline import Timeline, TooFew

STAGES = 6  # linear and polynomial models, three families of networks, and the final training


def search(
    rng: np.random.Generator,
    y: np.ndarray,
    u: np.ndarray,
    recording: np.ndarray,
    dtype: np.dtype,
    families: dict[str, Any] | None,
    seasons: tuple[int, ...],
    progress: bool,
) -> Found:
    """Train the named families, or all that suit, and mix the best. `TooFew` if none can be."""
    timeline = Timeline(y, u, recording, dtype, np.zeros(y.shape[1], bool), np.zeros(y.shape[1]))
    _check_length(timeline, families or {})
    with progress_bar(STAGES, "linear models", progress) as bar:

        def begin(stage: str) -> None:
            bar.set_description(stage)
            bar.update()

        search = search_linear(timeline, families or {}, seasons)
        begin("polynomial models")
        search = add_polynomials(search, families)
        search = add_networks(rng, search, families, begin)
        begin("training on all the data")
        found = select(search, families)
        bar.update(STAGES - bar.n)  # some stages may have been skipped
    return found


def _check_length(timeline: Timeline, families: dict[str, Any]) -> None:
    lags = [getattr(family, "lags", None) or 1 for family in families.values()]
    if "fir" in families:
        lags.append(1 + sum(taps - 1 for taps in fir_taps(timeline, families["fir"])))
    most, length = max(lags, default=1), min(timeline.length, len(timeline.measured))
    if length < 2 * most + 2:
        raise TooFew(
            f"y has recordings of {length} samples, but a model that reaches back {most} needs "
            f"at least {2 * most + 2}. Give longer recordings, or fewer lags."
        )
