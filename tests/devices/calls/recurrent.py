from jaxassoc import rnn
from tests.devices.calls.common import ADAM, network_calls, signal


def rnn_net(key, x):
    return rnn.init(key, 2, 3, outputs=2, leak=0.5, learn_initial=True, dtype=x.dtype)


CALLS = {
    **network_calls(rnn, rnn_net, "bptt", (0.01,)),
    "rnn.rtrl": lambda key, x: rnn.rtrl(rnn_net(key, x), signal(x), signal(x)),
    "rnn.states": lambda key, x: rnn.states(rnn_net(key, x), signal(x)),
    "rnn.train_epochs": lambda key, x: rnn.train_epochs(
        rnn_net(key, x), signal(x), signal(x), ADAM, 9
    ),
}

EXEMPT = {}
