"""The equations of associative memory (Rojas, *Neural Networks*, chapter 12).

Vectors are rows, and states are ±1, or 0 where a bit is unknown. `excite` is a function from states
to their excitation. `memory._fast` stands in front of `update_in_turn` and `settle`.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc._core.jax import matmul
from jaxassoc._core.printing import Code
from jaxassoc.bits._twovalued import signs

Excite: TypeAlias = Callable[[Array], Array]


def hebb(x: Array, y: Array, self_coupling: Array | float | None = None) -> Array:
    """Hebb's rule: each pair adds xᵀy, so W = XᵀY. `self_coupling` scales its diagonal."""
    weights = matmul(x.T, y)
    if self_coupling is None:
        return weights
    return jnp.where(jnp.eye(len(weights), dtype=bool), self_coupling * weights, weights)


def storkey(weights: Array, x: Array) -> Array:
    """Storkey's rule adds (xᵢxⱼ − xᵢhⱼᵢ − hᵢⱼxⱼ)/n to wᵢⱼ, with hᵢⱼ = Σ wᵢₖxₖ over k ≠ i, j."""
    h = matmul(weights, x)[:, None] - weights * x[None]
    change = jnp.outer(x, x) - x[:, None] * h.T - h * x[None]
    return weights + jnp.where(jnp.eye(len(x), dtype=bool), 0, change / len(x))


def excitation(x: Array, weights: Array, thresholds: Array) -> Array:
    """What a layer of units receives: xW − θ."""
    return matmul(x, weights) - thresholds[None]


def sgn(v: Array) -> Array:
    """A sign unit: +1 for v ≥ 0, and otherwise −1. Unlike `jnp.sign`, it never gives 0."""
    return signs(v >= 0, v.dtype)


def recognise(evidence: Array) -> Array:
    """Pattern recognition: there is a unit for each class, and the most excited one answers."""
    return evidence.argmax(-1)


def energy(s: Array, weights: Array, thresholds: Array) -> Array:
    """Hopfield's energy, E = −½ sWsᵀ + θ·s."""
    return -(matmul(s, weights) * s).sum(-1) / 2 + matmul(s, thresholds)


def update_together(excite: Excite, s: Array, bars: Array | float = 0) -> Array:
    """A synchronous update: all units take s ← sgn(sW − θ) at once. `bars` adds to θ."""
    return sgn(excite(s) - bars).astype(s.dtype)


def update_in_turn(excite: Excite, s: Array, bars: Array, order: Array) -> Array:
    """An asynchronous sweep: one unit at a time, each seeing the latest state."""

    def visit(s: Array, unit: Array) -> tuple[Array, None]:
        return s.at[:, unit].set(update_together(excite, s, bars)[:, unit]), None

    return lax.scan(visit, s, order)[0]


def k_winners(excitation: Array, k: Array, most: int) -> Array:
    """Each row's k most excited units fire, the earlier ones in a tie. No k is above `most`."""
    h = jnp.where(excitation == 0, 0, excitation)  # −0 would rank below 0
    bar, last = (jnp.take_along_axis(a, k[:, None] - 1, 1, mode="clip") for a in lax.top_k(h, most))
    places = lax.broadcasted_iota("int32", h.shape, 1)
    return signs((h > bar) | (h == bar) & (places <= last), h.dtype)


def glauber_bars(key: Array, shape: tuple[int, ...], temperature: Array) -> Array:
    """Noise on θ, with which a unit turns on with probability 1/(1 + exp(−2h/T))."""
    noise = jax.random.logistic(key, shape, jnp.float32)
    return temperature / 2 * noise.astype(temperature.dtype)


class Status(Code):
    """How the recall of one cue ended.

    Attributes:
        FIXED_POINT: An update would not change the state.
        CYCLE: The state alternates with one other.
        MAX_STEPS: It was still moving, or is on a longer cycle.
        INVALID: The cue or the stored patterns were not two-valued, under `jit` or `vmap`.
    """

    FIXED_POINT = 0
    CYCLE = 1
    MAX_STEPS = 2
    INVALID = 3


class Run(NamedTuple):
    """Cues on their way, one to a row. Those still moving have the status MAX_STEPS."""

    state: Array
    previous: Array
    known: Array | None
    steps: Array
    status: Array
    active: Array | None = None

    @property
    def moving(self) -> Array:
        return self.status == Status.MAX_STEPS.value

    def end(self, where: Array, status: Status) -> "Run":
        """Give this status to the moving cues that are marked."""
        return self._replace(status=jnp.where(self.moving & where, status.value, self.status))

    def move(self, new: Array, allowed: Any = True) -> "Run":
        """Take the moving cues to their new states, and count a step for those that change."""
        moves = self.moving & allowed & ~same(new, self.state)
        state = jnp.where(moves[:, None], new, self.state)
        return self._replace(state=state, previous=self.state, steps=self.steps + jnp.int32(moves))


def feed_back(run: Run, new: Array, allowed: Any, repeats: bool) -> Run:
    """Take the new states, if `allowed`. A cue ends if it stays, or returns to its last state.

    A return is a 2-cycle only where the update `repeats`, which one in a random order does not.
    """
    returns = same(new, run.previous) & allowed & repeats
    run = run.end(same(new, run.state), Status.FIXED_POINT)
    return run.move(new, allowed).end(returns, Status.CYCLE)


def settle(
    advance: Callable, run: Run, turn: Array, max_steps: int, leave: int = 0, stride: int = 1
) -> tuple[Run, Array]:
    """Recurrent recall: update and `feed_back` from `turn` on, until only `leave` cues are moving.

    The turn numbered `max_steps` only looks for fixed points. The loop looks up every `stride`.
    """

    def turns(run: Run, turn: Array) -> tuple[Run, Array]:
        for _ in range(stride):
            run, turn = advance(run, turn, turn < max_steps), turn + 1
        return run, turn

    def busy(run: Run, turn: Array) -> Array:
        return (run.moving.sum() > leave) & (turn <= max_steps)

    return lax.while_loop(lambda c: busy(*c), lambda c: turns(*c), (run, turn))


def same(a: Array, b: Array) -> Array:
    """Whether each row of `a` equals that of `b`."""
    return (a == b).all(-1)
