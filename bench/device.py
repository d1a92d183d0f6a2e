"""Run all the tests and benchmarks on whatever device JAX finds, and print a report.

Arguments name the benchmark sections to run. By default, all of them.
"""

import os
import subprocess
import sys

DESCRIBE = "import jax; print(f'jax {jax.__version__} on', *(d.device_kind for d in jax.devices()))"


def run(*arguments, **options):
    """Each part gets a process of its own, and so the whole device."""
    settings = {"JAX_DISABLE_MOST_OPTIMIZATIONS": "0", "XLA_PYTHON_CLIENT_PREALLOCATE": "false"}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=os.environ | settings, check=False, **options).returncode


if __name__ == "__main__":
    failures = {
        "tests": run("-m", "pytest", "-q", "-m", "", "--tb=short"),
        "benchmarks": run("-m", "bench", *sys.argv[1:]),
    }
    print("\n### report\n", flush=True)
    run("-c", DESCRIBE)
    for part, failed in failures.items():
        print(f"{part}: {'FAILED' if failed else 'ran without a fault'}")
    sys.exit(any(failures.values()))
