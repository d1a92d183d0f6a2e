"""One update of a batch of packed states."""

from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxassoc.bits._packed import pack, unpack
from jaxassoc.bits._random import random_words
from jaxassoc.memory._base import Memory
from jaxassoc.memory._fast.sweep import sweep


class Dynamics(NamedTuple):
    """How states move, inside compiled code.

    Attributes:
        mem: A memory whose output can be fed back.
        sync: Whether all units change at once.
        key: Gives each sweep its order, and each update its noise.
    """

    mem: Memory
    sync: bool
    key: Array | None = None

    def at(self, turn: Array | int) -> "Dynamics":
        """The dynamics with the key for one turn."""
        return self if self.key is None else self._replace(key=jax.random.fold_in(self.key, turn))

    def update(
        self,
        words: Array,
        held: Array | None,
        temperature: Array | None = None,
        *,
        neutral: bool = False,
    ) -> Array:
        """The next packed states. With `neutral`, the bits that are not held count as 0."""
        mem, units = self.mem, self.mem.shape[0]
        states = unpack(words, units, mem.dtype)
        is_held = None if held is None else unpack(held, units, mem.dtype) > 0
        if neutral and is_held is not None:
            states = jnp.where(is_held, states, 0)
        order_key, noise_key = (None, None) if self.key is None else jax.random.split(self.key)
        bars = None
        if temperature is not None and noise_key is not None:
            # Logistic noise on the threshold turns a unit on with probability 1/(1 + exp(−2h/T)).
            noise = _logistic(noise_key, states.shape).astype(mem.dtype)
            bars = temperature.astype(mem.dtype) * (mem.signal / 2) * noise
        if self.sync:
            if neutral or bars is not None:
                new = pack(mem.excite(states) >= (0 if bars is None else bars))
            else:
                new = mem.respond(words)
            return new if held is None else (words & held) | (new & ~held)
        if is_held is not None:
            bars = jnp.where(is_held, -jnp.inf * states, 0 if bars is None else bars)
        order = None if order_key is None else jax.random.permutation(order_key, units)
        return pack(sweep(mem, states, order, bars))

    def is_fixed(self, words: Array, held: Array | None) -> Array:
        """Whether each state is a fixed point, which does not depend on the kind of update."""
        return same(Dynamics(self.mem, sync=True).update(words, held), words)


def _logistic(key: Array, shape: tuple[int, ...]) -> Array:
    below = (random_words(key, shape) >> 9).astype(jnp.float32) + 0.5
    return jnp.log(below / (2**23 - below))


def same(a: Array, b: Array) -> Array:
    """Whether each row of `a` equals that of `b`."""
    return (a == b).all(-1)
