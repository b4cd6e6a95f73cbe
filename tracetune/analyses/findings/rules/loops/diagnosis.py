"""What a cause says about one loop."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from tracetune.analyses.findings.remedy import Remedy


class Saving(NamedTuple):
    """Shares of the loop's time that the first remedy saves."""

    least: float
    expected: float
    most: float

    def times(self, factor: float) -> "Saving":
        return Saving(self.least * factor, self.expected * factor, self.most * factor)


@dataclass(frozen=True, kw_only=True)
class Diagnosis:
    kind: str
    claim: str  # completes "The loop at solve.c:12 in solve …"
    explanation: str
    saving: Saving
    remedies: tuple[Remedy, ...]
    evidence: dict[str, Any] = field(default_factory=dict)
    includes_calls: bool = False  # whether the saving is also of the time in the functions that the loop calls
