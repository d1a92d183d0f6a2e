"""The networks for plants, with random weights, and a model that holds just one of them."""

from dataclasses import replace

import jax
import numpy as np

import jaxassoc
from jaxassoc import fir, series
from jaxassoc.series._families.kernel import KernelNet
from jaxassoc.series._families.sandwich import Curve, SandwichNet
from jaxassoc.series._families.state_space import Dynamics, StateSpaceNet
from tests.saved import FOLDER


def draws():
    rng = np.random.default_rng(0)
    return lambda *shape: 0.3 * rng.normal(size=shape).astype("f")


def sandwich(inputs=1, outputs=1):
    draw = draws()
    curve = Curve(3 * draw(2, 3), draw(3), draw(3, 2))
    first, last = (draw(4, inputs, 2), draw(2)), (draw(3, 2, outputs), draw(outputs))
    return SandwichNet(fir.Layer(*first), curve, fir.Layer(*last))


def state_space(outputs=1):
    draw, eye = draws(), np.eye(2, dtype="f")
    dynamics = Dynamics(draw(7, 2) - 0.5 * np.eye(7, 2, dtype="f"), draw(7, outputs), draw(3, 3))
    return StateSpaceNet(dynamics, draw(2, 2), eye, 0.01 * eye, np.full(outputs, 0.1, "f"))


def as_model(net):
    old = next(iter(jaxassoc.load(FOLDER / "v1-models.npz")["value"]["models"].values()))
    parts = jax.tree.map(lambda a: a[None], net), np.zeros(1, "f"), np.zeros(1, "i"), np.int32(2)
    like = old.committee.candidates[0]
    frame = type(like.frame)(*np.float32([[0], [1], [-99], [99]]))
    one = (type(like)(parts[0], frame, *parts[1:]),)
    committee = replace(old.committee, candidates=one, weights=old.committee.weights[:, :1] * 0 + 1)
    return replace(old, committee=committee, names=("one",), lags=2)


def plants():
    return sandwich(), state_space(), series.Linearization(*np.arange(4.0).reshape(4, 1, 1))


def use_plants(value):
    y, u = np.sin(np.arange(6.0)), np.cos(np.arange(9.0))
    return [series.forecast(as_model(net), y, 3, u).value for net in value[:2]], value[2]


def kernel():
    draw = draws()
    return KernelNet(1 + draw(2), 1 + draw(1), draw(5, 3), draw(5, 1))


def use_kernel(net):
    return series.forecast(as_model(net), np.sin(np.arange(6.0)), 3, np.cos(np.arange(9.0))).value


KINDS = {"plants": (plants, use_plants), "kernel": (kernel, use_kernel)}
