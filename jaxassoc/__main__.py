"""A tour of jaxassoc on real data: recall damaged digits, then learn the sunspot record."""

import argparse
import importlib.util
import io
import sys


def main() -> None:
    """Run the tour."""
    parser = argparse.ArgumentParser("python -m jaxassoc", description=__doc__)
    parser.add_argument("--flips", type=int, default=6, help="bits to flip, of 64 (default: 6)")
    parser.add_argument("--seed", type=int, default=0, help="chooses the bits (default: 0)")
    arguments = parser.parse_args()
    if not 0 <= arguments.flips <= 64:
        parser.error(f"--flips is {arguments.flips}, but must be from 0 to 64")
    if not all(map(importlib.util.find_spec, ("sklearn", "statsmodels"))):
        sys.exit("The tour needs the `examples` extra: pip install scikit-learn statsmodels")
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # not every encoding has block characters
    from jaxassoc._tour import memories, temporal

    memories.show(arguments.flips, arguments.seed)
    print()
    temporal.show()


if __name__ == "__main__":
    main()
