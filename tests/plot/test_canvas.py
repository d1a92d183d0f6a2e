import io
import subprocess
import sys

import matplotlib
import pandas as pd
import pytest
from matplotlib import pyplot

from jaxassoc import plot, series
from tests.plot.drawn import BASIN, PATH, SWEEP, legend

TEXT = r"_from $5 to $\nonsense"
NAMED = {
    "patterns": lambda ax: plot.patterns({TEXT: [1, 0]}, ax=ax),
    "labels": lambda ax: plot.patterns([1, 0], labels=[TEXT], ax=ax),
    "energy": lambda ax: plot.energy({TEXT: PATH}, ax=ax),
    "basin": lambda ax: plot.basin({TEXT: BASIN}, ax=ax),
    "capacity": lambda ax: plot.capacity({TEXT: SWEEP}, theory=None, ax=ax),
    "learning": lambda ax: plot.learning_curve({TEXT: [1, -1]}, ax=ax),
    "forecast": lambda ax: plot.forecast(
        series.Forecast([1], [0], [2]), pd.Series([1, 2], name=TEXT), ax=ax
    ),
}


@pytest.mark.parametrize("name", NAMED)
def test_text_comes_out_as_written_and_nothing_global_changes(name, ax):
    settings, figures = dict(dict.items(matplotlib.rcParams)), pyplot.get_fignums()
    assert NAMED[name](ax) is ax
    assert (dict(dict.items(matplotlib.rcParams)), pyplot.get_fignums()) == (settings, figures)
    with matplotlib.rc_context({"svg.fonttype": "none"}):
        ax.figure.savefig(svg := io.StringIO(), format="svg")
    assert f">{TEXT}" in svg.getvalue()


def test_a_second_call_adds_to_the_legend_in_another_colour_and_dash(ax):
    plot.basin({"_first": BASIN}, ax=ax)
    plot.basin({"second": BASIN}, ax=ax)
    first, second = ax.lines
    assert legend(ax) == ["_first", "second"]
    assert first.get_color() != second.get_color()
    assert first.get_linestyle() != second.get_linestyle()


def test_matplotlib_is_needed_only_to_draw():
    script = """
import sys
from jaxassoc import plot
assert not {"matplotlib", "pandas"} & set(sys.modules)
sys.modules["matplotlib"] = None
plot.patterns([1, 0])
"""
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True)
    assert "ImportError: jaxassoc.plot needs matplotlib. Install it with" in done.stderr
