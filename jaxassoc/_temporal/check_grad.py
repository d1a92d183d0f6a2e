"""Checking a hand-derived gradient against automatic differentiation."""

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import as_setting, float_dtype
from jaxassoc._core.jax import afresh, jit
from jaxassoc._temporal.arguments import as_data, as_params, check_any_target
from jaxassoc._temporal.losses import Loss, on_visible, squared_error
from jaxassoc._temporal.signals import cast_like
from jaxassoc._temporal.train import Rule


class GradCheck(NamedTuple):
    """How far a rule is from `jax.grad`.

    Attributes:
        ok: Whether `worst` is within the tolerance. It is False if anything is NaN, or if
            there is no target to check with.
        errors: The relative error of each leaf of the gradient, in a pytree like the parameters.
        loss_error: The relative error of E.
        worst: The largest of all these errors.
    """

    ok: Array
    errors: Any
    loss_error: Array
    worst: Array


def check_grad(
    rule: Rule,
    apply: Callable[[Any, Any], Array],
    params: Any,
    x: Any,
    targets: Any,
    *,
    loss: Loss = squared_error,
    tolerance: float | None = None,
) -> GradCheck:
    """Compare a hand-derived gradient with `jax.grad` of E = loss(apply(params, x), targets).

    A leaf's error is its largest difference over its largest true entry. A leaf whose gradient
    nearly cancels has only rounding left to compare, so that divisor is at least 10⁴ eps (0.1% in
    float32) of the largest entry in any leaf.

    Args:
        rule: `rule(params, x, targets) -> (E, grads)`. It need not be traceable. If it has a
            keyword `loss`, as the library's rules do, it is given any but the squared error.
        apply: `apply(params, x) -> outputs`, which JAX must be able to differentiate.
        params: Any pytree of arrays.
        x: Inputs: an array, or a pytree of arrays.
        targets: What the loss takes. For the squared error, if they have k channels and the output
            has more, its first k are the visible ones. So they are for any loss, in a recurrent
            network with no readout.
        loss: `loss(outputs, targets) -> E`.
        tolerance: The largest error that passes: by default 1e-10 in float64, 1e-3 in float32.

    Examples:
        >>> def rule(w, x, d):
        ...     e = d - w * x
        ...     return (e**2).sum() / 2, -(e * x).sum()
        >>> bool(check_grad(rule, lambda w, x: w * x, 0.5, [[1], [2]], [[3], [5]]).ok)
        True
    """
    x, targets = as_data(x, "x"), as_data(targets, "targets")
    usable = check_any_target("targets", targets)
    params = as_params(params)
    if tolerance is None:
        floats = [a for a in jax.tree.leaves((params, x)) if a.dtype.kind == "f"]
        tolerance = 1e-10 if all(float_dtype(a) == jnp.float64 for a in floats) else 1e-3
    tolerance = as_setting(tolerance, "tolerance", 0)
    if loss is not squared_error and "loss" in inspect.signature(rule).parameters:
        rule = partial(rule, loss=loss)  # type: ignore[call-arg]
    answer = rule(params, x, targets)
    got, wanted = (jax.tree.map(jnp.shape, tree) for tree in (answer, (0.0, params)))
    if jax.tree.flatten(got) != jax.tree.flatten(wanted):  # a container may have no `==`
        raise ValueError(
            f"rule returned shapes {got}, but must return {wanted}: "
            "the error E, and a gradient shaped like params."
        )
    apply, loss = afresh(apply), afresh(on_visible(params, loss))
    return _compare(apply, loss, answer, (params, x, targets), tolerance, usable)


@jit("apply", "loss")
def _compare(
    apply: Any, loss: Loss, answer: Any, problem: Any, tolerance: float, usable: Array
) -> GradCheck:
    params, x, targets = problem

    def error(params: Any) -> Array:
        y = apply(params, x)
        visible = loss is squared_error and targets.ndim > 1
        return loss(y[..., : targets.shape[-1]] if visible else y, targets)

    true_value, true_grads = true = jax.value_and_grad(error)(params)
    dtype = min((a.dtype for a in jax.tree.leaves(true)), key=lambda dtype: dtype.itemsize)

    def size(leaf: Array) -> Array:
        return jnp.abs(leaf).max(initial=0).astype(dtype)

    def relative(ours: Array, true: Array, floor: Array | float) -> Array:
        difference = size(ours - true)
        return jnp.where(difference == 0, 0, difference / jnp.maximum(size(true), floor))

    value, grads = cast_like(answer, true)
    largest = jnp.stack([size(leaf) for leaf in jax.tree.leaves(true_grads)]).max()
    floor = 1e4 * jnp.finfo(dtype).eps * largest
    errors = jax.tree.map(partial(relative, floor=floor), grads, true_grads)
    loss_error = jnp.where(usable, relative(value, true_value, 0), jnp.nan)
    every = jnp.stack([loss_error, *jax.tree.leaves(errors)])
    return GradCheck((every <= tolerance).all(), errors, loss_error, every.max())
