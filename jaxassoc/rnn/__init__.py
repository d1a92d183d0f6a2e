"""Fully recurrent networks, with backpropagation through time and real-time recurrent learning."""

from jaxassoc.rnn._bptt import bptt, train_epochs
from jaxassoc.rnn._network import Network, apply, init, initial_state, states, step, stream
from jaxassoc.rnn._rtrl import (
    Online,
    OnlineState,
    online_gradient,
    online_state,
    online_step,
    rtrl,
    train_online,
)

__all__ = [
    "Network",
    "Online",
    "OnlineState",
    "apply",
    "bptt",
    "init",
    "initial_state",
    "online_gradient",
    "online_state",
    "online_step",
    "rtrl",
    "states",
    "step",
    "stream",
    "train_epochs",
    "train_online",
]
