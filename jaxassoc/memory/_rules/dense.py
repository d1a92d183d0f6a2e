"""Dense memories: compare with each pattern, sharpen, and mix."""

import dataclasses
import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc import theory
from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc._core.jax import everywhere, jit, matmul
from jaxassoc._core.similarity import contenders, dot, hide, mix, softmax
from jaxassoc.bits._packed import overlaps, pack
from jaxassoc.bits._pairs import Pairs, as_pairs
from jaxassoc.bits._twovalued import nan_unless
from jaxassoc.memory._base import TRAITS, Memory, SweepPlan, Traits


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Dense(Memory):
    """A memory whose excitation is f(sXᵀ)Y.

    Attributes:
        patterns: X as ±1, with rows of zeros where masked out.
        targets: Y likewise, or None if it is X.
        beta: The sharpness of the exponential f. NaN marks an invalid memory.
        degree: The degree of the polynomial energy, or None for the exponential one.
    """

    patterns: Array
    targets: Array | None
    beta: Array
    degree: int | None = dataclasses.field(metadata={"static": True})

    rule = "dense"

    @property
    def outputs(self) -> Array:
        return self.patterns if self.targets is None else self.targets

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.patterns.shape[:-2], self.patterns.shape[-1], self.outputs.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.patterns.dtype

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.beta)

    def _exponents(self, similarity: Array) -> Array:
        return hide(self.beta * similarity, self.patterns[:, 0] != 0)

    def _mix(self, similarity: Array, outputs: Array) -> Array:
        """f(similarity) · outputs, scaled so that no power or exponential overflows."""
        if self.degree is None:
            return mix(softmax(self._exponents(similarity)), outputs)
        similarity = jnp.where(self.patterns[None, :, 0] != 0, similarity, 0)
        largest = jnp.maximum(jnp.abs(similarity).max(-1, keepdims=True), 1)
        # Low degrees divide by a power of two, which keeps ties exact. High ones would underflow.
        scale = (
            largest if self.degree > 8 else jnp.ldexp(jnp.ones_like(largest), jnp.frexp(largest)[1])
        )
        power = self.degree - 1
        return matmul((similarity / scale) ** power, outputs) * (scale / largest) ** power

    def excite(self, states: Array) -> Array:
        return self._mix(dot(states, self.patterns), self.outputs)

    def _similarity(self, words: Array) -> Array:
        # Without the barrier, XLA counts the bits again for each use of the result.
        counted = overlaps(words, pack(self.patterns > 0), self.shape[0])
        return lax.optimization_barrier(counted).astype(self.dtype)

    def excite_packed(self, words: Array) -> Array:
        return self._mix(self._similarity(words), self.outputs)

    def respond(self, words: Array) -> Array:
        """Where one pattern outweighs all the others together, its output is the answer."""
        if self.degree is not None:
            return super().respond(words)
        similarity = self._similarity(words)
        exponents = self._exponents(similarity)
        bar = exponents.max(-1, keepdims=True) - math.log(2 * len(self.patterns))
        count, nearest = contenders(exponents, bar)
        return lax.cond(
            everywhere(count == 1),
            lambda: jnp.take(pack(self.outputs > 0), nearest, 0, mode="clip"),
            lambda: pack(self._mix(similarity, self.outputs) >= 0),
        )

    def excite_backward(self, states: Array) -> Array:
        return self._mix(dot(states, self.outputs), self.patterns)

    def energy(self, states: Array) -> Array:
        similarity, units = dot(states, self.patterns), self.shape[0]
        if self.degree is None:
            return -jax.nn.logsumexp(self._exponents(similarity), -1) / self.beta
        return -units / self.degree * ((similarity / units) ** self.degree).sum(-1)

    def plan_sweep(self, states: Array) -> SweepPlan:
        return SweepPlan(
            dot(states, self.patterns),
            (self.patterns.T, self.outputs.T),
            read=lambda similarity, block, _: self._mix(similarity, block[1].T),
            write=lambda similarity, block, change: similarity + change * block[0],
        )


def dense(
    patterns: ArrayLike,
    targets: ArrayLike = None,
    *,
    degree: int | None = None,
    beta: float | Array | None = None,
    mask: ArrayLike = None,
) -> Dense:
    """Store pairs in a dense memory, whose excitation is f(sXᵀ)Y.

    By default f(a) = softmax(βa), which holds far more patterns than units, however correlated.

    Args:
        patterns: Two-valued inputs, shape (pairs, inputs).
        targets: Two-valued outputs, shape (pairs, outputs). By default, the patterns themselves.
        degree: Use f(a) = (a / max|a|)^(degree − 1) instead. Degree 2 is Hebb with its diagonal.
        beta: The sharpness β. With the default, 1 + ½ ln(pairs), the nearest pattern outweighs all
            the others together, so every stored pattern is stable.
        mask: Which pairs to store, shape (pairs,).

    Examples:
        >>> from jaxassoc import memory
        >>> mem = dense([[1, 1, 1, 1, 1], [1, 1, 1, 1, 0], [0, 0, 1, 1, 1]])
        >>> memory.recall(mem, [1, 1, 0, 1, 0]).state.tolist()
        [1.0, 1.0, 1.0, 1.0, -1.0]
    """
    pairs = as_pairs(patterns, targets, mask)
    if degree is not None:
        degree = as_count("degree", degree, minimum=2)
        if beta is not None:
            raise ValueError(
                "beta and degree are both given, but each sets the sharpness. Give one."
            )
    if beta is not None:
        beta = as_setting("beta", beta, float(np.finfo(np.float32).tiny))
    return pairs.checked(*_dense(pairs, beta, degree))


@jit("degree")
def _dense(pairs: Pairs, beta: Any, degree: int | None) -> tuple[Dense, Array]:
    x, y, valid = pairs.read()
    stored = (x[:, 0] != 0).sum().astype(x.dtype)
    beta = 1 + jnp.log(stored) / 2 if beta is None else jnp.asarray(beta, x.dtype)
    beta = nan_unless(valid & (beta > 0) & (stored > 0), beta)
    return Dense(x, None if pairs.targets is None else y, beta, degree), valid


def _capacity(mem: Dense) -> Any:
    return theory.dense_capacity(max(mem.shape[0], 2), mem.degree) if mem.degree else math.inf


TRAITS["dense"] = Traits(capacity=_capacity)
