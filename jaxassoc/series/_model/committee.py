"""Running networks over a recording: one member, an ensemble, and the weighted mix of ensembles.

One step serves training, validation, forecasts and streaming. It predicts the output, and then
reads the measured one; where that is NaN, the member goes on from its own prediction. `xp` is
`jax.numpy`, or NumPy for a committee of smoothers and regressions, which then needs no compiling.
"""

from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxassoc._core.loops import scan
from jaxassoc.series._data.scaling import from_roots, to_roots
from jaxassoc.series._model import watch as watching
from jaxassoc.series._model.watch import Watch
from jaxassoc.series._smoothers import kalman
from jaxassoc.series._smoothers.kalman import Smoothers

MUTED = 1e-9
"""The factor on the weight of a candidate that cannot be trusted at this step."""
SETTLING = {False: 8, True: 64}
"""Rows beyond its lags before a network's errors tell of an offset, by whether its state fades."""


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
    weights: Any  # (leads, candidates, outputs), with the smoothers as a last candidate
    inputs: int = field(metadata={"static": True})
    input_lags: int = field(metadata={"static": True})
    input_limits: Any = None  # (2, inputs): an input is believed only between these
    smoothers: Smoothers | None = None
    watch: Any = None  # a `Watch`, in all but the committees of a search and of old files


class State(NamedTuple):
    """All that a model keeps of the past. Its size is fixed."""

    members: tuple[Any, ...]  # for each candidate, its networks' states and latest outputs
    input_line: Array  # (input lags, inputs), newest first
    lead: Array  # (outputs,): the steps since the last measurement
    age: Array  # (outputs,): the steps from the first measurement to the last
    belief: Any = None  # of the smoothers
    watched: Any = None


class Guess(NamedTuple):
    """A candidate's prediction, before the measurement."""

    member: Any  # the provisional state of its networks
    each: Array  # (members, outputs), on its own scale
    value: Array  # (outputs,)
    trust: Array  # (outputs,): the factor on its weight


def member_step(frame: Frame, net: Any, state: Any, y: Array, v: Array, begun: Array) -> Any:
    """One network's next state, and its prediction of y."""
    state, prediction, _ = _predict(jnp, frame, net, state, v)
    return _observe(jnp, frame, net, state, prediction, y, begun), prediction


def blank_state(committee: Committee, xp: Any = jnp) -> State:
    """The state before any data: every signal rests at its mean."""
    weights, smoothers, watch = committee.weights, committee.smoothers, committee.watch
    zeros = xp.zeros_like(weights[0, 0])
    members = tuple(
        _each(xp, lambda net: (net.initial_state(), zeros), c.nets) for c in committee.candidates
    )
    line = xp.zeros((committee.input_lags, committee.inputs), weights.dtype)
    count = zeros.astype(np.int32)
    belief = smoothers and kalman.blank(xp, smoothers)
    watched = watch and watching.blank(xp, watch, tuple(last for _, last in members))
    return State(members, line, count + len(weights), count, belief, watched)


def advance(
    committee: Committee, state: State, y: Array, u: Array, xp: Any = jnp
) -> tuple[State, Array]:
    """The next state and the prediction of y. An input that is NaN keeps its last value."""
    candidates, smoothers, watch = committee.candidates, committee.smoothers, committee.watch
    belief, watched = state.belief, state.watched
    # Clipping would turn infinity into a plausible number, so it spoils the state for good.
    marker = watched.last if watch else state.members[0][1]
    spoiled = xp is not np and jnp.isinf(y).any() | jnp.isinf(u).any() | jnp.isnan(marker).any()
    line = _input_line(xp, committee, state, y, u)

    offsets = [0.0] * len(candidates)
    if watch and candidates:
        offsets = watching.offsets(xp, watch, watched.biases, committee.weights[0, : len(offsets)])
    own = zip(candidates, state.members, offsets, strict=True)
    guesses = [_guess(xp, *each, state, line) for each in own]
    values, trust = [guess.value for guess in guesses], [guess.trust for guess in guesses]
    if smoothers:
        belief, expected = kalman.predict(xp, smoothers, belief, line[0])
        smooth = kalman.from_logs(xp, smoothers.logs, expected)
        smooth = (_at_lead(xp, smoothers.weights, state.lead) * smooth).sum(0)
        for k, candidate in enumerate(() if committee.inputs else candidates):
            values[k], factor = watching.near(xp, watch, watched, values[k], smooth)
            trust[k] = xp.where(candidate.frame.carry == 0, factor * trust[k], trust[k])
        floor = watching.floor(xp, watch, watched, smoothers.floor)
        values = [xp.maximum(value, floor) for value in [*values, smooth]]
        trust.append(xp.ones_like(smooth))
    weights = _at_lead(xp, committee.weights, state.lead) * xp.array(trust)
    prediction = xp.where(spoiled, xp.nan, (weights * xp.array(values)).sum(0) / weights.sum(0))

    if watch:
        watched, y = watching.screen(xp, watch, watched, y, prediction, state.lead, state.age)
        biases = zip(candidates, guesses, watched.biases, strict=True)
        watched = watched._replace(
            last=xp.where(spoiled, xp.nan, watched.last),
            biases=tuple(_next_bias(xp, *each, watch, state, y) for each in biases),
        )
    if smoothers:
        belief = kalman.observe(xp, smoothers, belief, line[0], expected, y)
    guessed = zip(candidates, guesses, offsets, strict=True)
    members = [_taken_in(xp, *each, state, y) for each in guessed]
    known, most = ~xp.isnan(y), 2**29
    age = xp.where(known, xp.where(state.age > 0, state.age + state.lead, 0) + 1, state.age)
    lead, age = xp.minimum(xp.where(known, 0, state.lead + 1), most), xp.minimum(age, most)
    kept = tuple((inner, xp.where(spoiled, xp.nan, last)) for inner, last in members)
    return State(kept, line, lead, age, belief, watched), prediction


def run(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    """`advance` along the first axis of y and u."""
    return scan(lambda state, x: advance(committee, state, *x), state, (y, u))


def _guess(xp: Any, c: Candidate, member: Any, offset: Any, state: State, line: Array) -> Guess:
    v = line.reshape(-1)[c.input_taps[None] if xp is np else c.input_taps]
    member, each, held = _each(xp, partial(_predict, xp, c.frame, v=v), c.nets, member)
    # What a short past leaves in the delay lines takes a while to die away.
    starved = (state.age < c.lags) & (state.lead < 2 * c.lags)
    trust = xp.where(starved | (2 * held.sum(0) >= len(held)), MUTED, 1).astype(each.dtype)
    return Guess(member, each, from_roots(xp, c.bend, _median(xp, each + offset)), trust)


def _taken_in(xp: Any, c: Candidate, guess: Guess, offset: Any, state: State, y: Array) -> Any:
    """The networks' next states. In a gap, one with an offset reads its prediction with that."""
    z = to_roots(xp, c.bend, y)[None] + xp.zeros_like(guess.each)
    z = xp.where(xp.isnan(z) & (offset != 0), guess.each + offset, z)
    observe = partial(_observe, xp, c.frame, begun=state.age > 0)
    return _each(xp, observe, c.nets, guess.member, guess.each, z)


def _next_bias(
    xp: Any, c: Candidate, guess: Guess, bias: Array, watch: Watch, state: State, y: Array
) -> Array:
    """A model of differences follows an offset by itself, and keeps no bias."""
    settled = (state.age >= c.lags + SETTLING[c.nets.fades]) & (state.lead == 0)
    z = xp.where(settled & (c.frame.carry == 0), to_roots(xp, c.bend, y), xp.nan)
    return watching.next_bias(xp, watch, bias, z[None] - guess.each)


def _predict(xp: Any, frame: Frame, net: Any, state: Any, v: Array) -> tuple[Any, Array, Array]:
    inner, last = state
    inner, free = net.predict(inner, v)
    held = xp.clip(free, frame.low, frame.high)
    return (inner, last, held), frame.carry * last + frame.unit * held, held != free


def _observe(
    xp: Any, frame: Frame, net: Any, state: Any, prediction: Array, y: Array, begun: Array
) -> Any:
    inner, last, held = state
    known = ~xp.isnan(y)
    y = xp.where(known, y, prediction)
    usable = known & (begun | (frame.carry == 0))  # a first measurement gives no difference
    seen = xp.where(usable, (y - frame.carry * last) / frame.unit, held)
    return net.observe(inner, seen, held), y


def _each(xp: Any, function: Any, nets: Any, *own: Any) -> Any:
    """A function of each network and its own arguments. In NumPy there is just one network."""
    if xp is not np:
        return jax.vmap(function)(nets, *own)
    result = function(type(nets)(*[a[0] for a in nets]), *own)  # the arguments broadcast
    return result if own else tuple(a[None] for a in result)


def _input_line(xp: Any, committee: Committee, state: State, y: Array, u: Array) -> Array:
    """The delay line of the inputs, with u as far as it is believed."""
    if not committee.inputs:
        return state.input_line
    if committee.watch:
        u = watching.screen_input(xp, committee.watch, state.watched, u, y)
    u = xp.where(xp.isnan(u), state.input_line[0], u)
    if committee.input_limits is not None:
        u = xp.clip(u, *committee.input_limits)
    return xp.concatenate([u[None], state.input_line[:-1]])


def _at_lead(xp: Any, weights: Array, lead: Array) -> Array:
    """Each output's own row of a table (leads, candidates, outputs)."""
    return weights[xp.minimum(lead, len(weights) - 1), :, xp.arange(len(lead))].T


def _median(xp: Any, each: Array) -> Array:
    n = len(each)
    middle = each if n <= 2 else xp.sort(each, axis=0)[(n - 1) // 2 : n // 2 + 1]
    return middle.sum(axis=0) / len(middle)
