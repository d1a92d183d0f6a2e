"""The saved containers of forecasting."""

from jaxassoc import series
from jaxassoc._files.versions import Migrations
from jaxassoc.series._data import scaling, time_step
from jaxassoc.series._families import fir, narx, recurrent, regression, sandwich, state_space
from jaxassoc.series._model import committee, intervals, model, watch
from jaxassoc.series._smoothers import kalman

CLASSES: dict[str, type] = {
    "series.Belief": kalman.Belief,
    "series.Candidate": committee.Candidate,
    "series.Caution": intervals.Caution,
    "series.Committee": committee.Committee,
    "series.Curve": sandwich.Curve,
    "series.Dynamics": state_space.Dynamics,
    "series.FirNet": fir.FirNet,
    "series.Forecast": series.Forecast,
    "series.Frame": committee.Frame,
    "series.Intervals": intervals.Intervals,
    "series.Linearization": series.Linearization,
    "series.Model": series.Model,
    "series.NeuralNet": narx.NeuralNet,
    "series.PolynomialNet": regression.PolynomialNet,
    "series.RecurrentNet": recurrent.RecurrentNet,
    "series.SandwichNet": sandwich.SandwichNet,
    "series.Scaling": scaling.Scaling,
    "series.Scores": series.Scores,
    "series.Smoothers": kalman.Smoothers,
    "series.State": series.State,
    "series.StateSpaceNet": state_space.StateSpaceNet,
    "series.TimeStep": time_step.TimeStep,
    "series.ValidationErrors": model.ValidationErrors,
    "series.Watch": watch.Watch,
    "series.Watched": watch.Watched,
}

MIGRATIONS: Migrations = {
    (1, "series.NonNegative"): lambda old: (
        "series.Intervals",
        old["intervals"]._asdict() | {"non_negative": old["outputs"]},
    ),
}
