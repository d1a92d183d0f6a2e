"""Fully recurrent networks, with backpropagation through time and real-time recurrent learning."""

from jaxassoc.rnn._bptt import bptt
from jaxassoc.rnn._network import Network, apply, init, initial_state, states, step, stream

__all__ = ["Network", "apply", "bptt", "init", "initial_state", "states", "step", "stream"]
