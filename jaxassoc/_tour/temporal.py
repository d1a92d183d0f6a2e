"""A FIR network learns to predict next year's sunspot number."""

import jax
import numpy as np
import optax

from jaxassoc import check_grad, fir, train

# The network, the square root and the decay were chosen by cross-validation on the years to 1920.
SIZES, TAPS, WEIGHT_DECAY, STEPS = (1, 4, 1), (9, 4), 1.0, 500
LAST_TRAINING_YEAR, TEST_PERIODS = 1920, ((1921, 1955), (1956, 1979))
VARIANCE = 1535  # the customary divisor of the mean squared error on this record


def show() -> None:
    """Train on the years to 1920, and print the test scores and the gradient check."""
    from statsmodels.datasets import sunspots

    record = sunspots.load_pandas().data
    years, numbers = record.YEAR.to_numpy(), record[["SUNACTIVITY"]].to_numpy()
    known, roots = years <= LAST_TRAINING_YEAR, np.sqrt(numbers)
    mean, spread = roots[known].mean(), roots[known].std()
    y = (roots - mean) / spread

    start = fir.init(jax.random.key(0), SIZES, TAPS)
    lags = fir.receptive_field(start)
    x, targets = fir.prediction_pairs(y[known], lags)
    optimizer = optax.chain(optax.add_decayed_weights(WEIGHT_DECAY), optax.adam(0.01))
    layers = train(fir.temporal_backprop, start, x, targets, optimizer, STEPS).params
    predicted_roots = np.asarray(fir.predict(layers, y)) * spread + mean
    predictions = {
        f"FIR network {SIZES}, taps {TAPS}": np.maximum(predicted_roots, 0) ** 2,
        f"linear, from {lags} years": _autoregression(numbers, known, lags),
        "the same as last year": np.roll(numbers, 1),
    }

    print(f"Next year's sunspot number, trained on {years[0]:.0f}-{LAST_TRAINING_YEAR}")
    print(f"  {f'mean squared error / {VARIANCE}':36}", *(f"{a}-{b}" for a, b in TEST_PERIODS))
    for name, predicted in predictions.items():
        errors = (predicted - numbers) ** 2 / VARIANCE
        scores = (errors[(a <= years) & (years <= b)].mean() for a, b in TEST_PERIODS)
        print(f"  {name:36}", *(f"{score:9.3f}" for score in scores))
    check = check_grad(fir.temporal_backprop, fir.apply, start, x, targets)
    verdict = "agrees" if check.ok else "DISAGREES"
    print(f"Temporal backpropagation {verdict} with jax.grad: relative error {check.worst:.0e}")


def _autoregression(numbers: np.ndarray, known: np.ndarray, lags: int) -> np.ndarray:
    """Predictions by least squares on the known years."""
    past = np.c_[fir.windows(numbers[:-1], lags)[..., 0], np.ones(len(numbers) - lags)]
    weights = np.linalg.lstsq(past[known[lags:]], numbers[known][lags:], rcond=None)[0]
    return np.r_[np.full((lags, 1), np.nan), past @ weights]
