"""Retrieval of real-valued patterns."""

from functools import partial

import numpy as np

from bench.functions._cases import Case, case, numpy
from bench.harness import to_torch
from bench.jobs.modern import problem, search_torch
from jaxassoc import modern

SIZES = {
    "usual": {"patterns": 2003, "units": 257, "queries": 301},
    "large": {"patterns": 20030, "units": 257, "queries": 301},
}


def retrieval(patterns, units, queries, beta=None):
    given = beta or 120 / units  # as sharp as ours, and spared the work of finding it

    def formula(x, q):
        x, q = to_torch(x), to_torch(q)
        return lambda: (given * (2 * q @ x.T - (x * x).sum(1))).softmax(1) @ x

    def fused(x, q):
        from torch.nn.functional import scaled_dot_product_attention as attend

        x, q = to_torch(x)[None, None], to_torch(q)[None, None]
        return lambda: attend(q, x, x, -given * (x * x).sum(3)[:, :, None], scale=2 * given)[0, 0]

    return Case(
        partial(modern.retrieve, beta=beta),
        problem(patterns, units, queries),
        {"torch": formula, "fused attention": fused},
        wrt=0,
        flops=(4 if beta else 2) * patterns * units * queries,  # a sharp mix is a look-up
    )


case("modern.retrieve", **SIZES)(retrieval)
case("modern.retrieve, blended", usual=SIZES["usual"] | {"beta": 0.004})(retrieval)
case("modern.retrieve, one query", usual=SIZES["usual"] | {"queries": 1})(retrieval)


@case("modern.energy", **SIZES)
def energy(patterns, units, queries):
    beta = 1 / units

    def formula(x, q):
        x, q = to_torch(x), to_torch(q)
        return lambda: (q * q).sum(1) - (beta * (2 * q @ x.T - (x * x).sum(1))).logsumexp(1) / beta

    arguments, flops = problem(patterns, units, queries), 2 * patterns * units * queries
    return Case(
        partial(modern.energy, beta=beta), arguments, {"torch": formula}, wrt=1, flops=flops
    )


def search(patterns, units, queries, similarity="euclidean"):
    x, q = problem(patterns, units, queries)

    def with_torch(_, q):
        import torch

        if similarity != "manhattan":
            return search_torch(x, q)
        a, b = to_torch(x), to_torch(q)
        return lambda: torch.cdist(b, a, 1).topk(5, largest=False).indices

    def agree(ours, theirs):
        return (ours.indices == theirs).mean() > 0.99  # torch rounds near ties

    arguments = modern.store(x, similarity=similarity), q
    return Case(partial(modern.search, k=5), arguments, {"torch": with_torch}, agree, wrt=1)


case("modern.search", **SIZES)(search)
case("modern.search, one query", usual=SIZES["large"] | {"queries": 1})(search)
case("modern.search, Manhattan", usual=SIZES["usual"] | {"similarity": "manhattan"})(search)


@case("modern.retrieve, sparsemax", **SIZES)
def sparsemax(patterns, units, queries):
    def by_sorting(x, q):
        z = (2 * q @ x.T - (x * x).sum(1)) / units
        levels = (np.sort(z)[:, ::-1].cumsum(1) - 1) / np.arange(1, patterns + 1, dtype=z.dtype)
        return np.maximum(z - levels.max(1, keepdims=True), 0) @ x

    ours = partial(modern.retrieve, beta=1 / units, separation="sparsemax")
    return Case(ours, problem(patterns, units, queries), numpy(by_sorting), wrt=0)
