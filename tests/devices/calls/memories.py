import functools

import jax
import jax.numpy as jnp
import numpy as np

from jaxassoc import analysis, bits, memory, theory


@jax.jit
def signs(x):
    return jnp.where(x > 0, 1, -1).astype(x.dtype)


def hebb(x):
    return memory.hebbian(signs(x))


def pairs(x):
    return memory.hebbian(signs(x), signs(x[:, :5]))


def share(x):
    return jax.nn.sigmoid(x[0]) / 4


@jax.jit  # otherwise the shape follows the data
def single_flips(mem, cues):
    return memory.trajectory(mem, cues, 1, flips=True)


def recall_every_way(key, x):
    recall = functools.partial(memory.recall, hebb(x), signs(jnp.tile(x + 0.3, (6, 1))))
    return (
        recall(),
        recall(update="async", key=key, known=x[0] > -1),
        recall(key=key, temperature=0.2),
    )


CALLS = {
    "analysis.basin": lambda key, x: analysis.basin(key, hebb(x), signs(x[0]), samples=4),
    "analysis.capacity": lambda key, x: analysis.capacity(
        key,
        memory.hebbian,
        signs(x),
        [0.1, 0.2],
        noise=share(x)[0],
        erased=share(x)[1],
        trials=2,
        cues=2,
    )[2:],
    "analysis.census": lambda key, x: (
        analysis.census(hebb(x[:, :6]), limit=3),
        analysis.census(hebb(x), key=key, samples=8, limit=3),
    ),
    "analysis.crosstalk": lambda key, x: analysis.crosstalk(signs(x)),
    "analysis.guaranteed": lambda key, x: analysis.guaranteed(signs(x)),
    "analysis.identify": lambda key, x: analysis.identify(signs(x), signs(x + 0.3)),
    "analysis.margins": lambda key, x: analysis.margins(hebb(x), signs(x), normalise=True),
    "analysis.overlaps": lambda key, x: analysis.overlaps(signs(x)),
    "analysis.stable": lambda key, x: analysis.stable(hebb(x), signs(x)),
    "bits.binary": lambda key, x: bits.binary(signs(x)),
    "bits.bipolar": lambda key, x: bits.bipolar(signs(x)),
    "bits.corrupt": lambda key, x: bits.corrupt(key, signs(x), x[0].argmax()),
    "bits.hamming": lambda key, x: bits.hamming(signs(x), signs(x[0])),
    "bits.random": lambda key, x: (
        bits.random(key, (2, 40)) > 0,
        bits.random(key, 40, activity=share(x)[0]) > 0,
    ),
    "memory.add": lambda key, x: (
        memory.add(hebb(x), signs(x)),
        memory.add(memory.storkey(signs(x)), signs(x)),
        memory.add(memory.dense(signs(x)), signs(x)),
    ),
    "memory.associate": lambda key, x: memory.associate(pairs(x), signs(x)),
    "memory.bidirectional": lambda key, x: memory.bidirectional(pairs(x)),
    "memory.classifier": lambda key, x: memory.classifier(signs(x), jnp.arange(6) % 2).memory.beta,
    "memory.classify": lambda key, x: memory.classify(
        memory.classifier(signs(x), x.argmax(1)), signs(x)
    ),
    "memory.covariance": lambda key, x: [
        memory.recall(memory.covariance(signs(x - 0.9)), signs(x - 1.3), **how)
        for how in ({"active": np.arange(len(x)) % 3 + 1}, {"update": "async"})
    ],
    "memory.dense": lambda key, x: [
        memory.recall(memory.dense(signs(x), degree=degree), signs(x + 0.3), update="async")
        for degree in (None, 3)
    ],
    "memory.energy": lambda key, x: memory.energy(hebb(x), signs(x)),
    "memory.excitation": lambda key, x: memory.excitation(hebb(x), signs(x)),
    "memory.from_weights": lambda key, x: memory.recall(
        memory.from_weights(x[:, :6], x[0, :6]), signs(x[:, :6]), update="async"
    ),
    "memory.hebbian": lambda key, x: memory.hebbian(
        signs(x), self_coupling=x[0, 0], mask=x[:, 0] > 0
    ),
    "memory.margin": lambda key, x: memory.margin(signs(x), max_steps=5),
    "memory.pseudoinverse": lambda key, x: memory.pseudoinverse(signs(x), ridge=x[0, 0] ** 2),
    "memory.recall": recall_every_way,
    "memory.recall_pair": lambda key, x: memory.recall_pair(pairs(x), signs(x + 0.3)),
    "memory.replay": lambda key, x: memory.replay(memory.sequence(signs(x)), signs(x), 2),
    "memory.sequence": lambda key, x: memory.sequence(signs(x)),
    "memory.step": lambda key, x: memory.step(hebb(x), signs(x + 0.3)),
    "memory.storkey": lambda key, x: memory.storkey(signs(x)),
    "memory.trajectory": lambda key, x: (
        memory.trajectory(hebb(x), signs(x), 2, known=x > -1),
        single_flips(hebb(x), signs(x + 0.3)),
    ),
    "memory.weights": lambda key, x: memory.weights(hebb(x)),
    "theory.critical_load": lambda key, x: theory.critical_load() > 0.1,
    "theory.dense_capacity": lambda key, x: theory.dense_capacity(9 + share(x), 3),
    "theory.sequence_load": lambda key, x: theory.sequence_load() > 0.1,
    "theory.storkey_capacity": lambda key, x: theory.storkey_capacity(9 + share(x)),
    **{
        f"theory.{name}": lambda key, x, name=name: getattr(theory, name)(share(x))
        for name in [
            "gardner_load",
            "one_step_error",
            "one_step_load",
            "retrieval_overlap",
            "thermal_overlap",
        ]
    },
}

EXEMPT = {"analysis.diagnose": "writes a report"}
