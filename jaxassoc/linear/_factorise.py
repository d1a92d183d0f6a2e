"""Three ways to the pseudoinverse, from the fastest to the most general.

For a wide X, each writes Xᵀ(XXᵀ + λI)⁺ as rowsᵀ · core, with `rows` shaped like X and a small
square `core`. The first two check their own result, and hand over when they cannot vouch for it.
"""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax
from jax.custom_batching import sequential_vmap

from jaxassoc._core.jax import matmul
from jaxassoc._core.sharding import devices_under
from jaxassoc.linear import _gram

# Inverting a Gram matrix loses a few units of rounding for each unit of its estimated condition.
CONDITION_LIMIT = 32
# Rotated rows within this factor of the cutoff may be rounding error from the other rows.
SUSPECT = 8


class _Attempt(NamedTuple):
    rows: Array
    core: Array
    trusted: Array


def apply_pseudoinverse(x: Array, y: Array | None, ridge: Array, rtol: Array) -> Array:
    """(XᵀX + λI)⁺XᵀY, where a Y of None stands for the identity."""
    tall = x.shape[0] > x.shape[1]

    def wide(x: Array) -> Array:
        return x.T if tall else x

    def finish(rows: Array, core: Array, trusted: Array) -> tuple[Array, Array]:
        first, second = (_transposed(core), rows) if tall else (rows.T, core)
        return matmul(first, second if y is None else matmul(second, y)), trusted

    def retry(last: tuple[Array, Array], method: Callable[..., _Attempt], source: Array) -> Any:
        # A loop of at most one turn: under vmap, lax.cond would run the method every time.
        def body(state: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            tried = state[2]
            # Depending on the loop's state stops XLA from hoisting the work out of the loop.
            return *finish(*method(jnp.where(tried, 0, source))), jnp.ones_like(tried)

        return lax.while_loop(lambda state: ~state[2], body, (*last, last[1]))[:2]

    gram = _gram.gram(x)
    result = finish(wide(x), *_invert(gram, _diagonal(gram) != 0, ridge, rtol))
    result = retry(result, lambda gram: _by_rotation(wide(x), gram, ridge, rtol), gram)
    return retry(result, lambda x: _by_svd(wide(x), ridge, rtol), x)[0]


def _transposed(square: Array) -> Array:
    # Folded into a product, a transposed left operand takes XLA off its fastest kernel.
    return lax.optimization_barrier(square.T)


def _diagonal(square: Array) -> Array:
    return lax.slice(square.ravel(), (0,), (square.size,), (len(square) + 1,))


def _invert(gram: Array, kept: Array, ridge: Array, rtol: Array) -> tuple[Array, Array]:
    """Invert the kept part of gram + λI, and say whether that was safe."""
    squares = _diagonal(gram) + ridge
    inverse_length = jnp.where(kept, lax.rsqrt(squares), 0)
    scale = jnp.outer(inverse_length, inverse_length)
    cosines = jnp.where(jnp.eye(len(gram), dtype=bool), 1, gram * scale)
    inverse = _gram.inverse(cosines, least_pivot=1 / CONDITION_LIMIT)
    # The longest rows predict the error better than the condition number, which they bound below.
    lengths, inverse_lengths = jnp.linalg.norm(cosines, axis=1), jnp.linalg.norm(inverse, axis=1)
    condition = lengths.max() * inverse_lengths.max()
    # These bound the largest and the smallest eigenvalue from outside, or nearly so.
    spread = jnp.linalg.norm(lengths * squares / squares.max()) * jnp.linalg.norm(
        inverse_lengths * inverse_length**2 * squares.max()
    )
    limits = jnp.finfo(gram.dtype)
    in_range = (_diagonal(gram).max() > limits.tiny**0.5) & (squares.max() < limits.max**0.5)
    # A ridge hides small singular values. It may damp those near rounding, in place of the cutoff.
    above_cutoff = (rtol**2 * spread < 1) & ((ridge == 0) | (rtol < limits.eps**0.5))
    return inverse * scale, (condition < CONDITION_LIMIT) & above_cutoff & in_range


def _by_rotation(x: Array, gram: Array, ridge: Array, rtol: Array) -> _Attempt:
    """Rotate by the Gram matrix's eigenvectors, which leaves the rows nearly orthogonal.

    The rotation loses no accuracy, however rough the eigenvectors. Small singular values become
    short rows, which do not trouble elimination, and dependent rows shrink to rounding error.
    """
    rotation, values = _lapack(partial(lax.linalg.eigh, symmetrize_input=False), gram.T)
    rows = matmul(_transposed(rotation), x)
    gram = _gram.gram(rows)
    cutoff = rtol**2 * values.max()
    kept = ~(_diagonal(gram) <= SUSPECT**2 * cutoff)
    inverse, trusted = _invert(gram, kept, ridge, rtol)
    # A dropped row must be a slight mix of the kept rows, plus a remainder below the cutoff.
    mix = jnp.where(kept[:, None], 0, matmul(gram, inverse))
    remainder = jnp.where(kept[:, None] | kept[None, :], 0, gram - matmul(mix, gram))
    trusted &= (mix**2).sum() < CONDITION_LIMIT * jnp.finfo(x.dtype).eps
    trusted &= jnp.linalg.norm(remainder / values.max()) <= rtol**2
    return _Attempt(rows, matmul(inverse, (rotation + matmul(rotation, mix)).T), trusted)


def _by_svd(x: Array, ridge: Array, rtol: Array) -> _Attempt:
    # LAPACK is faster on the tall transpose.
    right, values, left = _lapack(partial(jnp.linalg.svd, full_matrices=False), x.T)
    gains = jnp.where(values <= rtol * values[0], 0, 1 / (values + ridge / values))
    usable = jnp.isfinite(x).all() & ~jnp.isnan(ridge + rtol)
    return _Attempt(right.T, jnp.where(usable, gains[:, None] * left, jnp.nan), usable)


def _lapack(decompose: Callable[[Array], Any], x: Array) -> Any:
    """Decompose the finite part of `x`, on a CPU one matrix of a `vmap` at a time.

    jaxlib's batched calls wait on the thread pool that runs them, so two at once hang two cores.
    """
    x = jnp.where(jnp.isfinite(x), x, 0)
    if devices_under(x) > 1:
        return decompose(x)
    return lax.platform_dependent(x, cpu=sequential_vmap(decompose), default=decompose)
