"""Run benchmarks, each in a process of its own, and keep their tables in bench/RESULTS.md.

Each name is a section of `python -m bench`, or a module with its arguments in one quoted word,
such as "bench.functions". With no names, every section for a CPU is run. Each line is printed and
written as it comes, so a run that is cut short leaves what it had.
"""

import argparse
import os
import re
import shlex
import signal
import subprocess
import sys
import threading
from contextlib import suppress
from pathlib import Path

FILE = Path(__file__).with_name("RESULTS.md")

METHOD = """\
# Benchmark results

`python -m bench.results` and `python -m bench.device` write this file. Each part replaces the one
of its name, and its title is the command that gives it. docs/performance.md sums them up.

**Method.** jaxassoc and its peers run in one process, in turns, on the same inputs, after a check
that their answers agree. The public function is called as a user would call it, input checks
included. A time is the best of the calls after the first, each awaited, and a ratio is the best
peer's time over ours. The first call includes compilation. Each peer has its best ordinary form:
batched, in full float32, on all cores. Peers come from the `bench` extra, and one that is not
installed is left out. A share of the peak counts the arithmetic of the plain method, against the
device's measured rate for a large float32 product. Each table is one run, and on a shared machine
a time can move by a third. MISS marks a row that falls short of its floor or limit.
"""


def read(path):
    """The text of each part, by its title."""
    parts = re.split(r"(?m)^## (.*)\n", path.read_text() if path.exists() else "")
    return {title: text.strip() for title, text in zip(parts[1::2], parts[2::2], strict=True)}


def write(path, parts):
    """The method, the rows that miss, and the parts."""
    parts = {title: text for title, text in sorted(parts.items()) if title != "Misses"}
    misses = [
        f"- {title}: {re.sub(r'( [|])+', ' ·', line.strip('| '))}"
        for title, text in parts.items()
        for line in text.splitlines()
        if "MISS" in line
    ]
    parts = {"Misses": "\n".join(misses) or "None."} | parts
    path.write_text(METHOD + "".join(f"\n## {title}\n\n{text}\n" for title, text in parts.items()))


def record(arguments, path, seconds=None, where="CPU"):
    """Run `python -m` with these arguments, for at most so long. True if it had no fault."""
    title, lines = f"{where}: `python -m {shlex.join(arguments)}`", []
    print(f"\n## {title}\n", flush=True)

    def add(line):
        print(line, end="", flush=True)
        lines.append(re.sub(r"^#{1,2} ", "### ", line))
        write(path, read(path) | {title: "".join(lines).strip()})

    # The first two leave a GPU's memory to torch as well, and XLA's optimiser on in the tests.
    settings = {
        "XLA_PYTHON_CLIENT_PREALLOCATE": "false",
        "JAX_DISABLE_MOST_OPTIMIZATIONS": "0",
        "PYTHONUNBUFFERED": "1",
    }
    with subprocess.Popen(
        [sys.executable, "-m", *arguments],
        env=settings | os.environ,
        stdout=subprocess.PIPE,
        text=True,
        process_group=0,
    ) as child:

        def stop():
            with suppress(ProcessLookupError):
                os.killpg(child.pid, signal.SIGKILL)

        limit = threading.Timer(seconds, stop)
        limit.start()
        try:
            for line in child.stdout:
                add(line)
            child.wait()
        finally:
            limit.cancel()
            stop()
    if child.returncode:
        add("\nCut short.\n" if child.returncode == -signal.SIGKILL else "\nFAILED.\n")
    return child.returncode == 0


def command(name):
    """The arguments of `python -m` for a section's name, or for a module with its own."""
    return shlex.split(name) if name.startswith("bench.") else ["bench", name]


def main():
    from bench.__main__ import sections

    parser = argparse.ArgumentParser("python -m bench.results", description=__doc__)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--out", type=Path, default=FILE)
    options = parser.parse_args()
    names = options.names or sections(card=False)
    sys.exit(sum(not record(command(name), options.out) for name in names))


if __name__ == "__main__":
    main()
