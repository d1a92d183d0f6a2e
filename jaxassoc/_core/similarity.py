"""Compare, sharpen, mix: the three steps of a dense or a modern memory.

Any similarity goes with any separation (Millidge et al., 2022). A similarity takes queries
(queries, units) and patterns (patterns, units), and gives scores (queries, patterns). A separation
takes the exponents β · score, −∞ for a hidden pattern, and gives each pattern's share.
"""

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import einsum, matmul
from jaxassoc._core.reduce import greatest, together, total


def dot(queries: Array, patterns: Array) -> Array:
    """The similarity q · x, which for ±1 patterns is their overlap."""
    return einsum("...u,pu->...p", queries, patterns)  # `.T` may be made as a copy


def hide(exponents: Array, mask: Array | None) -> Array:
    """−∞ for the patterns that the mask leaves out. Multiply by β first, or its gradient is NaN."""
    return exponents if mask is None else jnp.where(mask[None], exponents, -jnp.inf)


def softmax(exponents: Array) -> Array:
    """Shares in proportion to exp(β · score), the greatest being 1 (Ramsauer et al., 2020)."""
    return jnp.exp(exponents - lax.stop_gradient(exponents).max(-1, keepdims=True))


def sparsemax(exponents: Array) -> Array:
    """The nearest point of the simplex, max(z − τ, 0) (Martins and Astudillo, 2016).

    Dropping the exponents below the level τ only raises it, so a few rounds find it with no sort
    (Michelot, 1986).
    """
    z = exponents - lax.stop_gradient(exponents).max(-1, keepdims=True)
    fixed = lax.stop_gradient(z)

    def level(z: Array, above: Array) -> Array:
        kept = fixed > above
        return (z.sum(-1, where=kept, keepdims=True) - 1) / kept.sum(-1, z.dtype, keepdims=True)

    lowest = jnp.full_like(fixed[..., :1], -1)
    above, _ = lax.while_loop(
        lambda levels: (levels[1] > levels[0]).any(),
        lambda levels: (levels[1], jnp.maximum(levels[1], level(fixed, levels[1]))),
        (lowest, level(fixed, lowest)),
    )
    excess = z - level(z, above)
    return jnp.where(excess <= 0, 0, excess)


def mix(shares: Array, values: Array) -> Array:
    """The weighted mean of the values. Dividing last keeps a tie between equal shares exact."""
    return matmul(shares, values) / shares.sum(-1, keepdims=True)


def contenders(scores: Array, bar: Array) -> list[Array]:
    """How many of each query's scores reach its bar, and the place of the last that does."""
    near = scores >= bar
    places = lax.broadcasted_iota("int32", near.shape, near.ndim - 1)
    return together([total(near), greatest(places, near)])
