"""Fully recurrent networks, with backpropagation through time and real-time recurrent learning."""

from jaxassoc._temporal.online import Online
from jaxassoc.rnn._bptt import bptt, local_gradients, train_epochs
from jaxassoc.rnn._network import Network, init, initial_state
from jaxassoc.rnn._rtrl import (
    OnlineState,
    online_gradient,
    online_state,
    online_step,
    rtrl,
    train_online,
)
from jaxassoc.rnn._running import apply, states, step, stream

__all__ = [
    "Network",
    "Online",
    "OnlineState",
    "apply",
    "bptt",
    "init",
    "initial_state",
    "local_gradients",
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
