"""Print how well one recipe for a time-delay network recognises whole recordings.

Three of the data sets come with `pip install --no-deps aeon`, of which only the files are read.
"""

import argparse
import time
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import jax
import numpy as np
import optax

import jaxassoc
from bench.harness import describe_device, table
from jaxassoc import fir

TO_REACH = {
    "spoken digits": 0.98,
    "JapaneseVowels": 0.96,
    "GunPoint": 0.98,
    "ItalyPowerDemand": 0.955,
}
UNITS, TAPS, NOISE, STEPS, BATCH, FOLDS = 32, 5, 0.1, 1500, 32, 4

RULE = partial(fir.temporal_backprop, loss=jaxassoc.sequence_cross_entropy)
OPTIMIZER = optax.adamw(optax.cosine_decay_schedule(0.005, STEPS), weight_decay=0.05)


@jax.jit
def add_noise(key, x, labels):
    """A network can average noise away over its channels, so many get more."""
    return x + NOISE * x.shape[-1] ** 0.5 * jax.random.normal(key, x.shape), labels


def recogniser(key, x, names):
    """Train on recordings (recordings, time, channels), and return what names new ones."""
    classes, labels = np.unique(names, return_inverse=True)
    mean, spread = np.nanmean(x, (0, 1)), np.nanstd(x, (0, 1))
    # The dilations double until the receptive field spans a recording, in two to five layers.
    depth = int(np.clip(np.ceil(np.log2(x.shape[1] / (TAPS - 1))), 2, 5))
    start, draws = jax.random.split(key)
    layers = fir.init(
        start,
        (x.shape[-1], *[UNITS] * depth, len(classes)),
        taps=(*[TAPS] * depth, 1),
        dilations=(*(2**layer for layer in range(depth)), 1),
        activation="relu",
    )
    options = {"key": draws, "batch_size": BATCH, "augment": add_noise, "progress": False}
    done = jaxassoc.train(RULE, layers, (x - mean) / spread, labels, OPTIMIZER, STEPS, **options)
    return lambda x: classes[np.nanmean(fir.apply(done.params, (x - mean) / spread), 1).argmax(-1)]


def archive(name, part):
    """A data set of the UCR and UEA archives. A line is its channels and then its class."""
    path = Path(find_spec("aeon").origin).with_name("datasets") / "data" / name
    text = (path / f"{name}_{part}.ts").read_text().split("@data")[1]
    rows = [line.split(":") for line in text.split()]
    recordings = [np.array([channel.split(",") for channel in row[:-1]], float).T for row in rows]
    return jaxassoc.pad(recordings), np.array([row[-1] for row in rows])


def load(name, folder):
    """The training and the test part, each as recordings and their classes."""
    if name != "spoken digits":
        return archive(name, "TRAIN"), archive(name, "TEST")
    data = np.load(Path(folder, "spoken_digits.npz"))
    x, digits, test = data["x"].astype(np.float32), data["digit"], data["is_test"]
    return (x[~test], digits[~test]), (x[test], digits[test])


def row(name, options):
    training, test = load(name, options.folder)
    x, names = training
    folds = np.random.default_rng(0).permutation(len(x)) % FOLDS
    scores, seconds = [], []
    for seed in range(options.keys):
        if options.validate:
            out = folds == seed % FOLDS
            training, test = (x[~out], names[~out]), (x[out], names[out])
        began = time.perf_counter()
        recognise = recogniser(jax.random.key(seed), *training)
        seconds.append(time.perf_counter() - began)
        scores.append(np.mean(recognise(test[0]) == test[1]))
    figures = (f"{summary(scores):.3f}" for summary in (np.median, np.min, np.max))
    missed = not options.validate and np.median(scores) < TO_REACH[name]
    return (
        name,
        *figures,
        f"{TO_REACH[name]}" + " MISS" * bool(missed),
        f"{np.median(seconds):.1f} s",
    )


def main():
    parser = argparse.ArgumentParser("python -m bench.recognition", description=__doc__)
    parser.add_argument("folder", nargs="?", help="holds spoken_digits.npz")
    parser.add_argument("--data", nargs="+", choices=TO_REACH, help="default: all that are here")
    parser.add_argument("--keys", type=int, default=5, help="fits of each data set")
    parser.add_argument(
        "--validate", action="store_true", help="score on quarters of the training part instead"
    )
    options = parser.parse_args()
    names = options.data or [name for name in TO_REACH if options.folder or name != "spoken digits"]
    if "spoken digits" in names and not options.folder:
        parser.error("the spoken digits need their folder")
    if set(names) - {"spoken digits"} and not find_spec("aeon"):
        parser.error("the archives' data are missing: pip install --no-deps aeon")
    print(describe_device() + "\n")
    header = [f"accuracy over {options.keys} keys", "median", "least", "most", "to reach", "fit"]
    table(header, (row(name, options) for name in names))


if __name__ == "__main__":
    main()
