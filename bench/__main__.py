"""Run the benchmarks: all those for a CPU, or the sections that are named."""

import argparse
import importlib
import pkgutil

from bench import jobs
from bench.harness import SECTIONS, describe_device


def sections(card=True):
    """The names of the sections, with or without those for a GPU."""
    for module in pkgutil.iter_modules(jobs.__path__):
        importlib.import_module(f"bench.jobs.{module.name}")
    return [name for name in SECTIONS if card or not name.startswith("card_")]


def main():
    parser = argparse.ArgumentParser("python -m bench", description=__doc__)
    parser.add_argument("sections", nargs="*", help=f"any of: {', '.join(sections())}")
    names = parser.parse_args().sections or sections(card=False)
    if unknown := set(names) - set(SECTIONS):
        parser.error(f"unknown sections {sorted(unknown)}; choose from {', '.join(SECTIONS)}")
    print(describe_device())
    for name in names:
        print(f"\n### {name}\n" if len(names) > 1 else "")
        SECTIONS[name]()


if __name__ == "__main__":
    main()
