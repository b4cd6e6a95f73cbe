"""Takes the objective from what a program prints."""

import math
import os
import re
from collections.abc import Sequence
from pathlib import Path

from tracetune.tuning.experiments.status import Failure, TrialStatus
from tracetune.tuning.measure.checking import NUMBER, as_number

MASK = "<the objective>"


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
