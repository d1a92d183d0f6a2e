"""Activation functions and their slopes."""

from collections.abc import Callable
from typing import TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.inputs import check_option, is_traced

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


def check_activation(name: str, activation: Activation, units: int = 3) -> None:
    """Refuse an unknown name, and a function that mixes units: its slope would be a matrix."""
    if not callable(activation):
        check_option(name, activation, list(_BUILT_IN))
    elif _mixes(activation, units):
        raise ValueError(
            f"{name} mixes units, as softmax does, but must act on each element alone. "
            'For classes, keep the output "linear" and use loss=jaxassoc.cross_entropy.'
        )


def _mixes(function: Callable[[Array], Array], units: int) -> bool:
    """Whether changing some elements of a trial input changes the outputs of others."""
    rng = np.random.default_rng(0)
    v = rng.normal(size=(8, units)).astype(np.float32)
    changed = rng.random((3, *v.shape)) < 0.5
    with jax.ensure_compile_time_eval():
        y, *others = (function(jnp.asarray(a)) for a in (v, *np.where(changed, 1 - 2 * v, v)))
    if is_traced(y):  # it reads a traced value, so only its shape can be told
        return y.shape != v.shape
    return y.shape != v.shape or not np.allclose(np.where(changed, y, others), y, equal_nan=True)


def slope_from_output(activation: Activation) -> Callable[[Array], Array] | None:
    """φ′(v) as a function of φ(v), or None for a user's function."""
    return None if callable(activation) else _BUILT_IN[activation][1]


def activate(activation: Activation, v: Array, axis: int = -1) -> tuple[Array, Array]:
    """φ(v) and φ′(v), for units along this axis."""
    check_activation("activation", activation, v.shape[axis])
    if callable(activation):
        v = jnp.moveaxis(v, axis, -1)
        y, slopes = jax.jvp(activation, (v,), (jnp.ones_like(v),))
        return jnp.moveaxis(y, -1, axis), jnp.moveaxis(slopes, -1, axis)
    function, slope = _BUILT_IN[activation]
    y = function(v)
    return y, slope(y)
