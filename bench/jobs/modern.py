"""Retrieval of real-valued patterns."""

import jax
import numpy as np

from bench.harness import Job, close, duration, peak_memory, report, speed, table, timed, to_torch
from jaxassoc import modern


def problem(patterns, units, queries):
    """Normal patterns, and queries with noise of half their size."""
    store, noise = jax.random.split(jax.random.key(0))
    x = jax.random.normal(store, (patterns, units))
    return x, x[np.arange(queries) % patterns] + 0.5 * jax.random.normal(noise, (queries, units))


def jobs(sizes, blended, floors):
    x, q = problem(*sizes)
    # The peers are given a β that is as sharp as ours, and spared the work of finding it.
    beta = (1 if blended else 120) / x.shape[1]
    settings = {"beta": beta} if blended else {}

    def formula():
        a, b = to_torch(x), to_torch(q)
        return lambda: (beta * (2 * b @ a.T - (a * a).sum(1))).softmax(1) @ a

    def fused():
        from torch.nn.functional import scaled_dot_product_attention

        a, b = to_torch(x)[None, None], to_torch(q)[None, None]
        return lambda: scaled_dot_product_attention(
            b, a, a, -beta * (a * a).sum(3)[:, :, None], scale=2 * beta
        )[0, 0]

    name = "{} patterns of {}, {} queries, ".format(*sizes) + ("low β" if blended else "defaults")
    peers = {"the formula in torch": formula}, {"fused attention": fused}
    for peer, floor in zip(peers, floors, strict=True):
        yield Job(name, lambda: modern.retrieve(x, q, **settings), peer, close(1e-3), floor)


@speed
def retrieve():
    for blended in False, True:
        yield from jobs((10_000, 384, 1000), blended, (1.4, 0.9))
    yield from jobs((3001, 777, 333), False, (None, None))


def retrieve_many():
    x, q = problem(200_000, 128, 10_000)
    seconds, result = timed(lambda: modern.retrieve(x, q))
    return f"{duration(seconds)} | {int((abs(result - x[: len(q)]).max(1) < 1e-3).sum())}"


@report
def large_store():
    result, peak = peak_memory(retrieve_many)
    row = "200,000 patterns of 128, 10,000 queries", result, f"{peak:.2f} GiB", "2 GiB"
    table(["job", "first call", "retrieved", "peak memory", "limit"], [row])
