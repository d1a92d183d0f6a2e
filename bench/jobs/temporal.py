"""FIR and recurrent networks: gradients, on-line learning, streaming, and growth with time."""

import inspect
from functools import partial
from unittest.mock import patch

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from bench.harness import (
    Job,
    best_times,
    close,
    duration,
    growth_table,
    peak_memory,
    report,
    speed,
    table,
    timed,
    to_numpy,
    to_torch,
)
from jaxassoc import delay, fir, rnn
from jaxassoc._core.jax import jit
from jaxassoc.fir._fast import plan as planning

# (sizes, taps, recordings, time), and (time, recordings, units)
FIR = [
    ((1, 12, 12, 1), (25, 5, 5), 1, 1000),
    ((8, 32, 32, 1), 16, 16, 2048),
    ((4, 16, 4), 128, 4, 8192),
]
RNN = [(1000, 1, 16), (500, 32, 64), (200, 64, 256)]
UNTUNED_FIR = [
    ((3, 19, 5, 2), (7, 41, 3), 7, 1531),
    ((2, 9, 1), (701, 2), 3, 9001),
    ((5, 48, 3), 3, 301, 53),
]
UNTUNED_RNN = [(333, 7, 37), (77, 129, 101)]
LONGEST_FOR_CUDNN = 50_000  # it refuses 65,536 samples at once


def noise(*shape):
    return jnp.asarray(np.random.default_rng(shape).normal(size=shape), jnp.float32)


def fir_problem(sizes, taps, recordings, time):
    layers = fir.init(jax.random.key(0), sizes, taps)
    return layers, noise(recordings, time, sizes[0]), noise(recordings, time + 1, sizes[-1])[:, 1:]


def backprop_by(plan):
    """`fir.temporal_backprop`, by this plan in place of the one that it would choose."""

    @jit(tuned=False)
    def rule(layers, x, targets):
        with patch.object(planning, "per_device", lambda function, **_: function(plan)):
            return inspect.unwrap(fir.temporal_backprop)(layers, x, targets)

    return rule


def rnn_problem(time, recordings, units):
    params = rnn.init(jax.random.key(0), 4, units)
    return params, noise(recordings, time, 4), noise(recordings, time, 2)


def fir_torch(layers, x, targets):
    import torch
    from torch.nn.functional import conv1d, pad

    kernels = [to_torch(layer.weights[::-1].T).contiguous().requires_grad_() for layer in layers]
    biases = [to_torch(layer.bias).requires_grad_() for layer in layers]
    x, targets = to_torch(x.mT).contiguous(), to_torch(targets.mT).contiguous()

    def call():
        y = x
        for k, (kernel, bias) in enumerate(zip(kernels, biases, strict=True)):
            y = conv1d(pad(y.tanh() if k else y, (kernel.shape[-1] - 1, 0)), kernel, bias)
        loss = (y - targets).square().sum() / 2
        grads = torch.autograd.grad(loss, kernels + biases)
        pairs = zip(grads[: len(layers)], grads[len(layers) :], strict=True)
        return loss, [(kernel.flip(2).permute(2, 1, 0), bias) for kernel, bias in pairs]

    return call


def rnn_torch(params, u, targets):
    """`torch.nn.RNN`, in as few calls as it allows, with the gradient running through them."""
    import torch

    u, targets = (to_torch(a.swapaxes(0, 1)).contiguous() for a in (u, targets))
    net = torch.nn.RNN(*params.input.shape, device=u.device)
    weights = [net.weight_hh_l0, net.weight_ih_l0, net.bias_ih_l0]
    with torch.no_grad():
        net.bias_hh_l0.zero_()
        for weight, ours in zip(weights, jax.tree.leaves(params), strict=True):
            weight.copy_(to_torch(ours.T))
    parts = list(zip(u.split(LONGEST_FOR_CUDNN), targets.split(LONGEST_FOR_CUDNN), strict=True))

    def call():
        state, squares = None, []
        for inputs, wanted in parts:
            y, state = net(inputs, state)
            squares.append((y[..., : wanted.shape[-1]] - wanted).square().sum())
        loss = sum(squares[1:], squares[0]) / 2
        return loss, [grad.t() for grad in torch.autograd.grad(loss, weights)]

    return call


def conv_loss(layers, x, targets):
    for k, layer in enumerate(layers):
        padding, axes = [(len(layer.weights) - 1, 0)], ("NWC", "WIO", "NWC")
        x = jnp.tanh(x) if k else x
        x = lax.conv_general_dilated(x, layer.weights[::-1], [1], padding, dimension_numbers=axes)
        x += layer.bias
    return jnp.sum((x - targets) ** 2) / 2


def scan_loss(params, u, targets):
    def step(y, u_t):
        y = jnp.tanh(y @ params.recurrent + u_t @ params.input + params.bias)
        return y, y[:, : targets.shape[-1]]

    _, y = lax.scan(step, jnp.zeros((len(u), len(params.bias))), u.swapaxes(0, 1))
    return jnp.sum((y.swapaxes(0, 1) - targets) ** 2) / 2


def gather_loss(layers, x, targets):
    for k, layer in enumerate(layers):
        x = jnp.pad(jnp.tanh(x) if k else x, [(0, 0), (layer.shape[0], 0), (0, 0)])
        whole = jnp.floor(layer.delays)
        rows = jnp.arange(layer.shape[0], x.shape[1])[:, None, None] - whole.astype(int)
        near, far = (x[:, rows - lag, jnp.arange(x.shape[2])[:, None]] for lag in (0, 1))
        x = (layer.weights * (near + (layer.delays - whole) * (far - near))).sum(2) + layer.bias
    return jnp.sum((x - targets) ** 2) / 2


def autodiff(loss, *problem):
    return partial(jax.jit(jax.value_and_grad(loss)), *problem)


def gradient_job(name, rule, problem, peer, prepare, floor):
    jax.clear_caches()  # so that the first call compiles, whichever sections ran before
    return Job(
        name, partial(rule, *problem), {peer: partial(prepare, *problem)}, close(1e-3), floor
    )


def fir_jobs(cases, peer, prepare, floor=None):
    for sizes, taps, recordings, time in cases:
        name = f"FIR {'-'.join(map(str, sizes))}, taps {taps}, {recordings}×{time}"
        problem = fir_problem(sizes, taps, recordings, time)
        yield gradient_job(name, fir.temporal_backprop, problem, peer, prepare, floor)


def rnn_jobs(cases, peer, prepare, floor=None):
    for time, recordings, units in cases:
        name, problem = (
            f"BPTT, {units} units, {recordings}×{time}",
            rnn_problem(time, recordings, units),
        )
        yield gradient_job(name, rnn.bptt, problem, peer, prepare, floor)


@speed
def fir_against_torch():
    yield from fir_jobs(FIR, "torch conv1d", fir_torch, 2)


@speed
def bptt_against_torch():
    yield from rnn_jobs(RNN, "torch.nn.RNN", rnn_torch, 1)


@speed
def rules_against_autodiff():
    yield from fir_jobs(FIR, "jax.grad of lax.conv", partial(autodiff, conv_loss), 1)
    yield from rnn_jobs(RNN, "jax.grad of lax.scan", partial(autodiff, scan_loss), 1)


@speed
def temporal_other_sizes():
    yield from fir_jobs(UNTUNED_FIR, "torch conv1d", fir_torch)
    yield from fir_jobs(UNTUNED_FIR, "jax.grad of lax.conv", partial(autodiff, conv_loss))
    yield from rnn_jobs(UNTUNED_RNN, "torch.nn.RNN", rnn_torch)
    yield from rnn_jobs(UNTUNED_RNN, "jax.grad of lax.scan", partial(autodiff, scan_loss))


@speed
def ensembles_and_delays():
    def many(rule):
        return jax.jit(jax.vmap(rule, (0, None, None)))

    sizes, taps, *_ = FIR[0]
    stack = jax.vmap(lambda key: fir.init(key, sizes, taps))(
        jax.random.split(jax.random.key(0), 24)
    )
    yield gradient_job(
        "24 FIR networks 1-12-12-1 under vmap, 1×1000",
        many(fir.temporal_backprop),
        (stack, *fir_problem(*FIR[0])[1:]),
        "jax.grad of lax.conv",
        partial(partial, many(jax.value_and_grad(conv_loss))),
        None,
    )
    for sizes, max_delay in [((1, 10, 10, 1), 20), ((4, 16, 4), 200)]:
        problem = (
            delay.init(jax.random.key(0), sizes, max_delay),
            *fir_problem(sizes, 1, 4, 2000)[1:],
        )
        name = f"delays to {max_delay}, {'-'.join(map(str, sizes))}, 4×2000"
        peer = "jax.grad of a gather", partial(autodiff, gather_loss)
        yield gradient_job(name, delay.temporal_backprop, problem, *peer, None)


def online_numpy(layers, x, targets, rate):
    """The causal rule, one sample at a time. Whole histories are kept, so that nothing shifts."""
    weights = [np.array(layer.weights[::-1]) for layer in layers]  # oldest tap first
    biases = [np.array(layer.bias) for layer in layers]
    waits = [sum(len(w) - 1 for w in weights[k + 1 :]) for k in range(len(weights))]
    lead, top = fir.receptive_field(layers), len(layers) - 1
    y = [np.pad(x, [(lead, 0), (0, 0)])]
    y += [np.zeros((lead + len(x), len(b)), x.dtype) for b in biases]
    deltas = [np.zeros_like(units) for units in y[1:]]
    for t, target in enumerate(targets, lead):
        for k, (w, b) in enumerate(zip(weights, biases, strict=True)):
            v = y[k][t + 1 - len(w) : t + 1].ravel() @ w.reshape(-1, len(b)) + b
            y[k + 1][t] = v if k == top else np.tanh(v)
        deltas[top][t] = target - y[-1][t]
        for k in reversed(range(top)):
            if (s := t - waits[k]) >= lead:
                later = deltas[k + 1][s : s + len(weights[k + 1])]
                back = np.einsum("lio,lo->i", weights[k + 1], later[::-1])
                deltas[k][s] = (1 - y[k + 1][s] ** 2) * back
        for k, (w, b) in enumerate(zip(weights, biases, strict=True)):
            s = t - waits[k]
            change = rate * deltas[k][s]
            w += y[k][s + 1 - len(w) : s + 1, :, None] * change
            b += change
    return [(w[::-1], b) for w, b in zip(weights, biases, strict=True)]


def online_problem(time):
    layers, x, _ = fir_problem(*FIR[0][:3], time)
    return layers, x[0], jnp.tanh(jnp.roll(x[0], 3) - jnp.roll(x[0], 20)), 1e-3


@speed
def online_learning():
    problem = online_problem(100_000)
    yield Job(
        "causal on-line learning, 1-12-12-1, 100,000 samples",
        lambda: fir.train_online(*problem).layers,
        {"NumPy": lambda: partial(online_numpy, *to_numpy(problem[:3]), problem[3])},
        close(1e-2),
        20,
    )


@report
def streaming_step():
    def row(name, module, net, inputs):
        arguments = net, module.initial_state(net), noise(inputs)
        calls = {"ours": module.step, "nothing": jax.jit(lambda *_: None)}
        calls = {key: partial(call, *arguments) for key, call in calls.items()}
        first, _ = timed(calls["ours"])
        ours, nothing = best_times(calls).values()
        verdict = "6×" + " MISS" * (ours > 6 * nothing)
        return name, *map(duration, (ours, first, nothing)), f"{ours / nothing:.1f}×", verdict

    key = jax.random.key(0)
    rows = [
        row("fir.step, 1-12-12-1", fir, fir.init(key, *FIR[0][:2]), 1),
        row("delay.step, 1-10-10-1, delays to 20", delay, delay.init(key, (1, 10, 10, 1), 20), 1),
        row("rnn.step, 64 units", rnn, rnn.init(key, 4, 64), 4),
    ]
    table(["job", "jaxassoc", "first call", "an empty jitted call", "ratio", "at most"], rows)


@report
def temporal_growth():
    cases = [
        ("FIR 1-12-12-1", fir.temporal_backprop, partial(fir_problem, *FIR[0][:3]), 1000),
        ("FIR 8-32-32-1", fir.temporal_backprop, partial(fir_problem, *FIR[1][:3]), 2048),
        ("FIR 4-16-4", fir.temporal_backprop, partial(fir_problem, *FIR[2][:3]), 8192),
        ("BPTT, 16 units", rnn.bptt, partial(rnn_problem, recordings=1, units=16), 1000),
        ("BPTT, 64 units", rnn.bptt, partial(rnn_problem, recordings=32, units=64), 500),
        ("on-line learning", fir.train_online, online_problem, 10_000),
    ]
    growth_table("samples", cases)


def follow_stream(chunks):
    """Learn from and filter a stream in chunks, and give the bytes of state that are kept."""
    layers, x, targets, rate = online_problem(10_000)
    stores, lines = fir.online_state(layers), fir.initial_state(layers)
    for _ in range(chunks):
        layers, _, stores, _ = fir.train_online(layers, x, targets, rate, state=stores)
        lines, _ = jax.block_until_ready(fir.stream(layers, lines, x))
    return sum(leaf.nbytes for leaf in jax.tree.leaves((stores, lines)))


@report
def stream_memory():
    def row(chunks):
        kept, peak = peak_memory(follow_stream, chunks)
        return f"{chunks * 10_000:,}", kept, f"{peak:.3f} GiB"

    table(
        ["samples learned from and streamed", "bytes of state", "peak memory"], map(row, (20, 200))
    )
