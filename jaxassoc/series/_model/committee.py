"""Running networks over a recording: one member, an ensemble, and the weighted mix of ensembles.

One step serves training, validation, forecasts and streaming. It predicts the output, and then
reads the measured one; where that is NaN, the member goes on from its own prediction.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxassoc.series._data.roots import from_roots, to_roots

MUTED = 1e-9
"""The factor on the weight of a candidate that cannot be trusted at this step."""


class Frame(NamedTuple):
    """What a network predicts: (y(t) − carry · y(t−1)) / unit, kept between `low` and `high`."""

    carry: Array  # (outputs,): 1 for a model of the differences, else 0
    unit: Array
    low: Array
    high: Array


class Candidate(NamedTuple):
    """An ensemble of networks of one shape. Its prediction is their median."""

    nets: Any  # stacked along a first axis
    frame: Frame
    bend: Array  # (outputs,): of the square-root scale on which the networks work
    input_taps: Array  # (taps,): lag · inputs + channel of each input that the networks read
    lags: Array  # the samples of past that it needs


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Committee:
    """Candidates, and the weight of each at each lead. Later leads use the last row."""

    candidates: tuple[Candidate, ...]
    weights: Array  # (leads, candidates, outputs)
    inputs: int = field(metadata={"static": True})
    input_lags: int = field(metadata={"static": True})
    input_limits: Any = None  # (2, inputs): an input is believed only between these


class State(NamedTuple):
    """All that a model keeps of the past. Its size is fixed."""

    members: tuple[Any, ...]  # for each candidate, its networks' states and latest outputs
    input_line: Array  # (input lags, inputs), newest first
    lead: Array  # (outputs,): the steps since the last measurement
    age: Array  # (outputs,): the steps from the first measurement to the last


def alone(candidate: Candidate, inputs: int, input_lags: int) -> Committee:
    """A committee of one."""
    weights = jnp.ones_like(candidate.bend)[None, None]
    return Committee((candidate,), weights, inputs, input_lags)


def member_step(frame: Frame, net: Any, state: Any, y: Array, v: Array, begun: Array) -> Any:
    """One network's next state, its prediction, and whether that had to be held in range."""
    inner, last = state
    inner, free = net.predict(inner, v)
    held = jnp.clip(free, frame.low, frame.high)
    prediction = frame.carry * last + frame.unit * held
    known = ~jnp.isnan(y)
    y = jnp.where(known, y, prediction)
    usable = known & (begun | (frame.carry == 0))  # a first measurement gives no difference
    seen = jnp.where(usable, (y - frame.carry * last) / frame.unit, held)
    return (net.observe(inner, seen, held), y), (prediction, held != free)


def blank_state(committee: Committee) -> State:
    """The state before any data: every signal rests at its mean."""
    weights = committee.weights
    zeros = jnp.zeros_like(weights[0, 0])
    members = tuple(
        jax.vmap(lambda net: (net.initial_state(), zeros))(candidate.nets)
        for candidate in committee.candidates
    )
    line = jnp.zeros((committee.input_lags, committee.inputs), weights.dtype)
    count = zeros.astype(jnp.int32)
    return State(members, line, count + len(weights), count)


def advance(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    """The next state and the prediction of y. An input that is NaN keeps its last value."""
    # Clipping would turn infinity into a plausible number, so it spoils the state for good.
    spoiled = jnp.isinf(y).any() | jnp.isinf(u).any() | jnp.isnan(state.members[0][1]).any()
    u = jnp.where(jnp.isnan(u), state.input_line[0], u)
    if committee.input_limits is not None:
        u = jnp.clip(u, *committee.input_limits)
    line = jnp.concatenate([u[None], state.input_line[:-1]])
    members, predictions, trust = [], [], []
    for candidate, member in zip(committee.candidates, state.members, strict=True):
        v = line.reshape(-1)[candidate.input_taps]
        step = jax.vmap(member_step, (None, 0, 0, None, None, None))
        z = to_roots(jnp, candidate.bend, y)
        member, (each, held) = step(candidate.frame, candidate.nets, member, z, v, state.age > 0)
        # What a short past leaves in the delay lines takes a while to die away.
        starved = (state.age < candidate.lags) & (state.lead < 2 * candidate.lags)
        members.append((member[0], jnp.where(spoiled, jnp.nan, member[1])))
        predictions.append(from_roots(jnp, candidate.bend, _median(each)))
        trust.append(jnp.where(starved | (2 * held.sum(0) >= len(held)), MUTED, 1).astype(y.dtype))
    row = jnp.minimum(state.lead, len(committee.weights) - 1)
    weights = committee.weights[row, :, jnp.arange(len(y))].T * jnp.stack(trust)
    prediction = jnp.sum(weights * jnp.stack(predictions), 0) / jnp.sum(weights, 0)
    prediction = jnp.where(spoiled, jnp.nan, prediction)
    known, most = ~jnp.isnan(y), 2**29
    age = jnp.where(known, jnp.where(state.age > 0, state.age + state.lead, 0) + 1, state.age)
    lead = jnp.where(known, 0, state.lead + 1)
    return State(tuple(members), line, jnp.minimum(lead, most), jnp.minimum(age, most)), prediction


def run(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    """`advance` along the first axis of y and u."""
    return lax.scan(lambda state, x: advance(committee, state, *x), state, (y, u))


def _median(each: Array) -> Array:
    n = len(each)
    return jnp.mean(each if n <= 2 else jnp.sort(each, axis=0)[(n - 1) // 2 : n // 2 + 1], axis=0)
