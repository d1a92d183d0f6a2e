"""The saved containers of binary memories and their measures."""

from jaxassoc import analysis, memory
from jaxassoc._files.versions import Fields, Migrations

CLASSES: dict[str, type] = {
    "analysis.Basin": analysis.Basin,
    "analysis.Capacity": analysis.Capacity,
    "analysis.Census": analysis.Census,
    "analysis.Diagnosis": analysis.Diagnosis,
    "analysis.Identity": analysis.Identity,
    "memory.Classifier": memory.Classifier,
    "memory.Covariance": memory.Covariance,
    "memory.Dense": memory.Dense,
    "memory.Factors": memory.Factors,
    "memory.Matrix": memory.Matrix,
    "memory.Pair": memory.Pair,
    "memory.Recall": memory.Recall,
    "memory.RoundTrip": memory.RoundTrip,
    "memory.Trajectory": memory.Trajectory,
}


def _dense(fields: Fields) -> tuple[str, Fields]:
    """Under a power a unit saw itself, as it still does if the patterns are given as targets."""
    sees_itself = fields["degree"] is not None and fields["targets"] is None
    return "memory.Dense", fields | ({"targets": fields["patterns"]} if sees_itself else {})


MIGRATIONS: Migrations = {(1, "memory.Dense"): _dense}
