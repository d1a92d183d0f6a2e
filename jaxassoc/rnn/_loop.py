"""How a recurrence is run: the one place where that is chosen, from the device and the shapes."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
from jax import Array, lax

from jaxassoc._core import loops
from jaxassoc._core.inputs import check_option
from jaxassoc._core.jax import matmul, per_device
from jaxassoc.rnn._pieces import Step, side_by_side

WINDOW_ROWS = 512  # on a CPU: enough for a fast product, and few enough to stay in the cache
SMALL_STEP = 512  # on a CPU: a step of fewer numbers costs as much as it has kernels
# The rest are from times on an H100: `python -m bench.device --unroll 8 25 --piece 8 16 32`.
PIECE = 16
LAUNCH = 2.5e7  # the multiply-adds that a GPU could do while it starts the kernels of one step
MOST_FUSED = 2**21  # multiply-adds up to which one kernel beats a product and an activation
LEAST_SWEEPS, MOST_SWEEPS = 6, 128


@dataclass(frozen=True)
class Loop:
    """Settings that change speed alone.

    Attributes:
        window: Add this many steps of δ to the gradient at a time, or 0 for all at once.
        piece: Run pieces of this many steps side by side, or 0 for one step after another.
        sweeps: How often the pieces may run before the plain scan takes over.
        unroll: The steps in one turn of a scan.
        fused: Write a product as multiply and sum, which fuses with the activation.
        ahead: Work out the inputs' terms before the loop, which takes memory and saves kernels.
    """

    window: int = 0
    piece: int = 0
    sweeps: int = 0
    unroll: int = 1
    fused: bool = False
    ahead: bool = False

    def padded(self, time: int) -> int:
        """The next length that is made of whole windows or pieces."""
        size = self.window or self.piece or 1
        return size * max(1, -(-time // size))

    def product(self, y: Array, weights: Array) -> Array:
        """`y @ weights`."""
        if not self.fused:
            return matmul(y, weights)
        return (y[..., None, :] * lax.expand_dims(weights.T, range(y.ndim - 1))).sum(-1)

    def scan(self, step: Step, first: Array, xs: Any, weights: Array, reverse: bool = False) -> Any:
        """`lax.scan`, for a step that multiplies its state by the weights."""
        if not self.piece:
            return loops.scan(step, first, xs, reverse=reverse, unroll=self.unroll)
        return side_by_side(step, first, xs, weights, reverse, self.piece, self.sweeps, self.unroll)

    def cut(self, signals: Any) -> Any:
        """Signals (time, ...) as (windows, time, ...)."""

        def windows(a: Array) -> Array:
            size = self.window or len(a)
            return a.reshape(len(a) // size, size, *a.shape[1:])

        return jax.tree.map(windows, signals)


PLAIN = Loop()


def as_parallel(parallel: Any, name: str) -> Any:
    """The choice between pieces and the plain scan, or a benchmark's own `Loop`."""
    if not isinstance(parallel, Loop):
        check_option(name, parallel, [None, True, False])
    return parallel if isinstance(parallel, Loop) else bool(parallel)


def with_loop(function: Callable[[Loop], Any], parallel: Any, u: Array, units: int) -> Any:
    """`function(loop)`, with the loop that suits the inputs `u` on the device that runs it."""
    if isinstance(parallel, Loop):
        return function(parallel)
    shapes = max(1, u.shape[-2]), math.prod(u.shape[:-2]), units
    return per_device(
        function, cpu=for_cpu(parallel, *shapes), accelerator=for_accelerator(parallel, *shapes)
    )


def for_cpu(parallel: bool | None, time: int, recordings: int, units: int) -> Loop:
    """Windows that stay in the cache."""
    ahead = recordings * units < SMALL_STEP
    if parallel:
        sweeps = for_accelerator(True, time, recordings, units).sweeps
        return Loop(piece=PIECE, sweeps=sweeps, ahead=ahead)
    windows = max(1, time * recordings // WINDOW_ROWS)
    return Loop(window=-(-time // windows), ahead=ahead)


def for_accelerator(parallel: bool | None, time: int, recordings: int, units: int) -> Loop:
    """Pieces, if enough sweeps of them take less time than the plain scan would."""
    pieces, work = -(-time // PIECE), recordings * units**2
    sweeps = min(int(1 / (1 / pieces + work / LAUNCH)), MOST_SWEEPS)
    if parallel:
        sweeps = min(-(-pieces // 2), MOST_SWEEPS)
    elif parallel is False or sweeps < LEAST_SWEEPS:
        return Loop(unroll=25 if work < LAUNCH else 10, fused=work <= MOST_FUSED, ahead=True)
    return Loop(
        piece=PIECE, sweeps=sweeps, unroll=PIECE, fused=pieces * work <= MOST_FUSED, ahead=True
    )
