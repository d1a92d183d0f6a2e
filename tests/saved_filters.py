"""A dilated filter with no bias, in the middle of a stream of normalised steps."""

from jaxassoc import fir
from tests.saved import KEY, SIGNAL


def dilated():
    layers = fir.init(KEY, (2, 3, 2), 2, dilations=(1, 3), bias=(True, False))
    return fir.train_online(layers, SIGNAL, SIGNAL, 0.1, normalized=True)


def use_dilated(saved):
    return fir.train_online(saved.layers, SIGNAL, SIGNAL, 0.1, normalized=True, state=saved.state)[
        :3
    ]


KINDS = {"dilated": (dilated, use_dilated)}
