"""What the planner of probes says about a module: which patterns matched there, and which functions it left alone."""

import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from tracetune.readers.common.source import Unreadable

_MOST_NAMED = 20  # for each reason, in a warning


@dataclass
class ProbeReport:
    matched: set[str] = field(default_factory=set)
    left_alone: dict[str, str] = field(default_factory=dict)  # The reason, by the function's name.

    def to_json(self) -> str:
        return json.dumps({"matched": sorted(self.matched), "left_alone": self.left_alone})

    def warnings(self, patterns: Sequence[str]) -> list[str]:
        warnings = [
            f"--trace {pattern} matches no function; one that was inlined everywhere, or stripped, has no symbol"
            for pattern in patterns
            if pattern not in self.matched
        ]
        names_by_reason = defaultdict(list)
        for name, reason in sorted(self.left_alone.items()):
            names_by_reason[reason].append(name)
        for reason, names in names_by_reason.items():
            listed = ", ".join(names[:_MOST_NAMED])
            if len(names) > _MOST_NAMED:
                listed += f" and {len(names) - _MOST_NAMED} more, which `tracetune info` lists"
            warnings.append(f"Only sampled, because a function that {reason} cannot have a probe: {listed}")
        return warnings


def read_probe_reports(files: Iterable[Path]) -> ProbeReport:
    """Returns one report on all the modules."""
    report = ProbeReport()
    for file in files:
        try:
            stored = json.loads(file.read_bytes())
            report.matched.update(map(str, stored["matched"]))
            report.left_alone |= {name: str(reason) for name, reason in stored["left_alone"].items()}
        except (ValueError, KeyError, TypeError, AttributeError):
            raise Unreadable(f"{file.name} is damaged") from None
    return report
