import jax
import numpy as np
import pytest
from scipy import integrate, optimize, special, stats

from jaxassoc import theory


def test_the_one_step_table_in_both_directions():
    errors, loads = [0.001, 0.0036, 0.01, 0.05, 0.1], [0.1047, 0.1385, 0.1848, 0.3696, 0.6089]
    np.testing.assert_allclose(theory.one_step_load(errors), loads, atol=1e-4)
    np.testing.assert_allclose(theory.one_step_error(loads), errors, rtol=3e-3)


def test_the_published_edges():
    assert theory.critical_load() == pytest.approx(0.1379, abs=1e-4)
    assert theory.sequence_load() == pytest.approx(0.269, abs=1e-3)
    overlaps = theory.retrieval_overlap([0, theory.critical_load(), 0.139])
    np.testing.assert_allclose(overlaps, [1, 0.967, 0], atol=1e-3)


def test_the_retrieval_overlap_solves_the_replica_equations():
    load, overlap, noise = 0.13, 1.0, 1.0
    for _ in range(500):
        response = np.sqrt(2 / (np.pi * load * noise)) * np.exp(-(overlap**2) / (2 * load * noise))
        overlap, noise = special.erf(overlap / np.sqrt(2 * load * noise)), (1 - response) ** -2
    assert theory.retrieval_overlap(load) == pytest.approx(overlap, abs=1e-5)


def test_the_thermal_overlap_and_its_slope():
    def solve(temperature):
        return optimize.brentq(lambda q: np.tanh(q / temperature) - q, 1e-6, 1)

    got = theory.thermal_overlap([0, 0.5, 0.95, 1, 3])
    np.testing.assert_allclose(got, [1, 0.9575, solve(0.95), 0, 0], atol=1e-4)
    slope = (solve(0.801) - solve(0.799)) / 0.002
    assert jax.grad(theory.thermal_overlap)(0.8) == pytest.approx(slope, rel=1e-3)


def test_gardners_bound():
    got = theory.gardner_load([0, 0.5, 1, 2])
    np.testing.assert_allclose(got, [2, 0.9612, 0.5196, 0.2002], atol=1e-4)
    volume = integrate.quad(lambda t: stats.norm.pdf(t) * (t + 0.3) ** 2, -0.3, np.inf)[0]
    assert theory.gardner_load(0.3) == pytest.approx(1 / volume, rel=1e-5)


def test_storkey_and_dense_capacities():
    assert theory.storkey_capacity(100) == pytest.approx(32.95, abs=0.01)
    np.testing.assert_allclose(theory.dense_capacity(100, [2, 3, 4]), [10.9, 362, 7238], rtol=5e-3)


@pytest.mark.parametrize(
    "function",
    [theory.one_step_error, theory.one_step_load, theory.retrieval_overlap, theory.thermal_overlap],
)
def test_values_out_of_range_are_refused_or_give_nan_when_traced(function):
    with pytest.raises(ValueError, match="must be"):
        function(-0.1)
    assert np.isnan(jax.jit(function)(-0.1))


def test_a_load_of_minus_zero_flips_no_bit():
    assert theory.one_step_error(-0.0) == 0
