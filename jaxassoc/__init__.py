"""Associative memories and temporal neural networks in JAX."""

from jaxassoc import analysis, bits, delay, fir, linear, memory, modern, plot, rnn, series, theory
from jaxassoc._files import load, save
from jaxassoc._temporal.arguments import pad
from jaxassoc._temporal.check_grad import GradCheck, check_grad
from jaxassoc._temporal.loop import Trained, Validated
from jaxassoc._temporal.losses import cross_entropy, sequence_cross_entropy, squared_error
from jaxassoc._temporal.train import train

__all__ = [
    "GradCheck",
    "Trained",
    "Validated",
    "analysis",
    "bits",
    "check_grad",
    "cross_entropy",
    "delay",
    "fir",
    "linear",
    "load",
    "memory",
    "modern",
    "pad",
    "plot",
    "rnn",
    "save",
    "sequence_cross_entropy",
    "series",
    "squared_error",
    "theory",
    "train",
]
