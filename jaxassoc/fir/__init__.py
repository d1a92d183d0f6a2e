"""FIR networks: multilayer perceptrons in which every synapse is a causal filter."""

from jaxassoc.fir._layers import Layer, init, receptive_field
from jaxassoc.fir._network import apply, initial_state, step, stream, temporal_backprop

__all__ = [
    "Layer",
    "apply",
    "init",
    "initial_state",
    "receptive_field",
    "step",
    "stream",
    "temporal_backprop",
]
