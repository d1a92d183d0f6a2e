from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import log_softmax, softmax

from jaxassoc import cross_entropy, pad, sequence_cross_entropy, squared_error
from jaxassoc._temporal.losses import as_data, as_loss, error_signal

Y = np.random.default_rng(0).normal(size=(2, 4, 3)).astype(np.float32)
LABELS = np.array([[0, 2, -1, 1], [1, 1, -1, -1]])
PADDED = pad([Y[0], Y[1, :2]])
close = partial(np.testing.assert_allclose, rtol=1e-4, atol=1e-5)
jitted_signal = jax.jit(error_signal, static_argnums=0)


def signal(loss, y, targets):
    loss, targets = as_loss(loss, targets, y.shape, y.dtype)
    return jitted_signal(loss, y, targets)


def test_cross_entropy_and_its_error_are_those_of_the_labelled_samples():
    labelled, hot = LABELS >= 0, np.eye(3)[LABELS]
    value, errors = signal(cross_entropy, PADDED, LABELS)
    close(value, -(log_softmax(Y, -1) * hot)[labelled].sum())
    close(errors, (hot - softmax(Y, -1)) * labelled[..., None])
    close(jax.grad(cross_entropy)(PADDED, LABELS), -errors)


def test_a_padded_recording_counts_as_it_would_alone():
    value, errors = signal(sequence_cross_entropy, PADDED, [2, 0])
    first, second = Y[0].mean(0), Y[1, :2].mean(0)
    close(value, -log_softmax(first)[2] - log_softmax(second)[0])
    close(errors[1], np.outer([0.5, 0.5, 0, 0], np.eye(3)[0] - softmax(second)))


@given(st.floats(-50, 50), st.sampled_from([np.int8, np.float64, list, pd.DataFrame, pad]))
def test_neither_an_offset_nor_the_container_of_the_labels_matters(offset, container):
    labels = pad([LABELS[0], LABELS[1, :2]]) if container is pad else container(LABELS.tolist())
    close(cross_entropy(Y + np.float32(offset), labels), cross_entropy(Y, LABELS))


def test_a_nan_that_is_read_comes_out_and_one_that_is_not_does_no_harm():
    value, errors = signal(lambda y, d: jnp.nansum((y - d) ** 2) / 2, PADDED, 0 * Y)
    close((value, *errors.ravel()), (np.nansum(PADDED**2) / 2, *-np.nan_to_num(PADDED).ravel()))
    value, errors = signal(lambda y, _: y.sum(), PADDED, None)
    assert np.isnan(value)
    assert np.isnan(errors).any()
    assert np.isnan(sequence_cross_entropy(Y * np.nan, [0, -1]))
    assert np.isnan(jax.jit(cross_entropy)(Y, LABELS + 1))


def test_a_loss_is_compiled_again_only_if_it_computes_something_else():
    weights, seen = np.ones(3, np.float32), set()
    for scale, first in (1.0, 1), (1.0, 1), (1.0, 2), (1 + 2**-23, 2), (1.0, 1):
        weights[0] = first

        def loss(y, _, scale=scale):
            return scale * jax.jit(lambda y: jnp.sum(y * weights.copy()[None, None]))(y)

        seen.add(as_loss(loss, None, Y.shape, Y.dtype)[0])
        np.testing.assert_array_equal(signal(loss, Y, None)[1][0, 0], -scale * weights)
    assert len(seen) == 3


def test_a_loss_may_read_traced_values():
    swept = jax.vmap(lambda scale: signal(lambda y, _: scale * y.sum(), Y, None)[1][0, 0, 0])
    assert swept(jnp.float32([2, 3])).tolist() == [-2, -3]


def test_data_keep_their_structure_and_their_integers():
    data = {"a": ([1, 2], np.int64([2**24 + 1])), "b": [Y, LABELS], "c": [Y[0], Y[1]], "d": (1, 2)}
    got = jax.tree.map(lambda a: (a.dtype.kind, *a.shape), as_data(data, "x"))
    assert got == {
        "a": (("i", 2), ("i", 1)),
        "b": [("f", 2, 4, 3), ("i", 2, 4)],
        "c": ("f", 2, 4, 3),
        "d": ("i", 2),
    }
    assert as_data(data, "x")["a"][1] == 2**24 + 1
    assert as_data(np.int64([2**40]), "x") == 2**40


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: cross_entropy(Y, LABELS + 1), "labels holds 3, but 3 outputs"),
        (lambda: cross_entropy(Y, LABELS / 2), "labels holds -0.5"),
        (lambda: cross_entropy(Y, [0, 1]), "whole recordings"),
        (lambda: cross_entropy(Y[..., :1], 0 * LABELS), "an output for each class"),
        (lambda: sequence_cross_entropy(Y, np.eye(3)[:2]), "not one-hot"),
        (lambda: signal("mse", Y, Y), "loss is 'mse'"),
        (lambda: signal(jnp.subtract.__call__, Y, Y), "one number"),
        (lambda: signal(squared_error, Y, Y[0]), "targets has shape"),
        (lambda: pad([]), "recordings is empty"),
        (lambda: pad([Y[0], Y[0].T]), r"recordings\[1\].*time first"),
    ],
)
def test_errors_name_the_argument_and_the_remedy(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_a_recording_that_a_gap_leaves_no_output_counts_as_if_it_had_no_label():
    spoiled = np.array(Y)
    spoiled[1] = np.nan
    got = signal(sequence_cross_entropy, spoiled, np.uint8([0, 1]))
    expected = signal(sequence_cross_entropy, Y, np.array([0, -1]))
    close((got[0], *got[1].ravel()), (expected[0], *expected[1].ravel()))
