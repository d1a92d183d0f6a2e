"""The ARX and polynomial structures that a recording can support."""

from math import comb

from jaxassoc.series._families.base import ARX, MOST_NAMED_WEIGHTS, Polynomial
from jaxassoc.series._families.regression import Structure
from jaxassoc.series._search.timeline import Taps, Timeline

ORDERS = (1, 2, 3, 4, 6, 9, 13, 18, 26, 36, 48)
NONLINEAR_ORDERS = (1, 2, 3, 4, 6, 10, 20)
MOST_WEIGHTS = 300


def linear_structures(
    timeline: Timeline, dead: tuple[int, ...], family: ARX, seasons: tuple[int, ...]
) -> list[Structure]:
    """From small to large: with and without the dead times, and reaching back over a season."""
    outputs, none = timeline.y.shape[1], (0,) * len(dead)
    taps = [Taps(1, 2, none)]
    if family.lags is not None:
        return [Structure(Taps(family.lags, family.lags + 1, none))]
    orders = [n for n in ORDERS if n <= timeline.longest_lag]
    taps += [Taps(n, n + 1, d) for n in orders for d in (none, dead)]
    taps += [Taps(2, n + 1, none) for n in orders if dead and n > 6]
    budget = min(MOST_WEIGHTS, len(timeline.measured) // 2)
    longest = max(timeline.longest_lag, max(dead, default=0) + 4)
    taps[1:] = [t for t in taps[1:] if Structure(t).size(outputs) <= budget and t.reach <= longest]
    beyond = (
        max(t.outputs for t in taps),
        min(2 * MOST_WEIGHTS // outputs, timeline.length * 2 // 5),
    )
    taps += [Taps(period + 1, 3, dead) for period in seasons if beyond[0] < period <= beyond[1]]
    return sorted(map(Structure, dict.fromkeys(taps)), key=lambda s: s.size(outputs))


def polynomial_structures(
    timeline: Timeline, dead: tuple[int, ...], linear: Taps, family: Polynomial
) -> list[Structure]:
    """Each has either the same lags in its linear part, or as many as the best linear model."""
    outputs, degrees = timeline.y.shape[1], [family.degree] if family.degree else [2, 3]

    def products(structure: Structure) -> int:
        factors = structure.newest * outputs + (structure.newest + 1) * len(dead)
        return comb(factors + structure.degree, structure.degree) - factors

    if (n := family.lags) is not None:
        named = [Structure(Taps(n, n + 1, (0,) * len(dead)), degree, n) for degree in degrees]
        if products(named[0]) > MOST_NAMED_WEIGHTS:
            raise ValueError(
                f"family has {products(named[0])} products, but the limit is {MOST_NAMED_WEIGHTS}. "
                "Lower its lags or its degree."
            )
        return [structure for structure in named if products(structure) <= MOST_NAMED_WEIGHTS]
    structures = [
        Structure(Taps(max(n, more[0]), max(n + 1, more[1]), dead), degree, n)
        for degree in degrees
        for n in NONLINEAR_ORDERS
        for more in [(0, 0), (min(linear.outputs, 26), min(linear.inputs, 27) if dead else 0)]
        if n <= timeline.longest_lag
    ]
    budget = min(MOST_WEIGHTS, len(timeline.measured) // 4)
    small = (s for s in dict.fromkeys(structures) if products(s) <= budget)
    return [s for s in small if s.size(outputs) <= budget]
