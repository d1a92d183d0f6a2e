"""The memories and measures that format 2 added or changed."""

import jax
import numpy as np

from jaxassoc import analysis, memory
from tests.saved import BITS, KEY


def sparse():
    return {
        "covariance": memory.covariance(BITS & np.roll(BITS, 1)),
        "dense": memory.dense(BITS, degree=4),
        "dates": memory.classifier(BITS, np.arange(4).astype("M8[D]")),
        "sweep": analysis.capacity(KEY, memory.covariance, 8, [0.25], activity=0.25, trials=2),
    }


def use_sparse(saved):
    return (
        [memory.excitation(saved[name], BITS) for name in ("covariance", "dense")],
        memory.classify(saved["dates"], BITS) == np.datetime64("1970-01-02"),
        jax.tree.leaves(saved["sweep"]),
    )


KINDS = {"sparse": (sparse, use_sparse)}
