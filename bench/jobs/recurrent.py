"""Recurrent networks in pieces of time: the steps that must follow each other, on any machine."""

from dataclasses import asdict, dataclass, field

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxassoc
from bench.harness import report, table
from jaxassoc import rnn
from jaxassoc.rnn import _loop, _pieces


@dataclass(frozen=True)
class Counting(_loop.Loop):
    """A loop that notes how many steps each of its scans takes, by the direction."""

    counts: dict = field(default_factory=dict, hash=False)

    def scan(self, step, first, xs, weights, reverse=False):
        ordered = jax.tree.map(lambda a: a[::-1] if reverse else a, xs)
        sweeps, closed, *_ = _pieces.sweep(
            step, first, ordered, weights, self.piece, self.sweeps, self.unroll
        )
        steps = sweeps * self.piece + jnp.where(closed, 0, len(xs[0]))
        jax.debug.callback(lambda steps: self.counts.update({reverse: int(steps)}), steps)
        return super().scan(step, first, xs, weights, reverse)


def sequential_steps(params, u, targets):
    """The steps in a row that `rnn.bptt` takes with `parallel=True`: forward, and back."""
    loop = Counting(**asdict(_loop.for_cpu(True, u.shape[-2], len(u), len(params.bias))))
    jax.block_until_ready(rnn.bptt(params, u, targets, parallel=loop))
    jax.effects_barrier()
    return loop.counts[False], loop.counts[True]


@report
def steps_in_a_row():
    u = np.random.default_rng(0).normal(size=(1, 100_000, 4)).astype(np.float32)
    smooth = np.convolve(u[0, :, 0], 0.95 ** np.arange(200))[: u.shape[1]] / 3
    tasks = {
        "to repeat an input 10 samples later": np.roll(u[..., :1], 10, 1),
        "as a saturating low-pass filter": np.tanh(smooth)[None, :, None],
    }

    def init(units, **settings):
        return rnn.init(jax.random.key(0), 4, units, outputs=1, **settings)

    def row(name, params, u, targets):
        forward, back = sequential_steps(params, u, np.float32(targets))
        return name, *(f"{steps:,}" for steps in (forward, back, forward + back))

    def rows():
        targets = u[..., :1]
        for units in 16, 64:
            yield row(f"{units} units, as initialised", init(units), u, targets)
        yield row("64 units, inputs of size 0.1", init(64), u / 10, targets)
        yield row("64 units, ReLU", init(64, activation="relu"), u, targets)
        yield row("64 units, leak 0.1", init(64, leak=0.1), u, targets)
        for name, targets in tasks.items():
            part = (a[0, :8000].reshape(16, 500, -1) for a in (u, targets))
            params = jaxassoc.train(rnn.bptt, init(64), *part, optax.adam(0.003), 400).params
            yield row(f"64 units, trained {name}", params, u, targets)
        yield row("64 units, chaotic", init(64, gain=3.0), u / 10, targets)

    table(["100,000 samples", "steps forward", "steps back", "in all"], rows())
