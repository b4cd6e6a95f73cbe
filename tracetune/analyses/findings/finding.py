"""What the search comes up with."""

from dataclasses import dataclass, field
from typing import Any

from tracetune.analyses.replay.changes import Change
from tracetune.analyses.selection.selection import Selection
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False)
class Finding:
    trace: Trace
    kind: str
    title: str  # the cause, in a sentence
    path: int | None
    gain_s: float | None
    explanation: str
    advice: str
    evidence: dict[str, Any]
    selection: Selection  # that shows it
    caveats: list[str] = field(default_factory=list)
    change: Change | None = None  # that would fix it, where the gain comes from a replay
    is_symptom: bool = False  # it may be gone once the causes are fixed
    runtime_s: float | None = None  # that the gain is a part of, if not the selection's window

    @property
    def gain_share(self) -> float | None:
        runtime = self.runtime_s or self.trace.seconds(self.selection.scope.window_in(self.trace).length)
        return self.gain_s / runtime if self.gain_s is not None and runtime else None

    @property
    def experiment(self) -> str:
        """That would test it, in words."""
        if self.gain_s and len(self.trace.teams):
            return "Try other thread settings"
        return "Try pinning the ranks" if self.gain_s and len(self.trace.collectives) else ""
