"""From a recording to a forecast in one call: forecasting and system identification."""

from jaxassoc.series._data.recordings import Recordings
from jaxassoc.series._families.base import ARX, FIR, NARX, Polynomial, Recurrent
from jaxassoc.series._fit import fit
from jaxassoc.series._forecast import Forecast, forecast, predict
from jaxassoc.series._model.committee import State
from jaxassoc.series._model.model import Model
from jaxassoc.series._scores import Scores, scores
from jaxassoc.series._stream import initial_state, step

__all__ = [
    "ARX",
    "FIR",
    "NARX",
    "Forecast",
    "Model",
    "Polynomial",
    "Recordings",
    "Recurrent",
    "Scores",
    "State",
    "fit",
    "forecast",
    "initial_state",
    "predict",
    "scores",
    "step",
]
