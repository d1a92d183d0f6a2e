"""The two ways to hold a weight matrix, and the rule that chooses between them."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._jax import matmul
from jaxassoc._packed import overlaps, pack, unpack
from jaxassoc._twovalued import nan_unless
from jaxassoc.memory._base import Memory, SweepPlan


def factors_pay(left: Array, right: Array) -> bool:
    """Whether two factors are smaller, and so faster, than the matrix that they multiply to."""
    return left.size + right.size <= left.shape[1] * right.shape[1]


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Matrix(Memory):
    """A memory that holds its weights.

    Attributes:
        weights: W, shape (inputs, outputs).
        thresholds: θ, shape (outputs,). NaN marks an invalid memory.
        rule: The name of the rule that made it.
        self_coupling: The scale of the diagonal, or None if targets were given.
        converged: Whether training reached its goal, or None for a rule that does not iterate.
    """

    weights: Array
    thresholds: Array
    rule: str = dataclasses.field(metadata={"static": True})
    self_coupling: Array | None = None
    converged: Array | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return self.weights.shape

    @property
    def dtype(self) -> np.dtype:
        return self.weights.dtype

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.thresholds).all(-1)

    @property
    def signal(self) -> float:
        return _signal(self.rule, self.shape[0])

    def excite(self, states: Array) -> Array:
        return matmul(states, self.weights) - self.thresholds[None]

    def excite_backward(self, states: Array) -> Array:
        return matmul(states, self.weights.T)

    def energy(self, states: Array) -> Array:
        return -(states * (self.excite(states) - self.thresholds[None])).sum(-1) / 2

    def matrix(self) -> Array:
        return self.weights

    def plan_sweep(self, states: Array) -> SweepPlan:
        return SweepPlan(
            self.excite(states),
            jnp.arange(self.shape[0]),
            read=lambda excitation, units, _: excitation[:, units],
            write=lambda excitation, units, change: (
                excitation + matmul(change, self.weights[units])
            ),
            couplings=lambda units: self.weights[units][:, units],
        )


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Factors(Memory):
    """A memory that holds W = Xᵀ · mix − diag(excess), and never forms it.

    Attributes:
        packed: The patterns X, 32 bits to a word, shape (pairs, words).
        mix: What each pattern's overlap adds to the excitation, shape (pairs, outputs).
        excess: What is taken off the diagonal, shape (outputs,). NaN marks an invalid memory.
        inputs: The length of a pattern.
        rule: As in `Matrix`.
        self_coupling: As in `Matrix`.
        converged: As in `Matrix`.
    """

    packed: Array
    mix: Array
    excess: Array
    inputs: int = dataclasses.field(metadata={"static": True})
    rule: str = dataclasses.field(metadata={"static": True})
    self_coupling: Array | None = None
    converged: Array | None = None

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.mix.shape[:-2], self.inputs, self.mix.shape[-1]

    @property
    def dtype(self) -> np.dtype:
        return self.mix.dtype

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.excess).all(-1)

    @property
    def signal(self) -> float:
        return _signal(self.rule, self.inputs)

    @property
    def patterns(self) -> Array:
        return unpack(self.packed, self.inputs, self.dtype)

    def _product(self, words: Array) -> Array:
        return matmul(overlaps(words, self.packed, self.inputs).astype(self.dtype), self.mix)

    def _less_excess(self, product: Array, states: Array) -> Array:
        return product if self.self_coupling is None else product - self.excess[None] * states

    def excite(self, states: Array) -> Array:
        return self._less_excess(matmul(matmul(states, self.patterns.T), self.mix), states)

    def excite_packed(self, words: Array) -> Array:
        return self._less_excess(self._product(words), unpack(words, self.inputs, self.dtype))

    def respond(self, words: Array) -> Array:
        product = self._product(words)
        if self.self_coupling is None:
            return pack(product >= 0)
        # Comparing twice is faster than unpacking the states, unless they fill whole words.
        if_on, if_off = pack(product >= self.excess[None]), pack(product >= -self.excess[None])
        return (words & if_on) | (~words & if_off)

    def excite_backward(self, states: Array) -> Array:
        return self._less_excess(matmul(matmul(states, self.mix.T), self.patterns), states)

    def matrix(self) -> Array:
        return _multiply(self.patterns, self.mix, self.self_coupling)

    def plan_sweep(self, states: Array) -> SweepPlan:
        patterns = self.patterns

        def read(similarity: Array, block: Any, bits: Array) -> Array:
            _, mix, excess = block
            return matmul(similarity, mix.T) - excess[None] * bits

        return SweepPlan(
            matmul(states, patterns.T),
            (patterns.T, self.mix.T, self.excess),
            read,
            write=lambda similarity, block, change: similarity + matmul(change, block[0]),
            couplings=lambda block: matmul(block[0], block[1].T),
        )


def _signal(rule: str, inputs: int) -> float:
    # Hebb's weights stay whole numbers, which keeps ties exact, and so are not divided by n.
    return inputs if rule == "hebbian" else 1.0


def _multiply(patterns: Array, mix: Array, self_coupling: Array | None) -> Array:
    weights = matmul(patterns.T, mix)
    if self_coupling is None:
        return weights
    return jnp.where(jnp.eye(len(weights), dtype=bool), self_coupling * weights, weights)


def from_product(
    patterns: Array, mix: Array, self_coupling: Any, valid: Array, rule: str, converged: Any = None
) -> Matrix | Factors:
    """The memory W = patternsᵀ · mix, its diagonal scaled, in the form that suits its shape.

    A pattern that is masked out has a row of zeros in `mix`.
    """
    if self_coupling is not None:
        self_coupling = jnp.asarray(self_coupling, mix.dtype)
        valid &= jnp.isfinite(self_coupling)
    if not factors_pay(patterns, mix):
        weights = _multiply(patterns, mix, self_coupling)
        return from_matrix(weights, valid, rule, self_coupling=self_coupling, converged=converged)
    excess = jnp.zeros_like(mix[0])
    if self_coupling is not None:
        excess = (1 - self_coupling) * (patterns * mix).sum(0)
    excess = nan_unless(valid, excess)
    return Factors(
        pack(patterns > 0), mix, excess, patterns.shape[1], rule, self_coupling, converged
    )


def from_matrix(
    weights: Array, valid: Array, rule: str, thresholds: Array | None = None, **fields: Any
) -> Matrix:
    """The memory with these weights."""
    thresholds = jnp.zeros_like(weights[0]) if thresholds is None else thresholds
    return Matrix(weights, nan_unless(valid, thresholds), rule, **fields)
