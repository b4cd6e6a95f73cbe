"""Reads what GCC and Clang print about vectorising, and groups it by loop."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

Place = tuple[str, int]  # a file and a line

_MESSAGE = re.compile(r"^(.+?):(\d+):\d+: (?:missed|optimized|remark): +(.*?)(?: \[-Rpass[\w=-]+\])?$", re.MULTILINE)
_VECTORISED = re.compile(r"loop vectorized|vectorized loop")
_GIVEN_UP = re.compile(
    r"couldn't vectorize loop|loop not vectorized$|interleaved loop|the cost-model indicates that vectorization"
)
_CALL = "statement clobbers memory"
_VERSIONED = "loop versioned"


@dataclass
class Verdict:
    """On one copy of a loop. A loop that is inlined twice has two."""

    place: Place
    vectorised: bool
    texts: list[str]


@dataclass
class Report:
    verdicts: list[Verdict] = field(default_factory=list)
    # GCC names a function's calls apart from its loops.
    calls: dict[Place, list[str]] = field(default_factory=dict)


def read_report(output: str) -> Report:
    """Both compilers give their reasons first, at the lines of the statements, and then the verdict at the loop's."""
    report = Report()
    reasons: list[str] = []
    previous = ""
    for place, text in _messages(output):
        # After this verdict GCC says its last reason again, which must not pass for the next loop's first.
        is_repeated = previous == "couldn't vectorize loop"
        previous = text
        if _VECTORISED.match(text):
            report.verdicts.append(Verdict(place, True, [text]))
            reasons = []
        elif _GIVEN_UP.match(text):
            report.verdicts.append(Verdict(place, False, [*reasons, text]))
            reasons = []
        elif text.startswith(_VERSIONED) and report.verdicts:
            report.verdicts[-1].texts.append(text)
        elif text.startswith(_CALL):
            report.calls.setdefault(place, []).append(text)
        elif "basic block" in text:
            reasons = []  # they were about straight code
        elif is_repeated:
            report.verdicts[-1].texts.append(text)
        else:
            reasons.append(text)
    return report


def _messages(output: str) -> Iterator[tuple[Place, str]]:
    for match in _MESSAGE.finditer(output):
        yield (os.path.normpath(match[1]), int(match[2])), match[3].strip()
