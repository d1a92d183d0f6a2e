"""Pictures of the library's results, drawn with matplotlib, which is imported on first use.

Each function draws on `ax`, or on a new figure, and returns the axes. Where several results can be
compared, a dict from names to results draws them together, and the names are shown as written.
"""

from jaxassoc.plot._analysis import basin, capacity, crosstalk
from jaxassoc.plot._automaton import automaton
from jaxassoc.plot._learning import learning_curve
from jaxassoc.plot._patterns import patterns
from jaxassoc.plot._recall import animation, energy, film_strip
from jaxassoc.plot._series import forecast, residuals
from jaxassoc.plot._unfolded import unfolded
from jaxassoc.plot._weights import delays, filters, weights

__all__ = [
    "animation",
    "automaton",
    "basin",
    "capacity",
    "crosstalk",
    "delays",
    "energy",
    "film_strip",
    "filters",
    "forecast",
    "learning_curve",
    "patterns",
    "residuals",
    "unfolded",
    "weights",
]
