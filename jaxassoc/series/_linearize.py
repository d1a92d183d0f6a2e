"""A fitted model as a linear state-space system, about an operating point."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.flatten_util import ravel_pytree

from jaxassoc._core.inputs import ArrayLike, as_count, is_traced
from jaxassoc._core.jax import jit
from jaxassoc.series._model.committee import Committee, State, advance
from jaxassoc.series._model.model import Model
from jaxassoc.series._stream import initial_state

NEGLIGIBLE = 1e-4  # of the largest Hankel singular value
MOST_STATES = 2500  # the time grows as the cube of this
SLOWEST = 0.999  # slower poles are discounted to this, so that the Gramians exist


class Linearization(NamedTuple):
    """x(t + 1) = a x(t) + b u(t) and y(t) = c x(t) + d u(t), for small changes of u and y.

    Attributes:
        a: Shape (order, order). Its eigenvalues are the poles.
        b: Shape (order, inputs).
        c: Shape (outputs, order).
        d: Shape (outputs, inputs).
    """

    a: np.ndarray
    b: np.ndarray
    c: np.ndarray
    d: np.ndarray


def linearize(
    model: Model, y: ArrayLike, u: ArrayLike | None = None, *, order: int | None = None
) -> Linearization:
    """The model's free run, linearised about the end of a past, in the units of y and u.

    The candidates count as they do in a long run. Their joint state is reduced by balanced
    truncation (Moore), so x has no physical meaning. This runs on the host, and cannot be traced.

    Args:
        model: From `fit`.
        y: The past, as in `forecast`. NaN lets the model find its own level under u.
        u: Its inputs, one row for each row of y. The last is the operating point's.
        order: The most states to keep. By default, all that matter to one part in 10,000.

    Returns:
        `.a`, `.b`, `.c` and `.d`, for `scipy.signal.dlti(*system, dt=step)` or
        `control.ss(*system, step)`.

    Examples:
        >>> from jaxassoc import series
        >>> u = np.random.default_rng(0).normal(size=100)
        >>> y = np.convolve(u, 3 * 0.5 ** np.arange(100))[:100]
        >>> system = series.linearize(series.fit(jax.random.key(0), y, u), y, u)
        >>> system.a.round(3).tolist(), system.d.round(3).tolist()
        ([[0.5]], [[3.0]])
    """
    order = None if order is None else as_count(order, "order")
    state, whole = initial_state(model, y, u), model.committee
    if any(map(is_traced, jax.tree.leaves(state))):
        raise ValueError("linearize cannot run under jit or vmap. Differentiate `step` instead.")
    weights = np.asarray(whole.weights)[-1:, : len(whole.candidates)]
    if weights.sum(axis=1).min() < 0.5:
        raise ValueError("model is led by smoothers. To linearize it, fit it with family='arx'.")
    learned = Committee(whole.candidates, jnp.asarray(weights), whole.inputs, whole.input_lags)
    (a, b), (c, d) = jax.tree.map(np.float64, _slopes(learned, state.members, state.input_line))
    a, b, c = _balanced(np.asarray(a), np.asarray(b), np.asarray(c), order)
    y_unit, u_unit = np.asarray(model.output_scaling.scale), np.asarray(model.input_scaling.scale)
    return Linearization(a, b / u_unit, y_unit[:, None] * c, y_unit[:, None] * d / u_unit)


@jit()
def _slopes(committee: Committee, members: Any, line: Array) -> Any:
    """Of the next state and of the prediction, each by the state and by the input."""
    flat, unravel = ravel_pytree((members, line))
    outputs = committee.weights.shape[-1]
    long_past = jnp.full(outputs, 2**20, jnp.int32)

    def free_step(flat: Array, u: Array) -> tuple[Array, Array]:
        members, line = unravel(flat)
        state = State(members, line, long_past, long_past)
        state, y = advance(committee, state, jnp.full(outputs, jnp.nan, flat.dtype), u)
        return ravel_pytree(state[:2])[0], y

    return jax.jacfwd(free_step, (0, 1))(flat, line[0])


def _balanced(a: np.ndarray, b: np.ndarray, c: np.ndarray, order: int | None) -> Any:
    """The states that the inputs move and the outputs show most. With no input, all can move."""
    kept = _connected(a.T, c.any(axis=0)) & (_connected(a, b.any(axis=1)) | (b.shape[1] == 0))
    if kept.sum() > MOST_STATES:
        raise ValueError(
            f"model has {kept.sum()} states, but the limit is {MOST_STATES}. Fit it with fewer "
            "channels, with season=(), or with family=series.ARX(lags=...)."
        )
    a, b, c = a[np.ix_(kept, kept)], b[kept], c[:, kept]
    slow = a / max(1, np.abs(np.linalg.eigvals(a)).max(initial=0) / SLOWEST)
    moved, shown = _gramian_root(slow, b if b.size else np.eye(len(a))), _gramian_root(slow.T, c.T)
    left, sizes, right = np.linalg.svd(shown.T @ moved, full_matrices=False)
    states = np.flatnonzero(sizes > NEGLIGIBLE * sizes.max(initial=0))[:order]
    into = (shown @ left[:, states] / np.sqrt(sizes[states])).T
    back = moved @ right[states].T / np.sqrt(sizes[states])
    return into @ a @ back, into @ b, c @ back


def _connected(a: np.ndarray, reached: Any) -> np.ndarray:
    """The states to which a chain of nonzero entries leads."""
    new = reached
    while new.any():
        new = a[:, new].any(axis=1) & ~reached
        reached = reached | new
    return reached


def _gramian_root(a: np.ndarray, b: Any) -> np.ndarray:
    """R with R Rᵀ = Σₖ aᵏ b bᵀ aᵏᵀ over 2¹⁴ terms, by doubling."""
    for _ in range(14):
        b, a = np.transpose(np.linalg.qr(np.hstack([b, a @ b]).T, mode="r")), a @ a
    return b
