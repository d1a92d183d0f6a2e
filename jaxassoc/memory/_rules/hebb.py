"""Hebb's rule, and memories with given weights."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc import theory
from jaxassoc._core.inputs import ArrayLike, as_array, as_setting, float_dtype, shape_error
from jaxassoc._core.jax import jit, matmul
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import TRAITS, Memory, Traits
from jaxassoc.memory._forms import Factors, Matrix, from_product


def hebbian(
    patterns: ArrayLike,
    targets: ArrayLike = None,
    *,
    self_coupling: float | Array = 0.0,
    mask: ArrayLike = None,
) -> Matrix | Factors:
    """Store pairs by Hebb's rule, W = XᵀY, in whole numbers (Rojas, chapter 12).

    It suits nearly orthogonal patterns, such as random ones, up to a load of about 0.138.

    Args:
        patterns: Two-valued inputs, shape (pairs, inputs).
        targets: Two-valued outputs, shape (pairs, outputs). By default, the patterns themselves.
        self_coupling: Scales the diagonal of W: 1 keeps it and 0 removes it. It has no effect when
            targets are given.
        mask: Which pairs to store, shape (pairs,). It varies the load without recompiling.

    Examples:
        >>> hebbian([[1, 1, 1], [1, -1, -1]]).matrix().tolist()
        [[0.0, 0.0, 0.0], [0.0, 0.0, 2.0], [0.0, 2.0, 0.0]]
    """
    pairs = as_pairs(patterns, targets, mask)
    return pairs.checked(*_hebbian(pairs, as_setting("self_coupling", self_coupling, -jnp.inf)))


@jit()
def _hebbian(pairs: Pairs, self_coupling: Any) -> tuple[Matrix | Factors, Array]:
    x, y, valid = pairs.read()
    coupling = self_coupling if pairs.targets is None else None
    # This is `equations.hebb`, except that few patterns are kept as its two factors.
    return from_product(x, y, coupling, valid, "hebbian"), valid


def _add(mem: Matrix | Factors, x: Array, y: Array, valid: Array, join: Any) -> Memory:
    if isinstance(mem, Factors):
        x, y = join(mem.real_left, x), join(mem.right, y)
        return from_product(x, y, mem.self_coupling, valid, mem.rule)
    weights = mem.weights + equations.hebb(x, y, mem.self_coupling)
    return dataclasses.replace(mem, weights=weights, thresholds=nan_unless(valid, mem.thresholds))


def _capacity(mem: Memory) -> Any:
    """One wrong bit is expected among about n/(4 ln n) patterns."""
    units = max(mem.shape[0], 2)
    return units * theory.one_step_load(min(4 * math.log(units) / (units * mem.shape[1]), 0.25))


TRAITS["hebbian"] = Traits(whole=True, capacity=_capacity, add=_add)


def from_weights(weights: ArrayLike, thresholds: ArrayLike = None) -> Matrix:
    """The memory whose units take sgn(xW − θ).

    Args:
        weights: W, shape (inputs, outputs). Unit j reads column j. It need not be symmetric.
        thresholds: θ, one number or one for each output. The default is 0.

    Examples:
        >>> from_weights([[0, -1], [-1, 0]], 0.5).thresholds.tolist()
        [0.5, 0.5]
    """
    weights = as_array(weights, "weights")
    if weights.ndim != 2 or weights.size == 0:
        raise shape_error(
            "weights", weights, "(inputs, outputs)", "Use jax.vmap for many memories."
        )
    thresholds = as_array(0 if thresholds is None else thresholds, "thresholds")
    if thresholds.shape not in ((), weights.shape[1:]):
        expected = f"() or {weights.shape[1:]}"
        raise shape_error(
            "thresholds", thresholds, expected, "Give one for each column of weights."
        )
    # A JAX array cannot change, so it is kept as it is. The caller may write to any other.
    weights = jnp.array(weights, float_dtype(weights), copy=not isinstance(weights, Array))
    return Matrix(weights, _thresholds(weights, thresholds), "given")


@jit()
def _thresholds(weights: Array, thresholds: Array) -> Array:
    thresholds = jnp.broadcast_to(thresholds.astype(weights.dtype), weights.shape[1:])
    # A product is XLA's fastest look at every entry. So small a factor cannot overflow the sums.
    sums = matmul(weights, jnp.full_like(thresholds, 2.0**-40))
    return nan_unless(jnp.isfinite(sums).all(), thresholds)
