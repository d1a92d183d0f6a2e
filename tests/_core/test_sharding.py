import jax
import numpy as np

from jaxassoc import memory


def test_one_device_needs_nothing_of_meshes(monkeypatch):
    real = jax.typeof

    class Bare:
        def __init__(self, x):
            self.shape, self.dtype = real(x).shape, real(x).dtype

    monkeypatch.setattr(jax, "typeof", Bare)
    monkeypatch.delattr(jax.sharding, "auto_axes")
    pattern = np.array([[1, -1, 1, 1, -1, 1, 1, 1, -1, 1, 1]])
    np.testing.assert_array_equal(memory.recall(memory.hebbian(pattern), pattern).state, pattern)
