"""Kernel NARX: a memory of the pasts in the data, which recalls what followed similar ones."""

from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.jax import matmul
from jaxassoc.series._families.base import Family
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly, rounded_up
from jaxassoc.series._search.validation import LONG, SHORT, simplest

LAGS = 32
MEMORIES = (1 / 20, 1 / 7, 1 / 2)  # the share of the lags over which their weight falls by e
SHARPNESSES, RIDGES = (0.3, 1.0, 3.0), 10.0 ** np.arange(-4, 0.1)
SEARCH_CENTRES, MOST_CENTRES = 1024, 2048


class KernelNet(NamedTuple):
    """With x = (past outputs, v) · metric: ŷ = Σᵢ exp(−‖x − centres[i]‖²) weights[i]."""

    past_metric: Array  # (lags · outputs,)
    input_metric: Array  # (taps,)
    centres: Array  # (centres, lags · outputs + taps)
    weights: Array  # (centres, outputs)

    @property
    def fades(self) -> bool:
        return False

    def initial_state(self) -> Array:
        return jnp.zeros_like(self.past_metric)

    def predict(self, past: Array, v: Array) -> tuple[Array, Array]:
        x = jnp.concatenate([past * self.past_metric, v * self.input_metric])
        squares = jnp.sum(x**2) - 2 * matmul(self.centres, x) + jnp.sum(self.centres**2, 1)
        return past, matmul(jnp.exp(-squares), self.weights)

    def observe(self, past: Array, y: Array, prediction: Array) -> Array:
        return jnp.concatenate([y, past])[: len(past)]


@dataclass(frozen=True, kw_only=True)
class Kernel(Family):
    """Kernel NARX: a Gaussian unit at each of up to 2,048 pasts, by kernel ridge regression.

    Attributes:
        lags: As in `ARX`. Older ones count less in the distance between two pasts.
    """

    lags: int | None = None

    name, title = "kernel", "kernel models"

    def suits(self, contest: Contest) -> bool:
        return not contest.dead_times and contest.suits_networks and contest.is_nonlinear

    def train(self, contest: Contest) -> None:
        timeline = contest.timeline
        lags = self.lags or min(LAGS, timeline.longest_lag)
        taps = Taps(lags, lags + 1, (0,) * len(contest.dead_times))
        if len(rows := timeline.rows(taps, SEARCH_CENTRES)):
            fits = (self._fit(timeline, taps, rows, *s) for s in product(MEMORIES, SHARPNESSES))
            contest.others += simplest([*map(contest.checks.validate, fits)], SHORT, LONG)

    def _fit(self, timeline: Timeline, taps: Taps, rows: Any, share: float, sharp: float) -> Any:
        lags = np.r_[np.arange(taps.outputs).repeat(timeline.y.shape[1]), taps.input_lags.ravel()]
        metric = np.exp(-lags / (memory := share * taps.outputs))
        metric = np.sqrt(sharp * metric / metric.sum())

        def problem(times: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
            past, v, y = timeline.regressors(taps, times)
            squares = np.sum((x := np.hstack([past, v]) * metric) ** 2, axis=1)
            return x, np.exp(2 * x @ x.T - squares - squares[:, None]), y

        def nets(x: np.ndarray, weights: np.ndarray) -> KernelNet:
            spare = [(0, rounded_up(len(x)) - len(x)), (0, 0)]  # so that lengths share programs
            shared = *np.split(metric, [len(metric) - taps.input_lags.size]), np.pad(x, spare)
            parts = [np.broadcast_to(a, (len(weights), *a.shape)) for a in shared]
            parts.append(np.pad(weights, [(0, 0), *spare]))
            return KernelNet(*(a[:, None].astype(timeline.dtype) for a in parts))

        x, kernel, y = problem(times := evenly(rows, SEARCH_CENTRES))
        ridge, weights = without_each_fold(kernel, y, timeline.fold[times])

        def refit() -> KernelNet:
            x, kernel, y = problem(evenly(rows, MOST_CENTRES))
            return nets(x, np.linalg.solve(kernel + ridge * np.eye(len(x)), y)[None])

        name = f"kernel NARX: {taps.describe()}, memory {memory:.2g}, sharpness {sharp:g}"
        return self.fold_fit(timeline, taps, name, nets(x, weights), refit)


def without_each_fold(kernel: np.ndarray, y: np.ndarray, fold: np.ndarray) -> tuple[float, Any]:
    """The ridge λ that predicts the folds best, and the weights (folds, centres, outputs).

    With G = (K + λI)⁻¹, a fold f that is left out has the errors e = G[f, f]⁻¹ (Gy)[f], and the
    weights without it are Gy − G[:, f] e. So one eigendecomposition serves every fold and ridge.
    """
    values, vectors = np.linalg.eigh(kernel)
    along, parts = vectors.T @ y, [vectors[fold == f] for f in range(FOLDS)]

    def trial(ridge: float) -> tuple[float, float, np.ndarray]:
        gains = 1 / (values + ridge)
        errors = [np.linalg.solve(v * gains @ v.T, v * gains @ along) for v in parts]
        weights = vectors * gains @ (along - [v.T @ e for v, e in zip(parts, errors, strict=True)])
        return np.log(np.mean(np.vstack(errors) ** 2, axis=0) + 1e-12).sum(), ridge, weights

    return min(map(trial, RIDGES))[1:]
