import functools

import jax

import jaxassoc
from jaxassoc import series
from tests import saved_plants
from tests.devices.calls.common import signal
from tests.saved import FOLDER


def each_model(function):
    """Use a fitted model of every family, and one with smoothers."""

    def call(key, x):
        return [function(model, *signal(x).T) for model in models()]

    return call


@functools.cache
def models():
    with jax.ensure_compile_time_eval():
        old = jaxassoc.load(FOLDER / "v1-models.npz")["value"]["models"].values()
        seasonal = jaxassoc.load(FOLDER / "v2-seasonal.npz")["value"][1]
        return [*old, *map(saved_plants.as_model, saved_plants.plants()[:2]), seasonal]


CALLS = {
    "series.forecast": each_model(lambda model, y, u: series.forecast(model, y[:-3], 3, u)),
    "series.initial_state": each_model(lambda model, y, u: series.initial_state(model, y, u).lead),
    "series.predict": each_model(lambda model, y, u: series.predict(model, y, u, horizon=2)[9:]),
    "series.scores": lambda key, x: series.scores(signal(x), 2 * signal(x)),
    "series.step": each_model(
        lambda model, y, u: series.step(model, series.initial_state(model), y[0], u[0])[1]
    ),
}

EXEMPT = {"series.fit": "searches on the host", "series.linearize": "chooses its order on the host"}
