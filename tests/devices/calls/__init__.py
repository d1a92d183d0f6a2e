"""A small call of every public function: `CALLS[name](key, x)`, for a real x of shape SHAPE."""

import inspect

import jaxassoc
from tests.devices.calls import filters, forecasts, memories, real, recurrent, training

SHAPE = (6, 24)
AREAS = filters, forecasts, memories, real, recurrent, training
CALLS = {name: call for area in AREAS for name, call in area.CALLS.items()}

# The reason why each of these is no numerical function of arrays.
EXEMPT = {name: why for area in AREAS for name, why in area.EXEMPT.items()}


def public_functions():
    """The dotted name of everything that can be called, outside `plot`."""
    for name in jaxassoc.__all__:
        value = getattr(jaxassoc, name)
        if inspect.ismodule(value) and name != "plot":
            members = {f"{name}.{member}": getattr(value, member) for member in value.__all__}
        else:
            members = {name: value}
        yield from (k for k, v in members.items() if callable(v) and not inspect.isclass(v))
