"""The pseudoinverse of columns in unlike units, by a complete orthogonal decomposition.

An SVD errs by the rounding of the largest column, which may be all of a small one. Scaling the
columns first mends that, but changes which answer is the smallest. Here the largest column is taken
out first, and each is judged against its own noise (Hough and Vavasis, 1997).
"""

import operator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from jaxassoc.linear._kernels import lapack

ALIKE = 32  # columns whose sizes are within this factor need no such care


def are_alike(sizes: Any) -> Any:
    """Whether the columns of these sizes are alike, those of zeros apart."""
    return ~((sizes > 0) & (sizes < sizes.max() / ALIKE)).any()


def by_pivoting(x: Any, sizes: Any, noise: Any, ridge: Any) -> tuple[Any, ...]:
    """Factors whose product is (XᵀX + λI)⁺Xᵀ, for X = x · sizes. NumPy arrays stay in NumPy.

    The sizes are powers of two, and `noise` is the length of the error in each column of `x`.
    """
    xp: Any = np if isinstance(x, np.ndarray) else jnp
    decompose: Any = operator.call if xp is np else lapack
    with jax.default_matmul_precision("highest"):
        outer: tuple[Any, ...] = ()
        if len(x) > x.shape[1]:
            q, x = decompose(lambda a: xp.linalg.qr(a), x)
            outer = (q.T,)
        basis, rows = _orthogonalise(xp, x, sizes, noise)
        # X = basisᵀ · rows. Each divided by its largest entry, those rows are far from dependent.
        rows = rows * sizes[None]
        heights = xp.maximum(xp.abs(rows).max(1, keepdims=True), xp.sqrt(ridge))
        empty = heights == 0
        heights = xp.where(empty, 1, heights)
        rows = rows / heights
        penalty = xp.diag(xp.where(empty, 1, xp.sqrt(ridge) / heights)[:, 0])
        # With the large columns first, reflections keep the small entries exact to their own size.
        stacked = xp.vstack([rows.T[xp.argsort(-sizes)], penalty])
        root = decompose(lambda a: xp.linalg.inv(xp.linalg.qr(a, mode="r")), stacked)
        return rows.T @ root, root.T @ (basis / heights), *outer


def _orthogonalise(xp: Any, x: Any, sizes: Any, noise: Any) -> Any:
    """Gram–Schmidt, taking next the column of which most is left, in the user's units."""

    def take(step: Any, state: tuple[Any, ...]) -> tuple[Any, ...]:
        # `inherited` is the noise that each column has got from each that was taken out of it.
        rest, inherited, basis, _ = state
        left = xp.sqrt((rest * rest).sum(0))
        alive = left > xp.sqrt(noise * noise + (inherited * inherited).sum(0))
        pivot = xp.where(alive, left * sizes, -1).argmax()
        unit = rest[:, pivot] - (basis @ rest[:, pivot]) @ basis
        length = xp.where(alive[pivot], xp.sqrt(unit @ unit), xp.inf)
        unit = unit / length
        # The noise of a spent large column must not pass for a part of a small one.
        row = xp.where(alive | (sizes <= ALIKE * sizes[pivot]), unit @ rest, 0)
        here = (xp.arange(len(x)) == step).astype(x.dtype)
        passed_on = (inherited[:, pivot] - noise[pivot] * here) / length
        changes = (-unit, row), (-passed_on, row), (here, unit), (here, row)
        return tuple(a + xp.outer(*change) for a, change in zip(state, changes, strict=True))

    state: Any = x, 0 * x, 0 * x[:, : len(x)], 0 * x
    if xp is jnp:
        return lax.fori_loop(0, len(x), take, state)[2:]
    for step in range(len(x)):
        state = take(step, state)
    return state[2:]
