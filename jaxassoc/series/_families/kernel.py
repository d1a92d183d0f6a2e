"""Kernel NARX: a memory of the pasts in the data, which recalls what followed similar ones."""

from dataclasses import dataclass
from functools import partial
from itertools import product
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.jax import matmul
from jaxassoc.series._data.backends import cast
from jaxassoc.series._families.base import Family
from jaxassoc.series._families.training import stacked
from jaxassoc.series._search.contest import Contest
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly, rounded_up

LAGS = 32
MEMORIES = (1 / 7, 1 / 2, 2)  # the share of the lags over which their weight falls by e
SHARPNESSES, RIDGES = (1, 3), 10.0 ** np.arange(-4, 0.1)
SEARCH_CENTRES, MOST_CENTRES = 1024, 2048


class KernelNet(NamedTuple):
    """With x = (past outputs, v) · metric: ŷ = Σᵢ exp(−‖x − centres[i]‖²) weights[i]."""

    past_metric: Any  # (lags · outputs,)
    input_metric: Any  # (taps,)
    centres: Any  # (centres, lags · outputs + taps)
    weights: Any  # (centres, outputs)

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

    It is an ensemble of six, whose units differ in their width and in how far back they look.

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
            name = f"kernel NARX: {taps.describe()}"
            contest.enter(self.fold_fit(timeline, taps, name, *_ensemble(timeline, taps, rows)))


def _ensemble(timeline: Timeline, taps: Taps, rows: np.ndarray) -> tuple[KernelNet, Any]:
    """The networks (folds, members), and the function that fits them to all the data."""
    ages = np.r_[np.arange(taps.outputs).repeat(timeline.y.shape[1]), taps.input_lags.ravel()]
    fadings = np.exp(-ages / taps.outputs / np.array(MEMORIES)[:, None])
    metrics = [np.sqrt(sharp * f / f.sum()) for f, sharp in product(fadings, SHARPNESSES)]

    def problem(metric: np.ndarray, times: np.ndarray) -> tuple[Any, np.ndarray, np.ndarray]:
        """The function from weights to a network, the kernel matrix K, and the targets."""
        past, v, y = timeline.regressors(taps, times)
        squares = np.sum((x := np.hstack([past, v]) * metric) ** 2, axis=1)
        spare = [(0, rounded_up(len(x)) - len(x)), (0, 0)]  # so that lengths share programs
        net = partial(KernelNet, metric[: past.shape[1]], metric[past.shape[1] :], np.pad(x, spare))
        kernel = np.exp(2 * x @ x.T - squares - squares[:, None])
        return lambda w: cast(net(np.pad(w, spare)), timeline.dtype), kernel, y

    times, ridges, members = evenly(rows, SEARCH_CENTRES), [], []
    for metric in metrics:
        net, kernel, y = problem(metric, times)
        ridge, weights = without_each_fold(kernel, y, timeline.fold[times])
        ridges.append(ridge)
        members.append([*map(net, weights)])

    def refitted(metric: np.ndarray, ridge: float) -> KernelNet:
        net, kernel, y = problem(metric, evenly(rows, MOST_CENTRES))
        return net(np.linalg.solve(kernel + ridge * np.eye(len(y)), y))

    folds = stacked([[member[f] for member in members] for f in range(FOLDS)])
    return folds, lambda: stacked([[*map(refitted, metrics, ridges)]])


def without_each_fold(kernel: Any, y: Any, fold: Any) -> tuple[float, Any]:
    """The ridge λ that predicts the folds best, and the weights (folds, centres, outputs).

    With G = (K + λI)⁻¹, a fold f that is left out has the errors e = G[f, f]⁻¹ (Gy)[f], and the
    weights without it are Gy − G[:, f] e. So one eigendecomposition serves every fold and ridge.
    Errors count by their size: squares would let an event that only one fold holds decide.
    """
    values, vectors = np.linalg.eigh(kernel)
    along, parts = vectors.T @ y, [vectors[fold == f] for f in range(FOLDS)]

    def trial(ridge: float) -> tuple[float, float, np.ndarray]:
        gains = 1 / (values + ridge)
        errors = [np.linalg.solve(v * gains @ v.T, v * gains @ along) for v in parts]
        weights = vectors * gains @ (along - [v.T @ e for v, e in zip(parts, errors, strict=True)])
        return np.log(np.abs(np.vstack(errors)).mean(axis=0) + 1e-12).sum(), ridge, weights

    return min(map(trial, RIDGES))[1:]
