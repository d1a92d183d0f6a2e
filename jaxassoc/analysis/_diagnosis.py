"""A report in plain words on what a memory holds, and why."""

import dataclasses
import math
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from jaxassoc import bits, memory, theory
from jaxassoc._inputs import ArrayLike, is_traced
from jaxassoc.analysis._identity import Kind, identify, overlaps
from jaxassoc.analysis._stability import as_stored, stable

SAMPLE = 2000  # the most patterns compared pairwise


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The result of `diagnose`. It prints as its report.

    Attributes:
        stable: Which patterns are stored.
        load: Patterns per unit.
        overlap: The root mean square of the overlaps between patterns. Random ones have 1/√n.
        causes: Why some are not stored: any of "conflict", "correlation", "load" and "weights".
        alternatives: How many patterns each rule that was tried stores.
        recommended: The name of the rule to use instead, or None.
        report: All of this in words.
    """

    stable: np.ndarray
    load: float
    overlap: float
    causes: tuple[str, ...]
    alternatives: dict[str, int]
    recommended: str | None
    report: str

    def __repr__(self) -> str:
        return self.report


def diagnose(
    mem: memory.Memory, patterns: ArrayLike, targets: ArrayLike = None, *, results: ArrayLike = None
) -> Diagnosis:
    """Say what is stored, what is not, why, and which rule would do better.

    If some patterns are not stored, stronger rules are tried on them until one stores all. This is
    a report for people, so it does not work under `jit`.

    Args:
        mem: Any memory.
        patterns: What it should hold, shape (pairs, inputs).
        targets: Their outputs, if they are not the patterns.
        results: Recalled states, shape (..., pairs, outputs), each from a cue for the pair in its
            row. The report then says where the failures went.

    Example:
        >>> x = [[1, 1, 1, 1], [1, 1, 0, 0]]
        >>> diagnose(memory.hebbian(x), x)
        The hebbian memory stores all 2 patterns, at a load of 0.5.
        Patterns overlap by 0.00 (root mean square), where random ones would by 0.50.
    """
    pairs = as_stored(mem, patterns, targets)
    if is_traced(verdict := stable(mem, *pairs[:2])):
        raise ValueError("diagnose writes a report, so cannot be traced. Use analysis.stable.")
    x, kept = np.asarray(bits.bipolar(pairs.patterns)), np.asarray(verdict)
    y = None if targets is None else np.asarray(bits.bipolar(pairs.targets))
    (count, units), rule = x.shape, getattr(mem, "rule", type(mem).__name__)
    stored = f"all {count}" if kept.all() else f"{kept.sum()} of {count}"
    lines = [f"The {rule} memory stores {stored} patterns, at a load of {count / units:.3g}."]
    overlap, correlated = _correlation(x)
    lines.append(
        f"Patterns overlap by {overlap:.2f} (root mean square), "
        f"where random ones would by {units**-0.5:.2f}."
    )
    causes, tried, best = {}, {}, None
    if not kept.all():
        lost = np.flatnonzero(~kept)
        listed = ", ".join(map(str, lost[:12])) + f" and {len(lost) - 12} more" * (len(lost) > 12)
        lines.insert(1, f"Not stored: rows {listed}.")
        causes, tried = _causes(rule, x, y, correlated), _try_rules(x, y)
        lines += causes.values()
        lines.append("Other rules store: " + ", ".join(f"{r} {n}" for r, n in tried.items()) + ".")
        best = max(tried, key=tried.__getitem__) if max(tried.values()) > kept.sum() else None
        lines.append(f"Use memory.{best}." if best else "No other rule does better.")
    if results is not None:
        lines += _failures(x if y is None else y, results)
    report = "\n".join(textwrap.fill(line, 100) for line in lines)
    return Diagnosis(kept, count / units, overlap, tuple(causes), tried, best, report)


def _correlation(x: np.ndarray) -> tuple[float, bool]:
    """The patterns' overlap, and whether it is clearly more than chance gives."""
    x = x[:: -(-len(x) // SAMPLE)]
    squares = np.asarray(overlaps(x))[np.triu_indices(len(x), 1)] ** 2
    if not len(squares):
        return 0.0, False
    excess = squares.mean() * x.shape[1] - 1
    return float(squares.mean() ** 0.5), excess > max(0.25, 4 * math.sqrt(2 / len(squares)))


def _causes(rule: str, x: np.ndarray, y: np.ndarray | None, correlated: bool) -> dict[str, str]:
    (count, units), causes = x.shape, {}
    if y is not None and len(np.unique(np.hstack([x, y]), axis=0)) > len(np.unique(x, axis=0)):
        causes["conflict"] = (
            "Conflict: equal patterns have different targets. No rule can hold both."
        )
    if correlated:
        causes["correlation"] = (
            "Correlation: the patterns are much more alike than random ones, so each pulls the "
            "others toward what they share."
        )
    if count > (limit := _limit(rule, max(units, 2), (x if y is None else y).shape[1])):
        causes["load"] = (
            f"Load: even with random patterns, this rule is free of errors only up to about "
            f"{max(round(limit), 1)} in {units} units."
        )
    return causes or {
        "weights": "Weights: neither load nor overall correlation explains it. A few patterns may "
        "be nearly equal, or the memory was built from other patterns or with other settings."
    }


def _limit(rule: str, units: int, outputs: int) -> float:
    """About how many random patterns a rule stores before the first error."""
    if rule == "hebbian":
        # One wrong bit is expected among about n/(4 ln n) patterns.
        bits_stored = max(outputs * units / (4 * math.log(units)), 4)
        return float(units * theory.one_step_load(1 / bits_stored))
    if rule == "storkey":
        return float(theory.storkey_capacity(units))
    if rule == "pseudoinverse":
        return units - 1
    return math.inf if rule == "dense" else 0.75 * float(theory.gardner_load()) * units


def _try_rules(x: np.ndarray, y: np.ndarray | None) -> dict[str, int]:
    rules: dict[str, Callable[..., Any]] = {}
    count, units = x.shape
    # Past half load the projection still keeps every pattern, but with next to no basin.
    if count <= units / 2 or (y is not None and count <= units):
        rules["pseudoinverse"] = memory.pseudoinverse
    elif y is None and count <= units:
        rules["margin"] = memory.margin
    rules["dense"] = memory.dense
    tried = {}
    for name, rule in rules.items():
        tried[name] = int(stable(rule(x) if y is None else rule(x, y), x, y).sum())
        if tried[name] == count:
            break
    return tried


def _failures(wanted: np.ndarray, results: ArrayLike) -> list[str]:
    name = identify(wanted, results)
    if name.kind.shape[-1:] != wanted.shape[:1]:
        raise ValueError(
            f"results has shape {np.shape(results)}, but must be (..., {len(wanted)}, "
            f"{wanted.shape[1]}). Give one result for each pattern, or use analysis.identify."
        )
    errors, kind = np.asarray(bits.hamming(results, wanted)), np.asarray(name.kind)
    spurious, own = kind == Kind.SPURIOUS, errors == np.asarray(name.distance)
    endings = {
        "on another pattern, so the cue fitted that one better": (kind == Kind.STORED)
        & (errors > 0),
        "on the inverse of a pattern": kind == Kind.INVERSE,
        "on a spurious state nearest their own pattern, short of its basin": spurious & own,
        "on a spurious state nearer another pattern": spurious & ~own,
    }
    lines = [f"Of {errors.size} results, {(errors == 0).sum()} are exact."]
    return lines + [
        f"{where.sum()} ended {text} (median error {np.median(errors[where]):.0f} bits)."
        for text, where in endings.items()
        if where.any()
    ]
