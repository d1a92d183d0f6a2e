"""Reading back what was drawn, and small results that cost no compilation."""

import numpy as np

from jaxassoc import analysis, memory

PATH = memory.Trajectory(
    states=np.array([[[1, 0, 0, -1], [1, 1, -1, -1], [1, -1, 1, -1]], [[-1] * 4] * 3], float),
    energies=np.array([[0.0, -1.0, -4.0], [-2.0, -3.0, -4.0]]),
)
BASIN = analysis.Basin(np.array([1, 0.5, 0]), 0.5, np.array([0, 0.1, 0]), 0.1, None)
SWEEP = analysis.Capacity(
    loads=np.array([0.2, 0.1]),
    noise=np.array([0.0, 0.25]),
    overlap=np.array([[0.6, 0.2], [1.0, 0.8]]),
    overlap_error=np.full((2, 2), 0.1),
    exact=np.array([[0.3, 0.1], [1.0, 0.5]]),
    exact_error=np.full((2, 2), 0.02),
    refused=np.zeros((2, 2)),
)
LETTERS = {
    (20, 33, 61): "#",
    (238, 240, 243): ".",
    (232, 113, 10): "+",
    (140, 203, 240): "-",
    (163, 158, 147): "?",
}


def pixels(ax):
    """A mosaic as lines of text: on #, off ., wrongly on +, wrongly off -, unknown ?, grey ~."""
    rows = ax.images[0].get_array().tolist()
    return ["".join(LETTERS.get(tuple(p[:3]), "~") if p[3] else " " for p in row) for row in rows]


def legend(ax):
    return [text.get_text() for text in ax.get_legend().texts]


def ticks(axis):
    return [text.get_text() for text in axis.get_ticklabels()]


def band_at(band, x):
    """The lower and upper end of a shaded band."""
    points = band.get_paths()[0].vertices
    heights = points[np.isclose(points[:, 0], x), 1]
    return heights.min(), heights.max()
