"""Storing real digits, damaging them and recalling them."""

import timeit

import jax
import numpy as np
from sklearn.datasets import load_digits

from jaxassoc import bits, memory

RULES = {"Hebb": memory.hebbian, "pseudoinverse": memory.pseudoinverse}
CUES = 10_000


def show(flips: int, seed: int) -> None:
    """Draw ten damaged digits with what each rule makes of them, and measure both rules."""
    patterns = bits.bipolar(load_digits().data[:10] >= 8)
    wanted = patterns[np.arange(CUES) % 10]
    cues = bits.corrupt(jax.random.key(seed), wanted, flips)
    print(f"Ten digits of 64 bits, each with {flips} bits flipped\n")
    _draw("stored", patterns)
    _draw("cue", cues[:10])
    scores = []
    for name, rule in RULES.items():
        mem = rule(patterns)
        states = memory.recall(mem, cues).state
        _draw(name, states[:10])
        scores.append((name, float((states == wanted).all(1).mean()), _rate(mem, cues)))
    print(f"{CUES:,} cues on {jax.devices()[0].device_kind}")
    print(f"{'rule':14}{'exact':>8}{'recalls per second':>22}")
    for name, exact, rate in scores:
        print(f"{name:14}{exact:8.1%}{rate:22,.0f}")
    print(
        "\nDigits are much alike, and Hebb's rule blends them. The pseudoinverse tells them apart."
    )


def _rate(mem: memory.Memory, cues: jax.Array) -> float:
    times = timeit.repeat(lambda: jax.block_until_ready(memory.recall(mem, cues)), number=1)
    return len(cues) / min(times)


def _draw(title: str, states: jax.Array) -> None:
    """Print 8 × 8 images side by side, two rows of pixels to a line."""
    on = np.asarray(states).reshape(-1, 8, 8) > 0
    cells = np.array(list(" ▀▄█"))[on[:, ::2] + 2 * on[:, 1::2]]
    print(title)
    for line in cells.swapaxes(0, 1):
        print("".join(map("".join, line)).rstrip())
    print()
