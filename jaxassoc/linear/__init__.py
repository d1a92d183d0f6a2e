"""Real matrices: the linear associator, the pseudoinverse and the eigenvector automaton."""

from jaxassoc.linear._associator import associate, hebbian, penrose, residual
from jaxassoc.linear._automaton import Automaton, Outcome, automaton
from jaxassoc.linear._descent import Descent, pinv_gd, solve_gd
from jaxassoc.linear._direct import pinv, solve

__all__ = [
    "Automaton",
    "Descent",
    "Outcome",
    "associate",
    "automaton",
    "hebbian",
    "penrose",
    "pinv",
    "pinv_gd",
    "residual",
    "solve",
    "solve_gd",
]
