"""Make the most of a few minutes on a GPU: the measurements by their worth, and then the tests.

Each part has a process and a time limit of its own. Its lines are printed and written as they
come, so a run that is cut short leaves what it had. With --unroll, --piece or --filter, those
variants are compared first. On a CPU the jobs shrink, as a rehearsal.
"""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path

from bench import results

PARTS = ["bptt", "loops", "filters", "recall", "linear", "retrieval", "tests"]
VARIANTS = {
    "unroll": "steps in one turn of the plain scan, such as 4 25",
    "piece": "lengths of the pieces of time, such as 16 32",
    "filter": "methods and block lengths, such as plain toeplitz:1 dft:64 fft:1",
}
DESCRIBE = "import jax; print(jax.devices()[0].device_kind)"


def main():
    parser = argparse.ArgumentParser("python -m bench.device", description=__doc__)
    parser.add_argument("parts", nargs="*", help=f"by default: {' '.join(PARTS)}")
    parser.add_argument("--minutes", type=float, default=10, help="the limit for the whole run")
    parser.add_argument("--each", type=float, default=120, help="seconds for each measurement")
    parser.add_argument("--workers", type=int, default=max(1, min(12, os.cpu_count() - 1)))
    parser.add_argument("--out", type=Path, default=results.FILE)
    for name, meaning in VARIANTS.items():
        parser.add_argument(f"--{name}", nargs="+", default=[], help=meaning)
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"unknown parts {sorted(unknown)}; choose from {', '.join(PARTS)}")
    end = time.monotonic() + 60 * options.minutes
    device = subprocess.check_output([sys.executable, "-c", DESCRIBE], text=True).strip()

    tests = ["pytest", "-q", "-m", "", "-n", str(options.workers), "--tb=line", "-Wignore"]
    commands = [["bench.variants", name, *v] for name in VARIANTS if (v := vars(options)[name])]
    for part in options.parts or PARTS:
        commands.append(tests if part == "tests" else ["bench", f"card_{part}"])
    faults = 0
    for command in commands:
        left = end - time.monotonic()
        if left <= 0:
            print("No time is left for:", *command)
            continue
        limit = left if command is tests else min(left, options.each)
        where = "Rehearsal on a CPU" if device == "cpu" else device
        faults += not results.record(command, options.out, limit, where)
    print(f"\nThe results are in {options.out}.")
    sys.exit(faults)


if __name__ == "__main__":
    main()
