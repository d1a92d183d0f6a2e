"""Training any network by any rule."""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array

from jaxassoc._core.inputs import as_count, as_key, is_traced
from jaxassoc._core.jax import afresh
from jaxassoc._temporal.arguments import as_data, check_any_target
from jaxassoc._temporal.loop import descend
from jaxassoc._temporal.losses import UnknownClassError

Rule: TypeAlias = Callable[[Any, Any, Any], tuple[Array, Any]]
"""`rule(params, x, targets) -> (E, grads)`, shaped like `jax.value_and_grad`."""


class Drawn(NamedTuple):
    """The optimizer's state in a run that has a key, with the number of draws that it has made."""

    draws: Array
    optimizer_state: Any


def train(
    rule: Rule,
    params: Any,
    x: Any,
    targets: Any,
    optimizer: optax.GradientTransformation,
    steps: int,
    *,
    key: Array | None = None,
    batch_size: int | None = None,
    augment: Callable[[Array, Any, Any], tuple[Any, Any]] | None = None,
    validation: tuple[Any, Any] | None = None,
    patience: int | None = None,
    optimizer_state: Any = None,
    progress: bool = True,
) -> Any:
    """Train any network: repeat `E, grads = rule(params, x, targets)` and an optax update.

    Learned delays are clipped to their range after each update. To train many networks at once,
    put `jax.vmap` around this function, or around the rule to keep the progress bar and Ctrl-C.

    Args:
        rule: Such as `fir.temporal_backprop`, `functools.partial(rnn.bptt, loss=cross_entropy)` or
            `jax.value_and_grad` of a loss.
        params: The network to start from.
        x: Inputs, as the rule takes them: an array or a pytree of arrays. Integers stay integers.
        targets: Likewise, with NaN or the label −1 where there is none. None if the rule has none.
        optimizer: Any optax optimizer, also one that needs the loss, such as `optax.lbfgs()`.
        steps: The number of updates.
        key: Needed by `batch_size` and `augment`.
        batch_size: Draw this many recordings, or rows of a table, from the first axis for each
            update, with replacement.
        augment: `augment(key, x, targets) -> (x, targets)`, called afresh for each update, for
            example to add noise to the input.
        validation: Other `(x, targets)`, whose loss is taken after each update. The result then
            holds the network with the lowest.
        patience: Stop after this many updates without a lower validation loss.
        optimizer_state: That of an earlier result. With its `params` and the same key, the run
            goes on exactly as if it had never stopped.
        progress: Show a bar on a terminal or in a notebook.

    Returns:
        A `Trained`, or with `validation` a `Validated`.

    Examples:
        >>> import jax, optax
        >>> from jaxassoc import fir
        >>> x = jax.random.normal(jax.random.key(0), (50, 1))
        >>> layers = fir.init(jax.random.key(1), (1, 1), taps=3)
        >>> result = train(fir.temporal_backprop, layers, x, 2 * x, optax.sgd(0.01), 100)
        >>> round(result.params[0].weights[0].item(), 3)
        2.0
    """
    x, targets = as_data(x, "x"), as_data(targets, "targets")
    usable = check_any_target("targets", targets)
    if key is None and (batch_size is not None or augment is not None):
        raise ValueError("key is None, but batch_size and augment need one: jax.random.key(0).")
    if batch_size is not None:
        batch_size = as_count(batch_size, "batch_size")
        _check_rows(params, x, targets)
    if patience is not None and validation is None:
        raise ValueError("validation is None, but patience needs it: validation=(x, targets).")
    held = None
    if validation is not None:
        if not isinstance(validation, tuple | list) or len(validation) != 2:
            raise ValueError("validation must be a pair: validation=(x, targets).")
        held = None, None, *(as_data(part, "validation") for part in validation)
        usable &= check_any_target("validation's targets", held[-1])
    draws: Any = np.int32(0)
    if isinstance(optimizer_state, Drawn):
        draws, optimizer_state = optimizer_state
    settings = afresh(rule), batch_size, augment and afresh(augment)
    data = None if key is None else as_key(key), draws, x, targets
    arguments = params, None, data, optimizer, optimizer_state, steps, progress, held, patience
    result = descend(_sampled_gradient, settings, *arguments)
    if is_traced(usable):
        result = result._replace(diverged=result.diverged | ~usable)
    elif not is_traced(result.diverged) and result.diverged.any():
        _check_labels(rule, result.params, x, targets)
        if held:
            _check_labels(rule, result.params, *held[2:])
    if key is None:
        return result
    made = steps if held is None else result.best_step.max()
    return result._replace(optimizer_state=Drawn(jnp.int32(draws) + made, result.optimizer_state))


def _sampled_gradient(
    settings: Any, params: Any, state: None, data: Any, step: Array
) -> tuple[None, Array, Any]:
    (rule, batch_size, augment), (key, draws, x, targets) = settings, data
    if key is not None:
        rows_key, augment_key = jax.random.split(jax.random.fold_in(key, draws + step))
        if batch_size is not None:
            count = len(jax.tree.leaves((x, targets))[0])
            rows = jax.random.randint(rows_key, (batch_size,), 0, count, jnp.int32)
            x, targets = jax.tree.map(lambda a: a[rows], (x, targets))
        if augment is not None:
            x, targets = augment(augment_key, x, targets)
    match rule(params, x, targets):
        case (loss, grads) if not isinstance(loss, tuple):
            return state, jnp.asarray(loss), grads
    raise ValueError("rule must return (E, grads), as jax.value_and_grad does without has_aux.")


def _check_rows(params: Any, x: Any, targets: Any) -> None:
    """Refuse data from which rows cannot be drawn, such as the samples of one signal."""

    def reads_time(part: Any) -> bool:
        return type(part).__module__.startswith(("jaxassoc.fir", "jaxassoc.delay", "jaxassoc.rnn"))

    x_shape, targets_shape = jax.tree.map(jnp.shape, (x, targets))
    temporal = any(map(reads_time, jax.tree.leaves(params, is_leaf=reads_time)))
    if temporal and all(a.ndim < 3 for a in jax.tree.leaves(x)):
        raise ValueError(
            f"x has shape {x_shape}, but batch_size needs (recordings, time, channels) for this "
            "network. Cut a single recording into pieces first."
        )
    rows = {a.shape[:1] for a in jax.tree.leaves((x, targets))}
    if len(rows) != 1 or rows == {()}:
        raise ValueError(
            f"x has shape {x_shape} and targets {targets_shape}, but batch_size needs the same "
            "recordings or rows along the first axis of every array."
        )


def _check_labels(rule: Rule, params: Any, x: Any, targets: Any) -> None:
    """Let the loss see labels that it could only turn into NaN while they were traced."""
    try:
        jax.eval_shape(lambda params: rule(params, x, targets), params)
    except Exception as error:  # others mean that the rule takes only what `augment` makes
        if isinstance(error, UnknownClassError):
            raise
