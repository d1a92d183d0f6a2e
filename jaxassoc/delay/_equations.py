"""The equations of synapses with adaptive time delays (Haykin, *Neural Networks*, chapter 13).

A synapse adds w x(t − τ) to the excitation. With x interpolated between samples that is a FIR
filter with two taps in use, so the errors come back through it by `fir`'s temporal backpropagation.
"""

import jax.numpy as jnp
from jax import Array


def interpolated(nearer: Array, further: Array, fraction: Array) -> tuple[Array, Array]:
    """x(t − τ) and its slope −x′(t − τ) against τ, from the lags ⌊τ⌋ and ⌊τ⌋ + 1 and τ − ⌊τ⌋."""
    return nearer + fraction * (further - nearer), further - nearer


def excitation(weights: Array, delayed: Array) -> Array:
    """Σᵢ wᵢⱼ xᵢ(t − τᵢⱼ), from what each synapse finds at its delay: (..., inputs, outputs)."""
    return (jnp.broadcast_to(weights, delayed.shape) * delayed).sum(-2)


def gradients(weights: Array, value: Array, slope: Array) -> tuple[Array, Array]:
    """∂E/∂w = −Σₜ δ(t) x(t − τ) and ∂E/∂τ = Σₜ δ(t) w x′(t − τ).

    `value` and `slope` are −Σₜ δ(t) x(t − l), `interpolated` between the lags l about τ.
    """
    return value, weights * slope
