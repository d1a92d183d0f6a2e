"""One small value of each kind that a file can hold, with a use of it.

`python -m tests.saved [kind ...]` writes those that saved_files/ lacks, from every saved*.py.
A file there is never rewritten: it stands for the files that users already have.
"""

import sys
from importlib import import_module
from pathlib import Path

import jax
import numpy as np

import jaxassoc
from jaxassoc import analysis, delay, fir, linear, memory, rnn, series
from jaxassoc._files.classes import VERSION

FOLDER = Path(__file__).parent / "saved_files"
KEY = jax.random.key(0)
BITS = np.sin(np.arange(160).reshape(4, 40) ** 2) > 0
SIGNAL = np.sin(np.arange(24, dtype=np.float32)).reshape(12, 2)


def memories():
    pairs = memory.hebbian(BITS, BITS[:, :3])
    return {
        "hebb": memory.hebbian(BITS),
        "storkey": memory.storkey(BITS),
        "dense": memory.dense(BITS, degree=3),
        "round trip": memory.bidirectional(pairs),
        "classifier": memory.classifier(BITS, list("abca")),
        "stack": jax.vmap(memory.hebbian)(BITS.reshape(2, 2, 40)),
    }


def use_memories(saved):
    plain = [saved[name] for name in ("hebb", "storkey", "dense", "round trip")]
    return (
        [memory.excitation(mem, BITS) for mem in plain],
        memory.classify(saved["classifier"], BITS) == "a",
        jax.vmap(memory.weights)(saved["stack"])[:, 0],
    )


def networks():
    layers = fir.init(KEY, (2, 3, 2), (3, 2), activation="logistic")
    network = rnn.init(KEY, 2, 2, outputs=2, leak=0.5, learn_initial=True)
    return {
        "fir": fir.train_online(layers, SIGNAL, SIGNAL, 0.1),
        "unfolded": fir.unfold(layers, "forward"),
        "delay": delay.init(KEY, (2, 2), 3),
        "rnn": rnn.train_online(network, SIGNAL, SIGNAL, 0.1),
    }


def use_networks(saved):
    return (
        fir.train_online(saved["fir"].layers, SIGNAL, SIGNAL, 0.1, state=saved["fir"].state).errors,
        fir.apply_unfolded(saved["unfolded"], fir.windows(SIGNAL, 4)),
        delay.apply(saved["delay"], SIGNAL),
        rnn.train_online(saved["rnn"].params, SIGNAL, SIGNAL, 0.1, state=saved["rnn"].state).errors,
    )


def results():
    x = BITS[:, :8]
    mem = memory.hebbian(x)
    return [
        analysis.basin(KEY, mem, x[0]),
        analysis.capacity(KEY, memory.hebbian, 8, [0.25], trials=2),
        analysis.census(mem),
        analysis.identify(x, x),
        linear.automaton(np.eye(2), [1, 2], steps=2),
        linear.pinv_gd(np.eye(2)),
        memory.recall(mem, x),
        memory.recall_pair(mem, x),
        memory.trajectory(mem, x, 1),
        jaxassoc.check_grad(rnn.bptt, rnn.apply, rnn.init(KEY, 2, 2), SIGNAL, SIGNAL),
        jaxassoc.Trained(rnn.init(KEY, 2, 2), SIGNAL[0], None, np.False_),
        analysis.diagnose(mem, x),
    ]


def use_results(saved):
    return jax.tree.leaves(saved[:-1]), saved[-1].stable


def models():
    u = np.sin(np.arange(120) ** 2)
    y = np.tanh(np.convolve(u, [1, 0.5])[:120])
    families = {
        "polynomial": series.Polynomial(lags=1),
        "narx": series.NARX(lags=2, units=2, members=1, steps=5),
        "recurrent": series.Recurrent(units=1, members=1, steps=5),
        "fir": series.FIR(units=2, taps=2, members=1, steps=5),
    }
    fitted = {name: series.fit(KEY, y, u, family=family) for name, family in families.items()}
    ahead = series.forecast(fitted["narx"], y[:9], 5, u)
    return {
        "models": fitted,
        "states": {name: series.initial_state(model, *SIGNAL.T) for name, model in fitted.items()},
        "results": (ahead, series.scores(y[9:14], ahead.value)),
    }


def use_models(saved):
    states = saved["states"]
    return [
        series.forecast(m, states[name], 3, SIGNAL[:, 0]) for name, m in saved["models"].items()
    ]


def counts():
    y = np.random.default_rng(0).poisson(0.7, 120)
    return series.fit(KEY, y, family=series.ARX(lags=2))


def use_counts(saved):
    return series.forecast(saved, [1, 0, 2], 3)


KINDS = {
    "counts": (counts, use_counts),
    "models": (models, use_models),
    "memories": (memories, use_memories),
    "networks": (networks, use_networks),
    "results": (results, use_results),
}


def all_kinds():
    """`KINDS`, with those of each part of the library."""
    parts = [import_module(f"tests.{path.stem}") for path in FOLDER.parent.glob("saved_*.py")]
    return KINDS | {name: kind for part in parts for name, kind in part.KINDS.items()}


if __name__ == "__main__":
    for name, (make, use) in all_kinds().items():
        if not any(FOLDER.glob(f"v*-{name}.npz")) and name in (sys.argv[1:] or [name]):
            value = make()
            outputs = jax.tree.leaves(use(value))
            jaxassoc.save(FOLDER / f"v{VERSION}-{name}.npz", {"value": value, "outputs": outputs})
