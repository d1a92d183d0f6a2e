"""How the states of a recall start and move: which update, with what order, noise and held bits."""

import dataclasses
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc._core.inputs import float_dtype
from jaxassoc._core.jax import pytree, static
from jaxassoc._core.loops import scan
from jaxassoc._core.sharding import varying_like
from jaxassoc.bits._twovalued import nan_unless, read, read_counts, signs
from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import Memory
from jaxassoc.memory._equations import Run, Status
from jaxassoc.memory._fast.sweep import sweep


@pytree
class Dynamics:
    """The checked arguments of `recall`. `most_active` is the greatest of `active`."""

    mem: Memory
    cues: Array
    equation: Any = static()  # of one update
    key: Array | None = None
    known: Array | None = None
    temperature: Array | None = None
    active: Array | None = None
    most_active: int = static(default=0)
    once: bool = static(default=False)  # not to be repeated

    @property
    def sync(self) -> bool:
        return self.equation is equations.update_together

    def start(self, *, neutral: bool = True) -> tuple[Run, Array]:
        """The run before any update, and whether all the cues are valid."""
        cues, known, active = self.cues.reshape(-1, self.cues.shape[-1]), self.known, self.active
        if known is not None:
            known = jnp.broadcast_to(known, self.cues.shape).reshape(cues.shape)
        on, valid = read(cues, by_row=True, known=known if neutral else None)
        usable, state = valid & self.mem.valid, signs(on, self.mem.dtype)
        if neutral and known is not None:
            state = jnp.where(known, state, self.mem.neutral)
        if self.temperature is not None:
            usable &= (jnp.isfinite(self.temperature) & (self.temperature >= 0)).all()
        if active is not None:
            active, possible = read_counts(active, 1, self.cues)
            active, usable = active.ravel().astype(jnp.int32), usable & possible.ravel()
        status = jnp.where(usable, Status.MAX_STEPS.value, Status.INVALID.value).astype(jnp.int32)
        run = Run(state, state, known, jnp.zeros_like(status), status, active)
        seed = None if self.key is None else jax.random.key_data(self.key)
        return varying_like(run, status, seed), valid.all()

    def output(self, run: Run, states: Array, *others: Array) -> list[Array]:
        """The states, NaN where invalid, and any other results, with the cues' leading axes."""
        states = nan_unless(run.status != Status.INVALID.value, states)
        results = states.astype(float_dtype(self.mem, self.cues)), *others
        return [a.reshape(self.cues.shape[:-1] + a.shape[1:]) for a in results]

    def at(self, turn: Array) -> "Dynamics":
        """The dynamics with the key and the temperature for one turn."""
        key = None if self.key is None else jax.random.fold_in(self.key, turn)
        heat = self.temperature
        heat = heat[turn] if heat is not None and heat.ndim else heat
        return dataclasses.replace(self, key=key, temperature=heat)

    def order(self) -> Array:
        """The order in which a sweep visits the units."""
        if self.key is None:
            return jnp.arange(self.mem.shape[0])
        return jax.random.permutation(jax.random.split(self.key)[0], self.mem.shape[0])

    def update(self, run: Run) -> Array:
        """The next states."""
        s, bars = run.state, None
        if self.temperature is not None and self.key is not None:
            heat = self.temperature.astype(s.dtype) * self.mem.signal
            bars = equations.glauber_bars(jax.random.split(self.key)[1], s.shape, heat)
        if run.known is not None:  # no excitation gets past an infinite bar
            bars = jnp.where(run.known, -jnp.inf * s, 0 if bars is None else bars)
        return self.mem.in_blocks(lambda rows: self._update(*rows), (s, bars, run.active))

    def _update(self, s: Array, bars: Array | None, active: Array | None) -> Array:
        if active is not None:
            drive = self.mem.drive(s) - (0 if bars is None else bars)
            new = equations.k_winners(drive, active, self.most_active).astype(s.dtype)
            return new if bars is None else jnp.where(jnp.isinf(bars), s, new)
        if self.sync:
            return self.equation(self.mem.excite, s, 0 if bars is None else bars)
        if self.mem.plan_sweep is not None:
            return sweep(self.mem, s, bars, None if self.key is None else self.order())
        bars = jnp.zeros_like(s) if bars is None else bars
        return self.equation(self.mem.excite, s, bars, self.order())

    def end_at_rest(self, run: Run) -> Run:
        """End the cues that are at a fixed point, which does not depend on the kind of update."""
        new = dataclasses.replace(
            self, equation=equations.update_together, temperature=None
        ).update(run)
        return run.end(equations.same(new, run.state), Status.FIXED_POINT)

    def advance(self, run: Run, turn: Array, allowed: Array) -> Run:
        """One turn of `equations.settle`."""
        run = equations.feed_back(run, self.at(turn).update(run), allowed, self.key is None)
        return run if self.sync else self.end_at_rest(run)  # far cheaper than one more sweep

    def walk(self, run: Run, steps: int) -> tuple[Run, Array]:
        """Make exactly `steps` updates, and record which units are on: (steps, cues, units)."""

        def advance(carry: tuple[Run, Array], _: None) -> tuple[Any, Array]:
            run = carry[0].move(self.at(carry[1]).update(carry[0]))
            return (run, carry[1] + 1), run.state > 0

        (run, _), on = scan(advance, (run, jnp.int32(0)), length=steps)
        return run, on
