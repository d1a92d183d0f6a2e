"""Reading two-valued data, alone or as pairs: a bit is on where its value is above zero.

Compiled code judges the data and marks its result. The caller, given concrete arrays, then turns
the verdict into an error with `checked`, so valid data are read only once.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeVar

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxassoc._core import inputs
from jaxassoc._core.inputs import ArrayLike, check_shape, float_dtype, is_traced, shape_error
from jaxassoc._core.jax import jit
from jaxassoc._core.reduce import Term, greatest, least, together

T = TypeVar("T")


def as_bits(x: ArrayLike, name: str) -> Any:
    """`as_array`, safe from rounding to float32, which could merge values or take one to zero."""
    x = inputs.as_array(x, name)
    if not inputs.is_wide(x) or not x.size:
        return x
    top, bottom = np.fmax.reduce(x, None), np.fmin.reduce(x, None)
    if top > 2**23 or bottom < -(2**23) or 0 < top < 2**-100:
        values = np.unique(x[np.isfinite(x)])
        sizes = np.abs(values[values != 0])
        if any(sizes < 2**-100) or any(sizes > 2.0**127) or not all(np.diff(values.astype("f4"))):
            ranks = np.searchsorted(values, x) - np.sum(values <= 0) + 1
            return np.where(np.isfinite(x), ranks, np.nan)
    return x


def as_bit_rows(x: ArrayLike, name: str) -> Array:
    """A matrix with one two-valued pattern or target in each row."""
    return inputs.as_rows(as_bits(x, name), name)


def read(x: Array, *, by_row: bool, known: Array | None = None) -> tuple[Array, Array]:
    """Which bits are on, and whether the data (or each row, on its known bits) are valid."""
    if x.dtype == jnp.bool_:
        return x, jnp.ones(x.shape[:-1] if by_row else (), bool)
    ends = together(extremes(jnp.atleast_1d(x), known))
    if not by_row:  # one at a time, which devices that share the rows can do without gathering
        ends = [jnp.max(end) if place % 2 else jnp.min(end) for place, end in enumerate(ends)]
    return x > 0, are_two_values(*ends)


def extremes(x: Array, known: Array | None = None) -> list[Term]:
    """The ends of the on values and of the off values, for `are_two_values`.

    A float's bits, as an unsigned integer, put the positive values first, and as a signed one the
    negative values. So the least and greatest of each kind are the four ends, with no test of sign,
    and one pass finds them all.
    """
    x = x.astype(float_dtype(x))
    signed = lax.bitcast_convert_type(x, f"int{8 * x.dtype.itemsize}")
    signed = jnp.where(x == 0, np.iinfo(signed.dtype).min, signed)  # zero is off, so make it −0
    unsigned = lax.bitcast_convert_type(signed, f"u{signed.dtype}")
    return [end(bits, known) for bits in (unsigned, signed) for end in (least, greatest)]


def are_two_values(first_on: Array, last_off: Array, first_off: Array, last_on: Array) -> Array:
    """Whether the ends of each kind are one finite number, or no bit was known."""

    def one_number(a: Array, b: Array) -> Array:
        a, b = (lax.bitcast_convert_type(end, f"float{8 * a.dtype.itemsize}") for end in (a, b))
        return (a == b) & jnp.isfinite(a)

    return (one_number(first_on, last_on) & one_number(first_off, last_off)) | (first_on > last_off)


def signs(on: Array, dtype: DTypeLike) -> Array:
    """Booleans to ±1."""
    return jnp.where(on, jnp.ones((), dtype), -jnp.ones((), dtype))


def nan_unless(valid: Array, x: Array) -> Array:
    """`x`, with NaN wherever `valid`, which covers its leading axes, is false."""
    return jnp.where(valid.reshape(valid.shape + (1,) * (x.ndim - valid.ndim)), x, jnp.nan)


def marked(valid: Array, tree: T) -> T:
    """The pytree, or unless `valid` one whose floats are NaN and whose flags are false."""
    fill: Any = {"f": jnp.nan, "b": False}
    return jax.tree.map(lambda a: jnp.where(valid, a, fill.get(a.dtype.kind, a)), tree)


def recode(x: ArrayLike, name: str, off: int = -1) -> Array:
    """Data that are two-valued as a whole, as 1 and `off`. Others are refused, or NaN if traced."""
    x = as_bits(x, name)
    return checked(*_recode(x, off), {name: x}, by_row=False)


@jit("off")
def _recode(x: Array, off: int) -> tuple[Array, Array]:
    on, valid = read(x, by_row=False)
    one = nan_unless(valid, jnp.ones((), float_dtype(x)))
    return jnp.where(on, one, off * one), valid


def failed(verdict: Array) -> bool:
    """Whether a scalar verdict is concrete and false. NumPy reads it far faster than `bool`."""
    return not is_traced(verdict) and not np.asarray(verdict)


def checked(result: T, valid: Array, arrays: dict, by_row: bool = True, known: Any = None) -> T:
    """`result`, unless the verdict failed on one of the named arrays."""
    if failed(valid) and not is_traced(known):
        for name, x in arrays.items():
            if x is not None and not is_traced(x):
                _refuse_invalid(name, x, by_row, True if known is None else known)
    return result


def _refuse_invalid(name: str, x: Array, by_row: bool, known: Any) -> None:
    mask = jnp.broadcast_to(known, x.shape)
    for row in np.argwhere(~np.asarray(read(jnp.asarray(x), by_row=by_row, known=mask)[1])):
        values = np.unique(np.asarray(x, float)[*row][np.asarray(mask)[*row]])
        where = f"{name}{row.tolist() or ''}"
        if not np.isfinite(values).all():
            raise ValueError(
                f"{where} contains NaN or infinity, or masked values, but must be two-valued. "
                "Fill those bits in, or mark a cue's missing bits with recall's `known`."
            )
        listed = ", ".join(f"{v:g}" for v in values[:5]) + ", …" * (len(values) > 5)
        raise ValueError(
            f"{where} has the values {listed}, but must be two-valued: one value above zero (on) "
            f"and one other (off). Threshold it, as in `{name} > level`. For missing bits use "
            "recall's `known`, and for grey levels jaxassoc.modern."
        )


def as_counts(counts: ArrayLike, name: str, least: int, x: Array) -> Array:
    """A number of bits for all the rows of `x`, or one for each. It may be traced."""
    counts, rows = inputs.as_array(counts, name), x.shape[:-1]
    inputs.check_range(name, counts, least, x.shape[-1])
    if not is_traced(counts) and np.any(np.asarray(counts) % 1):
        raise ValueError(f"{name} is {counts}, but must count bits. Use round(share * units).")
    if not inputs.broadcasts_to(counts.shape, rows):
        raise shape_error(name, counts, f"() or {rows}", "Give one number, or one for each row.")
    return counts


def read_counts(counts: Array, least: int, x: Array) -> tuple[Array, Array]:
    """Those counts as one uint32 for each row, and which of them are possible."""
    counts = jnp.broadcast_to(counts.astype(jnp.float32), x.shape[:-1])
    possible = (counts >= least) & (counts <= x.shape[-1]) & (counts % 1 == 0)
    return jnp.where(possible, counts, 0).astype(jnp.uint32), possible


class Pairs(NamedTuple):
    """Patterns and any targets, with their shapes checked, and a column that marks rows to use."""

    patterns: Array
    targets: Array | None
    mask: Array | None

    def run(self, function: Callable[..., T], *args: Any, tuned: bool = True, **static: Any) -> T:
        """Compile and call `function(X, Y, *args, **static)`, with X and Y as ±1.

        Rows that are masked out are zeros, and without targets Y is the very object X. Invalid data
        are refused, or if traced give a result that is `marked`.
        """
        result = _run(tuned, function, self, args, tuple(static.items()))
        named = {"patterns": self.patterns, "targets": self.targets}
        return checked(*result, named, by_row=False, known=self.mask)


@jit("tuned", "function", "static", tuned=lambda tuned, *_: tuned)
def _run(tuned: bool, function: Any, pairs: Pairs, args: tuple, static: tuple) -> tuple[Any, Array]:
    given = [array for array in pairs[:2] if array is not None]
    bits, verdicts = zip(*(read(a, by_row=False, known=pairs.mask) for a in given), strict=True)
    used, valid = True if pairs.mask is None else pairs.mask, verdicts[0] & verdicts[-1]
    rows = [jnp.where(used, signs(on, float_dtype(*given)), 0) for on in bits]
    return marked(valid, function(rows[0], rows[-1], *args, **dict(static))), valid


def as_pairs(patterns: ArrayLike, targets: ArrayLike = None, mask: ArrayLike = None) -> Pairs:
    """Check the shapes of what is to be stored."""
    patterns = as_bit_rows(patterns, "patterns")
    targets = None if targets is None else as_bit_rows(targets, "targets")
    mask, count = None if mask is None else inputs.as_mask(mask, "mask"), len(patterns)
    if targets is not None:
        check_shape("targets", targets, (count, "outputs"), "Give one target for each pattern.")
    if mask is not None:
        check_shape("mask", mask, (count,), "Give one flag for each pattern.")
    return Pairs(patterns, targets, None if mask is None else mask[:, None])
