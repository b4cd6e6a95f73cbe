"""A finding: one cause of lost time, with its evidence and a way to fix it."""

from dataclasses import dataclass, field
from typing import Any

from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.replay.what_if import Change
from tracetune.analyses.selection.selection import Selection
from tracetune.traces.trace import Trace


@dataclass(frozen=True, eq=False, kw_only=True)
class Finding:
    trace: Trace
    kind: str  # a key for scripts, such as `imbalance`
    title: str  # the cause, in a sentence
    path: int | None  # the call path of the cause; None for a verdict on the whole run
    gain_s: float | None
    explanation: str
    advice: str
    evidence: dict[str, Any]  # the numbers behind the explanation
    selection: Selection  # what the window selects to show it
    file: str | None = None  # the place in the source; if a rule names none, the search takes that of the path's region
    line: int | None = None
    gain_range_s: tuple[float, float] | None = None  # the least and the most, where the gain is a rough estimate
    remedies: tuple[Remedy, ...] = ()  # best first
    caveats: list[str] = field(default_factory=list)
    change: Change | None = None  # the fix as a replay makes it, if the gain comes from a replay
    is_symptom: bool = False  # whether it may disappear once the run's other findings are fixed
    runtime_s: float | None = None  # what the gain is a share of, if that is not the selection's window

    @property
    def gain_share(self) -> float | None:
        window = self.selection.scope.window_in(self.trace)
        runtime = self.runtime_s or self.trace.seconds(window.length)
        if self.gain_s is None or not runtime:
            return None
        return self.gain_s / runtime

    @property
    def can_be_tried(self) -> bool:
        """Whether an experiment can try one of its remedies."""
        return any(remedy.can_be_tried for remedy in self.remedies)
