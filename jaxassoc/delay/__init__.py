"""Multilayer networks with a learned real delay on each synapse.

A delayed synapse is a FIR filter with two taps in use, so the functions that run a network and
find its gradient are those of `fir`. The layers add the chain rule from taps to weights and delays.
"""

from jaxassoc.delay._layers import Layer, init, to_fir
from jaxassoc.delay._learning import clip, online_step, optimizer, train_online
from jaxassoc.fir import (
    apply,
    initial_state,
    local_gradients,
    online_gradient,
    online_state,
    receptive_field,
    step,
    stream,
    temporal_backprop,
)

__all__ = [
    "Layer",
    "apply",
    "clip",
    "init",
    "initial_state",
    "local_gradients",
    "online_gradient",
    "online_state",
    "online_step",
    "optimizer",
    "receptive_field",
    "step",
    "stream",
    "temporal_backprop",
    "to_fir",
    "train_online",
]
