import numpy as np
import pytest

from jaxassoc import fir, plot


def chain(*taps):
    return tuple(fir.Layer(np.ones((count, 1, 1)), np.zeros(1)) for count in taps)


@pytest.mark.parametrize(("direction", "copies"), [("forward", 6 + 4 + 2 + 1), ("backward", 15)])
def test_every_weight_is_a_line_that_reaches_back_by_its_tap(direction, copies, ax):
    plot.unfolded(fir.unfold(chain(3, 3, 2), direction), ax=ax)
    lags = {text.get_position(): int(text.get_text()) for text in ax.texts}
    assert len(lags) == copies
    links = [(tap, *link) for tap in range(3) for link in ax.collections[tap].get_segments()]
    assert len(links) == {"forward": 12 + 6 + 2, "backward": 18 + 6 + 2}[direction]
    assert all(lags[tuple(below)] == lags[tuple(above)] + tap for tap, below, above in links)


def test_a_diagram_too_large_to_read_is_refused():
    with pytest.raises(ValueError, match="10,100 links"):
        plot.unfolded(fir.unfold(chain(100, 100), "forward"))
