import jax
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import jaxassoc
from jaxassoc import analysis, bits, memory, modern

RNG = np.random.default_rng(0)
NAMES, SHUFFLE = [f"bit {k}" for k in range(40)], RNG.permutation(40)
X = RNG.random((4, 40)) < 0.4
CUES, KNOWN = X ^ (RNG.random(X.shape) < 0.1), RNG.random(40) < 0.6
RULES = "hebbian", "pseudoinverse", "storkey", "margin", "dense", "covariance", "sequence"


def frame(x, order=slice(None), names=NAMES):
    return pd.DataFrame(x, columns=names).iloc[:, order]


def same(a, b):
    jax.tree.map(np.testing.assert_array_equal, a, b)


@pytest.mark.parametrize("rule", RULES)
def test_every_rule_reads_shuffled_columns_as_it_does_the_arrays(rule, tmp_path):
    plain = getattr(memory, rule)(X)
    jaxassoc.save(tmp_path / "mem.npz", getattr(memory, rule)(frame(X)))
    mem = jaxassoc.load(tmp_path / "mem.npz")
    same(memory.excitation(mem, frame(CUES, SHUFFLE)), memory.excitation(plain, CUES))
    same(memory.excitation(mem, CUES), memory.excitation(plain, CUES))


@pytest.mark.parametrize("names", [NAMES, range(40)])
def test_a_mask_has_its_own_names_or_those_of_the_cues(names):
    mem, cues = memory.hebbian(frame(X, names=names)), frame(CUES, SHUFFLE, names)
    expected = memory.recall(memory.hebbian(X), CUES, known=KNOWN)
    unnamed = pd.DataFrame([KNOWN[SHUFFLE]], columns=range(100, 140))
    for known in KNOWN[SHUFFLE], pd.Series(KNOWN, names), unnamed:
        same(memory.recall(mem, cues, known=known), expected)


def test_rows_other_frames_and_spare_columns():
    mem, expected = memory.hebbian(frame(X)), memory.excitation(memory.hebbian(X), CUES)
    cues = frame(CUES, SHUFFLE)
    same(memory.excitation(mem, cues.assign(who="someone")), expected)
    same(memory.excitation(mem, pl.from_pandas(cues)), expected)
    same(memory.excitation(mem, pa.Table.from_pandas(cues)), expected)
    same(memory.excitation(memory.hebbian(pa.Table.from_pandas(frame(X))), cues), expected)
    same(memory.excitation(mem, cues.iloc[2]), expected[2])
    days = pd.Series(X[0], pd.date_range("2024", periods=40))
    assert bits.hamming(days[1:], days[:-1]) == np.sum(X[0, 1:] != X[0, :-1])


def test_targets_of_the_same_units_move_with_their_patterns():
    x, mem = frame(X, SHUFFLE), memory.hebbian(frame(X[:2]), frame(X[1:3]))
    same(memory.add(mem, x[2:3], x[3:]).matrix(), memory.hebbian(X[:3], X[1:]).matrix())
    assert analysis.stable(mem, x[:2], x[1:3]).all()


def test_adding_measuring_and_comparing():
    mem = memory.add(memory.hebbian(frame(X[:2])), frame(X[2:], SHUFFLE))
    plain, x, cues = memory.hebbian(X), frame(X, SHUFFLE), frame(CUES, SHUFFLE)
    same(analysis.margins(mem, x), analysis.margins(plain, X))
    same(memory.recall_pair(mem, cues), memory.recall_pair(plain, CUES))
    same(analysis.identify(frame(X), cues), analysis.identify(X, CUES))
    same(bits.hamming(frame(X), cues), (X != CUES).sum(1))
    report = analysis.diagnose(plain, X, cues=CUES, known=KNOWN).report
    assert analysis.diagnose(mem, x, cues=cues, known=KNOWN[SHUFFLE]).report == report


@pytest.mark.parametrize(
    "call", [lambda x, q: memory.associate(memory.hebbian(x), q), modern.search]
)
def test_numbers_go_by_position_and_a_misspelt_name_is_refused(call):
    same(call(frame(X), pd.DataFrame(CUES)), call(X, CUES))
    same(call(pd.DataFrame(X), frame(CUES)), call(X, CUES))
    with pytest.raises(ValueError, match="has shape"):
        call(pd.DataFrame(X), pd.DataFrame(np.c_[CUES[:, 0], CUES]))
    with pytest.raises(ValueError, match=r"lacks the columns \['bit 7'\]"):
        call(frame(X), frame(CUES).rename(columns={"bit 7": "bti 7"}))
