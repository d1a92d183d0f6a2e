"""FIR networks for recognition and adaptive filtering, and what each fast path gains."""

from functools import partial

import jax
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

import jaxassoc
from bench.harness import Job, best_times, close, duration, report, speed, table, timed, to_torch
from bench.jobs.temporal import FIR, backprop_by, fir_problem, noise
from jaxassoc import fir
from jaxassoc.fir._fast.plan import Cut, Plan, for_cpu


def recognition_torch(layers, x, labels):
    import torch
    from torch.nn.functional import conv1d, cross_entropy, pad

    kernels = [to_torch(layer.weights[::-1].T.copy()).requires_grad_() for layer in layers]
    biases = [to_torch(layer.bias).requires_grad_() for layer in layers]
    x, labels = to_torch(x.mT).contiguous(), to_torch(labels).long()

    def call():
        y = x
        for k, (kernel, bias) in enumerate(zip(kernels, biases, strict=True)):
            r = layers[k].dilation
            y = pad(y.relu() if k else y, ((kernel.shape[-1] - 1) * r, 0))
            y = conv1d(y, kernel, bias, dilation=r)
        loss = cross_entropy(y.mean(2), labels, reduction="sum")
        grads = torch.autograd.grad(loss, kernels + biases)
        pairs = zip(grads[: len(layers)], grads[len(layers) :], strict=True)
        return loss, [(kernel.flip(2).permute(2, 1, 0), bias) for kernel, bias in pairs]

    return call


@speed
def dilated_gradient():
    rule = partial(fir.temporal_backprop, loss=jaxassoc.sequence_cross_entropy)
    for sizes, taps, dilations, recordings, time, floor in [
        ((24, 64, 64, 64, 10), 5, (2, 4, 8, 16), 32, 500, 2),
        ((3, 19, 19, 19, 7), 3, (1, 3, 9, 27), 21, 311, None),
    ]:
        layers = fir.init(jax.random.key(0), sizes, taps, dilations=dilations, activation="relu")
        problem = layers, noise(recordings, time, sizes[0]), np.arange(recordings) % sizes[-1]
        name = f"{'-'.join(map(str, sizes))}, {taps} taps, dilations {dilations}"
        peers = {"torch conv1d": partial(recognition_torch, *problem)}
        name = f"cross-entropy, {name}, {recordings}×{time}"
        yield Job(name, partial(rule, *problem), peers, close(1e-2), floor)


def echo(x, taps, rng):
    """What a microphone hears of x through a fading room, with noise 40 dB below it."""
    room = rng.normal(size=taps) * np.exp(-4 * np.arange(taps) / taps)
    heard = np.convolve(x, room / np.linalg.norm(room))[: len(x)]
    return heard + 0.01 * heard.std() * rng.normal(size=len(x))


def nlms(x, d, taps, rate):
    """The errors of our filter, from weights of zero."""
    layers = (fir.Layer(np.zeros((taps, 1, 1), np.float32), None),)
    return fir.train_online(layers, x[:, None], d[:, None], rate, normalized=True).errors[:, 0]


def nlms_padasip(x, d, taps, rate, eps=1e-12):
    import padasip

    rows = sliding_window_view(np.pad(x, (taps - 1, 0)), taps).copy()
    return lambda: padasip.filters.FilterNLMS(taps, mu=rate, eps=eps, w="zeros").run(d, rows)[1]


@speed
def normalised_steps():
    rng = np.random.default_rng(0)
    for taps, time, floor in [(128, 100_000, 6), (701, 20_011, None)]:
        x = rng.normal(size=time)
        problem = x, echo(x, taps, rng), taps, 0.5
        peers = {"padasip": partial(nlms_padasip, *problem)}
        name = f"NLMS, {taps} taps, {time:,} samples"
        yield Job(name, partial(nlms, *problem), peers, close(1e-3), floor)


@report
def echo_reduction():
    """Bursts of coloured noise. The peer's guard is the best of five, at a scale of 1."""
    rng, taps, time = np.random.default_rng(0), 128, 20_000

    def reduction(d, errors):
        return 10 * np.log10(np.sum(d[time // 2 :] ** 2) / np.sum(errors[time // 2 :] ** 2))

    def row(name, pauses):
        loudness = np.repeat(np.where(rng.random(time // 500) < 0.6, 1, pauses), 500)
        x = np.convolve(loudness * rng.normal(size=time), 0.6 ** np.arange(20))[:time]
        d, guards = echo(x, taps, rng), (1e-12, 1e-6, 1e-3, 1e-1, 10)
        peer = [reduction(d, nlms_padasip(x, d, taps, 0.5, eps)()) for eps in guards]
        ours = [reduction(d * s, np.asarray(nlms(x * s, d * s, taps, 0.5))) for s in (1e-3, 1, 3e4)]
        return name, *(f"{dB:.1f}" for dB in (*ours, peer[0], peer[2], max(peer)))

    header = ["echo reduction in dB, at rate 0.5", "scale 1e-3", "1", "3e4"]
    rows = [row("pauses 20 dB down", 0.1), row("60 dB down", 1e-3), row("silent", 0)]
    table([*header, "plain NLMS", "padasip's default guard", "its best guard"], rows)


@report
def fir_fast_paths():
    """The CPU's plan, and how many times as long the other ways take."""

    def row(sizes, taps, recordings, time):
        problem = fir_problem(sizes, taps, recordings, time)
        best = for_cpu(problem[0], recordings, time, 1)
        plans = {"best": best, "plain": Plan(cut=best.cut), "whole": best._replace(cut=Cut())}
        for method, instead in ("dft", "toeplitz"), ("fft", "dft"):
            if method in best.methods:
                methods = tuple(instead if m == method else m for m in best.methods)
                plans["other"] = best._replace(hop=max(best.hop, 17), methods=methods)
        plans["exact"] = Plan(cut=best.cut, polyphase=True)
        calls = {name: partial(backprop_by(plan), *problem) for name, plan in plans.items()}
        for call in calls.values():
            timed(call)
        times = best_times(calls, rounds=1)
        others = "plain", "exact", "whole", "other"
        ratios = (f"{times[n] / times['best']:.1f}×" if n in times else "" for n in others)
        name = f"{'-'.join(map(str, sizes))}, taps {taps}, {recordings}×{time}"
        return name, ", ".join(best.methods), duration(times["best"]), *ratios

    header = ["gradient", "methods", "time", "plain", "polyphase", "in one piece", "next method"]
    cases = [((5, 24, 3), 4, 8, 4000), FIR[1], ((2, 9, 1), (701, 2), 3, 9001)]
    table(header, (row(*case) for case in cases))
