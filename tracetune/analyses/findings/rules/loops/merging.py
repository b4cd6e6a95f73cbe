"""Joins small findings that have the same remedy, since a flag or a setting acts on all of their loops at once."""

from collections import defaultdict
from dataclasses import replace
from pathlib import PurePath

from tracetune.analyses.findings.finding import Finding
from tracetune.basics.units import counted

_STANDS_ALONE_FROM = 0.15  # of the time on the processor
_MOST_NAMED = 4


def merged(findings: list[Finding]) -> list[Finding]:
    kept = []
    by_remedy = defaultdict(list)
    for finding in sorted(findings, key=lambda finding: -(finding.gain_s or 0)):
        remedy = finding.remedies[0]
        key = (finding.kind, remedy.text)
        if not remedy.can_be_tried or (key in by_remedy and finding.evidence["share"] >= _STANDS_ALONE_FROM):
            kept.append(finding)
        else:
            by_remedy[key].append(finding)
    return kept + [_joined(*group) for group in by_remedy.values()]


def _joined(largest: Finding, *others: Finding) -> Finding:
    if not others:
        return largest
    group = [largest, *others]
    ranges = [finding.gain_range_s or (0.0, 0.0) for finding in group]
    places = [f"{PurePath(finding.file).name}:{finding.line}" for finding in others if finding.file]
    share = sum(finding.evidence["share"] for finding in others)
    note = f" The gain includes {counted(len(others), 'more place')} with this cause and {share:.0%} of the time"
    note += f": {', '.join(places[:_MOST_NAMED])}." if places else "."
    return replace(
        largest,
        gain_s=sum(finding.gain_s or 0.0 for finding in group),
        gain_range_s=(sum(least for least, _ in ranges), sum(most for _, most in ranges)),
        explanation=largest.explanation + note,
        evidence=largest.evidence | {"other_places": places},
    )
