import jax
import numpy as np
import pandas as pd
import pytest

from jaxassoc import memory, plot
from tests.plot.drawn import PATH, legend, pixels, ticks

BITS = np.array([[1, 0, 0, 1], [1, 1, 0, 0]])


@pytest.mark.parametrize(
    "rows",
    [
        BITS > 0,
        2.0 * BITS - 1,
        (255 * BITS).astype(np.uint8),
        BITS.tolist(),
        pd.DataFrame(BITS),
        BITS.reshape(2, 2, 2),
        memory.Recall(2.0 * BITS - 1, None, None, None),
    ],
)
def test_every_coding_and_container_gives_the_same_picture(rows, ax):
    assert pixels(plot.patterns(rows, ax=ax)) == ["#. ##", ".# .."]


def test_a_dict_gets_named_rows_with_wrong_and_unknown_bits_marked(ax):
    rows = {"stored": BITS > 0, "cue": [[-1, 1, -1, 1], [1, np.nan, -1, -1]]}
    plot.patterns(rows, reference=BITS, labels="ab", ax=ax)
    assert pixels(ax) == ["#. ##", ".# ..", "     ", "-+ #?", ".# .."]
    assert (ticks(ax.yaxis), ticks(ax.xaxis)) == (["stored", "cue"], ["a", "b"])
    assert legend(ax) == ["wrongly on", "wrongly off", "unknown"]


@pytest.mark.parametrize(("scale", "offset"), [(1, 0), (1e-9, 0), (1, 10**12)])
def test_grey_levels_share_one_scale_whatever_their_units(scale, offset, ax):
    a, b = (np.array(x) * scale + offset for x in ([0, 1, 2], [2, 3, 4]))
    assert pixels(plot.patterns({"a": a, "b": b}, ax=ax)) == [".~~", "   ", "~~#"]


def test_a_long_row_wraps_and_a_shape_is_height_then_width(ax):
    plot.patterns(np.eye(3, 2), (2, 1), columns=2, ax=ax)
    assert pixels(ax) == ["# .", ". #", "   ", ".  ", ".  "]
    assert ticks(ax.yaxis) == ["0", "2"]


def test_many_patterns_make_a_nearly_square_grid(ax):
    plot.patterns(np.ones((500, 4)), ax=ax)
    assert ticks(ax.xaxis) == [f"+{column}" for column in range(0, 20, 2)]


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (BITS, {"shape": (3, 2)}, "of 4 pixels"),
        (BITS, {"labels": ["a"]}, "2 columns"),
        (BITS, {"reference": np.ones((3, 4))}, "one pattern or 2"),
        ([0, 1, 2, 3], {"reference": BITS[0]}, "grey levels"),
        ({"a": [1] * 4, "b": [1] * 9}, {}, "each shape apart"),
        (np.zeros((0, 4)), {}, "nothing to draw"),
        ({}, {}, "nothing to draw"),
        (np.zeros(2**23 + 1, bool), {}, "limit"),
        (PATH, {}, "film_strip"),
    ],
)
def test_what_cannot_be_drawn_is_refused(rows, options, message):
    with pytest.raises(ValueError, match=message):
        plot.patterns(rows, **options)


def test_traced_values_are_refused():
    with pytest.raises(ValueError, match="outside jit"):
        jax.jit(plot.patterns)(BITS)


def test_colour_images_keep_their_colours_as_images_or_as_rows():
    images = np.uint8([[[[255, 0, 0], [0, 51, 255]]]])
    for ax in plot.patterns(images), plot.patterns(images.ravel() / 255, (1, 2, 3)):
        assert ax.images[0].get_array().tolist() == [[[255, 0, 0, 255], [0, 51, 255, 255]]]


def test_a_recall_that_cycles_is_framed(ax):
    result = memory.Recall(2.0 * BITS - 1, None, np.array([0, memory.Status.CYCLE]), None)
    (frame,) = plot.patterns(result, ax=ax).patches
    assert (frame.get_center().tolist(), legend(ax)) == (pytest.approx([1, 0]), ["2-cycle"])
