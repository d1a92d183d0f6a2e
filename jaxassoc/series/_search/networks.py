"""Which networks to train: each kind only where the cheaper candidates leave hope for it."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from jaxassoc.series._families.base import FAMILIES
from jaxassoc.series._families.fir import fir_trial
from jaxassoc.series._families.regression import Structure
from jaxassoc.series._families.small_nets import narx_trials, recurrent_trial
from jaxassoc.series._search.linear import Search
from jaxassoc.series._search.timeline import Taps
from jaxassoc.series._search.validation import ALL, EXACT, NEAR, Result, score

MOST_NETWORK_OUTPUTS, MOST_NETWORK_CHANNELS = 6, 12
LEAST_FOR_NETWORKS, LEAST_FOR_LONG_LAGS = 150, 400


def add_networks(
    rng: np.random.Generator,
    search: Search,
    families: dict[str, Any] | None,
    begin: Callable[[str], None],
) -> Search:
    """Train the named families. By default, train those that the results so far give hope for."""
    timeline, found, named = search.timeline, list(search.nonlinear), families is not None
    samples, driven = len(timeline.measured), bool(search.dead_times)
    outputs = timeline.y.shape[1]
    channels = outputs + len(search.dead_times)
    wide = outputs > MOST_NETWORK_OUTPUTS or channels > MOST_NETWORK_CHANNELS
    exact = search.least_errors.max() < 100 * EXACT
    if not named and (samples < LEAST_FOR_NETWORKS or wide or exact):
        return search
    families = families or {name: kind() for name, kind in FAMILIES.items()}

    def nonlinear() -> bool:
        # With no input, a gain that shows only in the longest runs is luck: they are few in effect.
        leads = ALL if driven else NEAR
        return named or any(search.gain(result, leads=leads) > 1.15 for result in found)

    begin("neural NARX")
    if family := families.get("narx"):
        tried: list[tuple[Result, Callable[[], Any]]] = []
        for taps in _narx_taps(search, family.lags):
            if not tried or nonlinear():
                trial, on_rollouts = narx_trials(rng, search.roots or timeline, taps, family)
                found.append(search.checks.result(trial))
                tried.append((found[-1], on_rollouts))
        best, on_rollouts = min(tried, key=lambda pair: score(pair[0].errors))
        if named or (nonlinear() and search.gain(best, search.least_errors) > 1):
            found.append(search.checks.result(on_rollouts()))
    begin("recurrent networks")
    # Where a linear model runs as well as it predicts one step, only noise is left to explain.
    drifts_off = np.any(search.linear[0].errors[-1] > 1.3 * search.linear[0].errors[0])
    if "recurrent" in families and (named or (driven and (drifts_off or nonlinear()))):
        trial = recurrent_trial(rng, timeline, search.dead_times, families["recurrent"])
        found.append(search.checks.result(trial))
    begin("FIR networks")
    suits_fir = not driven and samples >= LEAST_FOR_LONG_LAGS and nonlinear()
    if "fir" in families and (named or suits_fir):
        found.append(search.checks.result(fir_trial(rng, timeline, families["fir"])))
    return replace(search, nonlinear=tuple(found))


def _narx_taps(search: Search, lags: int | None) -> list[Taps]:
    """About the lags of the best polynomial and, without an input to go by, also many more."""
    timeline, dead = search.timeline, search.dead_times
    if lags is not None:
        return [Taps(lags, lags + 1, (0,) * len(dead))]
    channels = timeline.y.shape[1] + len(dead)
    best = search.structure or Structure(search.linear[0].trial.taps)
    few = max(3, min(best.taps.outputs, 8, 16 // channels), min(best.newest, 24 // channels))
    many = 24 // channels
    both = not dead and len(timeline.measured) >= LEAST_FOR_LONG_LAGS and many > 1.5 * few
    counts = dict.fromkeys(min(n, timeline.longest_lag) for n in ([few, many] if both else [few]))
    return [Taps(n, n + 1, dead) for n in counts]
