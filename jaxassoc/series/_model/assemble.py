"""From the candidates that the search found to a model, with its intervals."""

from typing import Any

import jax
import numpy as np

from jaxassoc.series._data.scaling import Scaling, encode
from jaxassoc.series._model.intervals import NonNegative, calibrate
from jaxassoc.series._model.model import Model, ValidationErrors
from jaxassoc.series._search.selection import Found
from jaxassoc.series._search.validation import EXACT


def assemble(found: Found, scalings: tuple[Scaling, Scaling], names: tuple[Any, Any]) -> Model:
    """The model in the user's units."""
    timeline, checks = found.timeline, found.checks
    runs = found.runs, found.linear_runs, checks.latest
    errors = (checks.errors(each) - EXACT for each in runs)
    intervals = calibrate(found.runs, checks.truth, timeline, found.bend)
    zero = encode(scalings[0], np.zeros(timeline.y.shape[1]))
    non_negative = (np.nanmin(timeline.y, axis=0) >= zero) & ~timeline.differenced
    return Model(
        jax.device_put(found.committee),
        *scalings,
        NonNegative(intervals, non_negative) if non_negative.any() else intervals,
        ValidationErrors(*(np.sqrt(e) * scalings[0].scale for e in errors)),
        found.names,
        found.lags,
        *names,
    )
