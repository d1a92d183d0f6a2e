"""Run the benchmarks: all of them, or the sections that are named."""

import argparse
import importlib
import os
import pkgutil


def main():
    # Before any library loads: these settings slow NumPy, and JAX must share the GPU with torch.
    os.environ.pop("OPENBLAS_CORETYPE", None)
    os.environ.pop("OPENBLAS_L2_SIZE", None)
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    import jax

    from bench import jobs
    from bench.harness import SECTIONS

    for module in pkgutil.iter_modules(jobs.__path__):
        importlib.import_module(f"bench.jobs.{module.name}")
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(SECTIONS)}")
    names = parser.parse_args().sections or list(SECTIONS)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")
    print(f"jax {jax.__version__} on {jax.devices()[0].device_kind}, {os.cpu_count()} CPU cores")
    for name in names:
        print(f"\n### {name}\n")
        SECTIONS[name]()


if __name__ == "__main__":
    main()
