"""What learned delays and recurrence are good for: two tasks, each beside a network without."""

import jax
import jax.numpy as jnp
import numpy as np
import optax

import jaxassoc
from bench.harness import report, table
from jaxassoc import delay, fir, rnn

KEYS = 5


def mackey_glass(samples, substeps=10, lag=17):
    """The chaotic series dx/dt = 0.2 x(t−17) / (1 + x(t−17)¹⁰) − 0.1 x, once it has settled."""
    x = [1.2] * (lag * substeps + 1)
    for _ in range((500 + samples) * substeps):
        past = x[-1 - lag * substeps]
        x.append(x[-1] + (0.2 * past / (1 + past**10) - 0.1 * x[-1]) / substeps)
    return np.array(x[::substeps][-samples:], np.float32)[:, None]


def delay_errors(keys, delay_rates, lead=6, sizes=(1, 6, 1), max_delay=20, steps=3000):
    """For each rate and key, the normalised squared error on 500 samples after 1,000 trained on."""
    series = mackey_glass(1500 + lead)
    series = (series - series[:1000].mean()) / series[:1000].std()
    x, targets = series[:-lead], series[lead:].copy()
    targets[: len(sizes) * max_delay] = np.nan  # until the delay lines are full

    def error(key, delay_rate):
        rates = (optax.cosine_decay_schedule(rate, steps) for rate in (0.02, delay_rate))
        optimizer = delay.optimizer(*map(optax.adam, rates))
        layers, data = delay.init(key, sizes, max_delay), (x[:1000], targets[:1000])
        layers = jaxassoc.train(delay.temporal_backprop, layers, *data, optimizer, steps).params
        return jnp.mean((delay.apply(layers, x) - targets)[1000:] ** 2) / targets[1000:].var()

    return jax.jit(jax.vmap(jax.vmap(error, (0, None)), (None, 0)))(keys, delay_rates)


def recall_task(key, recordings, wait):
    """A bit comes first, and must be repeated at the end of `wait` samples of noise."""
    bits_key, noise_key = jax.random.split(key)
    bits = jnp.sign(jax.random.normal(bits_key, (recordings, 1)))
    u = (0.1 * jax.random.normal(noise_key, (recordings, wait + 1, 1))).at[:, 0].set(bits)
    return u, jnp.full_like(u, jnp.nan).at[:, -1].set(bits)


def recall_accuracy(keys, recurrent, wait=30):
    """For each key, the share of 1,000 new bits that a trained network recalls."""
    training = recall_task(jax.random.key(100), 64, wait)
    u, targets = recall_task(jax.random.key(101), 1000, wait)

    def accuracy(key):
        if recurrent:
            params, rule, apply = rnn.init(key, 1, 8, outputs=1), rnn.bptt, rnn.apply
        else:  # a static network on the last ten samples, with more weights than the other
            params = fir.init(key, (1, 8, 1), taps=(10, 1))
            rule, apply = fir.temporal_backprop, fir.apply
        params = jaxassoc.train(rule, params, *training, optax.adam(0.01), 300).params
        return jnp.mean(jnp.sign(apply(params, u)[:, -1]) == targets[:, -1])

    return jax.jit(jax.vmap(accuracy))(keys)


def spread(name, scores):
    return name, *(f"{f(np.asarray(scores)):.3g}" for f in (np.median, np.min, np.max))


@report
def temporal_learning():
    keys = jax.random.split(jax.random.key(0), KEYS)
    learned, frozen = delay_errors(keys, np.array([0.1, 0.0]))
    rows = [
        spread("Mackey–Glass test NMSE, learned delays", learned),
        spread("Mackey–Glass test NMSE, frozen delays", frozen),
        spread("learned over frozen, key by key", learned / frozen),
        spread("share recalled after 30 samples, recurrent", recall_accuracy(keys, True)),
        spread("share recalled after 30 samples, static", recall_accuracy(keys, False)),
    ]
    table([f"figure, over {KEYS} keys", "median", "least", "most"], rows)
