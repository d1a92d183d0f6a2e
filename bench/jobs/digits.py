"""Exact recall of the first ten of scikit-learn's digits."""

import jax
import numpy as np

from bench.harness import report, table
from jaxassoc import bits, memory

FLIPS = 0, 6, 13, 19
RULES = memory.hebbian, memory.storkey, memory.pseudoinverse, memory.margin, memory.dense


@report
def digits():
    from sklearn.datasets import load_digits

    patterns = bits.bipolar(load_digits().data[:10] >= 8)
    owners = np.arange(20_000) % 10
    cues = [bits.corrupt(jax.random.key(flips), patterns[owners], flips) for flips in FLIPS]

    def row(name, exact):
        return name, *(f"{100 * np.mean(exact(c)):.1f}" for c in cues)

    def recalled(mem):
        return lambda cues: (memory.recall(mem, cues).state == patterns[owners]).all(1)

    def nearest(cues):
        distances = np.asarray(bits.hamming(cues[:, None], patterns))
        return (distances <= distances[np.arange(len(cues)), owners, None]).sum(1) == 1

    rows = [row(rule.__name__, recalled(rule(patterns))) for rule in RULES]
    rows.append(row("the nearest pattern, ties as misses", nearest))
    table(["% of 20,000 cues", *(f"{flips} flips" for flips in FLIPS)], rows)
