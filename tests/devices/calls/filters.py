import jax.numpy as jnp

from jaxassoc import delay, fir
from tests.devices.calls.common import network_calls, signal


def fir_net(key, x):
    return fir.init(key, (2, 3, 2), (3, 2), dtype=x.dtype)


def delay_net(key, x):
    return delay.init(key, (2, 3, 2), 3, dtype=x.dtype)


def unfolded(key, x):
    return fir.unfold(fir_net(key, x), "forward"), fir.windows(signal(x), 4)


def decay(x):
    return lambda lag: jnp.exp(-lag[:, None].astype(x.dtype) * x[:1, :2] ** 2)


CALLS = {
    **network_calls(delay, delay_net, "temporal_backprop", (0.01, 0.01)),
    "delay.clip": lambda key, x: delay.clip(delay_net(key, x)),
    "delay.to_fir": lambda key, x: delay.to_fir(delay_net(key, x)),
    **network_calls(fir, fir_net, "temporal_backprop", (0.01,)),
    "fir.apply_unfolded": lambda key, x: fir.apply_unfolded(*unfolded(key, x)),
    "fir.backprop_unfolded": lambda key, x: fir.backprop_unfolded(*unfolded(key, x), signal(x)[3:]),
    "fir.continuous_neuron": lambda key, x: fir.continuous_neuron(
        decay(x), lambda t: jnp.sin(t[:, None] * x[:1, :2]), x[1] ** 2, 2.0
    ),
    "fir.fold": lambda key, x: fir.fold(unfolded(key, x)[0]),
    "fir.from_impulse_response": lambda key, x: fir.from_impulse_response(
        decay(x), 2, 0.5, dtype=x.dtype
    ),
    "fir.predict": lambda key, x: fir.predict(fir_net(key, x), signal(x)),
    "fir.prediction_pairs": lambda key, x: fir.prediction_pairs(signal(x), 3),
    "fir.predictor": lambda key, x: fir.predictor(key, 2, 3, (2,), dtype=x.dtype),
    "fir.unfold": lambda key, x: fir.unfold(fir_net(key, x), "backward"),
    "fir.windows": lambda key, x: fir.windows(signal(x), 4),
}

EXEMPT = {
    "delay.optimizer": "builds an optax optimizer",
    "delay.receptive_field": "counts from shapes",
    "fir.receptive_field": "counts from shapes",
    "fir.unfolded_size": "counts from shapes",
}
