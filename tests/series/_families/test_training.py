"""What the small networks are trained on."""

import jax
import numpy as np
from jax.flatten_util import ravel_pytree

from jaxassoc.series._families.narx import ONE_STEP, NeuralNet
from jaxassoc.series._families.recurrent import RecurrentNet
from jaxassoc.series._families.rollouts import ROLLOUT, rollout_examples
from jaxassoc.series._model.committee import Frame
from jaxassoc.series._search.timeline import Taps, Timeline

NO_START = np.zeros(0, "f")


def test_the_slopes_of_one_step_equal_those_worked_by_hand():
    net = NeuralNet(*map(np.float32, ([[0.5, 0.1]], [[-1, 0.2]], [0.3, 0.4], [[2]])))
    past, v = np.float32([[3], [1]])
    hidden = np.tanh(0.5 * 3 - 1 + 0.3)
    through = 2 * (1 - hidden**2)
    _, slopes = jax.jit(ONE_STEP.predictor.linearise)(None, net, NO_START, past, v)
    np.testing.assert_allclose(slopes, [[3 * through, 3, through, 1, through, 1, hidden]], 1e-5)


def test_the_slopes_of_a_rollout_equal_autodiff():
    rng = np.random.default_rng(0)

    def draw(*shape):
        return 0.4 * rng.normal(size=shape).astype("f")

    net = RecurrentNet(
        draw(2, 5), draw(1, 5), draw(5), draw(3, 2), draw(4, 2), draw(2, 2), 0.3, (3.0, 0.2)
    )
    frame = Frame(*np.array([[0, 1], [1, 0.5], [-9, -9], [9, 9]], "f"))
    y, v = np.where(rng.random((12, 2)) < 0.5, np.nan, draw(12, 2)), draw(12, 1)
    example, (weights, unravel) = (NO_START, y, v, np.ones((12, 2), bool)), ravel_pytree(net)
    expected = jax.jit(jax.jacfwd(lambda w: ROLLOUT.predict(frame, unravel(w), *example)))(weights)
    _, slopes = jax.jit(ROLLOUT.linearise)(frame, net, *example)
    np.testing.assert_allclose(slopes, expected, atol=1e-5)


def test_a_rollout_is_not_shown_the_samples_that_it_must_run_free_over():
    y, zero = np.arange(40.0)[:, None], np.zeros(1)
    timeline = Timeline(y, y[:, :0], np.zeros(40, int), np.dtype("f"), zero > 0, zero)
    examples = rollout_examples(timeline, Taps(1, 0, ()), 2, 0, steps=3, stride=9, samples=99)
    np.testing.assert_array_equal(examples.targets[0, :, 0], [0, 1, 2, 3, 4])
    np.testing.assert_array_equal(examples.inputs[0][0, :, 0], [0, 1, *[np.nan] * 3])
