"""Which update a recall makes, and with what order, noise and held bits."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc.memory import _equations as equations
from jaxassoc.memory._base import Memory
from jaxassoc.memory._equations import Run
from jaxassoc.memory._fast.sweep import sweep


class Dynamics(NamedTuple):
    """How states move, inside compiled code.

    Attributes:
        mem: A memory whose output can be fed back.
        sync: Whether all units change at once.
        key: Gives each sweep its order, and each update its noise.
        most_active: The greatest k, if the k most excited units fire.
    """

    mem: Memory
    sync: bool
    key: Array | None = None
    most_active: int = 0

    def at(self, turn: Array | int) -> "Dynamics":
        """The dynamics with the key for one turn."""
        return self if self.key is None else self._replace(key=jax.random.fold_in(self.key, turn))

    def order(self) -> Array:
        """The order in which a sweep visits the units."""
        if self.key is None:
            return jnp.arange(self.mem.shape[0])
        return jax.random.permutation(jax.random.split(self.key)[0], self.mem.shape[0])

    def update(self, run: Run, temperature: Array | None = None) -> Array:
        """The next states."""
        mem, s, bars = self.mem, run.state, None
        if temperature is not None and self.key is not None:
            heat = temperature.astype(s.dtype) * mem.signal
            bars = equations.glauber_bars(jax.random.split(self.key)[1], s.shape, heat)
        if run.known is not None:  # no excitation gets past an infinite bar
            bars = jnp.where(run.known, -jnp.inf * s, 0 if bars is None else bars)
        return mem.in_blocks(lambda rows: self._update(*rows), (s, bars, run.active))

    def _update(self, s: Array, bars: Array | None, active: Array | None) -> Array:
        if active is not None:
            drive = self.mem.drive(s) - (0 if bars is None else bars)
            new = equations.k_winners(drive, active, self.most_active).astype(s.dtype)
            return new if bars is None else jnp.where(jnp.isinf(bars), s, new)
        if self.sync:
            return equations.update_together(self.mem.excite, s, 0 if bars is None else bars)
        if self.mem.plan_sweep is not None:
            return sweep(self.mem, s, bars, None if self.key is None else self.order())
        bars = jnp.zeros_like(s) if bars is None else bars
        return equations.update_in_turn(self.mem.excite, s, bars, self.order())

    def is_fixed(self, run: Run) -> Array:
        """Whether each state is a fixed point, which does not depend on the kind of update."""
        return equations.same(self._replace(sync=True).update(run), run.state)

    def advance(self, run: Run, turn: Array, max_steps: int) -> Run:
        """One turn of `equations.settle`."""
        new = self.at(turn).update(run)
        run = equations.feed_back(run, new, turn < max_steps, repeats=self.key is None)
        # This look is far cheaper than a sweep that changes nothing.
        return run if self.sync else run.end(self.is_fixed(run), equations.Status.FIXED_POINT)
