"""Other ways to model a recording, each with its settings chosen on validation data.

A peer yields one `train(y, u)` for each setting. That returns `run(y, u, steps, free)`, which
predicts the last `steps` rows of y. All see standardised (time, channels) arrays without gaps.
"""

import warnings
from functools import partial
from itertools import product

import numpy as np

MOST_ROWS = 20_000  # for the nonlinear peers, whose loops run in Python


def arx(y, u):
    def train(y, u, order):
        def row(y, u, t):
            return np.r_[1, y[t - order : t].ravel(), u[t - order : t + 1].ravel()]

        rows = np.stack([row(y, u, t) for t in range(order, len(y))])
        weights = np.linalg.lstsq(rows, y[order:])[0]

        def run(y, u, steps, free):
            y, predictions = y.copy(), []
            for t in range(len(y) - steps, len(y)):
                predictions.append(row(y, u, t) @ weights)
                if free:
                    y[t] = predictions[-1]
            return np.array(predictions)

        return run

    orders = (1, 2, 3, 4, 6, 9, 12, 18, 24, 36, 48, *([60] if u.size == 0 else []))
    return [partial(train, order=order) for order in orders if order <= len(y) // 5]


def sysidentpy(y, u):
    """Polynomial NARX with terms chosen by forward regression, one model for each output."""
    from sysidentpy.basis_function import Polynomial
    from sysidentpy.model_structure_selection import FROLS
    from sysidentpy.parameter_estimation import LeastSquares

    inputs = u.shape[1]

    def ahead(u):  # its lags start at 1, so this gives it input lag 0
        return np.roll(u, -1, axis=0) if inputs else None

    def train(y, u, lags, degree, terms):
        y, u, models = y[-MOST_ROWS:], u[-MOST_ROWS:], []
        reach = list(range(1, lags + 2))
        for output in y.T:
            model = FROLS(
                ylag=lags,
                xlag=[reach] * inputs if inputs > 1 else lags + 1,
                order_selection=False,
                n_terms=terms,
                estimator=LeastSquares(),
                basis_function=Polynomial(degree=degree),
                model_type="NARMAX" if inputs else "NAR",
            )
            model.fit(X=ahead(u), y=output[:, None])
            models.append(model)

        def run(y, u, steps, free):
            def one(model, y):
                start = len(y) - steps - model.max_lag
                x = ahead(u)[start:] if inputs else None
                if not free:
                    return model.predict(X=x, y=y[start:], steps_ahead=1)[-steps:]
                past = y[start : start + model.max_lag]
                return model.predict(X=x, y=past, forecast_horizon=steps)[-steps:]

            return np.hstack([one(model, y[:, [i]]) for i, model in enumerate(models)])

        return run

    shapes = (2, 2), (2, 3), (4, 2), (4, 3), (8, 2), (8, 3), (12, 2), (24, 1), (24, 2)
    return [
        partial(train, lags=lags, degree=degree, terms=terms)
        for (lags, degree), terms in product(shapes, (5, 15, 40))
        if lags <= len(y) // 5 and (lags * (1 + inputs)) ** degree <= 4096
    ]


def reservoirpy(y, u):
    """An echo state network of 300 units, with or without its output fed back."""
    from reservoirpy.nodes import Reservoir, Ridge

    def train(y, u, feedback, ridge, **settings):
        def drive(y, u):
            return np.hstack([np.roll(y, 1, axis=0), u]) if feedback else u

        y, u = y[-MOST_ROWS:], u[-MOST_ROWS:]
        reservoir = Reservoir(300, input_connectivity=1.0, bias=bias, seed=0, **settings)
        states = np.hstack([reservoir.run(drive(y, u)), drive(y, u)])
        readout = Ridge(ridge=ridge).fit(states, y, warmup=min(50, len(y) // 10))

        def run(y, u, steps, free):
            y, u = y[-steps - 300 :], u[-steps - 300 :]
            x = drive(y, u)[1:]
            reservoir.reset()
            if not (free and feedback):
                return readout.run(np.hstack([reservoir.run(x), x]))[-steps:]
            reservoir.run(x[:-steps])
            predictions = [y[-steps - 1]]
            for u_t in u[-steps:]:
                x_t = np.r_[predictions[-1], u_t]
                predictions.append(readout.step(np.r_[reservoir.step(x_t), x_t]))
            return np.array(predictions[1:])

        return run

    bias = np.random.default_rng(0).uniform(-0.5, 0.5, 300)
    grid = product([True, False][: 1 + bool(u.size)], (0.15, 0.5, 1.0), (0.1, 0.5), (1e-6, 1e-3, 1))
    return [
        partial(train, feedback=feedback, lr=leak, sr=0.9, input_scaling=scaling, ridge=ridge)
        for feedback, leak, scaling, ridge in grid
    ]


PEERS = {"linear ARX": arx, "sysidentpy": sysidentpy, "reservoirpy": reservoirpy}


def fit_peer(peer, case):
    """Choose a setting on the last quarter of the training data, by runs like those of the test.

    Returns a function from a `Run` to its predictions, by that setting trained on all the data.
    """
    centres = [(np.nanmean(x, 0), np.nanstd(x, 0)) for x in _columns(case.y, case.u)]

    def prepare(y, u):
        pairs = zip(_columns(y, u), centres, strict=True)
        return [_interpolated((x - mean) / spread) for x, (mean, spread) in pairs]

    y, u = prepare(case.y, case.u)
    like, cut = case.tests[0].runs[0], len(y) * 3 // 4
    steps = min(like.steps, len(y) - cut, 1000)
    ends = np.unique(np.linspace(cut + steps, len(y), 8).astype(int))

    def error(train):
        try:
            run = train(y[:cut], u[:cut])
            misses = [run(y[:e], u[:e], steps, like.free) - y[e - steps : e] for e in ends]
        except (ValueError, IndexError, np.linalg.LinAlgError):  # more terms than it can find
            return np.inf
        return np.nan_to_num(np.mean(np.square(misses)), nan=np.inf)

    def predict(test):
        y, u = prepare(test.y, test.u)
        if test.free:  # the gaps of the past must not be filled from the future
            y[: -test.steps] = prepare(test.y[: -test.steps], None if not u.size else test.u)[0]
        with np.errstate(all="ignore"):
            z = np.nan_to_num(run(y, u, test.steps, test.free), nan=np.inf)
        return (z * centres[0][1] + centres[0][0]).reshape(test.y[-test.steps :].shape)

    with warnings.catch_warnings(action="ignore"):
        run = min(peer(y, u), key=error)(y, u)
    return predict


def _columns(y, u):
    return y.reshape(len(y), -1), np.zeros((len(y), 0)) if u is None else u.reshape(len(u), -1)


def _interpolated(x):
    for column in x.T:
        known = np.flatnonzero(~np.isnan(column))
        column[:] = np.interp(np.arange(len(column)), known, column[known])
    return x
