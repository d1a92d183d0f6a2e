"""Turning what users hold into arrays. A refusal names the argument, what it got and the remedy."""

import datetime
import math
import operator
from collections.abc import Collection
from typing import Any, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

ArrayLike: TypeAlias = Any
"""A JAX or NumPy array of any real dtype, nested lists, a data frame or a sparse matrix."""

# Rounding has lost a variation if it moves most of it by this share, and by this much in all.
LOST_SHARE, LOST_AMOUNT = 0.02, 2**-10
TIMES = np.datetime64, np.timedelta64, datetime.date, datetime.time, datetime.timedelta


def as_array(x: ArrayLike, name: str) -> Any:
    """`x` as a real array. Host data stay there, unrounded, since `jit` takes them cheaply."""
    x = as_given(x, name)
    wraps = x.dtype.kind in "iu" and jax.dtypes.canonicalize_dtype(x.dtype) != x.dtype
    return x.astype(np.float64) if wraps else x  # JAX would wrap these round to 32 bits


def as_given(x: ArrayLike, name: str) -> Any:
    """`x` as a real JAX or NumPy array of its own dtype, or as floats with NaN if it has gaps."""
    try:
        try:
            x = x if isinstance(x, jax.Array) else _from_host(x)
        except jax.errors.TracerArrayConversionError:
            x = jnp.asarray(x)
    except (TypeError, ValueError) as error:
        if fields := getattr(x, "_fields", None):
            kind = type(x).__name__
            raise ValueError(f"{name} is a {kind}. Pass one of its fields: {fields}.") from None
        raise ValueError(
            f"{name} is not a rectangular array of numbers ({error}). Give rows of equal length, "
            "with a number in every place. jaxassoc.pad stacks recordings of unequal length."
        ) from error
    if x.dtype.kind == "c":
        raise ValueError(f"{name} is complex, but must be real. Pass its real part or its size.")
    return x


def _from_host(x: ArrayLike) -> np.ndarray:
    if type(x) is np.ndarray and x.dtype.kind in "biuf" and x.dtype.isnative and x.itemsize <= 8:
        return x
    x = x.todense() if hasattr(type(x), "todense") else x
    columns = list(x.dtypes) if hasattr(type(x), "columns") and hasattr(x, "dtypes") else []
    numbers = all(getattr(column, "kind", "O") in "biuf" for column in columns)
    if numbers and not all(isinstance(column, np.dtype) for column in columns):
        return x.to_numpy(float, na_value=np.nan)  # pandas would box each nullable number
    dated = any(hasattr(column, "is_temporal") and column.is_temporal() for column in columns)
    array = np.asarray([] if dated else x)  # polars may turn times into counts of its own unit
    kinds = set(map(type, array.flat)) if array.dtype == object else {array.dtype.type}
    if any(issubclass(kind, str | bytes) for kind in kinds):
        raise TypeError("it holds text")
    if dated or any(issubclass(kind, TIMES) for kind in kinds):
        raise TypeError("it holds times: subtract a start, and divide by a unit such as one day")
    if np.ma.isMaskedArray(x):
        return np.ma.filled(x.astype(float), np.nan)
    if array.dtype == object and array.ndim and kinds <= {np.ndarray, list, tuple} and kinds:
        return _from_host(array.tolist())  # a column of vectors
    if gaps := {kind for kind in kinds if kind.__name__ == "NAType"}:
        array = np.where(np.vectorize(lambda entry: type(entry) in gaps)(array), np.nan, array)
    plain = array.dtype != object and array.dtype.isnative and array.dtype != np.longdouble
    return array if plain else array.astype(float)


def float_dtype(*arrays: Any) -> np.dtype:
    """float64 if x64 mode is on and one of the arrays is float64; otherwise float32."""
    wide = any(a.dtype == np.float64 and not getattr(a, "weak_type", False) for a in arrays)
    return jax.dtypes.canonicalize_dtype(np.float64 if wide else np.float32)


def is_wide(x: Any) -> bool:
    """Whether `x` is on the host, and can hold more digits than its `float_dtype`."""
    if not isinstance(x, np.ndarray):
        return False
    return x.itemsize >= 4 if x.dtype.kind in "iu" else x.itemsize > float_dtype(x).itemsize


def as_float(x: ArrayLike, name: str) -> Any:
    """`as_array` in its `float_dtype`, unless an offset would swallow a column's variation."""
    x = as_array(x, name)
    if x.dtype == (dtype := float_dtype(x)):
        return x
    rounded = x.astype(dtype)
    if x.size > 1 and is_wide(x) and np.fmax.reduce(np.abs(rounded), None) > LOST_AMOUNT * 2**23:
        _check_variation(name, x.reshape(-1, 1) if x.ndim == 1 else x)
    return rounded


def _check_variation(name: str, x: np.ndarray) -> None:
    x = x[..., :: -(-x.shape[-2] // 251), :].astype(float)
    x = np.sort(np.where(np.abs(x) < np.finfo(np.float32).max, x, np.nan), -2)
    middle = np.take_along_axis(x, (~np.isnan(x)).sum(-2, keepdims=True) // 2, -2)
    variation = np.abs(x - middle)
    error = np.abs((x.astype(np.float32) - x) - (middle.astype(np.float32) - middle))
    lost = error > np.maximum(LOST_SHARE * variation, LOST_AMOUNT)
    if (spoiled := lost.sum(-2) > (variation > 0).sum(-2) / 2).any():
        raise ValueError(
            f"{name} has a channel near {middle[..., 0, :][spoiled][0]:.6g} that varies too little "
            "for float32 to show. Subtract its offset first, or give float64 and call "
            'jax.config.update("jax_enable_x64", True).'
        )


def is_traced(x: Any) -> bool:
    """Whether `x` has no value yet, as under `jit` or `vmap`."""
    return isinstance(x, jax.core.Tracer)


def shape_error(name: str, x: Array | np.ndarray, expected: str, remedy: str) -> ValueError:
    """The error to raise for an argument of the wrong shape."""
    return ValueError(f"{name} has shape {x.shape}, but must be {expected}. {remedy}")


def check_shape(name: str, x: Array | np.ndarray, wanted: tuple[Any, ...], remedy: str) -> None:
    """Refuse a shape unlike `wanted`, in which a word is any size, and `...` any leading axes."""
    shape, sizes = (x.shape[1 - len(wanted) :], wanted[1:]) if ... in wanted else (x.shape, wanted)
    fits = (isinstance(size, str) or size == got for got, size in zip(shape, sizes, strict=True))
    if len(shape) != len(sizes) or not all(fits):
        raise shape_error(name, x, str(wanted).replace("'", "").replace("Ellipsis", "..."), remedy)


def check_option(name: str, value: object, options: Collection[object]) -> None:
    """Refuse a value that is not one of the options."""
    if value not in options:
        raise ValueError(f"{name} is {value!r}, but must be one of {list(options)}.")


def as_count(value: Any, name: str, minimum: int = 1) -> int:
    """A whole number that is known before tracing, such as a size or a number of steps."""
    try:
        count = operator.index(value)
    except TypeError as error:
        raise ValueError(
            f"{name} is {value!r}, but must be a whole number that is not traced. "
            "Under jax.jit, close over it or make it a static argument."
        ) from error
    if count < minimum:
        raise ValueError(f"{name} is {count}, but must be at least {minimum}.")
    return count


def as_shape(sizes: Any, name: str) -> tuple[int, ...]:
    """A shape, or one length."""
    return tuple(as_count(size, name, 0) for size in (sizes if np.ndim(sizes) else [sizes]))


def as_key(key: Any) -> Array:
    """A random key, typed or as the uint32 words of `jax.random.PRNGKey`."""
    dtype = getattr(key, "dtype", None)
    typed = isinstance(key, Array) and jnp.issubdtype(key.dtype, jax.dtypes.prng_key)
    if not typed and not (dtype == np.uint32 and key.ndim):
        got = f"{key!r}" if dtype is None else f"an array of {dtype} with shape {key.shape}"
        raise ValueError(
            f"key is {got:.60}, but must be a random key. Make one with jax.random.key(seed)."
        )
    return key


def check_range(name: str, value: Any, low: float, high: float = np.inf) -> None:
    """Refuse a concrete setting that is NaN or outside [low, high]. Traced values pass."""
    if is_traced(value) or (isinstance(value, int | float) and low <= value <= high):
        return
    if not ((low <= (values := np.asarray(value))) & (values <= high)).all():
        bounds = f"at least {low}" if high == np.inf else f"between {low} and {high}"
        raise ValueError(f"{name} is {value}, but must be {bounds}.")


def check_representable(name: str, x: Any) -> None:
    """Refuse host data that would all round to zero, or overflow, on their way to float32."""
    if isinstance(x, np.ndarray) and x.dtype == np.float64 != float_dtype(x) and x.size:
        peak, limits = float(max(x.max(), -x.min())), np.finfo(np.float32)
        if 0 < peak < float(limits.tiny) or float(limits.max) < peak < np.inf:
            raise ValueError(
                f"{name} reaches {peak:.3g}, but must be within the range of float32. Rescale it, "
                'or call jax.config.update("jax_enable_x64", True).'
            )


def as_setting(value: Any, name: str, low: float, high: float = np.inf) -> Any:
    """One finite number in [low, high], which may be traced so that a sweep compiles once."""
    if not isinstance(value, float) and np.ndim(value) != 0:
        raise shape_error(name, as_array(value, name), "one number", "Use jax.vmap to try several.")
    check_range(name, value, low, high)
    if not is_traced(value) and math.isinf(value):
        raise ValueError(f"{name} is {value}, but must be finite.")
    return value if isinstance(value, jax.Array) else float(value)


def as_optional_setting(value: Any, name: str, high: float = np.inf) -> Any:
    """A setting from 0 up, or None for a plain 0, which lets compiled code leave its work out."""
    value = as_setting(value, name, 0, high)
    return None if isinstance(value, float) and value == 0 else value


def as_rows(x: ArrayLike, name: str) -> Array:
    """A matrix with one pattern or target in each row."""
    if (x := as_array(x, name)).size and x.ndim == 2:
        return x
    remedy = f"Flatten images with .reshape(len({name}), -1), or use jax.vmap for many memories."
    if x.size == 0:
        remedy = "It is empty: give at least one row of at least one unit."
    elif x.ndim < 2:
        remedy = "Write a single one as [row], and single bits as a column, with .reshape(-1, 1)."
    raise shape_error(name, x, f"({name}, units)", remedy)


def as_mask(mask: ArrayLike, name: str) -> Array:
    """A boolean array, true where the value is above zero."""
    if (mask := as_array(mask, name)).dtype == np.bool_:
        return mask
    if not is_traced(mask) and not any(np.isin(mask, v).all() for v in ((0, 1), (-1, 1), (0, 255))):
        raise ValueError(
            f"{name} is not coded as 0/1, ±1 or 0/255, but must be a boolean mask, not a list of "
            "indices. Make one with a comparison, or with np.isin(np.arange(size), indices)."
        )
    return mask > 0


def as_known(known: ArrayLike, cues: Array) -> Array:
    """The mask of the entries of `cues` that are known."""
    known = as_mask(known, "known")
    if not broadcasts_to(known.shape, cues.shape):
        expected = f"{cues.shape[-1:]} or {cues.shape}"
        raise shape_error("known", known, expected, "Give one flag for each unit.")
    return known


def broadcasts_to(shape: tuple[int, ...], target: tuple[int, ...]) -> bool:
    """Whether an array of this shape broadcasts to `target`."""
    sizes = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in sizes)
