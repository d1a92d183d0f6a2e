import importlib.util
import subprocess
import sys
from pathlib import Path

import pytest

from jaxassoc.__main__ import main
from jaxassoc._tour import memories


def test_importing_loads_no_extra_touches_no_device_and_changes_no_setting():
    code = """
import sys, jax
settings = dict(jax.config.values)
import jaxassoc
assert not {"matplotlib", "pandas", "sklearn", "statsmodels"} & set(sys.modules)
assert settings.items() <= jax.config.values.items()
jax.config.update("jax_num_cpu_devices", 3)  # an error once a device has been touched
assert len(jax.devices("cpu")) == 3
"""
    subprocess.run([sys.executable, "-c", code], check=True, cwd=Path(__file__).parents[1])


def test_the_tour_draws_digits_and_scores_both_rules(capsys):
    memories.show(flips=0, seed=0)
    text = capsys.readouterr().out
    stored, _, hebb, pseudoinverse = (part.split("\n", 1)[1] for part in text.split("\n\n")[1:5])
    assert "█" in stored
    assert stored == pseudoinverse != hebb
    assert [line.split()[1] for line in text.splitlines() if "%" in line] == ["0.0%", "100.0%"]


def test_without_the_extra_the_tour_says_in_one_line_what_to_install(monkeypatch):
    monkeypatch.setattr(sys, "argv", ["jaxassoc"])
    monkeypatch.setattr(importlib.util, "find_spec", lambda name: None)
    with pytest.raises(SystemExit, match=r"^[^\n]*pip install scikit-learn statsmodels$"):
        main()
