"""FIR networks: multilayer perceptrons in which every synapse is a causal filter."""

from jaxassoc._temporal.online import Online
from jaxassoc.fir._continuous import continuous_neuron, from_impulse_response
from jaxassoc.fir._equations import Store
from jaxassoc.fir._layers import Layer, init, receptive_field
from jaxassoc.fir._network import apply, local_gradients, temporal_backprop
from jaxassoc.fir._online import online_gradient, online_state, online_step, train_online
from jaxassoc.fir._predictor import predict, prediction_pairs, predictor, windows
from jaxassoc.fir._stream import initial_state, step, stream
from jaxassoc.fir._unfold import (
    Unfolded,
    apply_unfolded,
    backprop_unfolded,
    fold,
    unfold,
    unfolded_size,
)

__all__ = [
    "Layer",
    "Online",
    "Store",
    "Unfolded",
    "apply",
    "apply_unfolded",
    "backprop_unfolded",
    "continuous_neuron",
    "fold",
    "from_impulse_response",
    "init",
    "initial_state",
    "local_gradients",
    "online_gradient",
    "online_state",
    "online_step",
    "predict",
    "prediction_pairs",
    "predictor",
    "receptive_field",
    "step",
    "stream",
    "temporal_backprop",
    "train_online",
    "unfold",
    "unfolded_size",
    "windows",
]
