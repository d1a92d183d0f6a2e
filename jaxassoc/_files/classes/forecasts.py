"""The saved containers of forecasting."""

from jaxassoc import series
from jaxassoc._files.versions import Migrations
from jaxassoc.series import _committee, _intervals, _model, _nets, _scaling

CLASSES: dict[str, type] = {
    "series.Candidate": _committee.Candidate,
    "series.Committee": _committee.Committee,
    "series.FirNet": _nets.FirNet,
    "series.Forecast": series.Forecast,
    "series.Frame": _committee.Frame,
    "series.Intervals": _intervals.Intervals,
    "series.Model": series.Model,
    "series.NeuralNet": _nets.NeuralNet,
    "series.NonNegative": _intervals.NonNegative,
    "series.PolynomialNet": _nets.PolynomialNet,
    "series.RecurrentNet": _nets.RecurrentNet,
    "series.Scaling": _scaling.Scaling,
    "series.Scores": series.Scores,
    "series.State": series.State,
    "series.ValidationErrors": _model.ValidationErrors,
}

MIGRATIONS: Migrations = {}
