"""Recall written the plain way, in NumPy."""

import numpy as np

from jaxassoc.memory import Status


def random_bits(*shape, seed=0):
    return np.random.default_rng(seed).choice(np.float32([-1, 1]), shape)


def hebb(patterns, self_coupling=0):
    return patterns.T @ patterns - (1 - self_coupling) * len(patterns) * np.eye(patterns.shape[1])


def sgn(v):
    return np.where(v >= 0, 1, -1)


def linear(weights, thresholds=0):
    return lambda state: state @ weights - thresholds


def update_once(excite, state, update, free, order=None):
    if update == "sync":
        return np.where(free, sgn(excite(state)), state)
    state = state.copy()
    for unit in range(len(state)) if order is None else order:
        if free[unit]:
            state[unit] = sgn(excite(state)[unit])
    return state


def recall_one(excite, cue, update="sync", max_steps=100, known=None):
    free = np.ones(len(cue), bool) if known is None else ~known
    states = [cue if known is None else np.where(known, cue, 0)]
    while True:
        new = update_once(excite, states[-1], update, free)
        if np.array_equal(new, states[-1]):
            return new, len(states) - 1, Status.FIXED_POINT
        if len(states) > max_steps:
            return states[-1], max_steps, Status.MAX_STEPS
        states.append(new)
        if len(states) > 2 and np.array_equal(new, states[-3]):
            return new, len(states) - 1, Status.CYCLE


def assert_recalls_like_the_loop(result, excite, cues, known=None, **settings):
    masks = [None] * len(cues) if known is None else np.broadcast_to(known, cues.shape)
    runs = [recall_one(excite, c, known=k, **settings) for c, k in zip(cues, masks, strict=True)]
    states, steps, statuses = map(np.array, zip(*runs, strict=True))
    np.testing.assert_array_equal(result.state, states)
    np.testing.assert_array_equal(result.steps, steps)
    np.testing.assert_array_equal(result.status, statuses)
    np.testing.assert_array_equal(result.converged, statuses == Status.FIXED_POINT)


def energy_gap(patterns, degree):
    """Krotov and Hopfield's update, in Python's exact integers."""
    x = patterns.astype(int).astype(object)

    def excite(state):
        s = state.astype(int).astype(object)
        others = (x @ s)[:, None] - x * s
        return ((others + x) ** degree - (others - x) ** degree).sum(0)

    return excite
