"""Storing two-valued patterns, and recalling them. The baselines hold the weight matrix."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import scipy.linalg

from bench.functions._cases import Case, case, numpy
from bench.functions.bits import KEY, RNG, signs
from bench.harness import close, to_torch
from bench.jobs.recall import (
    mostly_equal,
    numba_recall,
    numpy_recall,
    numpy_winners,
    problem,
    sparse_problem,
    torch_recall,
    until_still,
)
from jaxassoc import bits, memory

STORED = {
    "small": {"pairs": 5, "units": 67},
    "usual": {"pairs": 79, "units": 779},
    "large": {"pairs": 251, "units": 2463},
}
TRAINED = {
    "small": {"pairs": 13, "units": 67},
    "usual": {"pairs": 103, "units": 401},
    "large": {"pairs": 325, "units": 1267},
}
CUED = {
    "small": {"units": 67, "load": 0.05, "cues": 1},
    "usual": {"units": 779, "load": 0.05, "cues": 301},
    "large": {"units": 779, "load": 0.05, "cues": 3010},
}


def hollow(w, self_coupling=0.0):
    w.flat[:: len(w) + 1] *= self_coupling
    return w


def numpy_hebbian(x):
    return hollow(x.T.copy() @ x)  # without the copy, BLAS takes its slower symmetric product


def same_weights(ours, theirs):
    return close(1e-3)(np.asarray(memory.weights(ours)), theirs)


def with_weights(function):
    """The peers whose only baseline is this function of a memory's matrix."""
    return {"NumPy": lambda mem, *rest: partial(function, np.array(memory.weights(mem)), *rest)}


def patterns(pairs, units):
    return bits.random(KEY, (pairs, units))


def cued(units, load, cues, rule=memory.hebbian):
    x, damaged = problem(units, round(load * units), cues)
    return rule(x), damaged


def pass_flops(units, load, cues):
    """One update, through the factors or the matrix, whichever is less work."""
    return 2 * cues * units**2 * min(2 * load, 1)


@case("memory.hebbian", **STORED)
def hebbian(pairs, units):
    return Case(memory.hebbian, (patterns(pairs, units),), numpy(numpy_hebbian), same_weights)


@case("memory.add", **STORED)
def add(pairs, units):
    x = patterns(2 * pairs, units)
    peers = with_weights(lambda w, x: w + numpy_hebbian(x))
    return Case(memory.add, (memory.hebbian(x[:pairs]), x[pairs:]), peers, same_weights)


@case("memory.sequence", **STORED)
def sequence(pairs, units):
    peers = numpy(lambda x: x.T @ np.roll(x, -1, 0))
    return Case(memory.sequence, (patterns(pairs, units),), peers, same_weights)


@case("memory.pseudoinverse", **STORED)
def pseudoinverse(pairs, units):
    def by_gram(x):
        inverse = np.linalg.inv(x @ x.T)
        return hollow(x.T @ (inverse @ x), 0.15)

    x, flops = patterns(pairs, units), 4 * pairs**2 * units + 2 * pairs**3
    return Case(memory.pseudoinverse, (x,), numpy(by_gram), same_weights, flops=flops)


@case("memory.storkey", **TRAINED)
def storkey(pairs, units):
    def one_at_a_time(x):
        w, update = np.zeros((units, units), x.dtype, "F"), scipy.linalg.blas.sgemm
        for row in x:
            both = np.stack([row, (row / 2 - np.einsum("i,ij", row, w)) / units])
            w = hollow(update(1, both.T, both[::-1], 1 + 2 / units, w, overwrite_c=True))
        return w

    return Case(memory.storkey, (patterns(pairs, units),), numpy(one_at_a_time), same_weights)


@case("memory.margin", **TRAINED)
def margin(pairs, units):
    x = patterns(pairs, units)

    def adatron(x):
        """Anlauf and Biehl's rule for the widest margin, to within 5%."""
        gram, shares, gaps = x @ x.T, np.zeros_like(x), np.zeros_like(x)
        rate = 1.5 / (units**0.5 + pairs**0.5) ** 2
        while gaps.min() < 0.95:
            shares = np.maximum(shares + rate * (1 - gaps), 0)
            gaps = x * (gram @ (shares * x)) - shares.sum(0)
        return hollow(x.T @ (shares * x))

    def equally_wide(ours, theirs):
        both = np.asarray(memory.weights(ours)), theirs
        a, b = ((x * (x @ w) / np.linalg.norm(w, axis=0)).min(0).mean() for w in both)
        return abs(a / b - 1) < 0.15

    return Case(memory.margin, (x,), numpy(adatron), equally_wide)


@case("memory.weights", **STORED)
def weights(pairs, units):
    x = patterns(pairs, units)
    peers = {"NumPy": lambda _: partial(numpy_hebbian, np.array(x))}
    return Case(memory.weights, (memory.hebbian(x),), peers, flops=2 * pairs * units**2)


def one_pass(name, baseline):
    @case(f"memory.{name}", **CUED)
    def make(**size):
        function, peers = getattr(memory, name), with_weights(baseline)
        return Case(function, cued(**size), peers, close(1e-6), flops=pass_flops(**size))


def numpy_energy(w, s):
    return -np.einsum("...i,...i", s @ w, s) / 2


def numpy_step(w, s):
    new = signs(s @ w >= 0)
    return new, (new != s).any(1)


one_pass("excitation", lambda w, s: s @ w)
one_pass("associate", lambda w, s: signs(s @ w >= 0))
one_pass("energy", numpy_energy)


@case("memory.step", **CUED)
def step(**size):
    def agree(ours, theirs):
        return all(map(np.array_equal, ours, theirs))

    peers = with_weights(numpy_step)
    return Case(memory.step, cued(**size), peers, agree, flops=pass_flops(**size))


def numpy_trajectory(w, s, steps=10):
    states, energies = np.empty((steps + 1, *s.shape), s.dtype), np.empty((steps + 1, len(s)))
    for t in range(steps + 1):
        excitation = s @ w
        states[t], energies[t] = s, -np.einsum("ci,ci->c", excitation, s) / 2
        s = signs(excitation >= 0)
    return states.swapaxes(0, 1), energies.T


@case("memory.trajectory", **CUED)
def trajectory(**size):
    peers, flops = with_weights(numpy_trajectory), 11 * pass_flops(**size)
    return Case(memory.trajectory, cued(**size), peers, close(1e-6), flops=flops)


@case("memory.replay", **CUED)
def replay(**size):
    def run(w, s):
        states = np.empty((10, *s.shape), s.dtype)
        for t in range(10):
            states[t] = s = signs(s @ w >= 0)
        return states.swapaxes(0, 1)

    arguments, flops = cued(**size, rule=memory.sequence), 10 * pass_flops(**size)
    return Case(partial(memory.replay, steps=10), arguments, with_weights(run), flops=flops)


def same_states(ours, theirs):
    return mostly_equal(ours.state, theirs)


def as_near(cues):
    """For runs that draw their own noise, or end in cycles: the same mean overlap with the cues."""
    return lambda ours, theirs: abs(((ours.state - theirs) * np.asarray(cues)).mean()) < 0.02


def synchronous(rule=memory.hebbian, **size):
    def with_torch(mem, cues):
        w, s = to_torch(memory.weights(mem)), to_torch(cues)
        return lambda: torch_recall(lambda s: s @ w, s)

    mem, cues = cued(**size, rule=rule)
    updates = float(memory.recall(mem, cues).steps.mean()) + 1
    peers = with_weights(numpy_recall) | {"torch": with_torch}
    agree = same_states if size["load"] < 0.13 else as_near(cues)
    return Case(memory.recall, (mem, cues), peers, agree, flops=updates * pass_flops(**size))


def variant(name, make, **changes):
    case(f"memory.recall, {name}", usual=CUED["usual"] | changes)(make)


def given_weights(x):
    return memory.from_weights(memory.weights(memory.hebbian(x)))


case("memory.recall", **CUED)(synchronous)
variant("one cue", synchronous, cues=1)
variant("many cues", synchronous, units=99, cues=50_001)
variant("given weights", partial(synchronous, given_weights))
variant("load 0.01", synchronous, load=0.01)
variant("load 0.14", synchronous, load=0.14)
variant("load 0.5", partial(synchronous, memory.pseudoinverse), load=0.5)
variant("load 2", synchronous, load=2)


def asynchronous(key=None, **size):
    def with_numba(mem, cues):
        import numba

        numba.set_num_threads(min(len(cues), numba.config.NUMBA_NUM_THREADS))
        return numba_recall(mem, cues)

    recall = partial(memory.recall, update="async", key=key)
    return Case(recall, cued(**size), {"numba": with_numba}, same_states)


variant("async", asynchronous)
variant("async, one cue", asynchronous, cues=1)
variant("async, random order", partial(asynchronous, KEY))


def half_known(**size):
    def complete(w, cues, known):
        def update(s):
            return np.where(known, cues, signs(s @ w >= 0))

        return until_still(update, cues * known, np.array_equal)

    arguments = *cued(**size), jnp.arange(size["units"]) < size["units"] // 2
    peers = with_weights(complete)
    return Case(lambda m, s, known: memory.recall(m, s, known=known), arguments, peers, same_states)


def heated(**size):
    def glauber(w, s, _):
        for _ in range(20):
            pull = np.tanh(s @ w / (0.5 * len(w)))
            s = signs(2 * RNG.random(s.shape, np.float32) - 1 < pull)
        return s

    def recall(mem, cues, key):
        return memory.recall(mem, cues, update="sync", key=key, temperature=0.5, max_steps=20)

    mem, cues = cued(**size)
    return Case(recall, (mem, cues, KEY), with_weights(glauber), as_near(cues))


variant("known", half_known)
variant("temperature", heated)


def shares(mem, similarity):
    """The softmax's numerators. The floor keeps clear of subnormal numbers, which are slow."""
    return np.exp(np.maximum(mem.beta * (similarity - similarity.max(1, keepdims=True)), -60))


def dense_recall(update, **size):
    def at_once(mem, s):
        return signs(shares(mem, s @ mem.patterns.T) @ mem.patterns >= 0)

    def sweep(mem, s):
        s, similarity = s.copy(), s @ mem.patterns.T
        for unit, column in enumerate(mem.patterns.T.copy()):
            new = signs(shares(mem, similarity) @ column >= 0)
            similarity += (new - s[:, unit])[:, None] * column
            s[:, unit] = new
        return s

    move = at_once if update == "sync" else sweep
    peers = numpy(lambda mem, cues: until_still(partial(move, mem), cues, np.array_equal))
    arguments = cued(**size, rule=memory.dense)
    return Case(partial(memory.recall, update=update), arguments, peers, same_states)


variant("dense", partial(dense_recall, "sync"), load=2)
variant("dense, async", partial(dense_recall, "async"), load=0.5, cues=31)


def with_targets(x):
    return memory.hebbian(x, bits.random(jax.random.key(1), (len(x), x.shape[1] // 2)))


def round_trips(w, cues):
    return until_still(lambda s: signs(signs(s @ w >= 0) @ w.T >= 0), cues, np.array_equal)


@case("memory.bidirectional", **CUED)
def bidirectional(**size):
    def recall(mem, cues):
        return memory.recall(memory.bidirectional(mem), cues)

    return Case(recall, cued(**size, rule=with_targets), with_weights(round_trips), same_states)


@case("memory.recall_pair", **CUED)
def recall_pair(**size):
    def both(w, cues):
        near = round_trips(w, cues)
        return near, signs(near @ w >= 0)

    def agree(ours, theirs):
        return all(map(mostly_equal, ours[:2], theirs))

    return Case(memory.recall_pair, cued(**size, rule=with_targets), with_weights(both), agree)


LABELLED = {
    "small": {"pairs": 11, "units": 67, "cues": 1},
    "usual": {"pairs": 1003, "units": 779, "cues": 301},
    "large": {"pairs": 10030, "units": 779, "cues": 301},
}


@case("memory.classify", **LABELLED)
def classify(pairs, units, cues):
    def vote(reader, s):
        mem = reader.memory
        return reader.classes[(shares(mem, s @ mem.patterns.T) @ mem.targets).argmax(1)]

    x, damaged = problem(units, pairs, cues)
    arguments, flops = (memory.classifier(x, np.arange(pairs) % 10), damaged), 2 * cues * x.size
    return Case(memory.classify, arguments, numpy(vote), np.array_equal, flops=flops)


@case("memory.recall, most excited", **TRAINED)
def most_excited(pairs, units):
    def ours(mem, cues):
        return memory.recall(mem, cues, active=on).state

    x, cues = sparse_problem(units, pairs, on := units // 16, on // 2)
    peers = {"NumPy": lambda _, cues: numpy_winners(x, cues, on)}
    return Case(ours, (memory.covariance(x), jnp.asarray(cues)), peers, mostly_equal)
