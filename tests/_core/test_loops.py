import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxassoc._core import loops


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [7, 3000, 2053])
def test_a_scan_in_blocks_is_a_running_sum(length, reverse):
    x, way = np.arange(length, dtype=np.int32) % 7, -1 if reverse else 1
    total, sums = jax.jit(lambda x: loops.scan(lambda c, a: (c + a,) * 2, 0, x, reverse=reverse))(x)
    assert total == x.sum()
    np.testing.assert_array_equal(sums, x[::way].cumsum()[::way])


def test_a_scan_with_no_input_counts():
    assert loops.scan(lambda c, _: (c + 1, c), 0, length=2053)[1].tolist() == list(range(2053))


def test_small_steps_run_on_the_cpu_and_their_result_comes_home(monkeypatch):
    monkeypatch.setattr(loops, "_on_one_accelerator", lambda arrays: True)
    cpu, home, seen = jax.devices("cpu")[0], jax.devices()[-1], []

    @loops.sequential
    def double(x):
        seen.append(y := jnp.multiply(x, 2))
        return y

    small, large = (jax.device_put(np.ones(size, np.float32), home) for size in (3, 2**18))
    assert double(small).devices() == double(large).devices() == {home}
    assert [y.devices() for y in seen] == [{cpu}, {home}]
    assert jax.jit(lambda: double(small))().tolist() == [2, 2, 2]
