"""What linear regressions say of each input: its dead time, and how far it is to be believed."""

import numpy as np

from jaxassoc.series._families.regression import Structure, grams
from jaxassoc.series._search.thresholds import CLEAR_DEAD_TIME, CLEAR_EFFECT
from jaxassoc.series._search.timeline import Taps, Timeline, evenly
from jaxassoc.series._search.validation import EXACT

LONGEST_DEAD_TIME = 100
LEAST_ROWS, MOST_ROWS = 40, 4096
JITTER = 1e-9  # for each row, on the diagonal of the normal equations


def dead_times(timeline: Timeline) -> tuple[int, ...]:
    """For each input, the lag just before the pair of lags that best explains the outputs.

    It is 0 unless the evidence is clear. Squares are included, for an input that acts by its size.
    """
    outputs, inputs = timeline.y.shape[1], timeline.u.shape[1]
    longest = min(LONGEST_DEAD_TIME, timeline.longest_lag)
    taps = Taps(min(4, longest), longest + 1, (0,) * inputs)
    times = evenly(timeline.rows(taps, len(timeline.y)), MOST_ROWS)
    if inputs == 0 or len(times) < LEAST_ROWS:
        return (0,) * inputs
    past, v, target = timeline.regressors(taps._replace(inputs=2), times)
    first_pairs = np.hstack([v, v**2])
    known = np.hstack([first_pairs, np.ones((len(times), 1)), past, v[:, :inputs]])
    gram, jitter, dead = known.T @ known, JITTER * len(times), [0] * inputs
    pairs = np.arange(longest)[:, None] + [0, 1, longest + 1, longest + 2]
    for channel in range(inputs):
        u = timeline.held_inputs[times[:, None] - np.arange(longest + 1), channel]
        x, own = np.hstack([u, u**2, target]), channel + inputs * np.arange(4)
        rest = np.delete(np.arange(len(gram)), own)
        cross = known.T @ x
        fit = np.linalg.solve(gram[np.ix_(rest, rest)] + jitter * np.eye(len(rest)), cross[rest])
        left = x.T @ x - cross[rest].T @ fit  # what the other inputs and the past leave of x
        blocks, along = left[pairs[..., None], pairs[:, None]], left[pairs, -outputs:]
        explained = np.sum(along * np.linalg.solve(blocks + jitter * np.eye(4), along), axis=1)
        errors = np.maximum(np.diag(left)[-outputs:] - explained, 0)
        evidence = -len(times) * np.log(errors + jitter).sum(axis=1)
        if evidence.max() > evidence[:3].max() + CLEAR_DEAD_TIME * outputs**0.5:
            dead[channel] = int(evidence.argmax()) - 1
            known[:, own] = x[:, pairs[evidence.argmax()]]
            gram[:, own] = known.T @ known[:, own]
            gram[own] = gram[:, own].T
    return tuple(dead)


def input_limits(timeline: Timeline, linear: Structure) -> np.ndarray:
    """How far each input is believed, (2, inputs): past its range by as many ranges as evidence.

    That is the Wald statistic of its weights in a linear model, with the other inputs or without.
    An input that barely moved has weights that are noise, and a large move would multiply them.
    """
    outputs, inputs = timeline.y.shape[1], timeline.u.shape[1]
    u, size = timeline.held_inputs, linear.size(outputs)
    rows = evenly(timeline.rows(linear.taps, size), 8192)
    gram = grams(timeline, linear, rows).sum(0) / len(rows) + 1e-12 * np.eye(size + outputs)
    past = size - linear.taps.input_lags.size
    channel = np.r_[np.full(past, -1), np.arange(size - past) % inputs]

    def unexplained(kept: np.ndarray) -> np.ndarray:
        x = np.flatnonzero(kept)
        cross = gram[x, size:]
        explained = np.sum(cross * np.linalg.solve(gram[np.ix_(x, x)], cross), axis=0)
        return np.maximum(np.diag(gram)[size:] - explained, EXACT)

    by_all, by_none = unexplained(channel < np.inf), unexplained(channel < 0)
    together = [unexplained(channel != i) / by_all for i in range(inputs)]
    alone = [by_none / unexplained((channel < 0) | (channel == i)) for i in range(inputs)]
    wald = (np.max([together, alone], axis=(0, 2)) - 1) * max(len(rows) - size, 0)
    evidence = np.maximum(wald - 2 * linear.taps.inputs - CLEAR_EFFECT, 1)
    room = np.ptp(u, axis=0) * evidence
    return np.stack([u.min(axis=0) - room, u.max(axis=0) + room]).astype(timeline.dtype)
