"""What the small networks are trained on and toward, and how candidates are then weighed."""

import jax
import numpy as np
from scipy.optimize import minimize

from jaxassoc.series._families.jacobians import ONE_STEP
from jaxassoc.series._families.levenberg import Predictor, Problem, levenberg_marquardt
from jaxassoc.series._families.nets import NeuralNet
from jaxassoc.series._families.training import rollout_task
from jaxassoc.series._search.selection import _weights
from jaxassoc.series._search.timeline import Taps, Timeline
from jaxassoc.series._search.validation import Result


def test_each_output_counts_by_its_own_noise_against_the_weight_decay():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(30, 2, 2)).astype("f")
    y = (x @ [1, -2] + [0.3, 3] * rng.normal(size=(30, 2))).astype("f")
    line = Predictor(lambda _, w, x: (x * w).sum(1), lambda _, w, x: ((x * w).sum(1), x))
    problem = Problem(None, (x,), y, np.float32(9))
    found, _ = levenberg_marquardt(line, np.zeros((1, 2), "f"), problem, np.ones_like(y)[None], 50)

    def loss(w):
        return len(y) * np.log(((x @ w - y) ** 2).mean(0)).sum() + 9 * w @ w

    np.testing.assert_allclose(found[0], minimize(loss, [1.0, -2.0]).x, rtol=2e-3)


def test_the_slopes_of_one_step_equal_those_worked_by_hand():
    net = NeuralNet(*map(np.float32, ([[0.5, 0.1]], [[-1, 0.2]], [0.3, 0.4], [[2]])))
    past, v = np.float32([[3], [1]])
    hidden = np.tanh(0.5 * 3 - 1 + 0.3)
    through = 2 * (1 - hidden**2)
    _, slopes = jax.jit(ONE_STEP.linearise)(None, net, past, v)
    np.testing.assert_allclose(slopes, [[3 * through, 3, through, 1, through, 1, hidden]], 1e-5)


def test_a_rollout_is_not_shown_the_samples_that_it_must_run_free_over():
    y, zero = np.arange(40.0)[:, None], np.zeros(1)
    timeline = Timeline(y, y[:, :0], np.zeros(40, int), np.dtype("f"), zero > 0, zero)
    task = rollout_task(timeline, Taps(1, 0, ()), 2, 0, steps=3, stride=9, samples=99)
    np.testing.assert_array_equal(task.problem.targets[0, :, 0], [0, 1, 2, 3, 4])
    np.testing.assert_array_equal(task.problem.examples[0][0, :, 0], [0, 1, *[np.nan] * 3])


def test_candidates_are_weighed_by_the_fourth_power_of_their_errors():
    results = [Result(None, None, np.array([[error]])) for error in (0.5, 1.0)]
    np.testing.assert_allclose(_weights(results).ravel(), [16 / 17, 1 / 17])
