"""The one training loop. It runs in short compiled stretches, between which Python hears Ctrl-C."""

import time
from collections.abc import Callable, Hashable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jaxassoc._core import loops, optimize
from jaxassoc._core.inputs import as_count, is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.progress import progress_bar
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.arguments import as_params
from jaxassoc._temporal.online import diverged, in_range
from jaxassoc._temporal.signals import cast_like

STRETCH_SECONDS, LONGEST_STRETCH = 0.2, 1024
KEPT_LOOPS = 8  # a sweep makes a new optimizer for each run, and never comes back to it


class Trained(NamedTuple):
    """The result of training.

    Attributes:
        params: The network after the last update.
        losses: The error E before each update, shape (steps,). Axes of the rule's own come after
            the steps, and those of a `jax.vmap` around `train` before them.
        optimizer_state: Pass it back as `optimizer_state` to go on training.
        diverged: Whether the error or the parameters ran away, or ended NaN or infinite.
    """

    params: Any
    losses: Array
    optimizer_state: Any
    diverged: Array


class Validated(NamedTuple):
    """The result of training with validation data: as `Trained`, but with the best `params`.

    Attributes:
        validation_losses: E on those data before each update, and after the last. Both kinds of
            losses end at an early stop, or under `jit` and `vmap` are NaN from there on.
        best_step: How many updates `params` have had, which is their place in `validation_losses`.
    """

    params: Any
    losses: Array
    optimizer_state: Any
    diverged: Array
    validation_losses: Array
    best_step: Array


class Run(NamedTuple):
    """What one update hands to the next. `best` is the run at its lowest validation `loss`."""

    step: Any
    params: Any
    optimizer_state: Any
    state: Any
    loss: Any = None
    best: Any = None


def descend(
    gradient: Callable[..., tuple[Any, Array, Any]],
    settings: Hashable,
    params: Any,
    state: Any,
    data: Any,
    optimizer: optax.GradientTransformation,
    optimizer_state: Any,
    steps: int,
    progress: bool,
    validation: Any = None,
    patience: int | None = None,
) -> Any:
    """`train`, by `gradient(settings, params, state, data, step) -> (state, E, grads)`."""
    steps = as_count(steps, "steps")
    wait = None if patience is None else np.int32(min(as_count(patience, "patience"), steps))
    if not hasattr(optimizer, "update"):
        raise ValueError(
            f"optimizer is {optimizer!r}, but must be an optax optimizer, such as optax.adam(0.01)."
        )
    params = as_params(params)
    start, stretch, whole = _compiled(gradient, settings, optimizer)
    given = jax.tree.map(jnp.asarray, (data, validation, wait))
    first = start(Run(np.int32(0), params, optimizer_state, state), *given)
    done = _in_stretches(stretch, first, given, steps, progress)
    run, losses, held = done or whole(steps, first, *given)
    failed = _diverged(params, run, losses)
    if (best := run.best) is None:
        return Trained(run.params, losses, run.optimizer_state, failed)
    return Validated(best.params, losses, best.optimizer_state, failed, held, best.step)


def _in_stretches(stretch: Any, run: Run, given: Any, steps: int, progress: bool) -> Any:
    """The run at its end, with both kinds of losses. None if anything turns out to be traced."""
    # Several processes would not agree on the length of a stretch.
    if any(map(is_traced, jax.tree.leaves((run, given)))) or jax.process_count() > 1:
        return None
    losses, held = [], run.best and [np.asarray(run.best.loss)[None]]
    done, length, going = 0, 1, True
    with progress_bar(steps, "training", progress) as bar:
        while done < steps and going:
            began = time.perf_counter()
            run, (new, new_held), going = stretch(np.int32(min(done + length, steps)), run, *given)
            if any(map(is_traced, jax.tree.leaves((run, new)))):
                return None  # the rule or the optimizer reads a traced value
            count, done = int(run.step) - done, int(run.step)
            losses.append(np.asarray(new)[:count])
            if held:
                held.append(np.asarray(new_held)[:count])
            bar.set_postfix(E=losses[-1][-1].mean(), refresh=False)
            bar.update(count)
            pace = count / max(time.perf_counter() - began, 1e-6)
            length = min(int(STRETCH_SECONDS * pace) + 1, LONGEST_STRETCH)
    return run, *jax.device_put((np.concatenate(losses), held and np.concatenate(held)))


@lru_cache(KEPT_LOOPS)
def _compiled(gradient: Any, settings: Hashable, optimizer: Any) -> tuple[Any, Any, Any]:
    """The start of a run, a stretch of any length, and a whole run that can be differentiated."""

    @jax.jit  # so that its shapes and its code come from one trace
    def update(run: Run, data: Any, validation: Any, patience: Any) -> tuple[Run, Any]:
        def at(params: Any) -> tuple[Any, Array, Any]:
            return gradient(settings, params, run.state, data, run.step)

        state, loss, grads = at(run.params)
        params, optimizer_state = optimize.step(
            optimizer, run.params, run.optimizer_state, loss.sum(), grads, _objective(at)
        )
        after = Run(run.step + 1, in_range(cast_like(params, run.params)), optimizer_state, state)
        if run.best is None:
            return after, (loss, None)
        now = validated(after, validation)
        better = ((now.loss < run.best.loss) | jnp.isnan(run.best.loss)) & _waiting(run, patience)
        best = jax.tree.map(partial(_where, better), now, run.best)
        return after._replace(best=best), (loss, now.loss)

    def validated(run: Run, validation: Any) -> Run:
        loss = gradient(settings, run.params, run.state, validation, run.step)[1]
        return run._replace(step=jnp.broadcast_to(run.step, loss.shape), loss=loss)

    def blank(shape: tuple[int, ...], *arguments: Any) -> Any:
        losses = jax.eval_shape(update, *arguments)[1]
        return jax.tree.map(lambda a: jnp.full(shape + a.shape, jnp.nan, a.dtype), losses)

    def start(run: Run, data: Any, validation: Any, patience: Any) -> Run:
        run = run._replace(optimizer_state=_first_state(optimizer, run.params, run.optimizer_state))
        if validation is not None:
            best = validated(run, validation)
            run = varying_like(run._replace(best=best), best.loss)
        # Weak types that the first update changes would compile `stretch` twice.
        later = jax.eval_shape(update, run, data, validation, patience)[0]
        return jax.tree.map(lambda a, b: a if b.weak_type else jnp.asarray(a, b.dtype), run, later)

    def stretch(end: Array, first: Run, data: Any, validation: Any, patience: Any) -> Any:
        def advance(carry: tuple[Run, Any]) -> tuple[Run, Any]:
            run, losses = update(carry[0], data, validation, patience)
            place = carry[0].step - first.step
            return run, jax.tree.map(lambda a, b: a.at[place].set(b), carry[1], losses)

        def going(carry: tuple[Run, Any]) -> Array:
            return (carry[0].step < end) & _waiting(carry[0], patience).any()

        losses = blank((LONGEST_STRETCH,), first, data, validation, patience)
        run, losses = lax.while_loop(going, advance, (first, losses))
        return run, losses, _waiting(run, patience).any()

    def whole(steps: int, first: Run, data: Any, validation: Any, patience: Any) -> Any:
        def rest(run: Run, *given: Any) -> tuple[Run, Any]:
            return run, varying_like(blank((), run, *given), run.step)

        def advance(run: Run, _: None) -> tuple[Run, Any]:
            if patience is None:
                return update(run, data, validation, patience)
            going = _waiting(run, patience).any()
            return lax.cond(going, update, rest, run, data, validation, patience)

        run, (losses, held) = loops.scan(advance, first, length=steps)
        return run, losses, first.best and jnp.concatenate([first.best.loss[None], held])

    return jit()(start), jit()(stretch), jit("steps")(whole)


@jit()
def _diverged(start: Any, run: Run, losses: Array) -> Array:
    """Whether the updates that were made ran away, or no validation loss was finite."""
    made = jnp.minimum(jnp.arange(len(losses), dtype=run.step.dtype), run.step - 1)
    failed = diverged(start, run.params, losses[made])
    return failed if run.best is None else failed | ~jnp.isfinite(run.best.loss)


def _waiting(run: Run, patience: Any) -> Array:
    """Whether each network of a stack has patience left."""
    return jnp.array(True) if patience is None else run.step - run.best.step < patience


def _where(flags: Array, new: Array, old: Array) -> Array:
    """`new` for the flagged networks of a stack. What they share is new if any is flagged."""
    flags = flags if new.shape[: flags.ndim] == flags.shape else flags.any()
    flags = lax.broadcast_in_dim(flags, new.shape, range(flags.ndim))
    return lax.select(flags, new, jnp.asarray(old, new.dtype))


def _objective(at: Callable[[Any], tuple[Any, Array, Any]]) -> Callable[[Any], Array]:
    """E as a function for a line search, whose derivative is the rule's own."""

    @jax.custom_jvp
    def objective(params: Any) -> Array:
        return at(params)[1].sum()

    @objective.defjvp
    def slope(primals: Any, tangents: Any) -> tuple[Array, Array]:
        _, loss, grads = at(*primals)
        products = jax.tree.map(lambda g, t: (g * t).sum().astype(loss.dtype), grads, *tangents)
        return loss.sum(), jax.tree.reduce(jnp.add, products)

    return objective


def _first_state(optimizer: Any, params: Any, given: Any) -> Any:
    """A fresh state, or the given one in this optimizer's containers, which a file may lose."""
    fresh = optimizer.init(params)
    if given is None:
        return fresh
    got, wanted = ([jnp.shape(a) for a in jax.tree.leaves(tree)] for tree in (given, fresh))
    if got != wanted:
        raise ValueError(
            f"optimizer_state has shapes {got}, but must have {wanted}. Pass the state of a run "
            "with the same kind of optimizer and network, or None to start afresh."
        )
    return jax.tree.unflatten(jax.tree.structure(fresh), jax.tree.leaves(given))
