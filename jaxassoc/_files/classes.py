"""The containers that a file may hold, and how those of earlier versions become today's.

These names and the containers' fields are the file format. A class may move freely, and a new one
may be added, but a change of name or fields needs a new version and a migration.
"""

from typing import Any

import jax.numpy as jnp

from jaxassoc import analysis, delay, fir, linear, memory, modern, rnn, series
from jaxassoc._temporal.check_grad import GradCheck
from jaxassoc._temporal.loop import Trained, Validated
from jaxassoc._temporal.train import Drawn
from jaxassoc.series._data import scaling, time_step
from jaxassoc.series._families import kernel, narx, recurrent, regression, sandwich, state_space
from jaxassoc.series._families.fir import FirNet
from jaxassoc.series._model import committee, intervals, model, watch
from jaxassoc.series._smoothers import kalman

VERSION = 2

CLASSES: dict[str, type] = {
    "Drawn": Drawn,
    "GradCheck": GradCheck,
    "Online": fir.Online,
    "Trained": Trained,
    "Validated": Validated,
    "analysis.Basin": analysis.Basin,
    "analysis.Capacity": analysis.Capacity,
    "analysis.Census": analysis.Census,
    "analysis.Diagnosis": analysis.Diagnosis,
    "analysis.Identity": analysis.Identity,
    "delay.Layer": delay.Layer,
    "fir.Layer": fir.Layer,
    "fir.Store": fir.Store,
    "fir.Unfolded": fir.Unfolded,
    "linear.Automaton": linear.Automaton,
    "linear.Descent": linear.Descent,
    "memory.Classifier": memory.Classifier,
    "memory.Covariance": memory.Covariance,
    "memory.Dense": memory.Dense,
    "memory.Factors": memory.Factors,
    "memory.Matrix": memory.Matrix,
    "memory.Pair": memory.Pair,
    "memory.Recall": memory.Recall,
    "memory.RoundTrip": memory.RoundTrip,
    "memory.Trajectory": memory.Trajectory,
    "modern.Matches": modern.Matches,
    "modern.Store": modern.Store,
    "rnn.Network": rnn.Network,
    "rnn.OnlineState": rnn.OnlineState,
    "series.Belief": kalman.Belief,
    "series.Candidate": committee.Candidate,
    "series.Caution": intervals.Caution,
    "series.Committee": committee.Committee,
    "series.Curve": sandwich.Curve,
    "series.Dynamics": state_space.Dynamics,
    "series.FirNet": FirNet,
    "series.Forecast": series.Forecast,
    "series.Frame": committee.Frame,
    "series.Intervals": intervals.Intervals,
    "series.KernelNet": kernel.KernelNet,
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


def migrate(version: int, name: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """Today's name and fields for a container of any version, whose own fields are decoded."""
    for step in (_from_version_1,)[version - 1 :]:
        name, fields = step(name, fields)
    return name, fields


def _from_version_1(name: str, old: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    match name:
        case "fir.Online":
            return "Online", {"params": old.pop("layers"), **old}
        case "rnn.Online":
            return "Online", old
        case "fir.Store":
            return name, old | {"peak": jnp.zeros(old["inputs"].shape[:-2], old["inputs"].dtype)}
        case "memory.Dense" if old["degree"] is not None and old["targets"] is None:
            # Under a power a unit saw itself, as it still does if the patterns are its targets.
            return name, old | {"targets": old["patterns"]}
        case "series.NonNegative":
            return "series.Intervals", old["intervals"]._asdict() | {"non_negative": old["outputs"]}
    return name, old
