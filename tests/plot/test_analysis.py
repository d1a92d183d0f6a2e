import numpy as np
import pytest
from scipy import stats

from jaxassoc import plot
from tests.plot.drawn import BASIN, SWEEP, band_at, legend


@pytest.mark.parametrize("outputs", [None, 7])
def test_the_crosstalk_histogram_is_that_of_the_hebb_matrix(outputs, ax):
    rng = np.random.default_rng(0)
    x = rng.choice([-1, 1], (12, 20))
    y = x if outputs is None else rng.choice([-1, 1], (12, outputs))
    weights, signal = (x.T @ x - 12 * np.eye(20), 19) if outputs is None else (x.T @ y, 20)
    noise = (x @ weights * y - signal) / signal
    plot.crosstalk(x > 0, None if outputs is None else y, ax=ax)
    for bar in ax.patches:
        inside = (bar.get_x() < noise) & (noise < bar.get_x() + bar.get_width())
        assert bar.get_height() * bar.get_width() == pytest.approx(inside.mean())
    assert sum(bar.get_height() * bar.get_width() for bar in ax.patches) == pytest.approx(1)
    points, density = ax.lines[0].get_data()
    np.testing.assert_allclose(density, stats.norm(0, (11 / signal) ** 0.5).pdf(points))
    assert f"{np.mean(x @ weights * y < 0):.1%}" in legend(ax)[0]


def test_a_basin_has_a_band_of_one_standard_error(ax):
    plot.basin(BASIN, ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 1], [1, 0.5], [2, 0]]
    assert band_at(ax.collections[0], 1) == pytest.approx((0.4, 0.6))


def test_a_stack_of_basins_is_drawn_with_its_mean(ax):
    plot.basin(BASIN._replace(shares=np.array([[1, 1, 0], [1, 0, 0]])), ax=ax)
    assert [line.get_ydata()[1] for line in ax.lines] == [0.5, 1, 0]


@pytest.mark.parametrize(
    ("measure", "noisy", "error"),
    [("overlap", [0.8, 0.2], 0.1), ("exact", [0.5, 0.1], 0.02), ("bit_error", [0.1, 0.4], 0.05)],
)
def test_capacity_has_a_curve_for_each_noise_in_order_of_load(measure, noisy, error, ax):
    plot.capacity({"Hebb": SWEEP}, measure, theory=None, ax=ax)
    assert legend(ax) == ["Hebb, 0% flipped", "Hebb, 25% flipped"]
    np.testing.assert_allclose(ax.lines[1].get_data(), [[0.1, 0.2], noisy])
    assert band_at(ax.collections[1], 0.1) == pytest.approx((noisy[0] - error, noisy[0] + error))


def test_the_theory_is_that_of_the_question_asked():
    loads, overlap = plot.capacity(SWEEP).lines[-1].get_data()
    assert (overlap[loads < 0.137] > 0.96).all()
    assert (overlap[loads > 0.139] == 0).all()
    loads, error = plot.capacity(SWEEP, "bit_error", theory="one_step").lines[-1].get_data()
    np.testing.assert_allclose(error, stats.norm.cdf(-(loads**-0.5)), atol=1e-6)
    assert plot.capacity(SWEEP, "exact").lines[-1].get_xdata()[0] == pytest.approx(0.1379, abs=1e-4)
    with pytest.raises(ValueError, match="theory is 'one_step'"):
        plot.capacity(SWEEP, "exact", theory="one_step")


def test_a_sparse_sweep_has_its_own_bit_errors_and_none_of_hebbs_theory(ax):
    sparse = SWEEP._replace(wrong=SWEEP.exact, wrong_error=SWEEP.exact_error, activity=0.05)
    lines = plot.capacity(sparse, "bit_error", ax=ax).lines
    assert [line.get_ydata().tolist() for line in lines] == [[1, 0.3], [0.5, 0.1]]
