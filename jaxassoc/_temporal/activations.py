"""Activation functions and their slopes."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import check_option

Activation: TypeAlias = str | Callable[[Array], Array]
"""The name of a built-in activation, or a function that acts on each element alone."""

# Each slope is written in terms of the output, so that the excitation need not be kept.
_BUILT_IN: dict[str, tuple[Callable[[Array], Array], Callable[[Array], Array]]] = {
    "tanh": (jnp.tanh, lambda y: (1 - y) * (1 + y)),
    "logistic": (jax.nn.sigmoid, lambda y: y * (1 - y)),
    "relu": (jax.nn.relu, jnp.sign),
    "softplus": (jax.nn.softplus, lambda y: -jnp.expm1(-y)),
    "linear": (lambda v: v, jnp.ones_like),
}


def check_activation(name: str, activation: Activation) -> None:
    """Refuse what is neither a function nor the name of a built-in activation."""
    if not callable(activation):
        check_option(name, activation, list(_BUILT_IN))


def slope_from_output(activation: Activation) -> Callable[[Array], Array] | None:
    """φ′(v) as a function of φ(v), or None for a user's function."""
    return None if callable(activation) else _BUILT_IN[activation][1]


def activate(activation: Activation, v: Array) -> tuple[Array, Array]:
    """φ(v) and φ′(v)."""
    if callable(activation):
        return jax.jvp(activation, (v,), (jnp.ones_like(v),))
    check_activation("activation", activation)
    function, slope = _BUILT_IN[activation]
    y = function(v)
    return y, slope(y)
