"""A GPU's jobs, beside torch on the same card. On a CPU they shrink, as a rehearsal."""

from functools import partial

import jax
import numpy as np

from bench.harness import Job, close, speed, to_torch
from bench.jobs import modern, recall, temporal
from jaxassoc import fir, linear, memory, rnn, series


def large(size):
    """This size on an accelerator, and a small one on a CPU."""
    return max(1, size // 64) if jax.default_backend() == "cpu" else size


def on_card(job, **fields):
    """The job without the peers that run on the host."""
    return job._replace(peers={k: v for k, v in job.peers.items() if k != "NumPy"}, **fields)


def synchronous(rule, load, units, cues):
    job = recall.synchronous(rule, load, units, 2, cues)
    patterns, damaged = recall.problem(units, round(load * units), cues)
    updates = int(memory.recall(rule(patterns), damaged).steps.sum()) + cues

    def by_factors():
        mem = rule(patterns)
        left, right, excess, s = map(to_torch, (mem.real_left, mem.right, mem.excess, damaged))
        return lambda: recall.torch_recall(
            lambda s: (s @ left.T @ right).addcmul_(s, excess, value=-1), s
        )

    job = job._replace(peers=job.peers | {"torch on two factors": by_factors})
    jax.clear_caches()  # so that the first call compiles
    return on_card(job, name=f"{job.name}, {cues} cues", flops=4 * updates * patterns.size)


def pseudoinverses(count, rows, columns):
    x = jax.random.normal(jax.random.key(0), (count, rows, columns))

    def with_torch():
        import torch

        tensor = to_torch(x)
        return lambda: torch.linalg.pinv(tensor)

    return Job(
        f"pinv, {count}×{rows}×{columns}",
        lambda: jax.vmap(linear.pinv)(x),
        {"torch": with_torch},
        close(1e-3),
        2,
        count * (4 * rows**2 * columns + 2 * rows**3),
    )


def filters(sizes, taps, recordings, time):
    (job,) = temporal.fir_jobs(
        [(sizes, taps, recordings, time)], "torch conv1d", temporal.fir_torch, 2
    )
    synapses = np.multiply(sizes[:-1], sizes[1:]) * taps
    return job._replace(flops=2 * recordings * time * (3 * synapses.sum() - synapses[0]))


def recurrent(time, recordings, units, floor=1):
    cases = [(time, recordings, units)]
    (job,) = temporal.rnn_jobs(cases, "torch.nn.RNN", temporal.rnn_torch, floor)
    return job._replace(flops=6 * time * recordings * units**2)


def against_cpu(name, function, *arguments, floor=1):
    """A call with its arguments on the default device, beside the same call on the CPU."""
    cpu = jax.devices("cpu")[0]

    def on_cpu():
        moved = jax.device_put(arguments, cpu)
        return lambda: jax.default_device(cpu)(function)(*moved)

    return Job(name, partial(function, *arguments), {"the CPU": on_cpu}, close(1e-2), floor)


@speed
def card_bptt():
    for time, recordings, units in temporal.RNN:
        yield recurrent(time, large(recordings), units)
    yield recurrent(500, large(512), 256)
    yield recurrent(large(100_000), 1, 64, 10)
    yield recurrent(200, large(1024), large(1024))
    yield recurrent(*temporal.UNTUNED_RNN[0], None)


@speed
def card_loops():
    layers, x, targets, rate = temporal.online_problem(large(100_000))
    yield against_cpu(
        "on-line learning, FIR 1-12-12-1, 100,000 samples",
        lambda *problem: fir.train_online(*problem, rate).layers,
        *(layers, x, targets),
    )
    yield against_cpu(
        "on-line learning, 8 recurrent units, 100,000 samples",
        lambda *problem: rnn.train_online(*problem, rate).params,
        *(rnn.init(jax.random.key(0), 1, 8, outputs=1), x, targets),
    )
    patterns, cues = recall.problem(1024, 51)
    for count in 1, 256:
        yield against_cpu(
            f"asynchronous recall, n = 1024, {count} of the cues",
            lambda mem, cues: memory.recall(mem, cues, update="async").state,
            *(memory.hebbian(patterns), cues[:count]),
            floor=None,
        )
    u = np.random.default_rng(0).normal(size=400)
    y = np.tanh(np.convolve(u, [1, 0.5, 0.2])[:400])
    yield against_cpu(
        "series.fit and a forecast, 300 samples of a nonlinear plant",
        lambda key: series.forecast(series.fit(key, y[:300], u[:300]), y[:300], 100, u).value,
        jax.random.key(0),
    )


@speed
def card_filters():
    yield filters((64, 128, 64), 5, large(64), 8192)
    yield filters((8, 32, 32, 1), 16, large(256), 8192)
    yield filters((4, 16, 4), 128, large(64), 32768)
    yield from temporal.fir_jobs(temporal.FIR[:2], "torch conv1d", temporal.fir_torch)


@speed
def card_recall():
    for rule, load in (memory.hebbian, 0.05), (memory.pseudoinverse, 0.1):
        yield on_card(recall.synchronous(rule, load, 256, 1))
    yield synchronous(memory.hebbian, 0.05, large(16384), large(8192))
    yield synchronous(memory.pseudoinverse, 0.1, large(8192), large(8192))


@speed
def card_linear():
    yield pseudoinverses(large(2048), 32, 128)
    yield pseudoinverses(large(64), 256, 1024)


@speed
def card_retrieval():
    sizes = large(100_000), 384, large(8192)
    for blended in False, True:
        for job in modern.jobs(sizes, blended, (None, None)):
            yield job._replace(flops=(2 + 2 * blended) * np.prod(sizes))
