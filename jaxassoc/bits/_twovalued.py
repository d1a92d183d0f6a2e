"""Reading two-valued data: a bit is on where its value is above zero.

Compiled code judges the data and marks its result. The caller, given concrete arrays, then turns
the verdict into an error, so valid data are read only once.
"""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import DTypeLike

from jaxassoc._core.inputs import ArrayLike, as_array, float_dtype, is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.reduce import Term, greatest, least, together


def read(x: Array, *, by_row: bool, known: Array | None = None) -> tuple[Array, Array]:
    """Which bits are on, and whether the data (or each row, on its known bits) are valid."""
    if x.dtype == jnp.bool_:
        return x, jnp.ones(x.shape[:-1] if by_row else (), bool)
    x = x.astype(float_dtype(x))
    terms = extremes(jnp.atleast_1d(x), known)
    ends = together(terms)
    if not by_row:  # one at a time, which devices that share the rows can do without gathering
        ends = [
            lax.reduce(e, t.identity, t.combine, range(e.ndim))
            for e, t in zip(ends, terms, strict=True)
        ]
    return x > 0, are_two_values(*ends)


def extremes(x: Array, known: Array | None = None) -> list[Term]:
    """The ends of the on values and of the off values of a float array, for `are_two_values`.

    A float's bits, as an unsigned integer, put the positive values first, and as a signed one the
    negative values. So the least and greatest of each kind are the four ends, with no test of sign.
    """
    width = 8 * x.dtype.itemsize
    signed = lax.bitcast_convert_type(x, f"int{width}")
    signed = jnp.where(x == 0, np.iinfo(signed.dtype).min, signed)  # zero is off, so make it −0
    unsigned = lax.bitcast_convert_type(signed, f"uint{width}")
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


def read_signs(x: Array, dtype: DTypeLike, *, by_row: bool) -> tuple[Array, Array]:
    """`read`, giving ±1, and NaN for what is invalid."""
    on, valid = read(x, by_row=by_row)
    return nan_unless(valid, signs(on, dtype)), valid.all()


def as_bipolar(x: ArrayLike, name: str) -> Array:
    """Data that are two-valued as a whole, as ±1. Others are refused, or give NaN if traced."""
    return recode(x, name, off=-1)


def recode(x: ArrayLike, name: str, off: int) -> Array:
    """`as_bipolar`, with this value for the bits that are off."""
    x = as_array(x, name)
    result, valid = _recode(x, off)
    if failed(valid):
        refuse_invalid(by_row=False, **{name: x})
    return result


@jit("off")
def _recode(x: Array, off: int) -> tuple[Array, Array]:
    on, valid = read(x, by_row=False)
    one = nan_unless(valid, jnp.ones((), float_dtype(x)))
    return jnp.where(on, one, off * one), valid


def failed(verdict: Array) -> bool:
    """Whether a scalar verdict is concrete and false. NumPy reads it far faster than `bool`."""
    return not is_traced(verdict) and not np.asarray(verdict)


def refuse_invalid(*, by_row: bool, known: Any = None, **arrays: Any) -> None:
    """Raise an error that says what is wrong with the first invalid array, if there is one."""
    for name, x in arrays.items():
        if x is None or is_traced(x) or is_traced(known):
            continue
        mask = jnp.broadcast_to(True if known is None else known, x.shape)
        valid = np.asarray(read(jnp.asarray(x), by_row=by_row, known=mask)[1])
        if valid.all():
            continue
        row = tuple(np.argwhere(~valid)[0].tolist()) if valid.ndim else ()
        values = np.unique(np.asarray(x, float)[row][np.asarray(mask)[row]])
        where = f"{name}{list(row) if row else ''}"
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
