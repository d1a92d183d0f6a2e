"""The baselines of the temporal networks, and the cases that `fir` and `delay` have in common."""

from functools import partial

import jax
import numpy as np

from bench.functions._cases import SIZES, Case, case, numpy
from bench.harness import close, to_torch
from bench.jobs.temporal import noise

KEY = jax.random.key(0)
RNG = np.random.default_rng(0)
RATE = 1e-3


def grow(name, values, **fixed):
    """The three sizes, which differ in one argument."""
    return {size: fixed | {name: value} for size, value in zip(SIZES, values, strict=True)}


SIGNALS = grow("time", (37, 1201, 12010), recordings=5, units=19)
WIDTHS = grow("units", (3, 19, 190))
STREAMS = grow("time", (37, 701, 7010), units=19)


def signals(inputs, outputs, *leading):
    """Inputs, and targets that are not the same noise."""
    both = noise(*leading, inputs + outputs)
    return both[..., :inputs], both[..., inputs:] / 2


def filled(state):
    """A state as it is in the middle of a stream."""
    return jax.tree.map(lambda a: noise(*a.shape) / 4, state)


def normal(fan_in, *shape):
    return RNG.standard_normal(shape, np.float32) * fan_in**-0.5


def same_spread(ours, theirs):
    """Whether random leaves have the same shapes and, within sampling error, the same size."""
    return all(
        a.shape == b.shape
        and abs(np.linalg.norm(a) - np.linalg.norm(b)) <= 6 * np.linalg.norm(b) / a.size**0.5
        for a, b in zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True)
    )


def close_with_gaps(ours, theirs):
    pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True)
    return all(np.allclose(a, b, atol=1e-3, equal_nan=True) for a, b in pairs)


def has_delays(layer):
    return hasattr(layer, "delays")


def torch_layers(layers):
    """The parameters as tensors, and the function from a signal to each layer's excitation.

    Signals are (recordings, channels, time). With `lines`, they begin with the delay lines.
    """
    import torch
    from torch.nn.functional import conv1d, pad

    def tensors(layer):
        weights = [layer.weights, layer.delays] if has_delays(layer) else [layer.weights[::-1]]
        return [to_torch(a.T.copy()).requires_grad_() for a in (*weights, layer.bias)]

    def kernel(layer, weights, delays=None):
        if delays is None:
            return weights
        lags = torch.arange(layer.shape[0] - 1, -1, -1, device=delays.device)
        return weights[..., None] * (1 - (lags - delays[..., None]).abs()).relu()

    def excitations(x, lines=None):
        v = []
        for k, (layer, (*weights, bias)) in enumerate(zip(layers, parameters, strict=True)):
            x = v[-1].tanh() if v else x
            x = torch.cat([lines[k], x], 2) if lines else pad(x, (layer.shape[0] - 1, 0))
            v.append(conv1d(x, kernel(layer, *weights), bias))
        return v

    parameters = [tensors(layer) for layer in layers]
    return [a for layer in parameters for a in layer], excitations


def from_torch(tensors):
    """Parameters or gradients in our layout."""
    return [a.t() if a.ndim < 3 else a.flip(2).permute(2, 1, 0) for a in tensors]


def channels_first(x):
    return to_torch(x.swapaxes(-1, -2).copy())


def apply_torch(layers, x, lines=None):
    import torch

    (_, excitations), x = torch_layers(layers), channels_first(x)
    return torch.no_grad()(lambda: excitations(x, lines)[-1].mT)


def stream_torch(layers, state, x):
    return apply_torch(layers, x, [channels_first(line[:, ::-1]) for line in state])


def backprop_torch(layers, x, targets, local=False):
    import torch

    (parameters, excitations), gaps = torch_layers(layers), np.isnan(targets).any()
    x, targets = channels_first(x), channels_first(targets)

    def call():
        v = excitations(x)
        errors = targets - v[-1]
        loss = (errors.nan_to_num() if gaps else errors).square().sum() / 2
        if local:
            return [delta.mT for delta in torch.autograd.grad(-loss, v)]
        return loss, from_torch(torch.autograd.grad(loss, parameters))

    return call


def neighbours(layer, window):
    """For each delayed synapse, the rows of a window on both sides of it, and its fraction."""
    whole = layer.delays.astype(int)
    columns = np.arange(len(whole))[:, None]
    return window[whole, columns], window[whole + 1, columns], layer.delays % 1


def excitation(layer, window):
    if not has_delays(layer):
        return window.ravel() @ layer.weights.reshape(window.size, -1) + layer.bias
    near, far, fraction = neighbours(layer, window)
    return (layer.weights * (near + fraction * (far - near))).sum(0) + layer.bias


def layer_gradient(layer, window, delta):
    if not has_delays(layer):
        return [window[..., None] * -delta, -delta]
    near, far, fraction = neighbours(layer, window)
    slope = far - near
    return [(near + fraction * slope) * -delta, layer.weights * slope * -delta, -delta]


def sent_back(layer, deltas):
    """What a layer's δ, oldest first, send to the layer below."""
    if not has_delays(layer):
        return np.einsum("lio,lo->i", layer.weights, deltas)
    whole, columns = layer.delays.astype(int), np.arange(deltas.shape[1])
    near, far = deltas[whole, columns], deltas[whole + 1, columns]
    return (layer.weights * (near + layer.delays % 1 * (far - near))).sum(1)


def online_gradient_numpy(layers, state, y, target):
    seen, stores, grads = [], [], []
    for layer, (inputs, slopes, deltas) in zip(layers, state, strict=True):
        inputs = np.concatenate([y[None], inputs])
        y = excitation(layer, inputs[: layer.shape[0]])
        if layer is not layers[-1]:
            y = np.tanh(y)
            slopes = np.concatenate([1 - y[None] ** 2, slopes])
        seen.append((layer, inputs, slopes, deltas))
    back = errors = target - y
    for layer, inputs, slopes, deltas in reversed(seen):
        delta = slopes[-1] * back if stores else back
        grads.append(layer_gradient(layer, inputs[-layer.shape[0] :], delta))
        if layer is not layers[0]:
            deltas = np.concatenate([delta[None], deltas])
            back = sent_back(layer, deltas[::-1])
        stores.append((inputs[:-1], slopes[:-1], deltas[:-1]))
    return stores[::-1], (errors, grads[::-1])


def online_step_numpy(carry, sample):
    """It updates the layers in place."""
    layers, state = carry
    state, (errors, grads) = online_gradient_numpy(layers, state, *sample)
    for layer, (weights, *delays, bias) in zip(layers, grads, strict=True):
        layer.weights[:] -= RATE * weights
        layer.bias[:] -= RATE * bias
        if delays:
            (layer.delays - RATE * delays[0]).clip(0, layer.max_delay, layer.delays)
    return (layers, state), errors


def online_state_numpy(layers):
    state, wait = [], 0
    for layer in reversed(layers):
        taps, inputs, outputs = layer.shape
        kept = 0 if layer is layers[0] else taps - 1
        shapes = (wait + taps - 1, inputs), (wait, outputs), (kept, outputs)
        state.append([np.zeros(shape, np.float32) for shape in shapes])
        wait += taps - 1
    return state[::-1]


def learn_each_sample(step, empty_state, params, x, targets):
    carry = jax.tree.map(np.copy, params), empty_state(params)
    for sample in zip(x, targets, strict=True):
        carry, _ = step(carry, sample)
    return carry[0]


def same_change(start):
    """Agreement on what was learned from `start`, for a result that begins with the network."""

    def change(params):
        pairs = zip(jax.tree.leaves(params), jax.tree.leaves(start), strict=True)
        return [a - np.asarray(b) for a, b in pairs]

    return lambda ours, theirs: close(1e-2)(change(ours[0]), change(theirs))


def apply_case(function, layers, *leading, **peers):
    x = noise(*leading, layers[0].shape[1])
    return Case(function, (layers, x), {"torch conv1d": apply_torch} | peers, wrt=0)


def backprop_case(function, layers, *leading, gaps=False):
    x, targets = signals(layers[0].shape[1], layers[-1].shape[2], *leading)
    if gaps:
        targets = targets.at[RNG.random(targets.shape) < 0.3].set(np.nan)
    return Case(function, (layers, x, targets), {"torch conv1d": backprop_torch})


def filter_cases(module, network, rates, online_peers):
    """Register what both kinds of filter network do. `network(units)` has 3 inputs, 2 outputs."""

    def register(function, sizes):
        return case(f"{module.__name__.removeprefix('jaxassoc.')}.{function}", **sizes)

    @register("apply", SIGNALS)
    def apply(time, recordings, units):
        return apply_case(module.apply, network(units), recordings, time)

    @register("temporal_backprop", SIGNALS)
    def temporal_backprop(time, recordings, units):
        return backprop_case(module.temporal_backprop, network(units), recordings, time)

    @register("local_gradients", SIGNALS)
    def local_gradients(time, recordings, units):
        arguments = network(units), *signals(3, 2, recordings, time)
        peers = {"torch conv1d": partial(backprop_torch, local=True)}
        return Case(module.local_gradients, arguments, peers)

    @register("stream", grow("time", (7, 251, 2510), recordings=1, units=19))
    def stream(time, recordings, units):
        layers = network(units)
        state = filled(module.initial_state(layers, (recordings,)))
        arguments, peers = (layers, state, noise(recordings, time, 3)), {"torch": stream_torch}
        return Case(module.stream, arguments, peers, lambda a, b: close(1e-3)(a[1], b), wrt=0)

    @register("train_online", STREAMS)
    def train_online(time, units):
        layers, loop = network(units), partial(learn_each_sample, online_step_numpy)
        peers = online_peers or numpy(partial(loop, online_state_numpy))
        arguments = layers, *signals(3, 2, time)
        return Case(partial(module.train_online, **rates), arguments, peers, same_change(layers))
