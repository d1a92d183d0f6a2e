"""Print the accuracy of series.fit with its defaults, beside that of other libraries."""

import argparse
import time

import jax
import numpy as np

from bench.forecasting.peers import PEERS, fit_peer
from bench.forecasting.systems import OTHERS, PUBLISHED
from bench.harness import table
from jaxassoc import series


def ours(model, run):
    """The predictions of a run, and whether the 90% interval of a free one held each truth."""
    if not run.free:
        return series.predict(model, run.y, run.u)[-run.steps :], []
    past, truth = run.y[: -run.steps], run.y[-run.steps :]
    ahead = series.forecast(model, past, run.steps, run.u, level=0.9)
    return ahead.value, ((ahead.lower <= truth) & (truth <= ahead.upper))[~np.isnan(truth)]


def score(test, predictions):
    pairs = zip(test.runs, predictions, strict=True)
    with np.errstate(all="ignore"):
        return test.score([run.y[-run.steps :] - prediction for run, prediction in pairs])


def figure(value):
    return f"{value:#.3g}".rstrip(".") if value < 1000 else "diverged"


def rows(case, keys, peers, ratios):
    models, seconds = [], []
    for seed in range(keys):
        jax.clear_caches()  # so that every fit pays for its compilation
        start = time.perf_counter()
        models.append(series.fit(jax.random.key(seed), case.y, case.u, progress=False))
        seconds.append(time.perf_counter() - start)
    others = [fit_peer(PEERS[name], case) for name in peers]
    for test in case.tests:
        results = [[ours(model, run) for run in test.runs] for model in models]
        scores = [score(test, [value for value, _ in runs]) for runs in results]
        inside = np.concatenate([held for runs in results for _, held in runs])
        theirs = [score(test, map(predict, test.runs)) for predict in others]
        median = float(np.median(scores))
        ratios.append([median / value for value in theirs])
        target = "" if test.target is None else f"{test.target}" + " MISS" * (median > test.target)
        coverage = f"{inside.mean():.0%}" if len(inside) else ""
        time_taken = f"{np.median(seconds):.0f} s"
        yield (
            test.name,
            figure(median),
            figure(max(scores)),
            target,
            *map(figure, theirs),
            coverage,
            time_taken,
        )


def main():
    parser = argparse.ArgumentParser("python -m bench.forecasting", description=__doc__)
    parser.add_argument("folder", help="holds santafe_laser.txt, cascaded_tanks.csv, silverbox.csv")
    parser.add_argument("--data", nargs="+", choices=[*PUBLISHED, *OTHERS], help="default: all")
    parser.add_argument("--keys", type=int, default=5, help="fits of each data set")
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--seed", type=int, default=0, help="of the simulated systems")
    options = parser.parse_args()
    header = ["data", "median", "worst", "to reach", *options.peers, "90% interval", "fit"]
    for cases in PUBLISHED, OTHERS:
        names, ratios = [name for name in cases if name in (options.data or cases)], []
        loaded = (
            cases[name](
                options.folder if cases is PUBLISHED else np.random.default_rng(options.seed)
            )
            for name in names
        )
        if names:
            table(
                header,
                (r for case in loaded for r in rows(case, options.keys, options.peers, ratios)),
            )
            if options.peers[:1] == ["linear ARX"]:
                over = np.array(ratios)[:, 0]
                mean = np.exp(np.log(over).mean())
                print(f"\nOver linear ARX: geometric mean {mean:.2f}, worst {over.max():.2f}.\n")


if __name__ == "__main__":
    main()
