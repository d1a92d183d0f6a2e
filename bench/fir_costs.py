"""Fit the prices by which a CPU chooses how to filter: `python -m bench.fir_costs`.

It times the gradient of two-layer networks by each method, and fits `Prices` so that the relative
error of the predicted times is least. Put the result in jaxassoc/fir/_fast/plan.py if its choices
are faster than today's.
"""

from functools import partial

import numpy as np
from scipy.optimize import nnls

from bench.harness import timed
from bench.jobs.temporal import backprop_by, fir_problem
from jaxassoc.fir._fast.plan import Plan, Prices, costs, for_cpu

JOBS = [  # units, taps, recordings, time
    (2, 40, 4, 9000),
    (4, 120, 2, 7000),
    (6, 5, 8, 3000),
    (12, 12, 4, 3000),
    (24, 30, 2, 2500),
    (3, 14, 1, 600),
    (48, 4, 6, 1000),
]
CHOICES = [("toeplitz", 1), ("toeplitz", 8), ("dft", 17), ("dft", 65), ("fft", 1)]


def measure(units, taps, recordings, time):
    """For each choice that applies, the seconds, and then the amount of each kind of work."""
    layers, x, targets = fir_problem((units,) * 3, taps, recordings, time)
    cut, rows = for_cpu(layers, recordings, time, 1).cut, []
    for method, hop in CHOICES:
        piece = cut.sizes(recordings, time)
        each = [costs(layers[0], hop, piece, Prices(*unit)) for unit in np.eye(len(Prices()))]
        if method in each[0]:
            call = partial(backprop_by(Plan(hop, (method,) * 2, cut)), layers, x, targets)
            seconds = min(timed(call)[0] for _ in range(8))
            rows.append([seconds, *(cut.pieces * cost[method] for cost in each)])
    return np.array(rows)


def main():
    jobs = [measure(*job) for job in JOBS]
    rows = np.concatenate(jobs)
    fitted = nnls(rows[:, 1:] / rows[:, :1], np.ones(len(rows)))[0]
    for name, prices in ("today", np.array(Prices())), ("fitted", fitted / fitted[0]):
        lost = [job[np.argmin(job[:, 1:] @ prices), 0] / job[:, 0].min() for job in jobs]
        print(f"{name}: {Prices(*prices.round().tolist())}")
        print(f"  its choices over the fastest: {np.round(lost, 2)}")


if __name__ == "__main__":
    main()
