"""Time settings beside the default: `python -m bench.variants unroll|piece|filter VALUE...`."""

import sys
from dataclasses import replace
from functools import partial

from bench.harness import best_times, close, describe_device, duration, table, timed, to_numpy
from bench.jobs import temporal
from bench.jobs.card import large
from jaxassoc import fir, rnn
from jaxassoc.fir._fast.plan import Plan
from jaxassoc.rnn._loop import MOST_SWEEPS, for_accelerator


def recurrent(setting, values):
    for time, recordings, units in temporal.RNN:
        problem = temporal.rnn_problem(time, large(recordings), units)
        usual = for_accelerator(setting == "piece", time, large(recordings), units)
        calls = {"default": partial(rnn.bptt, *problem)}
        for value in map(int, values):
            loop = replace(usual, **{setting: value, "unroll": value}, sweeps=MOST_SWEEPS)
            calls[value] = partial(rnn.bptt, *problem, parallel=loop)
        yield f"BPTT, {units} units, {large(recordings)}×{time}", calls


def filters(values):
    for sizes, taps, recordings in ((64, 128, 64), 5, 64), ((8, 32, 32, 1), 16, 256):
        problem = temporal.fir_problem(sizes, taps, large(recordings), 8192)
        calls = {"default": partial(fir.temporal_backprop, *problem)}
        for value in values:
            method, _, hop = value.partition(":")
            plan = Plan(int(hop or 1), () if method == "plain" else (method,) * (len(sizes) - 1))
            calls[value] = partial(temporal.backprop_by(plan), *problem)
        yield f"FIR {'-'.join(map(str, sizes))}, taps {taps}, {large(recordings)}×8192", calls


def rows(jobs):
    for name, calls in jobs:
        expected = None
        for variant, call in calls.items():
            first, answer = timed(call)
            expected = expected or to_numpy(answer)
            if not close(1e-3)(to_numpy(answer), expected):
                raise SystemExit(f"{name}: {variant} disagrees with the default")
            yield name, variant, duration(best_times({0: call}, rounds=1)[0]), duration(first)


if __name__ == "__main__":
    setting, *values = sys.argv[1:]
    print(describe_device(), end="\n\n")
    jobs = filters(values) if setting == "filter" else recurrent(setting, values)
    table(["job", setting, "time", "first call"], rows(jobs))
