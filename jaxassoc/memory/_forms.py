"""The two ways to hold a weight matrix, and the rule that chooses between them."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import matmul, pytree, static
from jaxassoc.bits._packed import overlaps, pack, unpack
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import Memory, SweepPlan

MAX_WEIGHTS = 2**32  # 16 GiB in float32


def factors_pay(terms: int, inputs: int, outputs: int) -> bool:
    """Whether two factors are smaller, and so faster, than the matrix that they multiply to."""
    return terms * (inputs + outputs) <= inputs * outputs


@pytree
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
    rule: str = static()
    self_coupling: Array | None = None
    converged: Array | None = None
    unit_names: tuple[str, ...] = static(default=())

    @property
    def shape(self) -> tuple[int, ...]:
        return self.weights.shape

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.thresholds).all(-1)

    def excite(self, states: Array) -> Array:
        return equations.excitation(states, self.weights, self.thresholds)

    def excite_backward(self, states: Array) -> Array:
        return matmul(states, self.weights.T)

    def energy(self, states: Array) -> Array:
        return equations.energy(states, self.weights, self.thresholds)

    def matrix(self) -> Array:
        return self.weights

    def plan_sweep(self, states: Array) -> SweepPlan:
        return SweepPlan(
            states.T,
            (jnp.arange(self.shape[0]), self.weights.T, self.thresholds),
            read=lambda by_unit, block, _: matmul(block[1], by_unit).T - block[2][None],
            write=lambda by_unit, block, change: by_unit.at[block[0]].add(change.T),
            couplings=lambda block: block[1].T[block[0]],
        )


@pytree
class Factors(Memory):
    """A memory that holds W = leftᵀ · right − diag(excess), and never forms it.

    Its last four fields are as in `Matrix`.

    Attributes:
        left: What states are compared with, shape (terms, inputs). Two-valued rows are packed, 32
            bits to a uint32.
        right: What each comparison adds to the excitation, shape (terms, outputs).
        excess: What is taken off the diagonal, shape (outputs,). NaN marks an invalid memory.
        inputs: The length of a state.
    """

    left: Array
    right: Array
    excess: Array
    inputs: int = static()
    rule: str = static()
    self_coupling: Array | None = None
    converged: Array | None = None
    unit_names: tuple[str, ...] = static(default=())

    @property
    def shape(self) -> tuple[int, ...]:
        return *self.right.shape[:-2], self.inputs, self.right.shape[-1]

    @property
    def valid(self) -> Array:
        return jnp.isfinite(self.excess).all(-1)

    @property
    def weights(self) -> Array:
        return self.matrix()

    @property
    def packed(self) -> bool:
        return self.left.dtype == jnp.uint32

    @property
    def real_left(self) -> Array:
        return unpack(self.left, self.inputs, self.dtype) if self.packed else self.left

    def _less_excess(self, product: Array, states: Array) -> Array:
        return product if self.self_coupling is None else product - self.excess[None] * states

    def _product(self, words: Array) -> Array:
        return matmul(overlaps(words, self.left, self.inputs).astype(self.dtype), self.right)

    def excite(self, states: Array) -> Array:
        return self._less_excess(matmul(matmul(states, self.real_left.T), self.right), states)

    def excite_packed(self, words: Array) -> Array:
        s = unpack(words, self.inputs, self.dtype)
        return self._less_excess(self._product(words), s) if self.packed else self.excite(s)

    def respond(self, words: Array) -> Array:
        if self.self_coupling is None or not self.packed:
            return super().respond(words)
        product = self._product(words)
        # Comparing twice is faster than unpacking the states, unless they fill whole words.
        if_on, if_off = pack(product >= self.excess[None]), pack(product >= -self.excess[None])
        return (words & if_on) | (~words & if_off)

    def excite_backward(self, states: Array) -> Array:
        return self._less_excess(matmul(matmul(states, self.right.T), self.real_left), states)

    def matrix(self) -> Array:
        if (size := self.inputs * self.shape[1]) > MAX_WEIGHTS:
            raise ValueError(
                f"The weight matrix would have {size:,} entries, but the limit is {MAX_WEIGHTS:,}. "
                "Use memory.excitation, which needs no matrix."
            )
        return equations.hebb(self.real_left, self.right, self.self_coupling)

    def plan_sweep(self, states: Array) -> SweepPlan:
        return SweepPlan(
            matmul(states, self.real_left.T),
            (self.real_left.T, self.right.T, self.excess),
            read=lambda similarity, block, s: matmul(similarity, block[1].T) - block[2][None] * s,
            write=lambda similarity, block, change: similarity + matmul(change, block[0]),
            couplings=lambda block: matmul(block[0], block[1].T),
        )


def from_product(
    left: Array, right: Array, self_coupling: Any, rule: str, two_valued: bool = True
) -> Matrix | Factors:
    """The memory W = leftᵀ · right, its diagonal scaled, in the form that suits its shape.

    If `left` is `two_valued`, a row of it that is masked out has a row of zeros in `right`.
    """
    zeros = excess = jnp.zeros_like(right[0])
    if self_coupling is not None:
        self_coupling = jnp.asarray(self_coupling, right.dtype)
        zeros, excess = zeros + 0 * self_coupling, (1 - self_coupling) * (left * right).sum(0)
    if not factors_pay(len(left), left.shape[1], right.shape[1]):
        return Matrix(equations.hebb(left, right, self_coupling), zeros, rule, self_coupling)
    held = pack(left > 0) if two_valued else left
    return Factors(held, right, excess, left.shape[1], rule, self_coupling)
