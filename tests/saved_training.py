"""A run of `train` that was saved, and goes on."""

from functools import partial

import jax
import numpy as np
import optax

from jaxassoc import squared_error, train

X = np.sin(np.arange(12, dtype=np.float32)).reshape(3, 2, 2)
RULE = jax.value_and_grad(lambda w, x, targets: squared_error(w * x, targets))
RUN = partial(train, RULE, x=X, targets=2 * X, optimizer=optax.adam(0.1), steps=3)


def run():
    return RUN(np.float32([0, 1]), key=jax.random.key(0), batch_size=2, validation=(X, X * 3))


def use_run(saved):
    return RUN(saved.params, optimizer_state=saved.optimizer_state).params, saved.validation_losses


KINDS = {"run": (run, use_run)}
