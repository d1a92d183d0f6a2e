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
    arrays = *data.values(), *others
    given = [a for a in data.values() if a is not None]
    if not any(map(has_offset, data.values(), data)) or float_dtype(*given) == np.float64:
        return None
    if not any(map(is_traced, arrays)):
        return [None if a is None else np.asarray(a, float) for a in arrays]
    for name, a in data.items():
        if a is not None:
            as_float(a, name)
    return None


def rounded(result: Any) -> Array:
    """A result of NumPy's as JAX's would be."""
    with np.errstate(over="ignore"):
        return finite_or_nan(jnp.asarray(np.float32(result)))


def _factorise(x: Any, ridge: Any, rtol: Any, digits: Any) -> tuple[Any, ...]:
    """Factors of the pseudoinverse. The variation, not the offset, is trusted to so many digits."""
    if not np.isfinite(x).all():
        return np.full((x.shape[1], 1), np.nan), np.ones((1, len(x)))
    ridge, peaks = ridge or 0.0, np.abs(x).max(0)
    sizes = np.ldexp(1.0, np.frexp(peaks)[1])
    scaled = x / sizes
    noise = 8 * np.finfo(digits).eps * np.linalg.norm(scaled - scaled.mean(0), axis=0)
    noise += np.finfo(float).eps * max(8, max(x.shape) ** 0.5) * np.linalg.norm(scaled, axis=0)
    if rtol is None and not are_alike(peaks):
        return by_pivoting(scaled, sizes, noise, ridge)
    u, sigma, vt = np.linalg.svd(x, full_matrices=False)
    kept = sigma > (np.linalg.norm(noise * sizes) if rtol is None else rtol * sigma[0])
    return vt[kept].T / (sigma[kept] + ridge / sigma[kept]), u.T[kept]


def _apply(factors: tuple[Any, ...], y: Any) -> Any:
    right = () if y is None else (np.where(np.isinf(y), np.nan, y),)
    return reduce(lambda a, factor: factor @ a, (*factors, *right)[::-1])


def exact_weights(x: Any, y: Any) -> Any:
    """X⁺Y in float64."""
    return _apply(_factorise(x, 0, None, np.float32), y)


def solve(x: Any, y: Any, ridge: Any = 0, rtol: Any = None) -> Array:
    """`linear.solve`, rounded last. Weights that would then no longer fit the data are refused."""
    factors = _factorise(x, ridge, rtol, np.float32)
    weights = _apply(factors, y)
    if y is None or not np.isfinite(weights).all():
        return rounded(weights)
    full_rank = factors[1].any(1).sum() == min(x.shape)
    best = x @ (weights if full_rank else _apply(_factorise(x, ridge, rtol, float), y))
    misfit, chance = (((a - best) ** 2).mean(0) for a in (x @ np.float32(weights), y))
    allowed = MISFIT * y.var(0) + 2 * x.shape[1] / len(x) * chance + 1e-12 * (y * y).mean(0)
    if not (misfit <= allowed).all():
        raise ValueError(
            "x has columns so nearly constant or dependent that no float32 weights fit y. "
            'Subtract their offsets, or call jax.config.update("jax_enable_x64", True).'
        )
    return rounded(weights)
