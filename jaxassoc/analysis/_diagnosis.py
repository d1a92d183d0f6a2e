"""A report in plain words on what a memory holds, and why."""

import dataclasses
import math
import textwrap
from typing import Any, NamedTuple

import numpy as np

from jaxassoc import linear, memory
from jaxassoc._core.columns import columns_of, in_order
from jaxassoc._core.inputs import ArrayLike, check_shape, is_traced
from jaxassoc.analysis._equations import is_sparse
from jaxassoc.analysis._identity import Kind, identify
from jaxassoc.analysis._stability import as_stored, stable
from jaxassoc.bits._twovalued import as_bits
from jaxassoc.memory._recall import recall_once

LISTED, SAMPLE = 12, 2000  # the most rows listed, and the most patterns compared pairwise
Ends = tuple[np.ndarray, np.ndarray]  # the last state of each cue, and whether it is at rest
NOISE = {"noise": "Noise: the patterns are stable, but some cues lie outside their basins."}
WEIGHTS = {
    "weights": "Weights: neither load nor overall correlation explains it. A few patterns may be "
    "nearly equal, or the memory was built from other patterns or with other settings."
}


@dataclasses.dataclass(frozen=True, repr=False, eq=False)
class Diagnosis:
    """The result of `diagnose`. It prints as its report.

    Attributes:
        stable: Which patterns are stored.
        load: Patterns per unit.
        overlap: The root mean square of the overlaps between patterns. Random ones have 1/√n.
        causes: Why some fail: any of "span", "freezing", "conflict", "sparseness", "correlation",
            "load", "noise" and "weights", and for cues "occlusion", "ambiguity" and "cycles".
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
    active: ArrayLike = None,
) -> Diagnosis:
    """Say what is stored, what is not, why, and which rule would do better.

    `patterns` and any `targets` are what the memory should hold. `cues` has a damaged copy of each
    pattern, shape (..., pairs, inputs). They are recalled, with any `known` and `active` as in
    `memory.recall`, or with targets associated. If anything fails, stronger rules are tried on the
    same patterns and cues. This is a report for people, so it does not work under `jit`.

    Examples:
        >>> x = [[1, 1, 1, 1], [1, 1, 0, 0]]
        >>> diagnose(memory.hebbian(x), x)
        The hebbian memory stores all 2 patterns, at a load of 0.5.
        Patterns overlap by 0.00 (root mean square), where random ones would by 0.50.
    """
    pairs = as_stored(mem, patterns, targets)
    if is_traced(stable(mem, *pairs[:2])):  # which also refuses what is not two-valued
        raise ValueError("diagnose writes a report, so cannot be traced. Use analysis.stable.")
    x, y = _signs(pairs.patterns), None if targets is None else _signs(pairs.targets)
    if cues is not None:
        columns = mem.unit_names or columns_of(patterns)
        known, cues = in_order(known, columns, "known", cues), in_order(cues, columns, "cues")
        check_shape("cues", cues := as_bits(cues, "cues"), (..., *x.shape), "Give one per pattern.")
    recalls = known is not None or active is not None
    if (known is not None and cues is None) or (y is not None and recalls):
        raise ValueError("known and active need a memory without targets, and known needs cues.")
    attempt = Attempt(x, y, cues, known, active)
    kept = attempt.kept(mem, x)
    (count, units), rule = x.shape, getattr(mem, "rule", type(mem).__name__)
    stored = f"all {count}" if kept.all() else f"{kept.sum()} of {count}"
    (overlap, correlated), by_chance = _correlation(x), f"random ones would by {units**-0.5:.2f}"
    lines = [f"The {rule} memory stores {stored} patterns, at a load of {count / units:.3g}."]
    lines += [] if kept.all() else [f"Not stored: {_rows(~kept)}."]
    lines += [f"Patterns overlap by {overlap:.2f} (root mean square), where {by_chance}."]
    exact, causes = kept, _crowding(mem, x, y) | _freezing(mem, attempt, kept)
    if attempt.cues is not None:
        ends = attempt.run(mem)
        exact = attempt.exact(ends)
        lines += attempt.describe(ends)
        causes |= attempt.causes(mem, ends)
    tried, best = {}, None
    if not exact.all() or causes:
        causes |= _causes(mem, x, y, correlated)
        causes = causes or (NOISE if kept.all() else WEIGHTS)
        others = _others(None if getattr(mem, "degree", None) else rule, attempt)
        tried = {name: way.score(getattr(memory, name)) for name, way in others.items()}
        lines += causes.values()
    if tried:
        verb = "store" if attempt.cues is None else "recall"
        lines.append(f"Other rules {verb}: {', '.join(f'{r} {n}' for r, n in tried.items())}.")
        best = _best(tried, int(exact.sum()), causes, is_sparse((x > 0).mean()))
        k = best and others[best].active
        how = f", and recall with active={k}" if isinstance(k, int) else ""
        lines.append(f"Use memory.{best}{how}." if best else "No other rule does better.")
    report = "\n".join(textwrap.fill(line, 100) for line in lines)
    return Diagnosis(kept, count / units, overlap, tuple(causes), tried, best, report)


class Attempt(NamedTuple):
    """Pairs as ±1, and perhaps a cue for each with the `known` and `active` of its recall."""

    patterns: np.ndarray
    targets: np.ndarray | None
    cues: Any
    known: Any
    active: Any

    @property
    def wanted(self) -> np.ndarray:
        """Where each cue should end."""
        return self.patterns if self.targets is None else self.targets

    def run(self, mem: memory.Memory, update: str = "sync") -> Ends:
        """Recall the cues, or with targets make one pass."""
        if self.targets is not None:
            outputs = np.asarray(memory.associate(mem, self.cues))
            return outputs, np.ones(outputs.shape[:-1], bool)
        end = recall_once(mem, self.cues, update, self.known, self.active)
        return np.asarray(end.state), np.asarray(end.converged)

    def kept(self, mem: memory.Memory, states: np.ndarray) -> np.ndarray:
        """Which of these states one update leaves as they are, or takes to their target."""
        if self.active is None:
            return np.asarray(stable(mem, states, self.targets))
        return ~np.asarray(memory.step(mem, states, active=self.active)[1])

    def exact(self, ends: Ends) -> np.ndarray:
        """Which cues ended where they should."""
        return ends[1] & (ends[0] == self.wanted).all(-1)

    def score(self, rule: Any) -> int:
        """How many cues this rule recalls. Without cues, how many patterns it stores."""
        mem = rule(self.patterns) if self.targets is None else rule(self.patterns, self.targets)
        hits = self.kept(mem, self.patterns) if self.cues is None else self.exact(self.run(mem))
        return int(hits.sum())

    def describe(self, ends: Ends) -> list[str]:
        """A sentence for each way in which cues ended."""
        kind, _, distance, _ = map(np.asarray, identify(self.wanted, ends[0]))
        errors, resting = (ends[0] != self.wanted).sum(-1), ends[1]
        spurious = resting & (kind == Kind.SPURIOUS)
        endings = {
            "cycled or never came to rest": ~resting,
            "ended on another stored pattern": resting & (kind == Kind.STORED) & (errors > 0),
            "ended on the inverse of a pattern": resting & (kind == Kind.INVERSE),
            "ended on a spurious state nearest their own pattern": spurious & (errors == distance),
            "ended on a spurious state nearer another pattern": spurious & (errors != distance),
        }
        lines = [f"Of {errors.size} cues, {self.exact(ends).sum()} are recalled exactly."]
        return lines + [
            f"{where.sum()} {text} (median error {np.median(errors[where]):.0f} bits): "
            f"{_rows(where)}."
            for text, where in endings.items()
            if where.any()
        ]

    def causes(self, mem: memory.Memory, ends: Ends) -> dict[str, str]:
        """What is wrong with the cues that failed, or with how they were recalled."""
        failed, causes = ~self.exact(ends), {}
        known = True if self.known is None else np.asarray(self.known) != 0
        cues = np.where(known, np.where(np.asarray(self.cues) > 0, 1, -1), 0).astype(np.float32)
        wrong = cues[failed[..., None] & (cues == -self.patterns)]
        # Random flips would follow the share of the bits that are on.
        on = (self.patterns > 0).mean()
        for value, word, chance in (-1, "off", on), (1, "on", 1 - on):
            if self.targets is None and (wrong == value).all() and chance ** len(wrong) < 1e-6:
                causes["occlusion"] = (
                    f"Occlusion: every wrong bit in the cues that failed is {word}. If those bits "
                    "are hidden, and not wrong, mark the others with `known`."
                )
        own = (cues * self.patterns).sum(-1)
        tried = zip(cues[failed], own[failed], strict=True)
        if count := sum((self.patterns @ cue).max() > overlap for cue, overlap in tried):
            causes["ambiguity"] = (
                f"Ambiguity: {count} of the cues that failed are nearer another pattern than their "
                "own, so no rule can be expected to recall them."
            )
        if not ends[1].all() and self.active is None:
            count = self.exact(self.run(mem, "async")).sum()
            if count > (~failed).sum():
                causes["cycles"] = f'Cycles: with update="async", {count} are recalled exactly.'
        return causes


def _signs(x: Any) -> np.ndarray:
    return np.where(np.asarray(x) > 0, np.float32(1), np.float32(-1))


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


def _freezing(mem: memory.Memory, attempt: Attempt, kept: np.ndarray) -> dict[str, str]:
    """Patterns that are stable are still not stored, if the states around them are as stable."""
    x, y = attempt[:2]
    if not kept.any() or y is not None or x.shape[1] < 8:
        return {}
    draws, stored = np.random.default_rng(0).random(x.shape), set(map(bytes, x))
    others = {
        "the patterns with one bit flipped": np.where(draws == draws.max(1)[:, None], -x, x),
        "random states": _signs(draws - 0.5),
    }
    for name, states in others.items():
        share = np.mean(attempt.kept(mem, states) & [bytes(row) not in stored for row in states])
        if share > 0.5:
            return {
                "freezing": f"Freezing: {share:.0%} of {name} are stable too, so being stable is "
                "no sign of being stored. The units see too much of themselves."
            }
    return {}


def _causes(mem: Any, x: np.ndarray, y: np.ndarray | None, correlated: bool) -> dict[str, str]:
    (count, units), causes = x.shape, {}
    if y is not None and len(np.unique(np.hstack([x, y]), axis=0)) > len(np.unique(x, axis=0)):
        causes["conflict"] = "Conflict: equal patterns have different targets. No rule holds both."
    sparse = is_sparse(activity := (x > 0).mean())
    if sparse and activity:  # what counts is any likeness beyond that of being sparse
        correlated = _correlation((x - x.mean()) / x.std())[1]
    if misfit := sparse and not isinstance(mem, memory.Covariance | memory.Dense):
        causes["sparseness"] = (
            f"Sparseness: {activity:.1%} of the bits are on, so the patterns agree on nearly all "
            "the others, and a rule for ±1 bits takes that for likeness."
        )
    if correlated:
        causes["correlation"] = (
            "Correlation: the patterns are much more alike than random ones, so each pulls the "
            "others toward what they share."
        )
    judged: Any = mem if mem.traits.capacity else memory.hebbian(x, y)
    if count > (limit := float(judged.traits.capacity(judged))) and not misfit:
        who = "this rule" if judged is mem else "Hebb's rule, for one,"
        causes["load"] = (
            f"Load: even with random patterns, {who} is free of errors only up to about "
            f"{max(round(limit), 1)} in {units} units."
        )
    return causes


def _others(rule: str | None, attempt: Attempt) -> dict[str, Attempt]:
    """The best linear rules for these patterns and then the dense one, with how to try each."""
    (count, units), pairs = attempt.patterns.shape, attempt.targets is not None
    # Past half load the projection still keeps every pattern, but with next to no basin.
    names = ["pseudoinverse" if pairs or count <= units / 2 else "margin"] * (count <= units)
    others = {name: attempt._replace(active=None) for name in [*names, "dense"] if name != rule}
    if pairs or not is_sparse((attempt.patterns > 0).mean()):
        return others
    on = np.unique((attempt.patterns > 0).sum(1)).tolist()
    if attempt.active is None and len(on) == 1 and on[0] > 0:
        return {"covariance": attempt._replace(active=on[0])} | others
    return others if rule == "covariance" else {"covariance": attempt} | others


def _best(tried: dict[str, int], present: int, causes: dict[str, str], sparse: bool) -> str | None:
    """The first of the best rules, if it is an advance. For sparse patterns, 95% will do."""
    most = max(tried.values())
    enough = most * (0.95 if sparse else 1)
    good = (name for name, count in tried.items() if count > present and count >= enough)
    idle = "span" in causes or "freezing" in causes  # then the last rule need only be as good
    return next(good, [*tried][-1] if idle and most == present else None)


def _rows(marked: np.ndarray) -> str:
    """The first few patterns that are marked, along the last axis."""
    found = np.flatnonzero(marked.reshape(-1, marked.shape[-1]).any(0))
    more = f" and {len(found) - LISTED} more" * (len(found) > LISTED)
    return f"row{'s' * (len(found) > 1)} {', '.join(map(str, found[:LISTED]))}{more}"
