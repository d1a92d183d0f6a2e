import numpy as np
import pytest
from PIL import Image

from jaxassoc import memory, plot
from tests.plot.drawn import PATH, legend, pixels, ticks


def test_a_film_strip_has_a_row_for_each_cue_and_a_column_for_each_step(ax):
    plot.film_strip(PATH, reference=[[1, 0, 1, 0], [0, 0, 0, 0]], ax=ax)
    assert pixels(ax) == ["#? #+ #.", "?. -. #.", "        ", ".. .. ..", ".. .. .."]


def test_a_short_film_strip_keeps_the_cue_and_the_result(ax):
    plot.film_strip(PATH, frames=2, ax=ax)
    assert pixels(ax)[:2] == ["#? #.", "?. #."]
    assert ticks(ax.xaxis) == ["cue", "2"]


def test_an_animation_goes_from_the_cue_to_the_result(ax, tmp_path):
    film = plot.animation(PATH, interval=250, ax=ax)
    assert pixels(ax) == ["#? ..", "?. .."]
    film.save(tmp_path / "recall.gif", writer="pillow", dpi=20)
    assert pixels(ax) == ["#. ..", "#. .."]
    with Image.open(tmp_path / "recall.gif") as gif:
        assert (gif.n_frames, gif.info["duration"]) == (3, 250)


def test_energies_are_drawn_with_their_mean(ax):
    lines = plot.energy(PATH, ax=ax).lines
    assert [line.get_ydata().tolist() for line in lines] == [[-1, -2, -4], *PATH.energies.tolist()]


@pytest.mark.parametrize("draw", [plot.film_strip, plot.animation, plot.energy])
def test_another_result_is_refused_with_the_function_to_call(draw):
    with pytest.raises(ValueError, match=r"memory\.trajectory"):
        draw(PATH.states)


def test_a_2_cycle_is_told_from_a_fixed_point_however_few_the_frames(ax):
    states = np.array([[[1, -1]] * 9, [[1, 1], [-1, -1]] * 4 + [[1, 1]]])
    path = memory.Trajectory(states, np.zeros((2, 9)))
    (frame,) = plot.film_strip(path, frames=3, ax=ax).patches
    assert pixels(ax) == ["#. #. #.", "        ", "## .. ##"]
    assert frame.get_center().tolist() == pytest.approx([1.5, 1])
    assert legend(plot.energy(path)) == ["1 of 2 in a 2-cycle"]
