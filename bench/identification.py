"""Print the accuracy of series.fit, with its defaults, on published identification benchmarks."""

import argparse
import time
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from bench.harness import table
from jaxassoc import series


class Test(NamedTuple):
    """A free run after the first `known` samples. Its RMSE times `unit` should reach `target`."""

    name: str
    y: np.ndarray
    u: np.ndarray
    known: int
    unit: float
    target: float
    published: str


def packed(path, *rows):
    """Of a file with one recording, or one in each row, and a test for each."""
    with np.load(path) as data:
        y, u, *tests = (np.atleast_2d(data[k]) for k in ("y_train", "u_train", "y_test", "u_test"))
        known = int(data["n_init"])
    tests = [Test(row[0], *run, known, *row[1:]) for row, *run in zip(rows, *tests, strict=True)]
    return series.Recordings(y), series.Recordings(u), tests


def wiener_hammerstein(folder):
    row = "Wiener–Hammerstein, mV", 1e3, 0.30, "SUBNET 0.241, PNLSS 0.42, dynoNet 0.452"
    return packed(folder / "wiener_hammerstein.npz", row)


def emps(folder):
    return packed(folder / "emps.npz", ("EMPS, mm", 1e3, 5.5, "dynoNet 2.64, linear 5.53"))


def drives(folder):
    rows = [
        (f"coupled drives, test {k}", 1, 0.07, best) for k, best in [(1, "0.100"), (2, "0.074")]
    ]
    return packed(folder / "ced.npz", *rows)


def tanks(folder):
    path = folder / "cascaded_tanks.csv"
    u, u_test, y, y_test = np.loadtxt(path, delimiter=",", skiprows=1, usecols=range(4)).T
    published = "SUBNET 0.306, a physical model 0.191"
    return y, u, [Test("cascaded tanks, V", y_test, u_test, 50, 1, 0.27, published)]


def silverbox(folder):
    u, y = np.loadtxt(folder / "silverbox.csv", delimiter=",", skiprows=1, usecols=(0, 1)).T
    parts = ("multisine", 105712, 127400, 0.21, 0.35), ("arrow", 100, 40575, 0.30, 0.41)
    tests = [
        Test(f"Silverbox {name}, mV", y[a:b], u[a:b], 50, 1e3, target, f"polynomial NARX {other}")
        for name, a, b, target, other in parts
    ]
    return y[40650:105712], u[40650:105712], tests


PLANTS = {plant.__name__: plant for plant in (wiener_hammerstein, emps, drives, tanks, silverbox)}


def rows(y, u, tests, keys):
    models, seconds = [], []
    for seed in range(keys):
        jax.clear_caches()  # so that every fit pays for its compilation
        start = time.process_time()
        models.append(series.fit(jax.random.key(seed), y, u, progress=False))
        seconds.append(time.process_time() - start)
    for name, y, u, known, unit, target, published in tests:
        runs = [series.forecast(model, y[:known], len(y) - known, u) for model in models]
        errors = [unit * np.sqrt(np.mean((run.value - y[known:]) ** 2)) for run in runs]
        held = np.mean([(run.lower <= y[known:]) & (y[known:] <= run.upper) for run in runs])
        median, each = np.median(errors), ", ".join(f"{error:#.3g}" for error in errors)
        goal, took = f"{target}" + " MISS" * int(median > target), f"{np.median(seconds):.0f} s"
        yield name, f"{median:#.3g}", each, goal, published, f"{held:.0%}", took


def main():
    parser = argparse.ArgumentParser("python -m bench.identification", description=__doc__)
    parser.add_argument("folder", type=Path, help="holds the files of docs/identification.md")
    parser.add_argument("--data", nargs="+", choices=PLANTS, default=list(PLANTS))
    parser.add_argument("--keys", type=int, default=5, help="fits of each data set")
    options = parser.parse_args()
    header = "RMSE", "median", "each key", "to reach", "published", "90% interval", "fit, CPU"
    plants = (PLANTS[name](options.folder) for name in options.data)
    table(header, (row for plant in plants for row in rows(*plant, options.keys)))


if __name__ == "__main__":
    main()
