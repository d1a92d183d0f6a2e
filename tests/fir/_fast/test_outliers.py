"""On the Fourier paths too, a result does not depend on values that it does not read."""

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from jaxassoc import fir
from jaxassoc.fir._fast import outliers
from jaxassoc.fir._fast.plan import Plan
from tests.temporal import KEY, assert_close, fir_loop, forced, randomised, signal

LAYERS = randomised(lambda: fir.init(KEY, (2, 2), 24, bias=False))
X, TARGETS = np.float32(signal(200, 2)), np.float32(signal(200, 2, seed=1))
Y = fir_loop(LAYERS, X)
sizes = st.sampled_from([-999, 1e4, 1e6, 1e12, 1e30])
plans = pytest.mark.parametrize("plan", [Plan(1, ("fft",)), Plan(17, ("dft",))], ids=["fft", "dft"])


@plans
@settings(max_examples=30)
@example(1, 200, 1e6)
@example(3, 200, 1e12)
@example(4, 200, 1e6)
@given(st.integers(1, 199), st.integers(1, 200), sizes)
def test_padding_or_a_spike_reaches_only_the_outputs_that_read_it(plan, start, length, size):
    x = X.copy()
    x[start : start + length, 0] = size
    unread = np.r_[:start, start + length + 23 : 200]
    assert_close(np.asarray(forced(fir.apply, plan)(LAYERS, x))[unread], Y[unread], 1e-4)


@plans
@settings(max_examples=10)
@given(st.integers(0, 199), st.sampled_from([1e-6, 1, 1e6]))
def test_silence_stays_silent_around_an_impulse(plan, t, size):
    x = np.zeros_like(X)
    x[t, 1] = size
    assert not np.delete(forced(fir.apply, plan)(LAYERS, x), np.s_[t : t + 24], 0).any()


@plans
@pytest.mark.parametrize("others", [TARGETS, 0 * TARGETS])
def test_a_huge_target_moves_only_the_taps_that_read_something(plan, others):
    targets = others.copy()
    targets[5, 0] = 1e12
    huge, usual = (
        forced(fir.temporal_backprop, plan)(LAYERS, X, d)[1][0] for d in (targets, others)
    )
    assert_close(np.asarray(huge.weights)[6:], np.asarray(usual.weights)[6:], 1e-4)


@plans
def test_padding_after_two_samples_leaves_their_gradient(plan):
    x, targets = X.copy(), TARGETS.copy()
    x[2:], targets[2:] = 1e6, np.nan
    assert_close(*(forced(fir.temporal_backprop, plan)(LAYERS, a, targets) for a in (x, X)))


def test_a_huge_target_reaches_only_the_local_gradients_that_read_it():
    layers, targets = randomised(lambda: fir.init(KEY, (2, 2, 2), (2, 100))), TARGETS.copy()
    targets[150] = 1e12
    huge, usual = (np.asarray(fir.local_gradients(layers, X, d)[0]) for d in (targets, TARGETS))
    unread = np.r_[:51, 151:200]
    assert_close(huge[unread], usual[unread])


@pytest.mark.parametrize("scale", [1e-9, 1, 1e9])
def test_ordinary_signals_in_any_units_and_with_gaps_stay_on_the_fast_path(scale):
    gaps = np.arange(200)[:, None] > np.array([150, 200])
    x = np.where(gaps, 0, X * np.float32([scale, 1]))
    assert outliers.is_even(x, gaps, 24)
