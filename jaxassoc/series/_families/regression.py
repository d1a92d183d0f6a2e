"""ARX and polynomial NARX models, by ridge regression in float64."""

from itertools import combinations_with_replacement
from typing import NamedTuple

import jax
import numpy as np

from jaxassoc.series._families.nets import PolynomialNet
from jaxassoc.series._model.committee import Candidate
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly
from jaxassoc.series._search.validation import Trial

RIDGES = 10.0 ** np.arange(-9, 1.1, 0.5)
SEARCH_ROWS = 8192
ROWS_AT_ONCE = 4096


class Structure(NamedTuple):
    """Linear in `taps`, with every product up to `degree` of the `newest` lags, and lag 0."""

    taps: Taps
    degree: int = 1
    newest: int = 0

    def terms(self, outputs: int) -> np.ndarray:
        """The products, as `PolynomialNet.terms`."""
        factors = [*range(1, 1 + self.newest * outputs)]
        factors += range(-(self.newest + 1) * len(self.taps.dead_times), 0)
        terms = [
            term + (0,) * (3 - degree)
            for degree in range(2, self.degree + 1)
            for term in combinations_with_replacement(factors, degree)
        ]
        return np.array(terms, np.int32).reshape(-1, 3)

    def size(self, outputs: int) -> int:
        """The weights for each output."""
        return (
            1 + self.taps.outputs * outputs + self.taps.input_lags.size + len(self.terms(outputs))
        )

    def describe(self) -> str:
        if self.degree == 1:
            return f"linear ARX: {self.taps.describe()}"
        return f"polynomial NARX: {self.taps.describe()}, degree {self.degree} in {self.newest}"


class Regression(NamedTuple):
    """A trial, and its geometric mean one-step error on the held-out folds."""

    structure: Structure
    trial: Trial
    error: float


def regress(timeline: Timeline, structure: Structure) -> Regression | None:
    """Fit each fold, with the ridge that predicts the held-out rows best. None if rows are few."""
    outputs = timeline.y.shape[1]
    rows = timeline.rows(structure.taps, structure.size(outputs))
    times = evenly(rows, SEARCH_ROWS)
    if len(np.unique(timeline.fold[times])) < 2:
        return None
    grams = np.stack(
        [_gram(timeline, structure, times[timeline.fold[times] == f]) for f in range(FOLDS)]
    )
    paths = np.stack([_ridge_path(grams.sum(0) - gram, outputs) for gram in grams])
    errors = sum(_squared_errors(gram, path) for gram, path in zip(grams, paths, strict=True))
    errors = np.maximum(errors / len(times), 1e-12)
    ridge, each = errors.argmin(axis=0), np.arange(outputs)

    def candidate(weights: np.ndarray) -> Candidate:
        weights = weights[..., ridge, each].astype(timeline.dtype)
        return timeline.candidate(_net(structure, weights), structure.taps, structure.degree == 1)

    def refit() -> Candidate:
        return candidate(_ridge_path(_gram(timeline, structure, rows), outputs)[None])

    family = "arx" if structure.degree == 1 else "polynomial"
    trial = Trial(
        family,
        structure.describe() + timeline.describe(),
        structure.taps,
        candidate(paths[:, None]),
        refit,
    )
    return Regression(structure, trial, float(np.exp(np.log(errors[ridge, each]).mean())))


def same_shapes(trials: list[Trial]) -> list[Trial]:
    """The trials with their folds padded by zero weights, so that one compiled run serves all."""
    alike = zip(*(jax.tree.leaves(trial.folds) for trial in trials), strict=True)
    shapes = [np.max([a.shape for a in leaves], axis=0) for leaves in alike]

    def padded(trial: Trial) -> Trial:
        leaves = [
            np.pad(a, [(0, n - m) for n, m in zip(shape, a.shape, strict=True)]) if a.ndim else a
            for a, shape in zip(jax.tree.leaves(trial.folds), shapes, strict=True)
        ]
        return trial._replace(folds=jax.tree.unflatten(jax.tree.structure(trial.folds), leaves))

    return [padded(trial) for trial in trials]


def _gram(timeline: Timeline, structure: Structure, times: np.ndarray) -> np.ndarray:
    """ZᵀZ, where a row of Z is 1, the past outputs, the input taps, the products and the target."""
    outputs = timeline.y.shape[1]
    i, j, k = structure.terms(outputs).T
    gram = np.zeros((structure.size(outputs) + outputs,) * 2)
    for start in range(0, len(times), ROWS_AT_ONCE):
        rows = times[start : start + ROWS_AT_ONCE]
        past, v, target = (x.T for x in timeline.regressors(structure.taps, rows))
        one = np.ones((1, len(rows)))
        r = np.ascontiguousarray(np.vstack([one, past, v[::-1]]))
        z = np.vstack([one, past, v, r[i] * r[j] * r[k], target])
        gram += z @ z.T
    return gram


def _ridge_path(gram: np.ndarray, outputs: int) -> np.ndarray:
    """The weights (regressors, ridges, outputs) for every ridge. The bias is not penalised."""
    count, mean = gram[0, 0], gram[0, 1:] / gram[0, 0]
    covariance = gram[1:, 1:] / count - np.outer(mean, mean)
    size = np.sqrt(np.maximum(np.diag(covariance)[:-outputs], 1))[:, None]
    values, vectors = np.linalg.eigh(covariance[:-outputs, :-outputs] / size / size.T)
    vectors = vectors / size
    along = (vectors.T @ covariance[:-outputs, -outputs:])[:, None, :]
    weights = np.tensordot(vectors, along / (np.abs(values)[:, None] + RIDGES)[..., None], 1)
    return np.vstack([mean[-outputs:] - np.tensordot(mean[None, :-outputs], weights, 1), weights])


def _squared_errors(gram: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n = len(weights)
    half = np.tensordot(gram[:n, :n], weights, 1) - 2 * gram[:n, None, n:]
    return np.sum(weights * half, axis=0) + np.diag(gram)[n:]


def _net(structure: Structure, weights: np.ndarray) -> PolynomialNet:
    taps, terms = structure.taps, structure.terms(weights.shape[-1])
    edges = np.cumsum([1, taps.outputs * weights.shape[-1], taps.input_lags.size])
    bias, feedback, inputs, products = np.split(weights, edges, axis=-2)
    terms = np.broadcast_to(terms, (*weights.shape[:-2], *terms.shape))
    return PolynomialNet(feedback, inputs, bias[..., 0, :], terms, products)  # type: ignore[arg-type]
