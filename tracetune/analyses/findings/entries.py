"""Gathers the findings that people would read as one: those of one run, one kind and one advice."""

from collections import defaultdict
from dataclasses import dataclass, replace

from tracetune.analyses.findings import wording
from tracetune.analyses.findings.finding import Finding
from tracetune.basics.units import Unit, counted, show


@dataclass(frozen=True)
class Entry:
    members: list[Finding]  # best first

    @property
    def summary(self) -> Finding:
        """The best of them, with the gain of all. That is their sum, but never more than the run."""
        first = self.members[0]
        if len(self.members) == 1 or not first.gain_s or not first.gain_share:
            return first
        gain = min(sum(member.gain_s or 0 for member in self.members), first.gain_s / first.gain_share)
        title = f"{first.title} The same holds for {counted(len(self.members) - 1, 'other place')}."
        return replace(first, title=title, gain_s=gain, gain_range_s=None)

    def lines(self) -> list[str]:
        """One for each member, if there are several."""
        lines = []
        for member in self.members if len(self.members) > 1 else ():
            name = "" if member.path is None else member.trace.short_name(member.trace.path_name(member.path))
            place = wording.place_text(member, whole_path=False) if member.file else ""
            where = name if place.partition(",")[0] in name else f"{name}, {place}"
            lines.append(f"{show(member.gain_s, Unit.SECONDS)}: {where}")
        return lines


def entries_of(findings: list[Finding]) -> list[Entry]:
    """Each stands where its best finding stood."""
    alike = defaultdict(list)
    for number, finding in enumerate(findings):
        can_join = bool(finding.gain_s and finding.advice and finding.path is not None)
        alike[finding.trace, finding.kind, finding.advice, None if can_join else number].append(finding)
    return [Entry(members) for members in alike.values()]
