"""Recall from two-valued memories."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np

from bench.harness import (
    Job,
    duration,
    growth_table,
    peak_memory,
    report,
    speed,
    table,
    timed,
    to_torch,
)
from jaxassoc import bits, memory

CUES = 256


def problem(units, pairs, cues=CUES, seed=0):
    """Random patterns, and cues with a tenth of their bits flipped."""
    store, damage = jax.random.split(jax.random.key(seed))
    patterns = bits.random(store, (pairs, units))
    return patterns, bits.corrupt(damage, patterns[np.arange(cues) % pairs], round(units / 10))


def mostly_equal(ours, theirs):
    """Rounding, another order of updates or the phase of a cycle may part a few cues."""
    return (ours == theirs).all(-1).mean() >= 0.9


def until_still(update, state, equal, max_steps=100):
    """The peers' loop. It stops at 2-cycles too, which would otherwise cost them 100 steps."""
    previous = state
    for _ in range(max_steps):
        new = update(state)
        if equal(new, state) or equal(new, previous):
            break
        previous, state = state, new
    return state


def numpy_recall(weights, cues):
    def update(state):
        on = (state @ weights >= 0).astype(np.float32)
        on *= 2
        on -= 1
        return on

    return until_still(update, cues, np.array_equal)


def torch_recall(excite, cues):
    import torch

    return until_still(lambda s: excite(s).ge_(0).mul_(2).sub_(1), cues, torch.equal)


def synchronous(rule, load, units, floor, cues=CUES):
    patterns, cues = problem(units, round(load * units), cues)
    mem = rule(patterns)

    def with_numpy():
        w, s = np.array(memory.weights(mem)), np.array(cues)
        return lambda: numpy_recall(w, s)

    def with_torch():
        w, s = to_torch(memory.weights(mem)), to_torch(cues)
        return lambda: torch_recall(lambda s: s @ w, s)

    def with_torchhd():
        import torchhd

        x, s = to_torch(patterns), to_torch(cues)
        return lambda: torch_recall(
            lambda s: torchhd.memory.hopfield(s, x).sub_(s, alpha=len(x)), s
        )

    peers = {"NumPy": with_numpy, "torch": with_torch}
    if rule is memory.hebbian:
        peers["torch-hd"] = with_torchhd
    name = f"{rule.__name__}, n = {units}, load {load}"
    return Job(name, lambda: memory.recall(mem, cues).state, peers, mostly_equal, floor)


@speed
def sync_recall():
    for units, floor in (256, 1.7), (1000, 5), (4096, 5), (1531, None):
        yield synchronous(memory.hebbian, 0.05, units, floor)
        yield synchronous(memory.pseudoinverse, 0.1, units, floor)


def numba_recall(mem, cues):
    import numba

    @numba.njit(parallel=True, fastmath=True)
    def settle(weights, states, excitations):
        for c in numba.prange(len(states)):
            state, excitation, changed = states[c], excitations[c], True
            while changed:
                changed = False
                for j in range(len(state)):
                    if (excitation[j] >= 0) != (state[j] > 0):
                        state[j], changed = -state[j], True
                        change = np.float32(2) * state[j]
                        for k in range(len(state)):
                            excitation[k] += change * weights[j, k]
        return states

    w, s = np.array(memory.weights(mem)), np.array(cues)
    return lambda: settle(w, s.copy(), s @ w)


def hopfieldnetwork_recall(mem, cues):
    from hopfieldnetwork import HopfieldNetwork

    network = HopfieldNetwork(N=cues.shape[1])
    network.w = np.array(memory.weights(mem))

    def one(cue):
        network.set_initial_neurons_state(cue.copy())
        network.update_neurons(0, "async", run_max=True)
        return network.S

    return lambda: np.array([one(cue) for cue in np.asarray(cues)])


def neurodynex_recall(mem, cues):
    from neurodynex3.hopfield_network.network import HopfieldNetwork

    network = HopfieldNetwork(cues.shape[1])
    network.weights = np.array(memory.weights(mem))
    network.set_dynamics_sign_async()

    def update(state):
        network.set_state_from_pattern(state)
        network.iterate()
        return network.state

    return lambda: np.array([until_still(update, cue, np.array_equal) for cue in np.asarray(cues)])


def asynchronous(units, peers, agree, floor):
    patterns, cues = problem(units, round(0.05 * units))
    mem = memory.hebbian(patterns)
    return Job(
        f"hebbian, n = {units}, load 0.05",
        lambda: memory.recall(mem, cues, update="async").state,
        {name: lambda peer=peer: peer(mem, cues) for name, peer in peers.items()},
        agree,
        floor,
    )


@speed
def async_recall():
    for units, floor in (1024, 1), (4096, 2), (777, None):
        yield asynchronous(units, {"numba": numba_recall}, np.array_equal, floor)


@speed
def async_packages():
    packages = {"hopfieldnetwork": hopfieldnetwork_recall, "neurodynex3": neurodynex_recall}
    for units in 256, 1024:
        yield asynchronous(units, packages, mostly_equal, 20)


def many(memories, units, pairs, cues, floor):
    x, s = jax.vmap(lambda seed: problem(units, pairs, cues, seed))(jnp.arange(memories))
    ours = jax.vmap(lambda x, s: memory.recall(memory.hebbian(x), s).state)

    def with_numpy():
        a, b, diagonal = np.array(x), np.array(s), np.arange(units)

        def run():
            w = a.transpose(0, 2, 1).copy() @ a
            w[:, diagonal, diagonal] = 0
            return numpy_recall(w, b)

        return run

    def with_torch():
        a, b = to_torch(x), to_torch(s)

        def run():
            w = a.mT @ a
            w.diagonal(dim1=1, dim2=2).zero_()
            return torch_recall(lambda s: s @ w, b)

        return run

    name = f"{memories} memories, n = {units}, m = {pairs}, {cues} cues each"
    peers = {"NumPy": with_numpy, "torch": with_torch}
    return Job(name, lambda: ours(x, s), peers, mostly_equal, floor)


@speed
def many_memories():
    yield many(1000, 128, 8, 16, 3)
    yield many(301, 201, 11, 7, None)


@speed
def small_calls():
    patterns, (cue,) = problem(64, 4, cues=1)
    mem = memory.hebbian(patterns)
    nothing = jax.jit(lambda mem, cue: cue)
    peers = {"an empty jitted call": lambda: lambda: nothing(mem, cue)}
    for name, call in {
        "recall": lambda: memory.recall(mem, cue).state,
        "async recall": lambda: memory.recall(mem, cue, update="async").state,
        "associate": lambda: memory.associate(mem, cue),
    }.items():
        yield Job(
            f"{name}, n = 64, one cue", call, peers, lambda a, _: (a == patterns[0]).all(), 1 / 6
        )


def sparse_problem(units, pairs, on, kept, seed=0):
    """Patterns with `on` bits each, and cues that keep some of those."""
    ranks = np.random.default_rng(seed).random((pairs, units)).argsort(1)
    return ranks < on, ranks < kept


def numpy_winners(x, cues, k):
    """The call that recalls by the k most excited units, from the covariance rule's matrix."""
    centred = np.float32(x - x.mean())
    weights = centred.T.copy() @ centred
    np.fill_diagonal(weights, 0)

    def update(on):
        new = np.zeros_like(on)
        np.put_along_axis(new, np.argpartition(on @ weights, -k)[:, -k:], 1, 1)
        return new

    return lambda: 2 * until_still(update, np.float32(cues), np.array_equal) - 1


@report
def sparse_accuracy():
    problems = [sparse_problem(500, 200, 25, 10, seed) for seed in range(10)]
    ways = {
        "covariance, active=25": lambda x, s: memory.recall(memory.covariance(x), s, active=25)[0],
        "the same in NumPy": lambda x, s: numpy_winners(x, s, 25)(),
        "covariance, by threshold": lambda x, s: memory.recall(memory.covariance(x), s).state,
        "hebbian": lambda x, s: memory.recall(memory.hebbian(x), s).state,
        "dense": lambda x, s: memory.recall(memory.dense(x), s).state,
    }

    def row(name, target):
        exact = [((np.asarray(ways[name](x, s)) > 0) == x).all(1).mean() for x, s in problems]
        verdict = f"{target:.0%}" + " MISS" * bool(np.mean(exact) < target) if target else ""
        return name, f"{np.mean(exact):.1%}", f"{min(exact):.1%}", verdict

    header = ["200 patterns of 500 units, 25 on, cued by 10", "exact", "worst of 10 sets", "target"]
    table(header, map(row, ways, [0.95, 0, 0, 0, 0]))


@speed
def sparse_recall():
    def job(units, pairs, on):
        x, cues = sparse_problem(units, pairs, on, on // 2)
        mem, s = memory.covariance(x), jnp.asarray(cues)
        name = f"covariance, n = {units}, m = {pairs}, {on} active"
        peers = {"NumPy": lambda: numpy_winners(x, cues, on)}
        return Job(name, lambda: memory.recall(mem, s, active=on).state, peers, mostly_equal, 1)

    yield job(500, 200, 25)
    yield job(2003, 301, 61)


@report
def recall_growth():
    def more_cues(cues):
        patterns, damaged = problem(1000, 50, cues)
        return memory.hebbian(patterns), damaged

    def more_memories(memories):
        return jax.vmap(lambda seed: problem(128, 8, 16, seed))(jnp.arange(memories))

    # One step, since the slowest of more cues takes more steps.
    def each(patterns, cues):
        return memory.recall(memory.hebbian(patterns), cues, max_steps=1)

    cases = [
        ("cues, n = 1000", memory.recall, more_cues, 256),
        ("cues, asynchronously", partial(memory.recall, update="async"), more_cues, 256),
        ("memories, n = 128, one step", jax.vmap(each), more_memories, 1000),
    ]
    growth_table("size", cases)


def store_and_recall(rule, units, pairs, cues):
    patterns, damaged = problem(units, pairs, cues)
    storing, mem = timed(lambda: getattr(memory, rule)(patterns))
    recalling, result = timed(lambda: memory.recall(mem, damaged))
    exact = int((result.state == patterns[:cues]).all(1).sum())
    return f"{duration(storing)} | {duration(recalling)} | {exact} of {cues}"


@report
def large_memory():
    def row(rule):
        result, peak = peak_memory(store_and_recall, rule, 100_000, 1000, 64)
        return f"{rule}, 1,000 patterns of 100,000 bits", result, f"{peak:.2f} GiB", "4 GiB"

    header = ["job", "first store", "first recall", "exact", "peak memory", "limit"]
    table(header, map(row, ["hebbian", "pseudoinverse"]))
