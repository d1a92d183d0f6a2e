"""Long filters: overlap-save with the fast Fourier transform."""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxassoc._core.jax import einsum
from jaxassoc._temporal.signals import delayed

MOST_SYNAPSES_WITHOUT_MATMUL = 256


def filter_signal(weights: Array, x: Array) -> tuple[Array, Any]:
    """Filter a blocked signal. It is cut anew, into long frames that lie on the last axis."""
    hop, _, recordings, blocks = x.shape
    taps, time = len(weights), hop * blocks
    size = 2 ** (min(4 * taps, time + 2 * taps) - 1).bit_length()
    memory, stride = taps - 1, size - taps + 1
    frames = -(-time // stride)

    def pad(a: Array, before: int, after: int) -> Array:
        return jnp.pad(a, [(0, 0)] * (a.ndim - 1) + [(before, after)])

    def to_frames(a: Array) -> Array:
        a = jnp.moveaxis(a, 0, -1).reshape(a.shape[1], recordings, time)
        return pad(a, 0, frames * stride - time).reshape(len(a), recordings, frames, stride)

    def from_frames(a: Array) -> Array:
        a = a.reshape(len(a), recordings, frames * stride)[..., :time]
        return jnp.moveaxis(a.reshape(len(a), recordings, blocks, hop), -1, 0)

    new = to_frames(x)
    spectra = jnp.fft.rfft(jnp.concatenate([delayed(new[..., stride - memory :], 1), new], -1))
    gains = jnp.fft.rfft(jnp.moveaxis(weights, 0, -1), size)

    def backward(delta: Array) -> tuple[Array, Array]:
        errors = jnp.fft.rfft(pad(to_frames(delta), memory, 0))
        cross = einsum("irnf,ornf->iof", spectra.conj(), errors)
        back = jnp.fft.irfft(_mix(gains.conj().swapaxes(0, 1), errors))
        back = back[..., memory:] + pad(delayed(back[..., :memory], -1), stride - memory, 0)
        return jnp.moveaxis(jnp.fft.irfft(cross)[..., :taps], -1, 0), from_frames(back)

    return from_frames(jnp.fft.irfft(_mix(gains, spectra))[..., memory:]), backward


def _mix(gains: Array, spectra: Array) -> Array:
    """Σᵢ gains[i, o] spectra[i] at each frequency. A matrix product must first move that axis."""
    if gains.shape[0] * gains.shape[1] > MOST_SYNAPSES_WITHOUT_MATMUL:
        return einsum("iof,irnf->ornf", gains, spectra)
    return (gains[:, :, None, None] * spectra[:, None]).sum(0)
