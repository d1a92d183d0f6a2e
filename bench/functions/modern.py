"""Retrieval of real-valued patterns."""

from functools import partial

from bench.functions._cases import Case, case
from bench.harness import to_torch
from bench.jobs.modern import problem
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
