"""Memories for two-valued patterns: rules that store them, and ways to recall them.

Patterns are (pairs, inputs), targets (pairs, outputs) and cues (..., inputs), in any two-valued
coding. States come back as ±1.
"""

from jaxassoc.memory._add import add
from jaxassoc.memory._base import Memory
from jaxassoc.memory._classifier import Classifier, classifier, classify
from jaxassoc.memory._dense import Dense, dense
from jaxassoc.memory._forms import Factors, Matrix
from jaxassoc.memory._hebb import from_weights, hebbian
from jaxassoc.memory._passes import associate, energy, excitation, weights
from jaxassoc.memory._pseudoinverse import pseudoinverse
from jaxassoc.memory._recall import Recall, Trajectory, recall, step, trajectory
from jaxassoc.memory._settle import Status

__all__ = [
    "Classifier",
    "Dense",
    "Factors",
    "Matrix",
    "Memory",
    "Recall",
    "Status",
    "Trajectory",
    "add",
    "associate",
    "classifier",
    "classify",
    "dense",
    "energy",
    "excitation",
    "from_weights",
    "hebbian",
    "pseudoinverse",
    "recall",
    "step",
    "trajectory",
    "weights",
]
