"""One update by any optax optimizer."""

from collections.abc import Callable
from typing import Any

import jax
import optax
from jax import Array


def step(
    optimizer: optax.GradientTransformation,
    params: Any,
    state: Any,
    value: Array,
    grad: Any,
    value_fn: Callable[[Any], Array],
) -> tuple[Any, Any]:
    """The next parameters and state. Some optimizers read the loss, and line searches call it."""
    with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
        change, state = optax.with_extra_args_support(optimizer).update(
            grad, state, params, value=value, grad=grad, value_fn=value_fn
        )
    return optax.apply_updates(params, change), state
