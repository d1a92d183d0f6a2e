import jax
import jax.numpy as jnp

from jaxassoc import linear, modern
from tests.devices.calls.common import ADAM


@jax.jit
def product(q, x):
    return (q * x).sum()


CALLS = {
    "linear.associate": lambda key, x: linear.associate(x.T, x),
    "linear.automaton": lambda key, x: linear.automaton(x[:, :6] ** 2, x[0, :6], steps=40),
    "linear.hebbian": lambda key, x: linear.hebbian(x, x, rate=x[0, 0]),
    "linear.penrose": lambda key, x: linear.penrose(x, x.T),
    "linear.pinv": lambda key, x: linear.pinv(x),
    "linear.pinv_gd": lambda key, x: linear.pinv_gd(x).value,
    "linear.residual": lambda key, x: linear.residual(x, x[:, 0], x[0]),
    "linear.solve": lambda key, x: linear.solve(x.T, x[0] ** 2, ridge=x[0, 0] ** 2),
    "linear.solve_gd": lambda key, x: linear.solve_gd(
        x, x[:, 0], optimizer=ADAM, max_steps=5, history=True
    ),
    "modern.energy": lambda key, x: modern.energy(x, x + 1, similarity="dot"),
    "modern.retrieve": lambda key, x: (
        modern.retrieve(x, x + 1, x[:, 0], known=x > -1, steps=3, sharpness=2),
        modern.retrieve(jnp.tile(x, (30, 1)), x + 1),
        modern.retrieve(x, x + 1, similarity="cosine", beta=x[0, 0] ** 2),
        modern.retrieve(
            x, x + 1, similarity="manhattan", separation="sparsemax", mask=x[:, 0] > -1
        ),
    ),
    "modern.search": lambda key, x: (
        modern.search(modern.store(jnp.tile(x, (30, 1))), x + 1, 2).scores,
        modern.search(x, x + 1, 3, similarity=product, known=x > -1, mask=x[:, 0] > -1),
    ),
    "modern.store": lambda key, x: modern.store(x, similarity="cosine", mask=x[:, 0] > -1),
}

EXEMPT = {}
