"""Memories for two-valued patterns: rules that store them, and ways to recall them.

Patterns are (pairs, inputs), targets (pairs, outputs) and cues (..., inputs), in any two-valued
coding. States come back as ±1.
"""

from jaxassoc.memory._add import add
from jaxassoc.memory._base import Memory
from jaxassoc.memory._chains import Pair, RoundTrip, bidirectional, recall_pair, sequence
from jaxassoc.memory._classifier import Classifier, classifier, classify
from jaxassoc.memory._equations import Status
from jaxassoc.memory._forms import Factors, Matrix
from jaxassoc.memory._passes import associate, energy, excitation, weights
from jaxassoc.memory._recall import Recall, Trajectory, recall, replay, step, trajectory
from jaxassoc.memory._rules.covariance import Covariance, covariance
from jaxassoc.memory._rules.dense import Dense, dense
from jaxassoc.memory._rules.hebb import from_weights, hebbian
from jaxassoc.memory._rules.margin import margin
from jaxassoc.memory._rules.pseudoinverse import pseudoinverse
from jaxassoc.memory._rules.storkey import storkey

__all__ = [
    "Classifier",
    "Covariance",
    "Dense",
    "Factors",
    "Matrix",
    "Memory",
    "Pair",
    "Recall",
    "RoundTrip",
    "Status",
    "Trajectory",
    "add",
    "associate",
    "bidirectional",
    "classifier",
    "classify",
    "covariance",
    "dense",
    "energy",
    "excitation",
    "from_weights",
    "hebbian",
    "margin",
    "pseudoinverse",
    "recall",
    "recall_pair",
    "replay",
    "sequence",
    "step",
    "storkey",
    "trajectory",
    "weights",
]
