"""Ways to the pseudoinverse, from the fastest to the most general, each as a product of factors.

The first two check their own result, and hand over to the equation when they cannot vouch for it.
For a wide X they write Xᵀ(XXᵀ + λI)⁺ as rowsᵀ · core, with `rows` shaped like X and `core` small.
"""

from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear import _kernels
from jaxassoc.linear._pivoting import are_alike, by_pivoting

# Inverting a Gram matrix loses a few units of rounding for each unit of its estimated condition.
CONDITION_LIMIT = 32
# Rotated rows within this factor of the cutoff may be rounding error from the other rows.
SUSPECT = 8


def in_front_of(equation: Any, any_units: bool, x: Array, y: Any, ridge: Array, rtol: Array) -> Any:
    """(XᵀX + λI)⁺XᵀY, and whether to trust it. With no equation, only the first method is tried.

    With `any_units`, the rank is judged with the columns scaled alike.
    """
    tall = x.shape[0] > x.shape[1]
    wide = x.T if tall else x

    def alike(x: Array) -> Any:  # a pass over the data, which the first method is spared
        return are_alike(jnp.abs(x).max(0)) if any_units else True

    def from_core(rows: Array, core: Array, trusted: Array) -> tuple[Array, Array]:
        factors = (_transposed(core), rows) if tall else (rows.T, core)
        return refined(x, y, ridge, factors, normal=tall and rows is wide), trusted

    def by_gram(gram: Array) -> tuple[Array, Array]:
        squares = _diagonal(gram)
        if not (any_units and tall):
            return from_core(wide, *_invert(gram, squares != 0, ridge, rtol))
        core, trusted = _invert(gram, squares != 0, ridge, jnp.zeros_like(rtol))
        in_range = (squares > jnp.finfo(x.dtype).tiny ** 0.5) | (x == 0).all(0)
        return from_core(wide, core, trusted & in_range.all())

    def by_rotation(gram: Array, tall_x: Array | None = None) -> tuple[Array, Array]:
        rows, core, trusted, dropped = _rotate(wide, gram, ridge, rtol)
        if tall_x is not None:
            trusted &= alike(tall_x)
        elif any_units:
            trusted &= _kernels.in_turn(_drops_only_noise, rows, dropped, rtol)
        return from_core(rows, core, trusted)

    @jax.jit  # so that it is traced once for all devices
    def by_equation(x: Array, y: Any, ridge: Array, rtol: Array) -> tuple[Array, Array]:
        def by_columns(x: Array) -> tuple[Array, Array]:
            sizes = magnitude(x, 0)
            noise = rtol * jnp.linalg.norm(x / sizes, axis=0)
            factors = by_pivoting(x / sizes, sizes[0], noise, ridge)
            return refined(x, y, ridge, factors), jnp.isfinite(sizes).all()

        usable = jnp.isfinite(x).all() & ~jnp.isnan(ridge + rtol)
        inverse = jnp.where(usable, equation(x, ridge, rtol), jnp.nan)
        result = refined(x, y, ridge, (inverse,)), jnp.ones_like(usable) & alike(x)
        return _retry(result, by_columns, x) if any_units else result

    result = by_gram(gram := _kernels.gram(x))
    if equation is None:
        return result
    sources = (gram, x) if tall else (gram,)  # so that `alike` runs only if this method does
    result = _retry(result, by_rotation, *sources)
    # Room to decompose a whole batch would slow every call, since a CPU maps it afresh.
    return _retry(result, lambda x: _kernels.in_turn(by_equation, x, y, ridge, rtol), x)


def _retry(last: Any, method: Any, *sources: Array) -> Any:
    """A loop of at most one turn: under vmap, lax.cond would run the method every time."""

    def turn(state: Any) -> Any:
        # Depending on the loop's state stops XLA from hoisting the work out of the loop.
        return *method(*(jnp.where(state[2], 0, a) for a in sources)), jnp.ones_like(state[2])

    return lax.while_loop(lambda state: ~state[2], turn, (*last, last[1]))[:2]


def refined(x: Array, y: Any, ridge: Array, factors: Any, normal: bool = False) -> Array:
    """X⁺Y, solved again for what it leaves over, since long sums lose a small weight's digits.

    With a ridge, that takes the factors of the `normal` equations, (XᵀX + λI)⁻¹ and Xᵀ.
    """
    apply = partial(reduce, lambda right, factor: matmul(factor, right), factors[::-1])
    if y is None:
        return apply()
    left = y - matmul(x, weights := apply(y))
    change = (
        matmul(factors[0], matmul(factors[1], left) - ridge * weights) if normal else apply(left)
    )
    return weights + jnp.where(((ridge == 0) | normal) & jnp.isfinite(change), change, 0)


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
    inverse = _kernels.inverse(cosines, least_pivot=1 / CONDITION_LIMIT)
    # The longest rows predict the error better than the condition number, which they bound below.
    lengths, inverse_lengths = jnp.linalg.norm(cosines, axis=1), jnp.linalg.norm(inverse, axis=1)
    condition = lengths.max() * inverse_lengths.max()
    # These bound the largest and the smallest eigenvalue from outside, or nearly so.
    spread = jnp.linalg.norm(lengths * squares / squares.max())
    spread *= jnp.linalg.norm(inverse_lengths * inverse_length**2 * squares.max())
    limits = jnp.finfo(gram.dtype)
    in_range = (_diagonal(gram).max() > limits.tiny**0.5) & (squares.max() < limits.max**0.5)
    # A ridge hides small singular values. It may damp those near rounding, in place of the cutoff.
    above_cutoff = (rtol**2 * spread < 1) & ((ridge == 0) | (rtol < limits.eps**0.5))
    return inverse * scale, (condition < CONDITION_LIMIT) & above_cutoff & in_range


def _rotate(x: Array, gram: Array, ridge: Array, rtol: Array) -> tuple[Array, Array, Array, Array]:
    """Rotate by the Gram matrix's eigenvectors, which leaves the rows nearly orthogonal.

    The rotation loses no accuracy, however rough the eigenvectors. Small singular values become
    short rows, which do not trouble elimination, and dependent rows shrink to rounding error.
    """
    rotation, values = _kernels.lapack(partial(lax.linalg.eigh, symmetrize_input=False), gram.T)
    rows = matmul(_transposed(rotation), x)
    gram = _kernels.gram(rows)
    cutoff = rtol**2 * values.max()
    kept = ~(_diagonal(gram) <= SUSPECT**2 * cutoff)
    inverse, trusted = _invert(gram, kept, ridge, rtol)
    # A dropped row must be a slight mix of the kept rows, plus a remainder below the cutoff.
    mix = jnp.where(kept[:, None], 0, matmul(gram, inverse))
    remainder = jnp.where(kept[:, None] | kept[None, :], 0, gram - matmul(mix, gram))
    trusted &= (mix**2).sum() < CONDITION_LIMIT * jnp.finfo(x.dtype).eps
    trusted &= jnp.linalg.norm(remainder / values.max()) <= rtol**2
    return rows, matmul(inverse, (rotation + matmul(rotation, mix)).T), trusted, ~kept


def _drops_only_noise(rows: Array, dropped: Array, rtol: Array) -> Array:
    """Whether the dropped rows are noise in a small column too. Rotation kept its length."""
    lost, whole = (rows * rows).sum(0, where=dropped[:, None]), (rows * rows).sum(0)
    return are_alike(jnp.abs(rows).max(0)) | (lost <= (SUSPECT * rtol) ** 2 * whole).all()
