"""Fitting recordings, and running fitted models. The data are NumPy's, as users hold them."""

from functools import cache
from statistics import NormalDist

import jax
import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from bench.forecasting.peers import fit_peer, reservoirpy
from bench.forecasting.systems import three_outputs
from bench.functions._cases import Case, case, numpy
from jaxassoc import series
from jaxassoc.series._data.scaling import from_roots, to_roots

KEY = jax.random.key(0)
ROWS = {"small": {"rows": 23}, "usual": {"rows": 303}, "large": {"rows": 3030}}
PAST = 61


@cache
def plant():
    """Two inputs, three outputs, and gaps."""
    return three_outputs(np.random.default_rng(1))


@cache
def fitted(family=("arx", "polynomial", "narx", "recurrent")):
    return series.fit(KEY, plant().y, plant().u, family=family, progress=False)


def recording(rows):
    return (np.resize(x, (rows, x.shape[1])) for x in (plant().y, plant().u))


def agree(ours, theirs):
    pairs = zip(jax.tree.leaves(ours), jax.tree.leaves(theirs), strict=True)
    return all(
        np.array_equal(np.isnan(a), np.isnan(b))
        and np.nansum((a - b) ** 2) <= 1e-6 * np.nansum(b**2) + 1e-12
        for a, b in pairs
    )


def on_scale(convert, bend, x):
    return convert(np, bend, x) if bend.any() else x


class Loop:
    """A model in NumPy: a loop over time, with the members, and any starts, in one product.

    It serves levels and not differences, which is how this plant is modelled. It does not look for
    outliers or an offset, and the plant's data have none.
    """

    def __init__(self, model):
        self.model, self.committee = model, model.committee
        assert not any(c.frame.carry.any() for c in self.committee.candidates)

    def scaled(self, y, u):
        pairs = (y, self.model.output_scaling), (u, self.model.input_scaling)
        return [((x - offset) / scale).astype(np.float32) for x, (offset, scale) in pairs]

    def unscaled(self, z):
        return self.model.output_scaling.offset + self.model.output_scaling.scale * z

    @staticmethod
    def predict(net, x, v):
        """States are (members, starts, size), and v is (starts, taps)."""
        if hasattr(net, "gain"):
            n, e = x.shape[-1], x @ net.recurrent + v @ net.input + net.bias[:, None]
            x = x + net.leak * (e[..., :n] + np.logaddexp(0, 2 * e[..., n:]) / 2 @ net.mix - x)
            return x, x @ net.readout[:, :n] + v @ net.readout[:, n:-1] + net.readout[:, -1:]
        e = x @ net.feedback + v @ net.input + net.bias[:, None]
        if hasattr(net, "readout"):
            n = net.readout.shape[1]
            return x, e[..., n:] + np.tanh(e[..., :n]) @ net.readout
        if net.terms.size:
            r = np.hstack([np.ones((len(v), 1), v.dtype), x[0], v[:, ::-1]])
            i, j, k = net.terms[0].T
            e = e + (r[:, i] * r[:, j] * r[:, k]) @ net.products
        return x, e

    def advance(self, state, y, u):
        members, line, lead, age = state
        line = np.concatenate([np.where(np.isnan(u), line[:, 0], u)[:, None], line[:, :-1]], 1)
        known, table = ~np.isnan(y), self.committee.weights
        weights = table[np.minimum(lead, len(table) - 1), :, np.arange(y.shape[-1])]
        after, total, mixed = [], 0, 0
        for k, (c, x) in enumerate(zip(self.committee.candidates, members, strict=True)):
            x, free = self.predict(c.nets, x, line.reshape(len(line), -1)[:, c.input_taps])
            held = np.minimum(np.maximum(free, c.frame.low), c.frame.high)
            seen, n = np.where(known, on_scale(to_roots, c.bend, y), held), len(held)
            if hasattr(c.nets, "gain"):
                limits = np.float32(c.nets.limits)
                after.append(np.clip(x + (seen - held) @ c.nets.gain, -limits, limits))
            else:
                after.append(np.concatenate([seen, x], -1)[..., : x.shape[-1]])
            muted = ((age < c.lags) & (lead < 2 * c.lags)) | (2 * (held != free).sum(0) >= n)
            weight, held = weights[..., k] * np.where(muted, 1e-9, 1), np.sort(held, 0)
            median = on_scale(from_roots, c.bend, (held[(n - 1) // 2] + held[n // 2]) / 2)
            total, mixed = total + weight, mixed + weight * median
        age = np.where(known, np.where(age > 0, age + lead, 0) + 1, age)
        return (after, line, np.where(known, 0, lead + 1), age), mixed / total

    def run(self, state, y, u):
        """The state before each row and after the last, and the predictions."""
        states, predictions = [state], np.empty(y.shape)
        for t in range(len(y)):
            state, predictions[t] = self.advance(state, y[t : t + 1], u[t : t + 1])
            states.append(state)
        return states, predictions


def as_loop_state(state):
    state = jax.tree.map(np.asarray, state)
    return [x[:, None] for x, _ in state.members], *(a[None] for a in state[1:4])


def looped(function):
    """The peers of a case, from a function of the loop, its state at rest, and the data."""

    def prepare(model, *data):
        loop, rest = Loop(model), as_loop_state(series.initial_state(model))
        return lambda: function(loop, rest, *data)

    return {"NumPy": prepare}


@case("series.forecast", small={"steps": 7}, usual={"steps": 301}, large={"steps": 3010})
def forecast(steps):
    y, u = recording(PAST + steps)
    y = np.nan_to_num(y[:PAST])
    level = 2 * NormalDist().cdf(1.5) - 1  # one that the table holds, in its column 6

    def theirs(loop, rest, y, u):
        y = np.r_[y, np.full((steps, y.shape[1]), np.nan)]
        z = loop.run(rest, *loop.scaled(y, u))[1][-steps:]
        widths, growth, bend = loop.model.intervals[:3]
        leads = np.arange(1, steps + 1)
        half = widths[np.minimum(leads, len(widths)) - 1, 6]
        half = half * np.maximum(leads / len(widths), 1)[:, None] ** growth
        centre = on_scale(to_roots, bend, z)
        ends = (on_scale(from_roots, bend, end) for end in (centre - half, centre + half))
        return [loop.unscaled(end) for end in (z, *ends)]

    def ours(model, y, u):
        return series.forecast(model, y, steps, u, level=level)

    def same(ours, theirs):  # ours widens the interval where the model knows less
        return agree(ours[0], theirs[0])

    return Case(ours, (fitted(), y, u), looped(theirs), same, wrt=2)


def predict_case(rows, horizon):
    def theirs(loop, rest, y, u):
        y, u = loop.scaled(y, u)
        states, z = loop.run(rest, y, u)
        if horizon > 1:  # all the starts at once
            members, *others = zip(*states[: rows - horizon + 1], strict=True)
            state = [np.hstack(x) for x in zip(*members, strict=True)], *map(np.vstack, others)
            for ahead in sliding_window_view(u, horizon, 0).transpose(2, 0, 1):
                state, z[horizon - 1 :] = loop.advance(state, np.float32([np.nan] * 3), ahead)
        z[: loop.model.lags + horizon - 1] = np.nan
        return loop.unscaled(z)

    def ours(model, y, u):
        return series.predict(model, y, u, horizon=horizon)

    y, u = recording(rows)
    y[0] = np.nan_to_num(y[0])
    return Case(ours, (fitted(), y, u), looped(theirs), agree, wrt=2 if horizon == 1 else None)


@case("series.predict", **ROWS)
def predict(rows):
    return predict_case(rows, 1)


@case("series.predict, 5 ahead", usual=ROWS["usual"])
def predict_ahead(rows):
    return predict_case(rows, 5)


@case("series.predict, ARX with no gaps", **ROWS)
def predict_linear(rows):
    """The one case in which NumPy needs no loop."""

    def prepare(model, y, u):
        loop, (c,), lags = Loop(model), model.committee.candidates, model.lags

        def theirs():
            z, v = (
                sliding_window_view(x, lags + 1, 0)[..., ::-1].swapaxes(1, 2)
                for x in loop.scaled(y, u)
            )
            past, v = z[:, 1:].reshape(len(z), -1), v.reshape(len(v), -1)
            z = past @ c.nets.feedback[0] + v @ c.nets.input[0] + c.nets.bias[0]
            return np.r_[np.full((lags, y.shape[1]), np.nan), loop.unscaled(z)]

        return theirs

    y, u = (pd.DataFrame(x).ffill().bfill().to_numpy() for x in recording(rows))
    return Case(series.predict, (fitted(series.ARX(lags=5)), y, u), {"NumPy": prepare}, agree, 2)


@case("series.initial_state", **ROWS)
def initial_state(rows):
    """It runs the loop of `predict`, whose gradient is timed."""

    def theirs(loop, rest, y, u):
        return loop.run(rest, *loop.scaled(y, u))[0][-1]

    def same(ours, theirs):
        return agree(as_loop_state(ours), theirs)

    return Case(series.initial_state, (fitted(), *recording(rows)), looped(theirs), same)


@case("series.step", usual={"outputs": 3})
def step(outputs):
    def prepare(model, state, y_t, u_t):
        loop, state = Loop(model), as_loop_state(state)

        def theirs():
            after, z = loop.advance(state, *loop.scaled(y_t[None], u_t[None]))
            return after, loop.unscaled(z[0])

        return theirs

    def same(ours, theirs):
        return agree((as_loop_state(ours[0]), ours[1]), theirs)

    y, u = recording(PAST + 1)
    state = series.initial_state(fitted(), y[:-1], u[:-1])
    return Case(series.step, (fitted(), state, y[-1], u[-1]), {"NumPy": prepare}, same, wrt=3)


@case("series.scores", small={"rows": 23}, usual={"rows": 7001}, large={"rows": 70010})
def scores(rows):
    def theirs(y, guess):
        error = y - guess
        mse = np.nanmean(error**2, 0)
        nmse = mse / np.nanvar(np.where(np.isnan(error), np.nan, y), 0)
        return np.sqrt(mse), np.nanmean(np.abs(error), 0), nmse, 100 * (1 - np.sqrt(nmse))

    y, _ = recording(rows)
    return Case(series.scores, (y, np.roll(y, 1, 0)), numpy(theirs), agree, wrt=1)


@case("series.fit", usual={"rows": 1500})
def fit(rows):
    """Beside the peer that models this plant best, with its search. Ours must be as accurate."""
    data = plant()._replace(y=plant().y[:rows], u=plant().u[:rows])
    (test,) = data.tests

    def error(predict):
        return test.score([run.y[-run.steps :] - predict(run) for run in test.runs[::8]])

    def as_good(model, peer):
        def ours(run):
            return series.forecast(model, run.y[: -run.steps], run.steps, run.u).value

        return error(ours) <= error(peer.item())

    def ours(y, u):
        return series.fit(KEY, y, u, progress=False)

    peers = {"reservoirpy": lambda y, u: lambda: fit_peer(reservoirpy, data)}
    return Case(ours, (data.y, data.u), peers, as_good, traceable=False)
