"""Storkey's incremental rule, `_equations.storkey`, for many patterns at a time.

Off the diagonal, pattern x with excitation h = xW makes W′ = (1 + 2/n) W + xᵀu + uᵀx, where
u = (x/2 − h)/n. So a block of patterns changes W by two matrix products, or can stay as factors.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc import theory
from jaxassoc._core.inputs import ArrayLike
from jaxassoc._core.jax import matmul
from jaxassoc.bits._twovalued import as_pairs, failed, nan_unless
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import TRAITS, Traits, named
from jaxassoc.memory._forms import Factors, Matrix, factors_pay, from_product

BLOCK = 64


def storkey(patterns: ArrayLike, *, mask: ArrayLike = None) -> Matrix | Factors:
    """Store patterns one after another by Storkey's rule, which cancels most of their crosstalk.

    Each pattern x adds (xᵢxⱼ − xᵢhⱼᵢ − hᵢⱼxⱼ)/n to wᵢⱼ, where hᵢⱼ = Σ wᵢₖxₖ over k ≠ i, j.
    It holds about n/√(2 ln n) random patterns. `patterns` and `mask` are as in `hebbian`.

    Examples:
        >>> round(float(storkey([[1, 1, -1, -1], [1, -1, 1, -1]]).matrix()[0, 3]), 3)
        -0.75
    """
    return named(_refuse_overflow(as_pairs(patterns, None, mask).run(_storkey)), patterns)


def _refuse_overflow(mem: Matrix | Factors) -> Matrix | Factors:
    if isinstance(mem, Matrix) and failed(mem.valid):  # factors are too few to overflow
        raise ValueError(
            f"patterns are so many for {mem.shape[0]} units that Storkey's weights overflowed. "
            "Store fewer than there are units, or use memory.dense."
        )
    return mem


def _storkey(x: Array, _: Array) -> Matrix | Factors:
    return _extend(x[:0], x[:0], x, lambda _, new: new)


def _add(mem: Matrix | Factors, x: Array, _: Array, join: Any) -> Matrix | Factors:
    if isinstance(mem, Factors):
        return _extend(mem.left, mem.right, x, join)
    return _extend_matrix(mem.weights, x)


def _extend(left: Array, right: Array, x: Array, join: Any) -> Matrix | Factors:
    units = x.shape[1]
    if not factors_pay(len(left) + 2 * len(x), units, units):
        return _extend_matrix(equations.hebb(left, right, 0), x)
    excitation = matmul(matmul(x, left.T), right) - (left * right).sum(0, keepdims=True) * x
    gain, u = _learn(x, excitation)
    left, right = join(left, jnp.vstack([x, u])), gain * join(right, jnp.vstack([u, x]))
    return from_product(left, right, 0, "storkey", two_valued=False)


def _extend_matrix(weights: Array, x: Array) -> Matrix:
    size = min(len(x), BLOCK)

    def learn_block(weights: Array, x: Array) -> tuple[Array, None]:
        if size == 1:
            return equations.storkey(weights, x[0]), None
        gain, u = _learn(x, matmul(x, weights))
        change = equations.hebb(x, u, 0)
        return gain * (weights + (change + change.T)), None

    blocks = jnp.pad(x, [(0, -len(x) % size), (0, 0)]).reshape(-1, size, x.shape[1])
    weights, _ = lax.scan(learn_block, weights + jnp.zeros_like(x[:1]), blocks)
    thresholds = nan_unless(jnp.isfinite(weights).all(), jnp.zeros_like(weights[0]))
    return Matrix(weights, thresholds, "storkey", jnp.zeros((), x.dtype))


def _learn(x: Array, excitation: Array) -> tuple[Array, Array]:
    """The g and U for which W′ = g (W + XᵀU + UᵀX), given XW. Rows of zeros are skipped."""
    units, similarity = x.shape[1], matmul(x, x.T)

    def learn(row: Array, carry: tuple) -> tuple:
        gain, u, diagonal = carry
        earlier = matmul(similarity[row], u) + matmul(matmul(u, x[row]), x) - diagonal * x[row]
        h = gain * (excitation[row] + earlier)
        gain = gain * (1 + 2 / units * jnp.abs(x[row, 0]))
        new = (x[row] / 2 - h) / (units * gain)
        return gain, u.at[row].set(new), diagonal + 2 * x[row] * new

    start = jnp.ones_like(x[0, 0]), jnp.zeros_like(x), jnp.zeros_like(x[0])
    return lax.fori_loop(0, len(x), learn, start)[:2]


def _capacity(mem: Matrix | Factors) -> Array:
    return theory.storkey_capacity(max(mem.shape[0], 2))


TRAITS["storkey"] = Traits(capacity=_capacity, add=_add, checked=_refuse_overflow)
