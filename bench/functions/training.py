"""The training loop, and checking a gradient."""

from functools import partial

import jax
import numpy as np
import optax

import jaxassoc
from bench.functions._cases import Case, case
from bench.functions._networks import (
    KEY,
    RATE,
    backprop_torch,
    channels_first,
    grow,
    signals,
    torch_layers,
)
from jaxassoc import fir

NOISE = 0.05


def network():
    return fir.init(KEY, (2, 11, 1), (13, 3))


def add_noise(key, x, targets):
    return x + NOISE * jax.random.normal(key, x.shape, x.dtype), targets


def train(steps, recordings, time, batch_size=None, noisy=False):
    def loop_torch(layers, x, targets, _):
        import torch

        x, targets = channels_first(x), channels_first(targets)

        def call():
            (parameters, excitations), losses = torch_layers(layers), []
            optimizer = torch.optim.Adam(parameters, RATE, fused=True)
            for _ in range(steps):
                rows = torch.randint(recordings, (batch_size,)) if batch_size else slice(None)
                inputs = x[rows] + NOISE * torch.randn_like(x[rows]) if noisy else x[rows]
                loss = (excitations(inputs)[-1] - targets[rows]).square().sum() / 2
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses.append(loss.detach())
            return torch.stack(losses)

        return call

    def ours(layers, x, targets, key):
        options = {"key": key, "batch_size": batch_size, "augment": augment}
        return jaxassoc.train(fir.temporal_backprop, layers, x, targets, adam, steps, **options)

    def agree(ours, theirs):
        return np.isclose(ours.losses.mean(), theirs.mean(), 0.03 if batch_size or noisy else 1e-3)

    adam, augment = optax.adam(RATE), jax.jit(add_noise) if noisy else None
    arguments = network(), *signals(2, 1, recordings, time), KEY
    return Case(ours, arguments, {"torch": loop_torch}, agree)


case("train", **grow("steps", (7, 101, 1010), recordings=1, time=901))(train)
case("train, noise", usual={"steps": 300, "recordings": 1, "time": 901, "noisy": True})(train)
case("train, batches", usual={"steps": 300, "recordings": 211, "time": 67, "batch_size": 17})(train)


@case("check_grad", **grow("time", (19, 201, 2010)))
def check_grad(time):
    def compare_torch(layers, x, targets):
        autograd = backprop_torch(layers, x, targets)
        rule = partial(fir.temporal_backprop, *jax.device_put((layers, x, targets)))

        def call():
            ours, true = jax.tree.leaves(rule()), jax.tree.leaves(autograd())
            pairs = zip(
                map(np.asarray, ours), (a.detach().cpu().numpy() for a in true), strict=True
            )
            return max(abs(a - b).max() / abs(b).max() for a, b in pairs)

        return call

    def agree(ours, theirs):
        return ours.worst < 1e-4 and theirs < 1e-4

    check = partial(jaxassoc.check_grad, fir.temporal_backprop, fir.apply)
    return Case(check, (network(), *signals(2, 1, 1, time)), {"torch": compare_torch}, agree)
