"""The one training loop."""

from collections.abc import Callable, Hashable
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jaxassoc._core.inputs import ArrayLike, as_count, as_float, as_key, is_traced
from jaxassoc._core.jax import afresh, jit
from jaxassoc._core.progress import progress_bar
from jaxassoc._temporal.signals import cast_like

Rule: TypeAlias = Callable[[Any, Any, Any], tuple[Array, Any]]
"""`rule(params, x, targets) -> (E, grads)`, shaped like `jax.value_and_grad`."""

Gradient: TypeAlias = Callable[[Any, Any, Any, Any, Array], tuple[Any, Array, Any]]
"""`gradient(settings, params, state, data, step) -> (state, E, grads)`."""

RUNAWAY = 100  # an error that ends at its peak, and this many times its start, has diverged
BAR_UPDATES = 25


class Trained(NamedTuple):
    """The result of training.

    Attributes:
        params: The network after the last update.
        losses: The error E before each update, shape (steps,). Axes of the rule's own come after
            the steps, and those of a `jax.vmap` around `train` before them.
        optimizer_state: Pass it back as `optimizer_state` to go on training.
        diverged: Whether the error ran away, or it or any parameter ended NaN or infinite.
    """

    params: Any
    losses: Array
    optimizer_state: Any
    diverged: Array


def train(
    rule: Rule,
    params: Any,
    x: ArrayLike,
    targets: ArrayLike,
    optimizer: optax.GradientTransformation,
    steps: int,
    *,
    key: Array | None = None,
    batch_size: int | None = None,
    augment: Callable[[Array, Array, Array], tuple[Array, Array]] | None = None,
    optimizer_state: Any = None,
    progress: bool = True,
) -> Trained:
    """Train any network: repeat `E, grads = rule(params, x, targets)` and an optax update.

    Learned delays are clipped to their range after each update. To train many networks at once,
    put `jax.vmap` around this function, or around the rule to keep the progress bar.

    Args:
        rule: Such as `fir.temporal_backprop`, `rnn.bptt` or `jax.value_and_grad` of a loss.
        params: The network to start from.
        x: Inputs, as the rule takes them.
        targets: Desired outputs, NaN where there is none.
        optimizer: Any first-order optax optimizer.
        steps: The number of updates.
        key: Needed by `batch_size` and `augment`. Use a new one to go on training.
        batch_size: Draw this many rows of the first axis for each update, with replacement.
        augment: `augment(key, x, targets) -> (x, targets)`, called afresh for each update, for
            example to add noise to the input.
        optimizer_state: That of an earlier result, to go on from it.
        progress: Show a bar on a terminal or in a notebook.

    Returns:
        `.params`, `.losses`, `.optimizer_state` and `.diverged`.

    Examples:
        >>> import jax, optax
        >>> from jaxassoc import fir
        >>> x = jax.random.normal(jax.random.key(0), (50, 1))
        >>> layers = fir.init(jax.random.key(1), (1, 1), taps=3)
        >>> result = train(fir.temporal_backprop, layers, x, 2 * x, optax.sgd(0.01), 100)
        >>> round(result.params[0].weights[0].item(), 3)
        2.0
    """
    x, targets = as_float(x, "x"), as_float(targets, "targets")
    if key is None and (batch_size is not None or augment is not None):
        raise ValueError("key is None, but batch_size and augment need one: jax.random.key(0).")
    if batch_size is not None:
        batch_size = as_count("batch_size", batch_size)
        if x.ndim < 3 or x.shape[:1] != targets.shape[:1]:
            raise ValueError(
                f"x has shape {x.shape} and targets {targets.shape}, but batch_size needs both as "
                "(recordings, time, channels). Cut a single recording into pieces first."
            )
    key = None if key is None else as_key(key)
    settings, data = (afresh(rule), batch_size, augment and afresh(augment)), (key, x, targets)
    return descend(
        _sampled_gradient, settings, params, None, data, optimizer, optimizer_state, steps, progress
    )


def _sampled_gradient(
    settings: Any, params: Any, state: None, data: Any, step: Array
) -> tuple[None, Array, Any]:
    (rule, batch_size, augment), (key, x, targets) = settings, data
    if key is not None:
        rows_key, augment_key = jax.random.split(jax.random.fold_in(key, step))
    if batch_size is not None:
        rows = jax.random.randint(rows_key, (batch_size,), 0, len(x), jnp.int32)
        x, targets = x[rows], targets[rows]
    if augment is not None:
        x, targets = augment(augment_key, x, targets)
    loss, grads = rule(params, x, targets)
    return state, loss, grads


def descend(
    gradient: Gradient,
    settings: Hashable,
    params: Any,
    state: Any,
    data: Any,
    optimizer: optax.GradientTransformation,
    optimizer_state: Any,
    steps: int,
    progress: bool,
) -> Trained:
    """The loop behind `train`, for a gradient that may carry a state from update to update."""
    steps = as_count("steps", steps)
    if not hasattr(optimizer, "update"):
        raise ValueError(
            f"optimizer is {optimizer!r}, but must be an optax optimizer, such as optax.adam(0.01)."
        )
    params = jax.tree.map(partial(as_float, name="params"), params)
    if optimizer_state is None:
        optimizer_state = _first_state(optimizer, params)
    carry, data = (np.int32(0), params, optimizer_state, state), jax.tree.map(jnp.asarray, data)
    traced = any(map(is_traced, jax.tree.leaves((carry, data))))
    length = steps if traced else _chunk_length(steps)
    history: list[Array] = []
    with progress_bar(steps, "training", progress and not traced) as bar:
        for start in range(0, steps, length):
            carry, losses = _updates(gradient, settings, optimizer, length, steps, carry, data)
            # Waiting for the chunk before leaves the device with work while Python goes round.
            done = jax.block_until_ready(history[-1] if history else losses)
            history.append(losses)
            if not bar.disable and not is_traced(done):
                bar.set_postfix(E=jax.device_get(done)[-1].mean(), refresh=False)
            bar.update(min(length, steps - start))
        _, params, optimizer_state, _ = jax.block_until_ready(carry)
    losses, ran_away = _outcome(params, history, steps)
    return Trained(params, losses, optimizer_state, ran_away)


def _chunk_length(steps: int) -> int:
    """Chunks of one length compile once. Between them the bar moves and Ctrl-C is heard.

    This is the length that leaves the last chunk the fewest updates to spare.
    """
    longest = max(1, steps // BAR_UPDATES)
    return min(range(longest, longest // 2, -1), key=lambda length: -steps % length)


@jit("optimizer")
def _first_state(optimizer: optax.GradientTransformation, params: Any) -> Any:
    return optimizer.init(params)


@jit("gradient", "settings", "optimizer", "length", "steps")
def _updates(
    gradient: Gradient,
    settings: Hashable,
    optimizer: optax.GradientTransformation,
    length: int,
    steps: int,
    carry: Any,
    data: Any,
) -> tuple[Any, Array]:
    def update(before: Any, _: None) -> tuple[Any, Array]:
        step, params, optimizer_state, state = before
        state, loss, grads = gradient(settings, params, state, data, step)
        with jax.numpy_dtype_promotion("standard"):  # Adam raises a float to an integer power
            updates, optimizer_state = optimizer.update(grads, optimizer_state, params)
        params = in_range(cast_like(optax.apply_updates(params, updates), params))
        after = step + 1, params, optimizer_state, state
        if steps % length:  # the last chunk runs past the end
            after = jax.tree.map(partial(jnp.where, step < steps), after, before)
        return after, loss

    return lax.scan(update, carry, length=length)


@jit("steps")
def _outcome(params: Any, history: list[Array], steps: int) -> tuple[Array, Array]:
    """The losses of all the chunks, and whether training diverged."""
    losses = jnp.concatenate(history)[:steps]
    growing = (losses[-1] > RUNAWAY * jnp.abs(losses[0])) & (losses[-1] == losses.max(0))
    return losses, growing | diverged(params, losses[-1])


def learned(weights: Array, gradient: Array, rate: Any) -> Array:
    """One step of plain gradient descent."""
    return weights - jnp.asarray(rate, gradient.dtype) * gradient


def in_range(params: Any) -> Any:
    """Clip every part of a pytree that has limits, which it states by a `clipped` method."""

    def limited(part: Any) -> bool:
        return hasattr(part, "clipped")

    return jax.tree.map(lambda p: p.clipped() if limited(p) else p, params, is_leaf=limited)


def diverged(params: Any, loss: Array) -> Array:
    """Whether a loss or any parameter is not finite: one answer for each of a stack of losses."""
    finite = jnp.isfinite(loss)
    for leaf in jax.tree.leaves(params):
        own = loss.ndim if leaf.shape[: loss.ndim] == loss.shape else 0
        finite &= jnp.isfinite(leaf).all(tuple(range(own, leaf.ndim)))
    return ~finite
