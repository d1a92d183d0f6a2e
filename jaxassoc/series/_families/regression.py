"""Ridge regression on lags and their products, in NumPy and float64, so that nothing compiles."""

from functools import cache, partial
from itertools import combinations_with_replacement
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np

from jaxassoc._core.jax import matmul
from jaxassoc.series._data.scaling import from_roots
from jaxassoc.series._model.committee import Candidate
from jaxassoc.series._search.thresholds import CLEAR_EFFECT
from jaxassoc.series._search.timeline import FOLDS, Taps, Timeline, evenly
from jaxassoc.series._search.validation import FoldFit, Validation

RIDGES = 10.0 ** np.arange(-9, 1.1, 0.5)
SEARCH_ROWS = 8192
ROWS_AT_ONCE = 4096
MOST_REGRESSORS = 300  # of a structure that the user did not name


class PolynomialNet(NamedTuple):
    """ŷ = bias + Σ feedback · y(t−1−l) + input · v + Σ products · r[i] r[j] r[k].

    r is 1, then the past outputs, then the input taps in reverse, and each row of `terms` is one
    (i, j, k). Inputs so have negative indices, which stay valid when more lags are appended.
    A linear ARX model has no terms. With NumPy arrays, it computes in NumPy.
    """

    feedback: Any  # (lags · outputs, outputs)
    input: Any  # (taps, outputs)
    bias: Any  # (outputs,)
    terms: Any  # (terms, 3), integers
    products: Any  # (terms, outputs)

    @property
    def fades(self) -> bool:
        return False

    def initial_state(self) -> Any:
        return _namespace(self.feedback)[0].zeros_like(self.feedback[:, 0])

    def predict(self, past: Any, v: Any) -> tuple[Any, Any]:
        xp, dot = _namespace(past, v, self.bias)
        y = self.bias + dot(past, self.feedback) + dot(v, self.input)
        if len(self.terms):
            r = xp.concatenate([xp.ones_like(past[..., :1]), past, v[..., ::-1]], axis=-1)
            i, j, k = self.terms.T
            y += dot(r[..., i] * r[..., j] * r[..., k], self.products)
        return past, y

    def observe(self, past: Any, y: Any, prediction: Any) -> Any:
        return _namespace(past, y)[0].concatenate([y, past], axis=-1)[..., : past.shape[-1]]


class Structure(NamedTuple):
    """Linear in `taps`, with every product up to `degree` of the `newest` lags, and lag 0."""

    taps: Taps
    degree: int = 1
    newest: int = 0
    season: int = 0  # if not 0, y and u are taken less their values so many rows before

    @property
    def whole_taps(self) -> Taps:
        """What is read of y and u themselves."""
        taps, back = self.taps, self.season
        inputs, none = int(taps.input_lags.max(initial=0)) + 1, (0,) * len(taps.dead_times)
        return Taps(taps.outputs + back, inputs + back, none) if back else taps

    def terms(self, outputs: int) -> np.ndarray:
        """The products, as `PolynomialNet.terms`."""
        inputs = (self.newest + 1) * len(self.taps.dead_times)
        return _terms(self.newest * outputs, inputs, self.degree)

    def size(self, outputs: int) -> int:
        """The weights for each output."""
        linear = self.taps.outputs * outputs + self.taps.inputs * len(self.taps.dead_times)
        return 1 + linear + len(self.terms(outputs))

    def describe(self) -> str:
        if self.degree == 1:
            return f"linear ARX: {self.taps.describe()}"
        return f"polynomial NARX: {self.taps.describe()}, degree {self.degree} in {self.newest}"


def regress(timeline: Timeline, structure: Structure, family: str) -> tuple[FoldFit, float] | None:
    """Fit each fold, with the ridge that predicts the held-out rows best, and give that error."""
    outputs, taps = timeline.y.shape[1], structure.taps
    rows = timeline.rows(structure.whole_taps, structure.size(outputs))
    times = evenly(rows, SEARCH_ROWS)
    if not len(times) or timeline.fold[times[0]] == timeline.fold[times[-1]]:
        return None
    each_fold = grams(timeline, structure, times)
    penalty = _against_drift(timeline, taps, each_fold.sum(0))
    paths = _ridge_paths(each_fold.sum(0) - each_fold, outputs, penalty)
    errors = np.maximum(_squared_errors(each_fold, paths) / len(times), 1e-12)
    ridge, each = errors.argmin(axis=0), np.arange(outputs)

    def nets(paths: np.ndarray) -> PolynomialNet:
        weights = paths[:, None, :, ridge, each].astype(timeline.dtype)
        edges = np.cumsum([1, taps.outputs * outputs, taps.input_lags.size])
        bias, feedback, inputs, products = np.split(weights, edges, axis=2)
        terms = np.tile(structure.terms(outputs), (len(paths), 1, 1, 1))
        return PolynomialNet(feedback, inputs, bias[:, :, 0], terms, products)

    def refit() -> PolynomialNet:
        return nets(_ridge_paths(grams(timeline, structure, rows).sum(0)[None], outputs, penalty))

    name, run = structure.describe() + timeline.describe(), partial(lagged_runs, timeline, taps)
    folds = timeline.candidate(nets(paths), taps, structure.degree == 1)
    fit = FoldFit(family, name, folds, refit, run, structure)
    return fit, float(np.exp(np.log(errors[ridge, each]).mean()))


def grams(timeline: Timeline, structure: Structure, times: np.ndarray) -> np.ndarray:
    """ZᵀZ in each fold. A row of Z is 1, the past outputs, the inputs, the products, the target."""
    outputs = timeline.y.shape[1]
    i, j, k = structure.terms(outputs).T
    sums = np.zeros((FOLDS, *[structure.size(outputs) + outputs] * 2))
    for start in range(0, len(times), ROWS_AT_ONCE):
        rows = times[start : start + ROWS_AT_ONCE]
        parts = timeline.regressors(structure.taps, rows)
        if structure.season:
            before = timeline.regressors(structure.taps, rows - structure.season)
            parts = tuple(map(np.subtract, parts, before))
        past, v, target = (x.T for x in parts)
        one = np.ones((1, len(rows)))
        r = np.ascontiguousarray(np.vstack([one, past, v[::-1]]))
        z = np.vstack([one, past, v, r[i] * r[j] * r[k], target])
        edges = np.searchsorted(timeline.fold[rows], np.arange(1, FOLDS))
        sums += [part @ part.T for part in np.split(z, edges, axis=1)]
    return sums


def _against_drift(timeline: Timeline, taps: Taps, gram: np.ndarray) -> Any:
    """A penalty on the sum of an input's weights, by which a step in it starts a trend.

    Runs can hardly test that for an input that first moves near the end, so it must be clear.
    """
    (_, outputs), late = timeline.y.shape, timeline.late > 0
    if not (timeline.differenced.all() and late.any()):
        return 0
    n, sums = len(gram) - outputs, np.tile(np.eye(len(late))[late], taps.inputs)
    first = 1 + taps.outputs * outputs
    sums = np.pad(sums, [(0, 0), (first, n - first - sums.shape[1])])
    inverse, cross = np.linalg.inv(gram[:n, :n] + 1e-9 * gram[0, 0] * np.eye(n)), gram[:n, n:]
    left = np.abs(np.diag(gram)[n:] - np.sum(cross * (inverse @ cross), 0)) / max(gram[0, 0] - n, 1)
    variances = np.outer(np.diag(sums @ inverse @ sums.T), left)
    sums = sums[np.all((sums @ inverse @ cross) ** 2 <= CLEAR_EFFECT * variances, 1), 1:]
    return 1e4 * sums.T @ sums


def _ridge_paths(grams: np.ndarray, outputs: int, penalty: Any) -> np.ndarray:
    """The weights (grams, regressors, ridges, outputs). The bias is not penalised."""
    count = grams[:, :1, :1]
    mean = grams[:, :1, 1:] / count
    covariance = grams[:, 1:, 1:] / count - mean.mT * mean
    size = np.sqrt(np.maximum(covariance.diagonal(0, 1, 2)[:, :-outputs, None], 1))
    penalised = covariance[:, :-outputs, :-outputs] + penalty
    values, vectors = np.linalg.eigh(penalised / size / size.mT)
    vectors = vectors / size
    along = (vectors.mT @ covariance[:, :-outputs, -outputs:])[:, :, None]
    along = along / (np.abs(values)[..., None] + RIDGES)[..., None]
    weights = _times(vectors, along)
    bias = mean[:, :, None, -outputs:] - _times(mean[..., :-outputs], weights)
    return np.concatenate([bias, weights], axis=1)


def _squared_errors(grams: np.ndarray, weights: np.ndarray) -> np.ndarray:
    n = weights.shape[1]
    half = _times(grams[:, :n, :n], weights) - 2 * grams[:, :n, None, n:]
    return np.sum(weights * half, axis=(0, 1)) + np.diag(grams.sum(0))[n:]


def _times(matrices: np.ndarray, paths: np.ndarray) -> np.ndarray:
    product = matrices @ paths.reshape(*paths.shape[:2], -1)
    return product.reshape(*product.shape[:2], *paths.shape[2:])


def lagged_runs(timeline: Timeline, taps: Taps, candidate: Candidate, checks: Validation) -> Any:
    """`compiled_runs` for a state that is a delay line, from a past with its gaps filled."""
    nets, (carry, unit, low, high) = candidate.nets, candidate.frame
    feedback, inputs, products = (
        a[:, 0].astype(float) for a in (nets.feedback, nets.input, nets.products)
    )
    net = PolynomialNet(feedback, inputs, nets.bias, nets.terms[0, 0], products)
    past = np.nan_to_num(checks.window(timeline.filled, -taps.outputs)[:, :, ::-1])
    past = past.reshape(*past.shape[:2], -1)
    u, lags, z = checks.inputs(taps.reach), taps.input_lags, []
    u = np.nan_to_num(u).reshape(*u.shape[:2], u.shape[2] * u.shape[3])
    taken = ((taps.reach - lags) * lags.shape[1] + np.arange(lags.shape[1])).ravel()
    for t in range(checks.leads):
        z.append(net.predict(past, u[..., taken + t * lags.shape[1]])[1].clip(low, high))
        past = net.observe(past, z[-1], z[-1])
    steps = unit * np.stack(z, axis=2)
    y = np.where(carry, np.nan_to_num(checks.window(timeline.levels, -1)) + steps.cumsum(2), steps)
    return from_roots(np, timeline.bend, y)


@cache
def _terms(past: int, inputs: int, degree: int) -> np.ndarray:
    factors = [*range(1, 1 + past), *range(-inputs, 0)]
    terms = [
        term + (0,) * (3 - n)
        for n in range(2, degree + 1)
        for term in combinations_with_replacement(factors, n)
    ]
    return np.array(terms, np.int32).reshape(-1, 3)


def _namespace(*arrays: Any) -> tuple[Any, Any]:
    return (np, np.matmul) if all(type(a) is np.ndarray for a in arrays) else (jnp, matmul)
