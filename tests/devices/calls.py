"""A small call of every public function: `CALLS[name](key, x)`, for a real x of shape SHAPE."""

import functools
import inspect

import jax
import jax.numpy as jnp
import optax

import jaxassoc
from jaxassoc import analysis, bits, delay, fir, linear, memory, modern, rnn, series, theory
from tests.saved import FOLDER

SHAPE = (6, 24)
ADAM = optax.adam(0.01)

# The reason why each of these is no numerical function of arrays.
EXEMPT = {
    "analysis.diagnose": "writes a report",
    "delay.optimizer": "builds an optax optimizer",
    "delay.receptive_field": "counts from shapes",
    "fir.receptive_field": "counts from shapes",
    "fir.unfolded_size": "counts from shapes",
    "load": "reads a file",
    "save": "writes a file",
    "series.fit": "searches on the host",
}


def public_functions():
    """The dotted name of everything that can be called, outside `plot`."""
    for name in jaxassoc.__all__:
        value = getattr(jaxassoc, name)
        if inspect.ismodule(value) and name != "plot":
            members = {f"{name}.{member}": getattr(value, member) for member in value.__all__}
        else:
            members = {name: value}
        yield from (k for k, v in members.items() if callable(v) and not inspect.isclass(v))


@jax.jit
def signs(x):
    return jnp.where(x > 0, 1, -1).astype(x.dtype)


def hebb(x):
    return memory.hebbian(signs(x))


def pairs(x):
    return memory.hebbian(signs(x), signs(x[:, :5]))


def signal(x):
    return x.reshape(-1, 2)[:20]


def share(x):
    return jax.nn.sigmoid(x[0]) / 4


def fir_net(key, x):
    return fir.init(key, (2, 3, 2), (3, 2), dtype=x.dtype)


def delay_net(key, x):
    return delay.init(key, (2, 3, 2), 3, dtype=x.dtype)


def rnn_net(key, x):
    return rnn.init(key, 2, 3, outputs=2, leak=0.5, learn_initial=True, dtype=x.dtype)


def unfolded(key, x):
    return fir.unfold(fir_net(key, x), "forward"), fir.windows(signal(x), 4)


def decay(x):
    return lambda lag: jnp.exp(-lag[:, None].astype(x.dtype) * x[:1, :2] ** 2)


def network_calls(module, make, rule, rates):
    """The functions that the three kinds of network have in common."""

    def call(function):
        return lambda key, x: function(make(key, x), signal(x))

    calls = {
        "init": lambda net, s: net,
        "apply": module.apply,
        "initial_state": lambda net, s: module.initial_state(net),
        "step": lambda net, s: module.step(net, module.initial_state(net), s[0]),
        "stream": lambda net, s: module.stream(net, module.initial_state(net), s),
        rule: lambda net, s: getattr(module, rule)(net, s, s),
        "online_state": lambda net, s: module.online_state(net),
        "online_gradient": lambda net, s: module.online_gradient(
            net, module.online_state(net), *s[:2]
        ),
        "online_step": lambda net, s: module.online_step(
            (net, module.online_state(net)), (s[0], s[1]), *rates
        ),
        "train_online": lambda net, s: module.train_online(net, s, s, *rates),
    }
    if module is not rnn:
        calls["local_gradients"] = lambda net, s: module.local_gradients(net, s, s)
    prefix = module.__name__.removeprefix("jaxassoc.")
    return {f"{prefix}.{name}": call(function) for name, function in calls.items()}


def each_model(function):
    """Use a fitted model of every family."""

    def call(key, x):
        return [function(model, *signal(x).T) for model in models()]

    return call


@functools.cache
def models():
    with jax.ensure_compile_time_eval():
        return list(jaxassoc.load(FOLDER / "v1-models.npz")["value"]["models"].values())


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
        key, memory.hebbian, signs(x), [0.1, 0.2], noise=share(x)[0], trials=2, cues=2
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
    "bits.random": lambda key, x: bits.random(key, (2, 40)) > 0,
    "check_grad": lambda key, x: (
        jaxassoc.check_grad(
            fir.temporal_backprop, fir.apply, fir_net(key, x), signal(x), signal(x)
        ).ok
    ),
    **network_calls(delay, delay_net, "temporal_backprop", (0.01, 0.01)),
    "delay.clip": lambda key, x: delay.clip(delay_net(key, x)),
    "delay.to_fir": lambda key, x: delay.to_fir(delay_net(key, x)),
    **network_calls(fir, fir_net, "temporal_backprop", (0.01,)),
    "fir.apply_unfolded": lambda key, x: fir.apply_unfolded(*unfolded(key, x)),
    "fir.backprop_unfolded": lambda key, x: fir.backprop_unfolded(*unfolded(key, x), signal(x)[3:]),
    "fir.continuous_neuron": lambda key, x: fir.continuous_neuron(
        decay(x), lambda t: jnp.sin(t[:, None] * x[:1, :2]), x[1] ** 2, 2.0
    ),
    "fir.fold": lambda key, x: fir.fold(unfolded(key, x)[0]),
    "fir.from_impulse_response": lambda key, x: fir.from_impulse_response(
        decay(x), 2, 0.5, dtype=x.dtype
    ),
    "fir.predict": lambda key, x: fir.predict(fir_net(key, x), signal(x)),
    "fir.prediction_pairs": lambda key, x: fir.prediction_pairs(signal(x), 3),
    "fir.predictor": lambda key, x: fir.predictor(key, 2, 3, (2,), dtype=x.dtype),
    "fir.unfold": lambda key, x: fir.unfold(fir_net(key, x), "backward"),
    "fir.windows": lambda key, x: fir.windows(signal(x), 4),
    "linear.associate": lambda key, x: linear.associate(x.T, x),
    "linear.automaton": lambda key, x: linear.automaton(x[:, :6] ** 2, x[0, :6], steps=40),
    "linear.hebbian": lambda key, x: linear.hebbian(x, x, rate=x[0, 0]),
    "linear.penrose": lambda key, x: linear.penrose(x, x.T),
    "linear.pinv": lambda key, x: linear.pinv(x),
    "linear.pinv_gd": lambda key, x: linear.pinv_gd(x).value,
    "linear.residual": lambda key, x: linear.residual(x, x[:, 0], x[0]),
    "linear.solve": lambda key, x: linear.solve(x.T, x[0] ** 2, ridge=x[0, 0] ** 2),
    "linear.solve_gd": lambda key, x: linear.solve_gd(
        x, x[:, 0], optimizer=ADAM, max_steps=5, history=True
    ),
    "memory.add": lambda key, x: (
        memory.add(hebb(x), signs(x)),
        memory.add(memory.storkey(signs(x)), signs(x)),
    ),
    "memory.associate": lambda key, x: memory.associate(pairs(x), signs(x)),
    "memory.bidirectional": lambda key, x: memory.bidirectional(pairs(x)),
    "memory.classifier": lambda key, x: memory.classifier(signs(x), jnp.arange(6) % 2).memory.beta,
    "memory.classify": lambda key, x: memory.classify(
        memory.classifier(signs(x), x.argmax(1)), signs(x)
    ),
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
    "memory.trajectory": lambda key, x: memory.trajectory(hebb(x), signs(x), 2, known=x > -1),
    "memory.weights": lambda key, x: memory.weights(hebb(x)),
    "modern.energy": lambda key, x: modern.energy(x, x + 1, similarity="dot"),
    "modern.retrieve": lambda key, x: (
        modern.retrieve(x, x + 1, x[:, 0], known=x > -1, steps=3, sharpness=2),
        modern.retrieve(jnp.tile(x, (30, 1)), x + 1),
        modern.retrieve(x, x + 1, similarity="cosine", beta=x[0, 0] ** 2),
    ),
    **network_calls(rnn, rnn_net, "bptt", (0.01,)),
    "rnn.rtrl": lambda key, x: rnn.rtrl(rnn_net(key, x), signal(x), signal(x)),
    "rnn.states": lambda key, x: rnn.states(rnn_net(key, x), signal(x)),
    "rnn.train_epochs": lambda key, x: rnn.train_epochs(
        rnn_net(key, x), signal(x), signal(x), ADAM, 9
    ),
    "series.forecast": each_model(lambda model, y, u: series.forecast(model, y[:-3], 3, u)),
    "series.initial_state": each_model(lambda model, y, u: series.initial_state(model, y, u).lead),
    "series.predict": each_model(lambda model, y, u: series.predict(model, y, u, horizon=2)[9:]),
    "series.scores": lambda key, x: series.scores(signal(x), 2 * signal(x)),
    "series.step": each_model(
        lambda model, y, u: series.step(model, series.initial_state(model), y[0], u[0])[1]
    ),
    "squared_error": lambda key, x: jaxassoc.squared_error(x, 2 * x),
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
    "train": lambda key, x: jaxassoc.train(
        fir.temporal_backprop, fir_net(key, x), signal(x), signal(x), ADAM, 3
    ),
}
