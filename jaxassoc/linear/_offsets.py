"""Host data with a large offset, which rounding to float32 would spoil: these stay in float64."""

from functools import reduce
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import as_float, float_dtype, is_traced, is_wide
from jaxassoc._core.scale import finite_or_nan, quartiles
from jaxassoc.linear._pivoting import are_alike, by_pivoting

# An offset is large at so many times a column's spread. Solving magnifies the errors in X, not Y's.
LARGE = {"x": 16, "y": 1024}
MISFIT = 0.01  # the share of Y's variance that float32 weights may leave unexplained


def has_offset(x: Any, name: str = "x") -> bool:
    """Whether a column has digits beyond float32, and varies little beside its size."""
    if not is_wide(x) or not x.size:
        return False
    x = x.reshape(len(x), -1)
    low, middle, high = quartiles(x)
    columns = x[:, LARGE[name] * (high - low) < np.abs(middle)]
    # Whole numbers that are small, as a column of ones or of bits is, lose nothing.
    return bool(((np.abs(columns) > 2**8) | (columns != np.rint(columns))).any())


def in_float64(*others: Any, **data: Any) -> list[Any] | None:
    """The data and then the others in NumPy's float64, if the data have an offset.

    Beside a traced array that cannot be, so data that rounding would spoil are refused.
    """
    arrays, given = (*data.values(), *others), {k: a for k, a in data.items() if a is not None}
    if not any(map(has_offset, given.values(), given)) or float_dtype(*given.values()) == "f8":
        return None
    if not any(map(is_traced, arrays)):
        return [None if a is None else np.asarray(a, float) for a in arrays]
    for name, a in given.items():
        as_float(a, name)
    return None


def rounded(result: Any) -> Array:
    """A result of NumPy's as JAX's would be."""
    with np.errstate(over="ignore"):
        return finite_or_nan(jnp.asarray(np.float32(result)))


def levelled(x: np.ndarray) -> np.ndarray:
    """With the steadiest column taken out of the others: the same span, without their offsets."""
    means = x.mean(0)
    steadiest = np.argmax(np.abs(means) / (x.std(0) + 1e-300 + 1e-15 * np.abs(means)))
    shares = np.where(np.arange(len(means)) == steadiest, 0, means / (means[steadiest] or 1))
    level = x - np.outer(x[:, steadiest], shares)
    return level * (np.abs(level).max(0) > 1e-13 * np.abs(x).max(0))


def exact_weights(x: Any, y: Any, ridge: Any = 0, rtol: Any = None, digits: Any = "f4") -> Any:
    """X⁺Y and the rank of X. The variation, not the offset, is trusted to this dtype's digits."""
    ridge, peaks = ridge or 0.0, np.abs(x).max(0)
    if not np.isfinite(peaks).all():
        return np.full(x.shape[1:] + (x.shape[:1] if y is None else y.shape[1:]), np.nan), 0
    sizes = np.ldexp(1.0, np.frexp(peaks)[1])
    scaled = x / sizes
    noise = 8 * np.finfo(digits).eps * np.linalg.norm(scaled - scaled.mean(0), axis=0)
    noise += np.finfo(float).eps * max(8, max(x.shape) ** 0.5) * np.linalg.norm(scaled, axis=0)
    if rtol is None and not are_alike(peaks):
        factors = by_pivoting(scaled, sizes, noise, ridge)
    else:
        u, sigma, vt = np.linalg.svd(x, full_matrices=False)
        kept = sigma > (np.linalg.norm(noise * sizes) if rtol is None else rtol * sigma[0])
        factors = vt[kept].T / (sigma[kept] + ridge / sigma[kept]), u.T[kept]
    right = () if y is None else (np.where(np.isinf(y), np.nan, y),)
    return reduce(lambda a, factor: factor @ a, (*factors, *right)[::-1]), factors[1].any(1).sum()


def solve(x: Any, y: Any, ridge: Any = 0, rtol: Any = None) -> Array:
    """`linear.solve`, rounded last. Weights that would then no longer fit the data are refused."""
    weights, rank = exact_weights(x, y, ridge, rtol)
    if y is None or not np.isfinite(weights).all():
        return rounded(weights)
    best = x @ (weights if rank == min(x.shape) else exact_weights(x, y, ridge, rtol, float)[0])
    misfit, chance = (((a - best) ** 2).mean(0) for a in (x @ np.float32(weights), y))
    allowed = MISFIT * y.var(0) + 2 * x.shape[1] / len(x) * chance + 1e-12 * (y * y).mean(0)
    if not (misfit <= allowed).all():
        raise ValueError(
            "x has columns so nearly constant or dependent that no float32 weights fit y. "
            'Subtract their offsets, or call jax.config.update("jax_enable_x64", True).'
        )
    return rounded(weights)
