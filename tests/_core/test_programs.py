import weakref

import numpy as np
import pytest

from jaxassoc._core import programs


@pytest.mark.parametrize("limits", [{"MOST_PROGRAMS": 7}, {"MOST_MAPS": -1}], ids=str)
def test_ever_new_shapes_are_forgotten_and_a_function_in_steady_use_is_not(monkeypatch, limits):
    monkeypatch.setattr(programs, "_programs", weakref.WeakKeyDictionary())
    for name, limit in limits.items():
        monkeypatch.setattr(programs, name, limit)
    traces = []

    def traced(name):
        return programs.bounded_jit(lambda x: traces.append(name) or x, ())

    steady, growing = traced("steady"), traced("growing")
    for size in (*range(1, 9), 1):
        assert (steady(np.ones(1)).shape, growing(np.ones(size)).shape) == ((1,), (size,))
    assert (traces.count("steady"), traces.count("growing")) == (1, 9)
