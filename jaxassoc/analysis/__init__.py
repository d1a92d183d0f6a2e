"""Measuring any memory: what is stable and why, how wide its basins are, and how much will fit."""

from jaxassoc.analysis._basin import Basin, basin
from jaxassoc.analysis._capacity import Capacity, capacity
from jaxassoc.analysis._census import Census, census
from jaxassoc.analysis._diagnosis import Diagnosis, diagnose
from jaxassoc.analysis._identity import Identity, Kind, identify, overlaps
from jaxassoc.analysis._stability import crosstalk, guaranteed, margins, stable

__all__ = [
    "Basin",
    "Capacity",
    "Census",
    "Diagnosis",
    "Identity",
    "Kind",
    "basin",
    "capacity",
    "census",
    "crosstalk",
    "diagnose",
    "guaranteed",
    "identify",
    "margins",
    "overlaps",
    "stable",
]
