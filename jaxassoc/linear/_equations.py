"""The equations of the linear associator (Rojas, chapter 12). Vectors are rows."""

import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import matmul
from jaxassoc._core.scale import magnitude
from jaxassoc.linear._kernels import lapack


def associate(x: Array, weights: Array) -> Array:
    """The linear associator's output, xW."""
    return matmul(x, weights)


def hebb(x: Array, y: Array, rate: Array) -> Array:
    """Hebb's weights, W = γXᵀY."""
    return rate * matmul(x.T, y)


def feed_back(x: Array, weights: Array) -> Array:
    """One step of the eigenvector automaton, x ← xW / ‖xW‖."""
    y = associate(x, weights)
    # A state that W sends to zero is an eigenvector, of eigenvalue 0.
    return direction(jnp.where((y == 0).all(-1, keepdims=True), x, y))


def direction(x: Array) -> Array:
    """The unit vector x / ‖x‖, for x of any size."""
    x = x / lax.stop_gradient(jnp.abs(x).max(-1, keepdims=True))
    return x / jnp.sqrt((x * x).sum(-1, keepdims=True))


def pseudoinverse(x: Array, ridge: Array, rtol: Array) -> Array:
    """X⁺ = V diag(1/σ) Uᵀ for X = U diag(σ) Vᵀ, over the σ above the cutoff.

    W = X⁺Y is the smallest W of least error. A ridge λ turns 1/σ into σ / (σ² + λ).
    """
    if len(x) < x.shape[1]:  # LAPACK is faster on the tall transpose
        return pseudoinverse(x.T, ridge, rtol).T
    u, sigma, vt = lapack(lambda x: jnp.linalg.svd(x, full_matrices=False), x)
    gains = jnp.where(sigma <= rtol * sigma[0], 0, 1 / (sigma + ridge / sigma))
    return matmul(vt.T, gains[:, None] * u.T)


def penrose(x: Array, p: Array) -> Array:
    """The relative errors of XPX = X, PXP = P, (XP)ᵀ = XP and (PX)ᵀ = PX. Only P = X⁺ has none."""
    x, p = x / magnitude(x), p * magnitude(x)
    xp, px = matmul(x, p), matmul(p, x)
    wide = len(xp) <= len(px)
    xpx, pxp = (matmul(xp, x), matmul(p, xp)) if wide else (matmul(x, px), matmul(px, p))
    sides = (xpx, x), (pxp, p), (xp.T, xp), (px.T, px)
    errors, sizes = jnp.array([(jnp.linalg.norm(a - b), jnp.linalg.norm(b)) for a, b in sides]).T
    return errors / jnp.where(sizes == 0, 1, sizes)


def squared_error(x: Array, y: Array, weights: Array) -> Array:
    """E = ‖XW − Y‖²."""
    return ((associate(x, weights) - y) ** 2).sum()


def gradient(x: Array, errors: Array) -> Array:
    """∂E/∂W = 2Xᵀ(XW − Y), from the errors XW − Y.

    Steps along it from W = 0 stay in the row space of X, and so reach X⁺Y.
    """
    return 2 * matmul(x.T, errors)
