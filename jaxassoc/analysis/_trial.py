"""Trying a memory on its patterns, or on cues for them, and saying how the failures ended."""

from typing import Any, NamedTuple

import numpy as np

from jaxassoc import memory
from jaxassoc.analysis._identity import Kind, identify
from jaxassoc.analysis._stability import stable


class Trial(NamedTuple):
    """Pairs as ±1, and perhaps a cue for each with its mask."""

    patterns: np.ndarray
    targets: np.ndarray | None
    cues: Any
    known: Any

    @property
    def wanted(self) -> np.ndarray:
        """Where each cue should end."""
        return self.patterns if self.targets is None else self.targets

    def _run(self, mem: memory.Memory) -> tuple[np.ndarray, np.ndarray]:
        """The last states, and whether they are at rest."""
        if self.targets is not None:
            outputs = np.asarray(memory.associate(mem, self.cues))
            return outputs, np.ones(outputs.shape[:-1], bool)
        result = memory.recall(mem, self.cues, known=self.known)
        return np.asarray(result.state), np.asarray(result.converged)

    def exact(self, mem: memory.Memory) -> np.ndarray:
        """Which cues end where they should. Without cues, which patterns are stable."""
        if self.cues is None:
            return np.asarray(stable(mem, self.patterns, self.targets))
        states, resting = self._run(mem)
        return resting & (states == self.wanted).all(-1)

    def endings(self, mem: memory.Memory) -> list[str]:
        """A sentence for each way in which cues ended."""
        if self.cues is None:
            return []
        states, resting = self._run(mem)
        kind, _, distance, _ = map(np.asarray, identify(self.wanted, states))
        errors = (states != self.wanted).sum(-1)
        spurious = resting & (kind == Kind.SPURIOUS)
        endings = {
            "cycled or never came to rest": ~resting,
            "ended on another stored pattern": resting & (kind == Kind.STORED) & (errors > 0),
            "ended on the inverse of a pattern": resting & (kind == Kind.INVERSE),
            "ended on a spurious state nearest their own pattern": spurious & (errors == distance),
            "ended on a spurious state nearer another pattern": spurious & (errors != distance),
        }
        lines = [f"Of {errors.size} cues, {(resting & (errors == 0)).sum()} are recalled exactly."]
        return lines + [
            f"{where.sum()} {text} (median error {np.median(errors[where]):.0f} bits)."
            for text, where in endings.items()
            if where.any()
        ]
