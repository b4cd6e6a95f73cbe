"""Takes the objective from what a program prints."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.checking import NUMBER, as_number

MASK = "<measured>"
_OBJECTIVE_LINE = re.compile(f"^.*{MASK}.*$", re.MULTILINE)
_FIELD = re.compile(r"[^\s,;]+")


def varying_fields(first: Path, second: Path) -> set[int]:
    """Returns the places of the fields that differ between the objective's lines of two logs, such as other timings."""
    places = set()
    for one, other in zip(_objective_lines(first), _objective_lines(second), strict=False):
        fields = zip(_FIELD.findall(one), _FIELD.findall(other), strict=False)
        places |= {place for place, (field, other_field) in enumerate(fields) if field != other_field}
    return places


def mask_fields(log: Path, places: set[int]) -> None:
    def masked(line: re.Match[str]) -> str:
        return " ".join(MASK if place in places else field for place, field in enumerate(_FIELD.findall(line[0])))

    log.write_bytes(os.fsencode(_OBJECTIVE_LINE.sub(masked, os.fsdecode(log.read_bytes()))))


def holds_only_the_objective(line: str) -> bool:
    return MASK in line and not NUMBER.search(line)


def _objective_lines(log: Path) -> list[str]:
    return _OBJECTIVE_LINE.findall(os.fsdecode(log.read_bytes()))


def take_objective(pattern: str, logs: Sequence[Path]) -> float:
    """Returns the number in the last match, or in its first group, in the first log that has a match.

    The numbers of all matches are replaced in the logs, since they differ between runs that are equally right.
    """
    expression = re.compile(pattern, re.MULTILINE)
    group = min(expression.groups, 1)
    texts = []

    def masked(match: re.Match[str]) -> str:
        texts.append(match[group] or "")
        return match[0].replace(texts[-1], MASK, 1) if texts[-1] else match[0]

    for log in reversed(logs):
        log.write_bytes(os.fsencode(expression.sub(masked, os.fsdecode(log.read_bytes()))))
    if not texts:
        raise Failure(TrialStatus.WRONG_ANSWER, f"It prints nothing that matches '{pattern}'")

    numbers = NUMBER.findall(texts[-1])
    if not numbers or not 0 < as_number(numbers[-1]) < math.inf:
        raise Failure(TrialStatus.WRONG_ANSWER, f"It prints {texts[-1]!r} for '{pattern}', which is no number above 0")
    return as_number(numbers[-1])
