"""Three ways to the pseudoinverse of a wide matrix, from the fastest to the most general.

Each writes Xᵀ(XXᵀ + λI)⁺ as rowsᵀ · core, with `rows` shaped like X and a small square `core`.
The first two check their own result, and hand over to the next when they cannot vouch for it.
"""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._jax import matmul

# Inverting a Gram matrix loses a few units of rounding for each unit of its estimated condition.
CONDITION_LIMIT = 32
# Rotated rows within this factor of the cutoff may be rounding error from the other rows.
SUSPECT = 8


class Factorisation(NamedTuple):
    rows: Array
    core: Array
    trusted: Array


def factorise(x: Array, ridge: Array, rtol: Array) -> Factorisation:
    """Factorise a wide matrix whose entries are at most about 1 in size."""
    gram = matmul(x, x.T)
    squares = jnp.diagonal(gram)
    core, trusted = _invert(gram, squares > 0, ridge, rtol)
    hopeless = jnp.isnan(squares.sum() + ridge + rtol)
    result = Factorisation(x, core, trusted | hopeless)
    # Until a method is trusted, the rows that it hands on are those of x.
    result = _unless_trusted(result, lambda rows: _by_rotation(rows, gram, ridge, rtol))
    result = _unless_trusted(result, lambda rows: _by_svd(rows, ridge, rtol))
    return result._replace(core=jnp.where(hopeless, jnp.nan, result.core))


def _unless_trusted(
    result: Factorisation, method: Callable[[Array], Factorisation]
) -> Factorisation:
    """A loop of at most one turn. Under `vmap`, `lax.cond` would run `method` every time."""
    return lax.while_loop(
        lambda state: ~state[0],
        lambda state: (jnp.ones_like(state[0]), method(state[1].rows)),
        (result.trusted, result),
    )[1]


def _invert(gram: Array, kept: Array, ridge: Array, rtol: Array) -> tuple[Array, Array]:
    """Invert the kept part of gram + λI by Cholesky, and say whether that was safe."""
    eye = jnp.eye(len(gram), dtype=gram.dtype)
    gram = gram + ridge * eye
    inverse_length = jnp.where(kept, lax.rsqrt(jnp.diagonal(gram)), 0)
    scale = jnp.outer(inverse_length, inverse_length)
    cosines = jnp.where(eye == 1, 1, gram * scale)
    lower = lax.linalg.cholesky(cosines, symmetrize_input=False)
    root = lax.linalg.triangular_solve(lower, eye, left_side=True, lower=True)
    inverse = matmul(root.T, root)
    # The longest rows predict the error better than the condition number, which they bound below.
    condition = jnp.sqrt((cosines**2).sum(1).max() * (inverse**2).sum(1).max())
    inverse = inverse * scale
    above_cutoff = rtol**2 * jnp.linalg.norm(gram) * jnp.linalg.norm(inverse) < 1
    return inverse, (condition < CONDITION_LIMIT) & above_cutoff


def _by_rotation(x: Array, gram: Array, ridge: Array, rtol: Array) -> Factorisation:
    """Rotate by the Gram matrix's eigenvectors, which leaves the rows nearly orthogonal.

    The rotation loses no accuracy, however rough the eigenvectors. Small singular values become
    short rows, which do not trouble Cholesky, and dependent rows shrink to rounding error.
    """
    rotation, eigenvalues = lax.linalg.eigh(gram, symmetrize_input=False)
    rows = matmul(rotation.T, x)
    gram = matmul(rows, rows.T)
    cutoff = rtol**2 * eigenvalues.max()
    kept = jnp.diagonal(gram) > SUSPECT**2 * cutoff
    inverse, trusted = _invert(gram, kept, ridge, rtol)
    # A dropped row must be a slight mix of the kept rows, plus a remainder below the cutoff.
    mix = jnp.where(kept[:, None], 0, matmul(gram, inverse))
    remainder = jnp.where(kept[:, None] | kept[None, :], 0, gram - matmul(mix, gram))
    slight = (mix**2).sum() < CONDITION_LIMIT * jnp.finfo(x.dtype).eps
    trusted &= slight & (jnp.linalg.norm(remainder) <= cutoff)
    core = matmul(inverse, (rotation + matmul(rotation, mix)).T)
    return Factorisation(jnp.where(trusted, rows, x), core, trusted)


def _by_svd(x: Array, ridge: Array, rtol: Array) -> Factorisation:
    # LAPACK is faster on the tall transpose.
    right, values, left = jnp.linalg.svd(x.T, full_matrices=False)
    gains = jnp.where(values > rtol * values[0], 1 / (values + ridge / values), 0)
    return Factorisation(right.T, gains[:, None] * left, jnp.ones_like(values[0], bool))
