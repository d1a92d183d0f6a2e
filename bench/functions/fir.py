"""FIR networks."""

from functools import partial

import jax.numpy as jnp
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import signal, special

from bench.functions._cases import Case, case, numpy
from bench.functions._networks import (
    KEY,
    RATE,
    apply_case,
    apply_torch,
    backprop_case,
    close_with_gaps,
    filter_cases,
    grow,
    same_change,
    signals,
)
from bench.harness import close
from bench.jobs.filters import nlms, nlms_padasip, recognition_torch
from bench.jobs.temporal import noise, online_numpy
from jaxassoc import fir, sequence_cross_entropy

TAPS = 21, 5, 3
SERIES = grow("time", (53, 3001, 30010), lags=13)
WINDOWS = grow("windows", (3, 301, 3010), units=19)


def sizes(units):
    return 3, units, 7, 2


def network(units):
    return fir.init(KEY, sizes(units), TAPS)


filter_cases(fir, network, {"learning_rate": RATE}, numpy(partial(online_numpy, rate=RATE)))

EDGES = {
    "one tap": {"sizes": (7, 61, 3), "taps": 1, "recordings": 5, "time": 1201},
    "a thousand taps": {"sizes": (1, 1), "taps": 1001, "recordings": 1, "time": 48001},
    "one long recording": {"sizes": (1, 11, 1), "taps": (23, 7), "recordings": 1, "time": 300007},
    "many short recordings": {"sizes": (2, 11, 1), "taps": 5, "recordings": 9001, "time": 19},
}


def apply_edge(sizes, taps, recordings, time):
    def convolve(layers, x):
        return signal.oaconvolve(x[0, :, 0], layers[0].weights.ravel())[None, :time, None]

    peers = {"SciPy": numpy(convolve)["NumPy"]} if sizes == (1, 1) else {}
    return apply_case(fir.apply, fir.init(KEY, sizes, taps), recordings, time, **peers)


def backprop_edge(sizes, taps, recordings, time):
    return backprop_case(fir.temporal_backprop, fir.init(KEY, sizes, taps), recordings, time)


for edge, usual in EDGES.items():
    case(f"fir.apply, {edge}", usual=usual)(apply_edge)
    case(f"fir.temporal_backprop, {edge}", usual=usual)(backprop_edge)


@case("fir.temporal_backprop, targets with gaps", usual={"recordings": 5, "time": 1201})
def gaps(recordings, time):
    return backprop_case(fir.temporal_backprop, network(19), recordings, time, gaps=True)


@case("fir.train_online, one filter", usual={"taps": 33, "time": 10007})
def one_filter(taps, time):
    def least_mean_squares(layers, x, targets):
        w, b = layers[0].weights[::-1].ravel().copy(), 0.0
        rows = sliding_window_view(np.pad(x[:, 0], (taps - 1, 0)), taps)
        for row, target in zip(rows, targets[:, 0], strict=True):
            change = RATE * (target - row @ w - b)
            w += change * row
            b += change
        return w[::-1, None, None], np.array([b])

    layers, learn = fir.init(KEY, (1, 1), taps), partial(fir.train_online, learning_rate=RATE)
    arguments = layers, *signals(1, 1, time)
    return Case(learn, arguments, numpy(least_mean_squares), same_change(layers))


@case("fir.predict", **SERIES)
def predict(time, lags):
    def static(layers, x):
        rows = windows_numpy(x[0, :-1], lags).reshape(time - lags, -1)
        hidden = np.tanh(rows @ layers[0].weights.reshape(2 * lags, -1) + layers[0].bias)
        return hidden[None] @ layers[1].weights[0] + layers[1].bias

    def agree(ours, theirs):
        return close_with_gaps(ours[:, lags:], theirs[:, lags - time :])

    peers = numpy(static) | {"torch conv1d": lambda layers, x: apply_torch(layers, x[:, :-1])}
    arguments = fir.predictor(KEY, 2, lags, (19,)), noise(1, time, 2)
    return Case(fir.predict, arguments, peers, agree, wrt=0)


def windows_numpy(x, length):
    return sliding_window_view(x, length, 0).swapaxes(1, 2)[:, ::-1].copy()


def unfolded_numpy(net, windows, targets=None):
    """With the copies first, each layer is one batch of products."""
    all_sources = net.sources

    def call():
        y, kept = windows.swapaxes(0, 1), []
        for layer, sources in zip(net.copies, all_sources, strict=True):
            y = np.tanh(y) if kept else y
            rows = y[sources].swapaxes(1, 2).reshape(len(sources), len(windows), -1)
            weights = layer.weights.reshape(len(sources), rows.shape[2], -1)
            kept.append((layer, y, rows, weights))
            y = rows @ weights + layer.bias[:, None]
        if targets is None:
            return y[0]
        delta, grads = y - targets, []
        for layer, below, rows, weights in reversed(kept):
            grads.append(((rows.mT @ delta).reshape(layer.weights.shape), delta.sum(1)))
            if len(grads) < len(kept):  # each copy below feeds one tap
                sent = (delta @ weights.mT).reshape(*rows.shape[:2], -1, below.shape[2])
                delta = sent.swapaxes(1, 2).reshape(below.shape) * (1 - below**2)
        return np.square(y - targets).sum() / 2, grads[::-1]

    return call


@case("fir.apply_unfolded", **WINDOWS)
def apply_unfolded(windows, units):
    net = fir.unfold(network(units), "backward")
    arguments, flops = (net, noise(windows, 27, 3)), 2 * windows * net.num_weights
    return Case(fir.apply_unfolded, arguments, {"NumPy": unfolded_numpy}, wrt=0, flops=flops)


@case("fir.backprop_unfolded", **WINDOWS)
def backprop_unfolded(windows, units):
    arguments = fir.unfold(network(units), "backward"), noise(windows, 27, 3), noise(windows, 2)
    return Case(fir.backprop_unfolded, arguments, {"NumPy": unfolded_numpy})


def decay(xp, rates, lags):
    """Impulse responses of shape (lags, inputs, outputs)."""
    return xp.exp(-lags[:, None, None] * rates[None])


def waves(xp, times):
    return xp.sin(times[:, None] * xp.arange(1, 4, dtype=times.dtype)[None])


@case("fir.continuous_neuron", **grow("times", (7, 501, 5010)))
def continuous_neuron(times):
    def ours(rates, times):
        return fir.continuous_neuron(partial(decay, jnp, rates), partial(waves, jnp), times, 3.0)

    points, weights = (a.astype(np.float32) for a in np.polynomial.legendre.leggauss(128))

    def quadrature(rates, times):
        half = np.minimum(times, 3)[:, None] / 2
        lags = half * (points + 1)
        x = waves(np, (times[:, None] - lags).ravel()) * (half * weights).reshape(-1, 1)
        h = decay(np, rates, lags.ravel()).reshape(len(times), -1, 2)
        return special.expit((x.reshape(len(times), 1, -1) @ h)[:, 0])

    return Case(ours, (abs(noise(3, 2)), jnp.linspace(0, 10, times)), numpy(quadrature), wrt=0)


@case("fir.temporal_backprop, dilated, with classes", **grow("time", (41, 411, 4110), units=23))
def dilated(time, units):
    layers = fir.init(KEY, (7, units, units, 5), 3, dilations=(1, 4, 11), activation="relu")
    rule = partial(fir.temporal_backprop, loss=sequence_cross_entropy)
    arguments = layers, noise(13, time, 7), jnp.arange(13) % 5
    return Case(rule, arguments, {"torch conv1d": recognition_torch}, close(1e-2))


@case("fir.train_online, normalised", **grow("time", (101, 10007, 100070), taps=61))
def normalised(time, taps):
    def ours(x, d):
        return nlms(x, d, taps, 0.5)

    peers = {"padasip": lambda x, d: nlms_padasip(x, d, taps, 0.5)}
    return Case(ours, tuple(noise(2, time)), peers)
