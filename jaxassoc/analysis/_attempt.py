"""Trying a memory on its patterns, or on cues for them, and saying how the failures ended."""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc import memory
from jaxassoc.analysis._identity import Kind, identify
from jaxassoc.analysis._stability import stable

LISTED = 12
Ends = tuple[np.ndarray, np.ndarray]  # the last state of each cue, and whether it is at rest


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
        end = memory.recall(mem, self.cues, known=self.known, active=self.active, update=update)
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
            f"{rows(where)}."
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


def rows(marked: np.ndarray) -> str:
    """The first few patterns that are marked, along the last axis."""
    found = np.flatnonzero(marked.reshape(-1, marked.shape[-1]).any(0))
    more = f" and {len(found) - LISTED} more" * (len(found) > LISTED)
    return f"row{'s' * (len(found) > 1)} {', '.join(map(str, found[:LISTED]))}{more}"
