"""Dense memories: compare with each pattern, sharpen, and mix."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxassoc import theory
from jaxassoc._core.blocks import map_blocks
from jaxassoc._core.inputs import ArrayLike, as_count, as_setting
from jaxassoc._core.jax import everywhere, matmul, per_device, pytree, static
from jaxassoc._core.scale import magnitude
from jaxassoc._core.similarity import contenders, dot, hide, mix, softmax
from jaxassoc.bits._packed import overlaps, pack, unpack
from jaxassoc.bits._twovalued import as_pairs, nan_unless
from jaxassoc.memory._base import TRAITS, Memory, SweepPlan, Traits, named

LOW_DEGREE = 8
MOST_SCORES = 2**22, 2**26  # held at once, on a CPU and on an accelerator


@pytree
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
    degree: int | None = static()
    unit_names: tuple[str, ...] = static(default=())

    rule = "dense"

    @property
    def outputs(self) -> Array:
        return self.patterns if self.targets is None else self.targets

    @property
    def has_targets(self) -> bool:
        return self.targets is not None

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.patterns.shape[:-2], self.patterns.shape[-1], self.outputs.shape[-1]

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.beta)

    def _exponents(self, similarity: Array) -> Array:
        return hide(self.beta * similarity, self.patterns[:, 0] != 0)

    def _mix(self, similarity: Array, outputs: Array) -> Array:
        """f(similarity) · outputs, scaled so that no power or exponential overflows."""
        if self.degree is None:
            return mix(softmax(self._exponents(similarity)), outputs)
        largest = jnp.maximum(jnp.abs(similarity).max(-1, keepdims=True), 1)
        scale, power = self._scale(largest), self.degree - 1
        return matmul((similarity / scale) ** power, outputs) * (scale / largest) ** power

    def _scale(self, largest: Array) -> Array:
        """A power of two keeps ties exact, but would make a high degree underflow."""
        return magnitude(largest, -1) if (self.degree or 0) <= LOW_DEGREE else largest

    def _energy_gap(self, similarity: Array, x: Array, s: Array, degree: int) -> Array:
        """Σ F(a + xⱼ) − F(a − xⱼ) over the patterns, where a is the overlap without unit j.

        That is Σ xⱼ G(a), with G(a) = F(a + 1) − F(a − 1), and a is the whole overlap less xⱼsⱼ.
        """
        largest = jnp.abs(similarity).max(-1, keepdims=True) + 2
        scale = self._scale(largest)

        def gain(a: Array) -> Array:
            return ((a + 1) / scale) ** degree - ((a - 1) / scale) ** degree

        stored = jnp.abs(self.patterns[None, :, 0])
        agreeing, unknown, opposing = (stored * gain(similarity - xs) for xs in (1, 0, -1))
        if degree <= LOW_DEGREE:
            own = s * (agreeing - opposing).sum(-1, keepdims=True)
            gap = (matmul(agreeing + opposing, x) + own) / 2
        else:  # the gains differ so much that rounding their sum would lose the lesser
            on, off = jnp.maximum(x, 0), jnp.maximum(-x, 0)
            if_on = matmul(agreeing, on) - matmul(opposing, off)
            if_off = matmul(opposing, on) - matmul(agreeing, off)
            gap = jnp.where(s > 0, if_on, if_off) + s * 2.0**-120  # a gain may underflow
        whole = everywhere(s != 0)
        gap = lax.cond(whole, lambda: gap, lambda: jnp.where(s == 0, matmul(unknown, x), gap))
        return gap / gain(largest - 1)

    def _excite(self, similarity: Array, outputs: Array, states: Array) -> Array:
        if self.degree is None or self.has_targets:
            return self._mix(similarity, outputs)
        return self._energy_gap(similarity, outputs, states, self.degree)

    def excite(self, states: Array) -> Array:
        return self._excite(dot(states, self.patterns), self.outputs, states)

    def in_blocks(self, function: Callable[[Any], Any], rows: Any) -> Any:
        cues = len(jax.tree.leaves(rows)[0])
        cpu, accelerator = (min(max(most // len(self.patterns), 8), cues) for most in MOST_SCORES)
        return per_device(partial(map_blocks, function, rows), cpu=cpu, accelerator=accelerator)

    def _similarity(self, words: Array) -> Array:
        counted = overlaps(words, pack(self.patterns > 0), self.shape[0]).astype(self.dtype)
        # Without the barrier, XLA counts the bits again for each use of the result.
        return lax.optimization_barrier(counted * jnp.abs(self.patterns[None, :, 0]))

    def excite_packed(self, words: Array) -> Array:
        states = unpack(words, self.shape[0], self.dtype)
        return self._excite(self._similarity(words), self.outputs, states)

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
            read=lambda similarity, block, s: self._excite(similarity, block[1].T, s),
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
    With the default `beta`, 1 + ½ ln(pairs), the nearest pattern outweighs all the others together,
    so every stored pattern is stable. β multiplies the overlap s · x, so `dense(beta=b)` weighs the
    patterns as `modern.retrieve` does with `similarity="dot", beta=b`, or with its default
    −‖q − x‖² and `beta=b/2`. `patterns`, `targets` and `mask` are as in `hebbian`.

    With a `degree`, the energy is −Σ a^degree instead (Krotov and Hopfield, 2016). Each unit takes
    the state of lower energy, so degree 2 is Hebb's rule with no diagonal. With targets,
    f(a) = a^(degree − 1). Excitations are scaled so that the nearest pattern gives about 1.

    Examples:
        >>> from jaxassoc import memory
        >>> mem = dense([[1, 1, 1, 1, 1], [1, 1, 1, 1, 0], [0, 0, 1, 1, 1]])
        >>> memory.recall(mem, [1, 1, 0, 1, 0]).state.tolist()
        [1.0, 1.0, 1.0, 1.0, -1.0]
    """
    if degree is not None and beta is not None:
        raise ValueError("beta and degree are both given, but each sets the sharpness. Give one.")
    degree = None if degree is None else as_count(degree, "degree", minimum=2)
    beta = None if beta is None else as_setting(beta, "beta", float(np.finfo(np.float32).tiny))
    return named(as_pairs(patterns, targets, mask).run(_dense, beta, degree=degree), patterns)


def _dense(x: Array, y: Array, beta: Any, degree: int | None) -> Dense:
    beta = _default_beta(x) if beta is None else jnp.asarray(beta, x.dtype)
    return Dense(x, None if y is x else y, nan_unless((beta > 0) & x[:, 0].any(), beta), degree)


def _default_beta(x: Array) -> Array:
    return 1 + jnp.log(jnp.abs(x[:, 0]).sum()) / 2


def _add(mem: Dense, x: Array, y: Array, join: Any) -> Dense:
    x = join(mem.patterns, x)
    by_default = jnp.abs(mem.beta - _default_beta(mem.patterns)) < 1e-5
    beta = jnp.where(by_default, _default_beta(x), mem.beta)
    return Dense(x, None if mem.targets is None else join(mem.targets, y), beta, mem.degree)


def _capacity(mem: Dense) -> Any:
    return theory.dense_capacity(max(mem.shape[0], 2), mem.degree) if mem.degree else math.inf


TRAITS["dense"] = Traits(capacity=_capacity, add=_add)
