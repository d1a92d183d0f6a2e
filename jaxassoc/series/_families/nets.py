"""The networks that predict the next output.

All have the same three methods. `initial_state` is the state before any data. `predict` takes the
state and the input taps, and gives a provisional state and the prediction. `observe` completes the
state with the output that was measured, or with the prediction itself in a free run.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeAlias

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc import fir
from jaxassoc._core.jax import matmul


class PolynomialNet(NamedTuple):
    """ŷ = bias + Σ feedback · y(t−1−l) + input · v + Σ products · r[i] r[j] r[k].

    r is 1, then the past outputs, then the input taps in reverse, and each row of `terms` is one
    (i, j, k). Inputs so have negative indices, which stay valid when more lags are appended.
    A linear ARX model has no terms.
    """

    feedback: Array  # (lags · outputs, outputs)
    input: Array  # (taps, outputs)
    bias: Array  # (outputs,)
    terms: Array  # (terms, 3), integers
    products: Array  # (terms, outputs)

    fades = False

    def initial_state(self) -> Array:
        return _namespace(self.feedback)[0].zeros_like(self.feedback[:, 0])

    def predict(self, past: Array, v: Array) -> tuple[Array, Array]:
        xp, dot = _namespace(past, v, self.bias)
        y = self.bias + dot(past, self.feedback) + dot(v, self.input)
        if len(self.terms):
            r = xp.concatenate([xp.ones(1, past.dtype), past, v[::-1]])
            i, j, k = self.terms.T
            y += dot(r[i] * r[j] * r[k], self.products)
        return past, y

    def observe(self, past: Array, y: Array, prediction: Array) -> Array:
        return _push(y, past)


class NeuralNet(NamedTuple):
    """With (h, a) = past outputs · feedback + v · input + bias, ŷ = a + tanh(h) · readout."""

    feedback: Array  # (lags · outputs, units + outputs): to the hidden units, then straight to ŷ
    input: Array  # (taps, units + outputs)
    bias: Array  # (units + outputs,)
    readout: Array  # (units, outputs)

    fades = False

    def initial_state(self) -> Array:
        return jnp.zeros_like(self.feedback[:, 0])

    def predict(self, past: Array, v: Array) -> tuple[Array, Array]:
        units = len(self.readout)
        excitation = self.bias + matmul(past, self.feedback) + matmul(v, self.input)
        return past, excitation[units:] + matmul(jnp.tanh(excitation[:units]), self.readout)

    def observe(self, past: Array, y: Array, prediction: Array) -> Array:
        return _push(y, past)


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class RecurrentNet:
    """A leaky state with a hidden layer in its loop, which each measurement corrects.

    With (a, h) = x · recurrent + v · input + bias, the state moves by
    leak · (a + ½ softplus(2h) · mix − x), and ŷ = (x, v, 1) · readout. A measurement then adds
    (y − ŷ) · gain, as in a Kalman filter. Weight decay so leads toward a linear state-space model.
    """

    recurrent: Array  # (units, units + hidden)
    input: Array  # (taps, units + hidden)
    bias: Array  # (units + hidden,)
    mix: Array  # (hidden, units)
    readout: Array  # (units + taps + 1, outputs)
    gain: Array  # (outputs, units)
    leak: float = field(metadata={"static": True})
    limits: tuple[float, ...] = field(metadata={"static": True})  # of each unit's size

    fades = True

    def initial_state(self) -> Array:
        return jnp.zeros_like(self.gain[0])

    def predict(self, x: Array, v: Array) -> tuple[Array, Array]:
        excitation = matmul(x, self.recurrent) + matmul(v, self.input) + self.bias
        linear, hidden = excitation[: len(x)], jax.nn.softplus(2 * excitation[len(x) :]) / 2
        x += self.leak * (linear + matmul(hidden, self.mix) - x)
        return x, matmul(jnp.concatenate([x, v]), self.readout[:-1]) + self.readout[-1]

    def observe(self, x: Array, y: Array, prediction: Array) -> Array:
        limits = jnp.asarray(self.limits, x.dtype)
        return jnp.clip(x + matmul(y - prediction, self.gain), -limits, limits)


class FirNet(NamedTuple):
    """A FIR network from (y(t−1), v) to ŷ(t)."""

    layers: tuple[fir.Layer, ...]

    fades = False

    def initial_state(self) -> Any:
        return fir.initial_state(self.layers), jnp.zeros_like(self.layers[-1].bias)

    def predict(self, state: Any, v: Array) -> tuple[Any, Array]:
        lines, latest = state
        return fir.step(self.layers, lines, jnp.concatenate([latest, v]))

    def observe(self, lines: Any, y: Array, prediction: Array) -> Any:
        return lines, y


Net: TypeAlias = PolynomialNet | NeuralNet | RecurrentNet | FirNet


def _push(newest: Array, line: Array) -> Array:
    return _namespace(newest, line)[0].concatenate([newest, line])[: len(line)]


def _namespace(*arrays: Any) -> tuple[Any, Any]:
    return (np, np.matmul) if all(type(a) is np.ndarray for a in arrays) else (jnp, matmul)
