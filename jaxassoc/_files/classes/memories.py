"""The saved containers of binary memories and their measures."""

from jaxassoc import analysis, memory
from jaxassoc._files.versions import Migrations

CLASSES: dict[str, type] = {
    "analysis.Basin": analysis.Basin,
    "analysis.Capacity": analysis.Capacity,
    "analysis.Census": analysis.Census,
    "analysis.Diagnosis": analysis.Diagnosis,
    "analysis.Identity": analysis.Identity,
    "memory.Classifier": memory.Classifier,
    "memory.Dense": memory.Dense,
    "memory.Factors": memory.Factors,
    "memory.Matrix": memory.Matrix,
    "memory.Pair": memory.Pair,
    "memory.Recall": memory.Recall,
    "memory.RoundTrip": memory.RoundTrip,
    "memory.Trajectory": memory.Trajectory,
}

MIGRATIONS: Migrations = {}
