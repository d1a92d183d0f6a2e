"""A report in plain words on what a memory holds, and why."""

import dataclasses
import math
import textwrap
from collections.abc import Iterator

import numpy as np

from jaxassoc import bits, linear, memory
from jaxassoc._core.inputs import ArrayLike, as_array, is_traced, shape_error
from jaxassoc.analysis._attempt import Attempt, rows
from jaxassoc.analysis._stability import as_stored, stable

SAMPLE = 2000  # the most patterns compared pairwise


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The result of `diagnose`. It prints as its report.

    Attributes:
        stable: Which patterns are stored.
        load: Patterns per unit.
        overlap: The root mean square of the overlaps between patterns. Random ones have 1/√n.
        causes: Why some fail: any of "span", "conflict", "correlation", "load", "noise" and
            "weights", and for cues "occlusion", "ambiguity" and "cycles".
        alternatives: How many patterns each rule that was tried stores, or cues it recalls.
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
    mem: memory.Memory,
    patterns: ArrayLike,
    targets: ArrayLike = None,
    *,
    cues: ArrayLike = None,
    known: ArrayLike = None,
) -> Diagnosis:
    """Say what is stored, what is not, why, and which rule would do better.

    If anything fails, stronger rules are tried on the same patterns and cues. This is a report for
    people, so it does not work under `jit`.

    Args:
        mem: Any memory.
        patterns: What it should hold, shape (pairs, inputs).
        targets: Their outputs, if they are not the patterns.
        cues: A damaged copy of each pattern, shape (..., pairs, inputs). They are recalled, or with
            targets associated, and the report says how the failures ended.
        known: Which bits of the cues are known, as in `memory.recall`.

    Examples:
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
    cues = x if cues is None else as_array(cues, "cues")
    if cues.shape[-2:] != x.shape:
        raise shape_error("cues", cues, f"(..., {len(x)}, {x.shape[1]})", "Give one per pattern.")
    if known is not None and (y is not None or cues is x):
        raise ValueError("known is given, but needs cues, and a memory without targets.")
    (count, units), rule = x.shape, getattr(mem, "rule", type(mem).__name__)
    stored = f"all {count}" if kept.all() else f"{kept.sum()} of {count}"
    lines = [f"The {rule} memory stores {stored} patterns, at a load of {count / units:.3g}."]
    if not kept.all():
        lines.append(f"Not stored: {rows(~kept)}.")
    overlap, correlated = _correlation(x)
    lines.append(
        f"Patterns overlap by {overlap:.2f} (root mean square), "
        f"where random ones would by {units**-0.5:.2f}."
    )
    attempt = Attempt(x, y, None if cues is x else cues, known)
    exact, causes = kept, _crowding(mem, x, y)
    if attempt.cues is not None:
        ends = attempt.run(mem)
        exact = attempt.exact(ends)
        lines += attempt.describe(ends)
        causes |= attempt.causes(mem, ends)
    tried, best = {}, None
    if not exact.all() or causes:
        causes |= _causes(mem, x, y, correlated, bool(kept.all()), explained=bool(causes))
        tried = {name: attempt.score(other) for name, other in _others(rule, x, y)}
        lines += causes.values()
    if tried:
        verb, most = "store" if attempt.cues is None else "recall", max(tried.values())
        lines.append(
            f"Other rules {verb}: " + ", ".join(f"{r} {n}" for r, n in tried.items()) + "."
        )
        best = max(tried, key=tried.__getitem__) if most > exact.sum() else None
        best = best or ("dense" if "span" in causes and most == exact.sum() else None)
        lines.append(f"Use memory.{best}." if best else "No other rule does better.")
    report = "\n".join(textwrap.fill(line, 100) for line in lines)
    return Diagnosis(kept, count / units, overlap, tuple(causes), tried, best, report)


def _correlation(x: np.ndarray) -> tuple[float, bool]:
    """The patterns' overlap, and whether it is clearly more than chance gives."""
    x = x[:: -(-len(x) // SAMPLE)]
    squares = ((x @ x.T)[np.triu_indices(len(x), 1)] / x.shape[1]) ** 2
    if not len(squares):
        return 0.0, False
    excess = squares.mean() * x.shape[1] - 1
    return float(squares.mean() ** 0.5), excess > max(0.25, 4 * math.sqrt(2 / len(squares)))


def _crowding(mem: memory.Memory, x: np.ndarray, y: np.ndarray | None) -> dict[str, str]:
    """A projection keeps every pattern stable, so stability cannot show that it is too full."""
    varying = int((x != x[0]).any(0).sum())
    if not mem.traits.projects or y is not None or len(x) <= max(varying / 2, 4):
        return {}
    if (rank := round(float((x * linear.pinv(x).T).sum()))) <= varying / 2:
        return {}
    return {
        "span": f"Span: the patterns fill {min(rank, varying)} of the {varying} dimensions in "
        "which they vary. Beyond half, a projection on them can correct little."
    }


def _causes(
    mem: memory.Memory,
    x: np.ndarray,
    y: np.ndarray | None,
    correlated: bool,
    all_stable: bool,
    explained: bool,
) -> dict[str, str]:
    (count, units), causes = x.shape, {}
    if y is not None and len(np.unique(np.hstack([x, y]), axis=0)) > len(np.unique(x, axis=0)):
        causes["conflict"] = "Conflict: equal patterns have different targets. No rule holds both."
    if correlated:
        causes["correlation"] = (
            "Correlation: the patterns are much more alike than random ones, so each pulls the "
            "others toward what they share."
        )
    who, judged = "this rule", mem
    if mem.traits.capacity is None:
        who, judged = "Hebb's rule, for one,", memory.hebbian(x, y)
    limit = float(judged.traits.capacity(judged)) if judged.traits.capacity else math.inf
    if count > limit:
        causes["load"] = (
            f"Load: even with random patterns, {who} is free of errors only up to about "
            f"{max(round(limit), 1)} in {units} units."
        )
    if causes or explained:
        return causes
    if all_stable:
        return {"noise": "Noise: the patterns are stable, but some cues lie outside their basins."}
    return {
        "weights": "Weights: neither load nor overall correlation explains it. A few patterns may "
        "be nearly equal, or the memory was built from other patterns or with other settings."
    }


def _others(rule: str, x: np.ndarray, y: np.ndarray | None) -> Iterator[tuple[str, memory.Memory]]:
    """The best linear rule for this load, and then the dense one."""
    (count, units), names = x.shape, ["dense"]
    # Past half load the projection still keeps every pattern, but with next to no basin.
    if count <= units / 2 or (y is not None and count <= units):
        names.insert(0, "pseudoinverse")
    elif y is None and count <= units:
        names.insert(0, "margin")
    for name in names:
        if name != rule:
            yield name, getattr(memory, name)(*((x,) if y is None else (x, y)))
