"""The saved containers of forecasting."""

from jaxassoc import series
from jaxassoc._files.versions import Migrations
from jaxassoc.series._data import scaling
from jaxassoc.series._families import fir, narx, recurrent, regression
from jaxassoc.series._model import committee, intervals, model

CLASSES: dict[str, type] = {
    "series.Candidate": committee.Candidate,
    "series.Committee": committee.Committee,
    "series.FirNet": fir.FirNet,
    "series.Forecast": series.Forecast,
    "series.Frame": committee.Frame,
    "series.Intervals": intervals.Intervals,
    "series.Model": series.Model,
    "series.NeuralNet": narx.NeuralNet,
    "series.NonNegative": intervals.NonNegative,
    "series.PolynomialNet": regression.PolynomialNet,
    "series.RecurrentNet": recurrent.RecurrentNet,
    "series.Scaling": scaling.Scaling,
    "series.Scores": series.Scores,
    "series.State": series.State,
    "series.ValidationErrors": model.ValidationErrors,
}

MIGRATIONS: Migrations = {}
