"""Hebb's rule, and memories with given weights."""

import dataclasses
import math
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc import theory
from jaxassoc._core.inputs import ArrayLike, as_array, as_setting, float_dtype, shape_error
from jaxassoc._core.jax import jit, matmul
from jaxassoc.bits._twovalued import as_pairs, nan_unless
from jaxassoc.linear._arrays import as_matrix
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import TRAITS, Memory, Traits, named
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
    coupling = as_setting(self_coupling, "self_coupling", -jnp.inf) if targets is None else None
    mem = as_pairs(patterns, targets, mask).run(from_product, coupling, rule="hebbian")
    return named(mem, patterns)


def _add(mem: Matrix | Factors, x: Array, y: Array, join: Any) -> Memory:
    if isinstance(mem, Factors):
        return from_product(join(mem.real_left, x), join(mem.right, y), mem.self_coupling, mem.rule)
    return dataclasses.replace(mem, weights=mem.weights + equations.hebb(x, y, mem.self_coupling))


def _capacity(mem: Memory) -> Any:
    """One wrong bit is expected among about n/(4 ln n) patterns."""
    units = max(mem.shape[0], 2)
    return units * theory.one_step_load(min(4 * math.log(units) / (units * mem.shape[1]), 0.25))


TRAITS["hebbian"] = Traits(whole=True, capacity=_capacity, add=_add)


def from_weights(weights: ArrayLike, thresholds: ArrayLike = None) -> Matrix:
    """The memory whose units take sgn(xW − θ).

    W is (inputs, outputs), and need not be symmetric: unit j reads column j. θ is one number, or
    one for each output, and by default 0.

    Examples:
        >>> from_weights([[0, -1], [-1, 0]], 0.5).thresholds.tolist()
        [0.5, 0.5]
    """
    weights = as_matrix(weights, "weights")
    thresholds = as_array(0 if thresholds is None else thresholds, "thresholds")
    if thresholds.shape not in ((), weights.shape[1:]):
        remedy = "Give one for each column of weights."
        raise shape_error("thresholds", thresholds, f"() or {weights.shape[1:]}", remedy)
    # A JAX array cannot change, so it is kept as it is. The caller may write to any other.
    weights = jnp.array(weights, float_dtype(weights), copy=not isinstance(weights, Array))
    return Matrix(weights, _thresholds(weights, thresholds), "given")


@jit()
def _thresholds(weights: Array, thresholds: Array) -> Array:
    thresholds = jnp.broadcast_to(thresholds.astype(weights.dtype), weights.shape[1:])
    # A product is XLA's fastest look at every entry. So small a factor cannot overflow the sums.
    sums = matmul(weights, jnp.full_like(thresholds, 2.0**-40))
    return nan_unless(jnp.isfinite(sums).all(), thresholds)
