"""The one training loop. It runs in short compiled stretches, between which Python hears Ctrl-C."""

import time
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
import optax
from jax import Array, lax

from jaxassoc._core import loops, optimize
from jaxassoc._core.inputs import is_traced
from jaxassoc._core.jax import jit
from jaxassoc._core.progress import progress_bar
from jaxassoc._core.sharding import varying_like
from jaxassoc._temporal.online import in_range
from jaxassoc._temporal.signals import cast_like

Gradient: TypeAlias = Callable[[Any, Any, Any, Any, Array], tuple[Any, Array, Any]]
"""`gradient(settings, params, state, data, step) -> (state, E, grads)`."""

STRETCH_SECONDS, LONGEST_STRETCH = 0.2, 1024
KEPT_LOOPS = 8  # a sweep makes a new optimizer for each run, and never comes back to it


class Best(NamedTuple):
    """Where the loss on the validation data was lowest."""

    loss: Array
    step: Array
    params: Any
    optimizer_state: Any


class Run(NamedTuple):
    """What one update hands to the next."""

    step: Array
    params: Any
    optimizer_state: Any
    state: Any
    best: Best | None


class Data(NamedTuple):
    """What `gradient` reads to train and to validate, and how long to wait for a new best."""

    training: Any
    validation: Any = None
    patience: Any = None


@dataclass(frozen=True)
class Learner:
    """All that is fixed when a loop is compiled."""

    gradient: Gradient
    settings: Hashable
    optimizer: optax.GradientTransformation

    def update(self, run: Run, data: Data) -> tuple[Run, tuple[Array, Array | None]]:
        """One update, with the loss before it and the validation loss after it."""

        def at(params: Any) -> tuple[Any, Array, Any]:
            return self.gradient(self.settings, params, run.state, data.training, run.step)

        state, loss, grads = at(run.params)
        params, optimizer_state = optimize.step(
            self.optimizer, run.params, run.optimizer_state, loss.sum(), grads, _objective(at)
        )
        params = in_range(cast_like(params, run.params))
        after = Run(run.step + 1, params, optimizer_state, state, None)
        if run.best is None:
            return after, (loss, None)
        now = self.validate(after, data)
        better = ((now.loss < run.best.loss) | jnp.isnan(run.best.loss)) & _waiting(run, data)
        best = jax.tree.map(partial(_where, better), now, run.best)
        return after._replace(best=best), (loss, now.loss)

    def validate(self, run: Run, data: Data) -> Best:
        """The run as it stands, with its validation loss. XLA leaves out the unused gradient."""
        loss = self.gradient(self.settings, run.params, run.state, data.validation, run.step)[1]
        return Best(loss, jnp.broadcast_to(run.step, loss.shape), run.params, run.optimizer_state)

    def start(self, params: Any, optimizer_state: Any, state: Any, data: Data) -> Run:
        """The run before its first update."""
        first = self.optimizer.init(params)
        if optimizer_state is not None:
            first = _shaped_like(first, optimizer_state)
        run = Run(jnp.int32(0), params, first, state, None)
        if data.validation is None:
            return run
        best = self.validate(run, data)
        return varying_like(run._replace(best=best), best.loss)


def run_updates(
    learner: Learner,
    params: Any,
    optimizer_state: Any,
    state: Any,
    data: Data,
    steps: int,
    progress: bool,
) -> tuple[Run, Any, Any]:
    """The run at its end, its losses, and its validation losses from the start on, or None."""
    start, stretch, whole = _compiled(learner)
    first = run = start(params, optimizer_state, state, data)
    # Several processes would not agree on the length of a stretch.
    traced = any(map(is_traced, jax.tree.leaves((run, data)))) or jax.process_count() > 1
    history: list[Any] = []
    done, length = 0, 1
    with progress_bar(steps, "training", progress and not traced) as bar:
        while done < steps and not traced:
            began = time.perf_counter()
            run, losses, going = stretch(run, data, np.int32(min(done + length, steps)))
            if traced := any(map(is_traced, jax.tree.leaves((run, losses)))):
                break  # the rule or the optimizer reads a traced value
            count = int(run.step) - done
            history.append([a if a is None else np.asarray(a)[:count] for a in losses])
            done += count
            if not bar.disable:
                bar.set_postfix(E=history[-1][0][-1].mean(), refresh=False)
            bar.update(count)
            if not going:
                break
            pace = count / max(time.perf_counter() - began, 1e-6)
            length = min(int(STRETCH_SECONDS * pace) + 1, LONGEST_STRETCH)
    if traced:
        return whole(first, data, steps)
    losses, later = zip(*history, strict=True)
    validation = first.best and np.concatenate([np.asarray(first.best.loss)[None], *later])
    return run, *jax.device_put((np.concatenate(losses), validation))


@lru_cache(KEPT_LOOPS)
def _compiled(learner: Learner) -> tuple[Callable[..., Any], ...]:
    """The start of a run, a stretch of any length, and a whole run that can be differentiated."""
    update = jax.jit(learner.update)  # so that its shapes and its code come from one trace

    def blank(run: Run, data: Data, *shape: int) -> Any:
        losses = jax.eval_shape(update, run, data)[1]
        return jax.tree.map(lambda a: jnp.full((*shape, *a.shape), jnp.nan, a.dtype), losses)

    def start(params: Any, optimizer_state: Any, state: Any, data: Data) -> Run:
        run = learner.start(params, optimizer_state, state, data)
        later = jax.eval_shape(update, run, data)[0]  # weak types would compile `stretch` twice
        return jax.tree.map(lambda a, b: a if b.weak_type else jnp.asarray(a, b.dtype), run, later)

    def stretch(first: Run, data: Data, end: Array) -> tuple[Run, Any, Array]:
        def advance(carry: tuple[Run, Any]) -> tuple[Run, Any]:
            run, losses = update(carry[0], data)
            place = carry[0].step - first.step
            return run, jax.tree.map(lambda a, b: a.at[place].set(b), carry[1], losses)

        def going(carry: tuple[Run, Any]) -> Array:
            return (carry[0].step < end) & _waiting(carry[0], data).any()

        run, losses = lax.while_loop(going, advance, (first, blank(first, data, LONGEST_STRETCH)))
        return run, losses, _waiting(run, data).any()

    def whole(first: Run, data: Data, steps: int) -> tuple[Run, Any, Any]:
        def rest(run: Run, data: Data) -> tuple[Run, Any]:
            return run, varying_like(blank(run, data), run.step)

        def advance(run: Run, _: None) -> tuple[Run, Any]:
            if data.patience is None:
                return update(run, data)
            return lax.cond(_waiting(run, data).any(), update, rest, run, data)

        run, (losses, later) = loops.scan(advance, first, length=steps)
        return run, losses, first.best and jnp.concatenate([first.best.loss[None], later])

    return jit()(start), jit()(stretch), jit("steps")(whole)


def _waiting(run: Run, data: Data) -> Array:
    """Whether each network of a stack has patience left."""
    if run.best is None or data.patience is None:
        return jnp.array(True)
    return run.step - run.best.step < data.patience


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


def _shaped_like(fresh: Any, given: Any) -> Any:
    """The given optimizer state in this optimizer's containers, which a file may not have kept."""
    got, wanted = ([jnp.shape(a) for a in jax.tree.leaves(tree)] for tree in (given, fresh))
    if got != wanted:
        raise ValueError(
            f"optimizer_state has shapes {got}, but must have {wanted}. Pass the state of a run "
            "with the same kind of optimizer and network, or None to start afresh."
        )
    return jax.tree.unflatten(jax.tree.structure(fresh), jax.tree.leaves(given))
