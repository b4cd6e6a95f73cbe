"""The parts of a finding in words, as the window, the terminal and the report show them."""

from pathlib import PurePath
from typing import NamedTuple

from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import show_seconds


class Step(NamedTuple):
    """One thing to try."""

    setting: str  # flags or variables, to be typed as they stand; empty for a change of the program
    comment: str

    def __str__(self) -> str:
        return f"{self.setting}: {self.comment}" if self.setting else self.comment


def place_text(finding: Finding, *, whole_path: bool = True) -> str:
    """Such as `src/solve.c:12`, or an empty text."""
    if not finding.file:
        return ""
    file = finding.file if whole_path else PurePath(finding.file).name
    return f"{file}:{finding.line}" if finding.line else file


def gain_text(finding: Finding) -> str:
    """Such as `2 s (40% of the runtime); between 1 s and 3 s`, or an empty text."""
    if not finding.gain_s:
        return ""
    text = show_seconds(finding.gain_s)
    if finding.gain_share:
        text += f" ({finding.gain_share:.0%} of the runtime)"
    if finding.gain_range_s == (0, finding.gain_s):
        return f"at most {text}, and perhaps nothing"
    return f"{text}; {range_text(finding)}" if finding.gain_range_s else text


def range_text(finding: Finding) -> str:
    """Such as `between 1.2 s and 3.4 s`, or an empty text."""
    if finding.gain_range_s is None:
        return ""
    least, most = finding.gain_range_s
    if least <= 0:
        return f"at most {show_seconds(most)}, and perhaps nothing"
    return f"between {show_seconds(least)} and {show_seconds(most)}"


def steps(finding: Finding) -> list[Step]:
    """The remedies, best first."""
    return [Step(remedy.text if remedy.can_be_tried else "", remedy.comment) for remedy in finding.remedies]


def further_advice(finding: Finding) -> str:
    """What the advice says beyond the remedies."""
    advice = finding.advice
    for remedy in finding.remedies:
        advice = advice.replace(remedy.sentence, "").replace(remedy.advice, "")
    return advice.strip()
