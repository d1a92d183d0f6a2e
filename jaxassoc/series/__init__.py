"""From a recording to a forecast in one call: forecasting and system identification."""

from jaxassoc.series._data.recordings import Recordings
from jaxassoc.series._families.arx import ARX
from jaxassoc.series._families.fir import FIR
from jaxassoc.series._families.kernel import Kernel
from jaxassoc.series._families.narx import NARX
from jaxassoc.series._families.polynomial import Polynomial
from jaxassoc.series._families.recurrent import Recurrent
from jaxassoc.series._families.sandwich import Sandwich
from jaxassoc.series._families.state_space import StateSpace
from jaxassoc.series._fit import fit
from jaxassoc.series._forecast import Forecast, forecast, predict
from jaxassoc.series._linearize import Linearization, linearize
from jaxassoc.series._model.committee import State
from jaxassoc.series._model.model import Model
from jaxassoc.series._scores import Scores, scores
from jaxassoc.series._stream import initial_state, step

__all__ = [
    "ARX",
    "FIR",
    "NARX",
    "Forecast",
    "Kernel",
    "Linearization",
    "Model",
    "Polynomial",
    "Recordings",
    "Recurrent",
    "Sandwich",
    "Scores",
    "State",
    "StateSpace",
    "fit",
    "forecast",
    "initial_state",
    "linearize",
    "predict",
    "scores",
    "step",
]
