"""Every family, in the order in which `fit` tries them: the cheapest first."""

from typing import Any

from jaxassoc._core.inputs import check_option
from jaxassoc.series._families.arx import ARX
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.fir import FIR
from jaxassoc.series._families.kernel import Kernel
from jaxassoc.series._families.narx import NARX
from jaxassoc.series._families.polynomial import Polynomial
from jaxassoc.series._families.recurrent import Recurrent
from jaxassoc.series._families.sandwich import Sandwich
from jaxassoc.series._families.state_space import StateSpace

KINDS = ARX, Polynomial, NARX, Kernel, Sandwich, Recurrent, StateSpace, FIR
FAMILIES = {kind.name: kind for kind in KINDS}


def as_families(family: Any) -> dict[str, Family]:
    """The settings of each family that was named, under its name."""
    named = {}
    for item in family if isinstance(family, list | tuple) and family else [family]:
        if not isinstance(item, Family):
            check_option("family", item, list(FAMILIES))
            item = FAMILIES[item]()
        if item.name in named:
            raise ValueError(f"family names {item.name!r} twice. Fit a model for each setting.")
        named[item.name] = item
    return named
