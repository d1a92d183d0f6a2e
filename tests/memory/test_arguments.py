import datetime

import jax
import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from jaxassoc import load, memory, save
from tests.memory.oracles import assert_recalls_like_the_loop, hebb, linear, random_bits

PATTERNS, CUES = random_bits(8, 45), random_bits(12, 45, seed=1)
KEY = jax.random.key(0)
CODINGS = {
    "bool": lambda x: x > 0,
    "0/1": lambda x: (x > 0).astype(int),
    "0/255": lambda x: np.uint8(255) * (x > 0),
    "int8": np.int8,
    "float16": np.float16,
    "big-endian": lambda x: x.astype(">f4"),
    "lists": lambda x: x.tolist(),
    "DataFrame": pd.DataFrame,
    "nullable DataFrame": lambda x: pd.DataFrame(x > 0).astype("boolean"),
}


@pytest.mark.parametrize("coding", CODINGS)
def test_every_coding_means_the_same(coding):
    mem = memory.hebbian(CODINGS[coding](PATTERNS))
    for cues in CUES, CODINGS[coding](CUES):
        result = memory.recall(mem, cues)
        assert result.state.dtype == np.float32
        assert_recalls_like_the_loop(result, linear(hebb(PATTERNS)), CUES)


def test_cues_are_judged_row_by_row_and_patterns_as_a_whole():
    mixed = np.vstack([PATTERNS[:4] > 0, 9 * PATTERNS[4:]])
    mem = memory.hebbian(PATTERNS)
    np.testing.assert_array_equal(memory.excitation(mem, mixed), PATTERNS @ hebb(PATTERNS))
    with pytest.raises(ValueError, match="patterns has the values -9, 0, 1, 9"):
        memory.hebbian(mixed)


def test_the_callers_arrays_are_never_changed():
    patterns, cues = PATTERNS.copy(), CUES.copy()
    mem = memory.hebbian(patterns)
    result = memory.recall(mem, cues, update="async")
    np.testing.assert_array_equal(patterns, PATTERNS)
    np.testing.assert_array_equal(cues, CUES)
    patterns[:] = 1
    np.testing.assert_array_equal(memory.recall(mem, cues, update="async").state, result.state)


def test_given_weights_do_not_follow_the_callers_array():
    weights = np.ones((45, 45), np.float32)
    mem = memory.from_weights(weights)
    weights[:] = 0
    assert np.asarray(mem.weights).all()


def test_a_classifier_matches_the_columns_of_data_frames_by_name(tmp_path):
    frame = pd.DataFrame(PATTERNS).add_prefix("bit ")
    save(tmp_path / "reader.npz", memory.classifier(frame, range(8)))
    reader, shuffled = load(tmp_path / "reader.npz"), frame.iloc[:, ::-1]
    for cues in PATTERNS, shuffled, shuffled.assign(note="text"):
        assert memory.classify(reader, cues).tolist() == list(range(8))
    assert memory.classify(reader, shuffled.iloc[3]) == 3
    with pytest.raises(ValueError, match=r"lacks the columns \['bit 7'\]"):
        memory.classify(reader, frame.rename(columns={"bit 7": "bti 7"}))


def test_labels_that_are_objects_are_saved_exactly_or_refused(tmp_path):
    path, huge = tmp_path / "reader.npz", [2**70 + i for i in range(8)]
    save(path, memory.classifier(PATTERNS, huge))
    dates = [datetime.date(2020, 1, day) for day in range(1, 9)]
    with pytest.raises(ValueError, match=r"names\[0\] is a date"):
        save(path, memory.classifier(PATTERNS, dates))
    assert memory.classify(load(path), PATTERNS).tolist() == huge


def spoilt(x, value):
    x = x.copy()
    x[2, 5] = value
    return x


def mem():
    return memory.hebbian(PATTERNS)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: memory.hebbian(spoilt(PATTERNS, 0.5)), "patterns has the values.*Threshold"),
        (lambda: memory.pseudoinverse(spoilt(PATTERNS, 0)), "values -1, 0, 1"),
        (lambda: memory.hebbian(PATTERNS, spoilt(PATTERNS, np.nan)), "targets contains NaN"),
        (lambda: memory.hebbian(spoilt(np.float64(PATTERNS), 9e36)), r"values -1, 1, 9e\+36"),
        (lambda: memory.hebbian([]), "empty"),
        (lambda: memory.hebbian(np.ones((0, 5))), "empty"),
        (lambda: memory.hebbian(np.ones((10, 8, 8))), r"\(10, 8, 8\).*reshape.*vmap"),
        (lambda: memory.hebbian([1, 0, 1]), r"\[row\]"),
        (lambda: memory.hebbian(PATTERNS, CUES), "one target for each pattern"),
        (lambda: memory.hebbian(PATTERNS, self_coupling=np.nan), "self_coupling"),
        (lambda: memory.pseudoinverse(PATTERNS, ridge=-1), "ridge"),
        (lambda: memory.pseudoinverse(PATTERNS, solver="svd"), "solver is 'svd'"),
        (lambda: memory.from_weights(np.eye(3), [1, 2]), "thresholds has shape"),
        (lambda: memory.from_weights(1e-60 * np.eye(3)), "weights reaches 1e-60"),
        (lambda: memory.add(memory.pseudoinverse(PATTERNS), CUES), "only .*hebbian"),
        (lambda: memory.add(mem(), CUES, CUES), "without targets"),
        (lambda: memory.add(mem(), CUES[:, :9]), r"\(patterns, 45\)"),
        (
            lambda: memory.recall(mem(), spoilt(CUES, 0)),
            r"cues\[2\] has the values -1, 0, 1.*known",
        ),
        (lambda: memory.associate(mem(), spoilt(CUES, np.inf)), r"cues\[2\] contains NaN or inf"),
        (lambda: memory.recall(mem(), CUES[:, :44]), r"cues has shape \(12, 44\).*45"),
        (lambda: jax.jit(memory.recall)(mem(), CUES[:, :44]), r"cues has shape \(12, 44\)"),
        (lambda: memory.recall(mem(), CUES, update="both"), "update is 'both'"),
        (lambda: memory.recall(mem(), CUES, max_steps=-1), "max_steps"),
        (lambda: memory.recall(mem(), CUES, known=np.arange(45)), "boolean mask"),
        (lambda: memory.recall(mem(), CUES, known=[True] * 3), "known has shape"),
        (lambda: memory.recall(mem(), CUES, active=46), "active is 46"),
        (lambda: memory.recall(mem(), CUES, active=5, update="async"), 'needs "sync"'),
        (lambda: memory.trajectory(mem(), CUES, 10**9), "540,000,000,000 entries"),
        (lambda: memory.replay(mem(), CUES, 10**7), "limit"),
        (lambda: memory.trajectory(mem(), CUES, update="sync", flips=True), "single flips"),
        (lambda: memory.trajectory(mem(), CUES, 3, key=KEY, temperature=[1, 0]), "schedule of 2"),
        (lambda: memory.recall(mem(), CUES, max_steps=1, key=KEY, temperature=[1, 0]), "of 2"),
        (lambda: memory.classifier(PATTERNS, pd.array([None] + [1] * 7, "Int64")), "gaps"),
        (lambda: memory.classifier(PATTERNS, pd.array([None] + ["a"] * 7, "string")), "gaps"),
        (lambda: memory.classifier(PATTERNS, np.array(["NaT", *"1234567"], "m8[s]")), "gaps"),
        (lambda: memory.classifier(PATTERNS, np.ma.masked_equal(range(8), 3)), "gaps"),
        (lambda: memory.recall(np.eye(45), CUES), "from_weights"),
        (lambda: memory.recall(memory.hebbian(PATTERNS, PATTERNS[:, :5]), CUES), "associate"),
        (lambda: memory.classifier(PATTERNS, range(8), rule=memory.storkey), "rule is 'storkey'"),
        (lambda: memory.sequence(PATTERNS, rule=memory.margin), "rule is 'margin'.*targets"),
        (lambda: memory.sequence(PATTERNS, rule=lambda x, y: x.T @ y), "what rule returned"),
        (lambda: memory.classifier(PATTERNS, [1, 2]), "one label for each"),
        (lambda: memory.classifier(PATTERNS, [np.nan] + [1] * 7), "NaN"),
        (lambda: memory.classifier(PATTERNS, [np.nan] + ["a"] * 7), "gaps"),
        (lambda: memory.storkey(np.tile(load_digits().data >= 8, (2, 1))), "overflowed.*dense"),
        (lambda: memory.classifier(PATTERNS, [None] + ["a"] * 7), "gaps"),
    ],
)
def test_bad_input_is_refused_with_its_cause(call, message):
    with pytest.raises(ValueError, match=message):
        call()
