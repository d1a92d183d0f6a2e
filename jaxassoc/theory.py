"""What theory predicts for random patterns in a large memory, computed from its equations.

The load is patterns per unit, m/n. An overlap is s · x / n, from −1 to 1. Every function works
elementwise. An argument out of range is refused, or gives NaN if it is traced.
"""

import math
from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.scipy.special import erf, gammaln, ndtr, ndtri

from jaxassoc._core.inputs import ArrayLike, as_float, check_range, is_traced
from jaxassoc._core.jax import jit

__all__ = [
    "critical_load",
    "dense_capacity",
    "gardner_load",
    "one_step_error",
    "one_step_load",
    "retrieval_overlap",
    "sequence_load",
    "storkey_capacity",
    "thermal_overlap",
]


def _within(low: float, high: float = math.inf) -> Callable[[ArrayLike, str], Array]:
    """The reader of an argument that has this range."""

    def read(value: ArrayLike, name: str) -> Array:
        check_range(name, value := as_float(value, name), low, high)
        inside = (value >= low) & (value <= high) if is_traced(value) else None
        return value if inside is None else jnp.where(inside, value, jnp.nan)

    return read


@jit(load=_within(0))
def one_step_error(load: ArrayLike) -> Array:
    """The chance that one update of a Hebb memory flips a stored bit: Φ(−1/√load).

    It assumes a zero diagonal (Rojas, chapter 12). For many updates, see `critical_load`.

    Examples:
        >>> round(float(one_step_error(0.1848)), 4)
        0.01
    """
    return ndtr(-lax.rsqrt(jnp.abs(load)))  # −0 is in range


@jit(error=_within(0, 0.5))
def one_step_load(error: ArrayLike) -> Array:
    """The load at which `one_step_error` reaches `error`, which is at most ½.

    Examples:
        >>> round(float(one_step_load(0.01)), 4)
        0.1848
    """
    return 1 / ndtri(error) ** 2


def _hebb_load(y: Array) -> Array:
    """The load at which Hebb recall has a fixed point of overlap erf(y)."""
    return (erf(y) / y - 2 / math.sqrt(math.pi) * jnp.exp(-y * y)) ** 2 / 2


def _sequence_load(y: Array) -> Array:
    """The load at which a Hebb sequence is replayed with overlap erf(y)."""
    return (erf(y) / y) ** 2 / 2 - 2 / math.pi * jnp.exp(-2 * y * y)


def _peak(curve: Callable[[Array], Array], dtype: jnp.dtype) -> tuple[Array, Array]:
    y = jnp.linspace(0.5, 2.5, 4001, dtype=dtype)
    return y[curve(y).argmax()], curve(y).max()


def _root(falling: Callable[[Array], Array], low: Array, high: Array) -> Array:
    """Where an elementwise function falls through zero, by bisection, and differentiably."""

    def bisect(function: Callable[[Array], Array], _: Array) -> Array:
        def halve(_: int, ends: tuple[Array, Array]) -> tuple[Array, Array]:
            middle = (ends[0] + ends[1]) / 2
            above = function(middle) > 0
            return jnp.where(above, middle, ends[0]), jnp.where(above, ends[1], middle)

        return lax.fori_loop(0, 60, halve, (low, high))[1]

    return lax.custom_root(falling, low, bisect, lambda slope, y: y / slope(jnp.ones_like(y)))


@jit()
def critical_load() -> Array:
    """The load above which iterated Hebb recall collapses (Amit, Gutfreund and Sompolinsky, 1985).

    Examples:
        >>> round(float(critical_load()), 4)
        0.1379
    """
    return _peak(_hebb_load, jnp.dtype("float32"))[1]


@jit()
def sequence_load() -> Array:
    """The load above which a Hebb sequence is lost (Düring, Coolen and Sherrington, 1998).

    Examples:
        >>> round(float(sequence_load()), 3)
        0.269
    """
    return _peak(_sequence_load, jnp.dtype("float32"))[1]


@jit(load=_within(0))
def retrieval_overlap(load: ArrayLike) -> Array:
    """The overlap on which iterated Hebb recall settles. It is 0 above `critical_load`.

    Examples:
        >>> [round(float(q), 2) for q in retrieval_overlap([0.05, 0.1379, 0.14])]
        [1.0, 0.97, 0.0]
    """
    edge, most = _peak(_hebb_load, load.dtype)
    ends = jnp.full_like(load, edge), jnp.full_like(load, 7)  # erf(7) rounds to 1
    y = _root(lambda y: _hebb_load(y) - jnp.where(load > most, 0.1, load), *ends)
    return jnp.where(load > most, 0, erf(y)) + 0 * jnp.sign(load)


@jit(temperature=_within(0))
def thermal_overlap(temperature: ArrayLike) -> Array:
    """The overlap q = tanh(q/T) under Glauber updates at low load. It is 0 from T = 1 up.

    Examples:
        >>> round(float(thermal_overlap(0.5)), 4)
        0.9575
    """
    cool = jnp.where(temperature >= 1, 0.5, jnp.maximum(temperature, 0.01))
    q = _root(lambda q: jnp.tanh(q / cool) - q, jnp.zeros_like(cool), jnp.ones_like(cool))
    return jnp.where(temperature >= 1, 0, q) + 0 * cool


@jit(kappa=_within(0))
def gardner_load(kappa: ArrayLike = 0.0) -> Array:
    """The most load that any weights can hold with margin κ: 1 / ((1 + κ²) Φ(κ) + κ φ(κ)).

    Examples:
        >>> [round(float(load), 4) for load in gardner_load([0, 1])]
        [2.0, 0.5196]
    """
    density = jnp.exp(-(kappa**2) / 2) / math.sqrt(2 * math.pi)
    return 1 / ((1 + kappa**2) * ndtr(kappa) + kappa * density)


@jit(units=_within(2))
def storkey_capacity(units: ArrayLike) -> Array:
    """How many patterns Storkey's rule stores without error: n / √(2 ln n).

    Examples:
        >>> int(storkey_capacity(1000))
        269
    """
    return units / jnp.sqrt(2 * jnp.log(units))


@jit(units=_within(2), degree=_within(2))
def dense_capacity(units: ArrayLike, degree: ArrayLike) -> Array:
    """How many patterns a dense memory of degree d stores without error.

    That is n^(d−1) / (2 (2d − 3)!! ln n) (Krotov and Hopfield, 2016). Degree 2 is Hebb's rule.

    Examples:
        >>> round(float(dense_capacity(100, 3)))
        362
    """
    n, d = jnp.broadcast_arrays(units, degree.astype(units.dtype))
    log_double_factorial = gammaln(2 * d - 1) - gammaln(d) - (d - 1) * math.log(2)
    return jnp.exp((d - 1) * jnp.log(n) - log_double_factorial) / (2 * jnp.log(n))
