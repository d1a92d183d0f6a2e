import jax.numpy as jnp
import numpy as np

from jaxassoc import rnn
from tests.temporal import KEY, PHI, randomised, signal

U, TARGETS = signal(3, 10, 2), signal(3, 10, 2, seed=1, missing=0.3)
PLAIN = {}
FULL = {"outputs": 2, "leak": (0.2, 0.5, 0.9, 1.0), "learn_initial": True, "activation": "logistic"}
CUSTOM = {"leak": 0.3, "activation": jnp.sin}


def network(settings, seed=0, inputs=2, units=4):
    return randomised(lambda: rnn.init(KEY, inputs, units, **settings), seed)


def plain_loop(params, u, y=None):
    """The units and the outputs."""
    if y is None:
        y = np.zeros_like(params.bias) if params.initial is None else params.initial
    leak, units = np.array(params.leak), []
    for t in range(u.shape[-2]):
        v = y @ params.recurrent + u[..., t, :] @ params.input + params.bias
        y = (1 - leak) * y + leak * PHI[params.activation](v)
        units.append(y)
    units = np.stack(units, -2)
    return units, units if params.readout is None else units @ params.readout + params.readout_bias
