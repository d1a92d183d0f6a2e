"""Recurrent networks."""

from functools import partial

import jax
import numpy as np
import optax

from bench.functions._cases import Case, case, numpy
from bench.functions._networks import (
    KEY,
    RATE,
    grow,
    learn_each_sample,
    same_change,
    signals,
)
from bench.harness import close, to_torch
from bench.jobs.temporal import noise, rnn_torch
from jaxassoc import rnn

EPOCHS = grow("time", (13, 401, 4010), recordings=9, units=43)
STREAMS = grow("time", (37, 701, 7010), units=13)


def network(units):
    return rnn.init(KEY, 3, units)


def torch_network(params):
    import torch

    net = torch.nn.RNN(*params.input.shape, device=to_torch(0).device)
    weights = [net.weight_hh_l0, net.weight_ih_l0, net.bias_ih_l0]
    with torch.no_grad():
        net.bias_hh_l0.zero_().requires_grad_(False)
        for weight, ours in zip(weights, jax.tree.leaves(params), strict=True):
            weight.copy_(to_torch(ours.T))
    return net, weights


def run_torch(params, u, state=None):
    import torch

    (net, _), u = torch_network(params), to_torch(u.swapaxes(0, 1).copy())
    state = None if state is None else to_torch(state[None])
    return torch.no_grad()(lambda: net(u, state)[0].swapaxes(0, 1))


def run_numpy(params, u, y=None):
    v = u.swapaxes(0, 1) @ params.input + params.bias
    y = np.zeros_like(v[0]) if y is None else y
    for row in v:
        row += y @ params.recurrent
        y = np.tanh(row, row)
    return v.swapaxes(0, 1)


RUN = numpy(run_numpy) | {"torch.nn.RNN": run_torch}


def run_case(function, time, recordings, units):
    flops = 2 * time * recordings * units * (units + 3)
    return Case(function, (network(units), noise(recordings, time, 3)), RUN, wrt=0, flops=flops)


def bptt(time, recordings, units):
    arguments = network(units), *signals(3, 2, recordings, time)
    flops = 6 * time * recordings * units * (units + 2)
    return Case(rnn.bptt, arguments, {"torch.nn.RNN": rnn_torch}, flops=flops)


case("rnn.apply", **EPOCHS)(partial(run_case, rnn.apply))
case("rnn.states", **EPOCHS)(partial(run_case, rnn.states))
case("rnn.bptt", **EPOCHS)(bptt)
for edge, usual in {
    "one long recording": {"time": 10007, "recordings": 1, "units": 19},
    "many short recordings": {"time": 11, "recordings": 3001, "units": 43},
}.items():
    case(f"rnn.apply, {edge}", usual=usual)(partial(run_case, rnn.apply))
    case(f"rnn.bptt, {edge}", usual=usual)(bptt)


@case("rnn.stream", **grow("time", (7, 251, 2510), units=43))
def stream(time, units):
    def ours(params, u, state):
        return rnn.stream(params, state, u)

    arguments = network(units), noise(1, time, 3), noise(1, units)
    return Case(ours, arguments, RUN, lambda a, b: close(1e-3)(a[1], b), wrt=0)


def advance(params, y, u_t):
    return np.tanh(y @ params.recurrent + u_t @ params.input + params.bias)


def online_state_numpy(params):
    units = len(params.bias)
    sensitivities = np.zeros((units + 5, units, units), np.float32)
    np.fill_diagonal(sensitivities[-1], 1)
    return np.zeros_like(params.bias), sensitivities


def online_gradient_numpy(params, state, u_t, target):
    before, p = state
    y, units = advance(params, before, u_t), len(before)
    p = (p.reshape(-1, units) @ params.recurrent).reshape(len(p), -1)
    p[:-1, :: units + 1] += np.concatenate([before, u_t, [1]], dtype=p.dtype)[:, None]
    p = p.reshape(-1, units, units) * (1 - y * y)
    errors = target - y[: len(target)]
    rows = p[..., : len(target)] @ -errors
    return (y, p), (errors, (rows[:units], rows[units:-2], rows[-2]))


def online_step_numpy(carry, sample):
    """It updates the network in place."""
    params, state = carry
    state, (errors, grads) = online_gradient_numpy(params, state, *sample)
    for weights, grad in zip((params.recurrent, params.input, params.bias), grads, strict=True):
        weights -= RATE * grad
    return (params, state), errors


@case("rnn.train_online", **STREAMS)
def train_online(time, units):
    params, learn = network(units), partial(rnn.train_online, learning_rate=RATE)
    peers = numpy(partial(learn_each_sample, online_step_numpy, online_state_numpy))
    return Case(learn, (params, *signals(3, 2, time)), peers, same_change(params))


@case("rnn.rtrl", **STREAMS)
def rtrl(time, units):
    def add_up(params, u, targets):
        state, loss, total = online_state_numpy(params), 0, (0, 0, 0)
        for sample in zip(u, targets, strict=True):
            state, (errors, grads) = online_gradient_numpy(params, state, *sample)
            loss, total = loss + errors @ errors / 2, list(map(np.add, total, grads))
        return loss, total

    return Case(rnn.rtrl, (network(units), *signals(3, 2, time)), numpy(add_up))


@case("rnn.train_epochs", **grow("time", (62, 1240, 12400), recordings=3, units=19, epoch=31))
def train_epochs(time, recordings, units, epoch):
    def truncated_torch(params, u, targets):
        import torch

        u, targets = (to_torch(a.swapaxes(0, 1).copy()).split(epoch) for a in (u, targets))

        def call():
            (net, weights), state = torch_network(params), None
            optimizer = torch.optim.Adam(weights, RATE, fused=True)
            for x, d in zip(u, targets, strict=True):
                y, state = net(x, state)
                optimizer.zero_grad()
                ((y[..., :2] - d).square().sum() / 2).backward()
                optimizer.step()
                state = state.detach()
            return [a.t() for a in weights]

        return call

    params = network(units)
    learn = partial(rnn.train_epochs, optimizer=optax.adam(RATE), epoch=epoch)
    arguments, peers = (params, *signals(3, 2, recordings, time)), {"torch": truncated_torch}
    return Case(learn, arguments, peers, same_change(params))


@case("rnn.local_gradients", **EPOCHS)
def local_gradients(time, recordings, units):
    def by_loops(params, u, targets):
        y = run_numpy(params, u).swapaxes(0, 1)
        delta, later = np.zeros_like(y), 0
        delta[..., :2] = targets.swapaxes(0, 1) - y[..., :2]
        for row, slope in zip(delta[::-1], 1 - y[::-1] ** 2, strict=True):
            row[:] = slope * (row + later)
            later = row @ params.recurrent.T
        return delta.swapaxes(0, 1)

    arguments = network(units), *signals(3, 2, recordings, time)
    return Case(rnn.local_gradients, arguments, numpy(by_loops))
