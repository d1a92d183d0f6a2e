"""Associative memories and temporal neural networks in JAX."""

from jaxassoc import analysis, bits, delay, fir, linear, memory, modern, plot, rnn, series, theory
from jaxassoc._files import load, save
from jaxassoc._temporal.check_grad import GradCheck, check_grad, squared_error
from jaxassoc._temporal.train import Trained, train

__all__ = [
    "GradCheck",
    "Trained",
    "analysis",
    "bits",
    "check_grad",
    "delay",
    "fir",
    "linear",
    "load",
    "memory",
    "modern",
    "plot",
    "rnn",
    "save",
    "series",
    "squared_error",
    "theory",
    "train",
]
