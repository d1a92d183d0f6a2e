"""Settings shared by the tests and by the examples in docstrings and docs."""

import os
import sys
from importlib.metadata import version

# Nearly all of the tests' time is compilation, which these settings cut to a third.
if os.environ.setdefault("JAX_DISABLE_MOST_OPTIMIZATIONS", "1") == "1" and (
    version("jaxlib").startswith("0.10.")  # later releases refuse this flag
):
    os.environ.setdefault("XLA_FLAGS", "--xla_cpu_use_fusion_emitters=false")

# BLAS threads spin while they wait, and would take the core of another worker.
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import jax
import pytest
from hypothesis import settings

# For the tests of sharding. All others run on the first device.
jax.config.update("jax_num_cpu_devices", 4)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=10, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def close_figures():
    """Keep examples that draw from piling up figures."""
    yield
    if "matplotlib.pyplot" in sys.modules:
        sys.modules["matplotlib.pyplot"].close("all")


@pytest.fixture
def x64():
    """Run one test with float64 enabled."""
    before = jax.config.jax_enable_x64
    jax.config.update("jax_enable_x64", True)
    yield
    jax.config.update("jax_enable_x64", before)
