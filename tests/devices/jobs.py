"""Jobs to split over devices. Each is a function, and an array whose first axis is split."""

from functools import partial

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from jaxassoc import analysis, delay, fir, memory, modern, rnn
from tests.memory.oracles import random_bits

PATTERNS, CUES = random_bits(8, 70), random_bits(64, 70, seed=1)
REAL = np.random.default_rng(0).normal(size=(128, 70)).astype(np.float32)
SIGNALS = REAL.reshape(8, -1, 2)[:, :40]


def gradient(rule, init, *sizes):
    return lambda x: rule(init(jax.random.key(0), *sizes), x, x), SIGNALS


def many(rule):
    return jax.vmap(lambda x: memory.recall(rule(x), CUES[:4])), random_bits(8, 3, 70)


def sweep(seeds):
    return analysis.capacity(
        jax.vmap(jax.random.key)(seeds), memory.hebbian, 70, [0.1, 0.2], cues=4
    )


JOBS = {
    "cues": (lambda cues: memory.recall(memory.hebbian(PATTERNS), cues), CUES),
    "async cues": (
        lambda cues: memory.recall(memory.hebbian(PATTERNS), cues, update="async"),
        CUES,
    ),
    "queries": (lambda queries: modern.retrieve(REAL, queries), REAL + 1),
    "hebb memories": many(memory.hebbian),
    "pseudoinverse memories": many(memory.pseudoinverse),
    "hebb patterns": (lambda x: memory.recall(memory.hebbian(x), CUES), PATTERNS),
    "dense patterns": (lambda x: memory.recall(memory.dense(x), PATTERNS), CUES),
    "real patterns": (lambda x: modern.retrieve(x, REAL[:5] + 1), REAL),
    "trials": (sweep, np.arange(8, dtype=np.uint32)),
    "fir recordings": gradient(fir.temporal_backprop, fir.init, (2, 3, 2), 4),
    "long fir recordings": (
        gradient(fir.temporal_backprop, fir.init, (2, 16, 2), 128)[0],
        np.tile(SIGNALS, (1, 100, 1)) / 99,
    ),
    "delay recordings": gradient(delay.temporal_backprop, delay.init, (2, 3, 2), 4),
    "rnn recordings": gradient(rnn.bptt, rnn.init, 2, 3),
    "rnn recordings in pieces": (
        gradient(partial(rnn.bptt, parallel=True), rnn.init, 2, 3)[0],
        np.tile(SIGNALS, (1, 10, 1)),
    ),
    "slopes of rnn pieces": (
        jax.jit(
            jax.grad(lambda u: rnn.apply(rnn.init(jax.random.key(0), 2, 3), u, parallel=True).sum())
        ),
        np.tile(SIGNALS, (1, 10, 1)),
    ),
}


def split(array, devices, axis_type):
    mesh = jax.make_mesh((len(devices),), ("rows",), axis_types=(axis_type,), devices=devices)
    sharding = NamedSharding(mesh, PartitionSpec("rows"))
    return jax.make_array_from_callback(array.shape, sharding, lambda index: array[index])


def assert_shards_match(result, expected):
    for got, wanted in zip(jax.tree.leaves(result), jax.tree.leaves(expected), strict=True):
        for shard in got.addressable_shards:
            np.testing.assert_allclose(shard.data, np.asarray(wanted)[shard.index], 1e-4, 1e-4)
