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
from jaxassoc.series._data.roots import from_roots, to_roots
from jaxassoc.series._model import watch as watching
from jaxassoc.series._model.watch import Watch, Watched
from jaxassoc.series._smoothers import kalman
from jaxassoc.series._smoothers.kalman import Belief, Smoothers

MUTED = 1e-9
"""The factor on the weight of a candidate that cannot be trusted at this step."""
ASTRAY = 0.01
"""The same, beside the smoothers, for a model of levels once the level has left its range."""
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
    weights: Array  # (leads, candidates, outputs), with the smoothers as a last candidate
    inputs: int = field(metadata={"static": True})
    input_lags: int = field(metadata={"static": True})
    input_limits: Any = None  # (2, inputs): an input is believed only between these
    smoothers: Smoothers | None = None
    watch: Watch | None = None


class State(NamedTuple):
    """All that a model keeps of the past. Its size is fixed."""

    members: tuple[Any, ...]  # for each candidate, its networks' states and latest outputs
    input_line: Array  # (input lags, inputs), newest first
    lead: Array  # (outputs,): the steps since the last measurement
    age: Array  # (outputs,): the steps from the first measurement to the last
    belief: Belief | None = None  # of the smoothers
    watched: Watched | None = None


def alone(candidate: Candidate, inputs: int, input_lags: int) -> Committee:
    """A committee of one."""
    weights = jnp.ones_like(candidate.bend)[None, None]
    return Committee((candidate,), weights, inputs, input_lags)


def member_step(frame: Frame, net: Any, state: Any, y: Array, v: Array, begun: Array) -> Any:
    """One network's next state, its prediction, and whether that had to be held in range."""
    state, prediction, held = _predict(jnp, frame, net, state, v)
    return _observe(jnp, frame, net, state, prediction, y, begun), (prediction, held)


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
    belief: Any = state.belief
    watched: Any = state.watched
    # Clipping would turn infinity into a plausible number, so it spoils the state for good.
    marker = watched.last if watch else state.members[0][1]
    spoiled = xp is not np and jnp.isinf(y).any() | jnp.isinf(u).any() | jnp.isnan(marker).any()
    line = _input_line(xp, committee, state, y, u)
    weights = _at_lead(xp, committee.weights, state.lead)

    following = 0.0
    if watch and candidates:
        first = committee.weights[0, : len(candidates)]
        following = watching.offset_share(xp, watch, watched.biases, first)[None]
    guesses, predictions, trust = [], [], []
    for k, c in enumerate(candidates):
        v = line.reshape(-1)[c.input_taps[None] if xp is np else c.input_taps]
        member, each, held = _each(
            xp, partial(_predict, xp, c.frame, v=v), c.nets, state.members[k]
        )
        offset = following * watched.biases[k] if watch else None
        guesses.append((member, each, offset))
        predictions.append(from_roots(xp, c.bend, _median(xp, each + offset if watch else each)))
        # What a short past leaves in the delay lines takes a while to die away.
        starved = (state.age < c.lags) & (state.lead < 2 * c.lags)
        trust.append(xp.where(starved | (2 * held.sum(0) >= len(held)), MUTED, 1).astype(y.dtype))
    if smoothers:
        belief, own = kalman.predict(xp, smoothers, belief, line[0])
        shares = _at_lead(xp, smoothers.weights, state.lead)
        smooth = (shares * kalman.from_logs(xp, smoothers.logs, own)).sum(0)
        if not committee.inputs:
            astray = watching.outside(xp, watch.range, watched.last) > 0.5
            for k, c in enumerate(candidates):
                trust[k] = xp.where(astray & (c.frame.carry == 0), ASTRAY * trust[k], trust[k])
            predictions = [_near(xp, each, smooth, watched.range) for each in predictions]
        predictions, trust = [*predictions, smooth], [*trust, xp.ones_like(smooth)]
    weights = weights * xp.array(trust)
    prediction = (weights * xp.array(predictions)).sum(0) / weights.sum(0)
    if smoothers:
        prediction = xp.maximum(prediction, xp.minimum(smoothers.floor, watched.range[0]))

    if watch:
        watched, y = watching.screen(xp, watch, watched, y, prediction, state.lead, state.age)
    if smoothers:
        belief = kalman.observe(xp, smoothers, belief, line[0], own, y)
    known, members, biases = ~xp.isnan(y), [], []
    for k, (c, (member, each, offset)) in enumerate(zip(candidates, guesses, strict=True)):
        z = to_roots(xp, c.bend, y)[None] + xp.zeros_like(each)
        if watch:
            settled = state.age >= c.lags + SETTLING[c.nets.fades]
            counts = (known & settled & (state.lead == 0) & (c.frame.carry == 0))[None]
            bias = watching.next_bias(xp, watch, watched.biases[k], xp.where(counts, z - each, 0))
            biases.append(xp.where(counts, bias, watched.biases[k]))
            z = xp.where(known[None] | (offset == 0), z, each + offset)
        observe = partial(_observe, xp, c.frame, begun=state.age > 0)
        inner, last = _each(xp, observe, c.nets, member, each, z)
        members.append((inner, last if watch else jnp.where(spoiled, jnp.nan, last)))
    if watch:
        watched = watched._replace(last=xp.where(spoiled, xp.nan, watched.last), biases=(*biases,))
    age = xp.where(known, xp.where(state.age > 0, state.age + state.lead, 0) + 1, state.age)
    lead, age = xp.minimum(xp.where(known, 0, state.lead + 1), 2**29), xp.minimum(age, 2**29)
    return State((*members,), line, lead, age, belief, watched), xp.where(
        spoiled, xp.nan, prediction
    )


def run(committee: Committee, state: State, y: Array, u: Array) -> tuple[State, Array]:
    """`advance` along the first axis of y and u."""
    return scan(lambda state, x: advance(committee, state, *x), state, (y, u))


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
    if committee.watch and state.watched:
        u = watching.screen_input(xp, committee.watch, state.watched, u, y)
    u = xp.where(xp.isnan(u), state.input_line[0], u)
    if committee.input_limits is not None:
        u = xp.clip(u, *committee.input_limits)
    return xp.concatenate([u[None], state.input_line[:-1]])


def _at_lead(xp: Any, weights: Array, lead: Array) -> Array:
    """Each output's own row of a table (leads, candidates, outputs)."""
    return weights[xp.minimum(lead, len(weights) - 1), :, xp.arange(len(lead))].T


def _near(xp: Any, prediction: Array, smooth: Array, range: Array) -> Array:
    """A learned prediction, held near the range of the data and the smoothers."""
    low, high = xp.minimum(range[0], smooth), xp.maximum(range[1], smooth)
    return xp.minimum(xp.maximum(prediction, 2 * low - high), 2 * high - low)


def _median(xp: Any, each: Array) -> Array:
    n = len(each)
    middle = each if n <= 2 else xp.sort(each, axis=0)[(n - 1) // 2 : n // 2 + 1]
    return middle.sum(axis=0) / len(middle)
