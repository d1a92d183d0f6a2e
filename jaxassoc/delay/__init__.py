"""Multilayer networks with a learned real delay on each synapse. `fir`'s functions run them."""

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
