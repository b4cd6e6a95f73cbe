"""Whether a run's output is the baseline's."""

import filecmp
import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path

from tracetune.tuning.experiments.experiment import Check

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)", re.ASCII)
_SHOWN = 160


def difference(expected: Path, found: Path, check: Check) -> str:
    """The first one, in words."""
    if not found.is_file():
        return "it is missing"
    filecmp.clear_cache()  # a quick rerun leaves the same size and time
    if filecmp.cmp(expected, found, shallow=False):
        return ""
    for wanted, got in zip_longest(lines_of(expected, check), lines_of(found, check)):
        if wanted is None or got is None:
            return f"it ends before {_shown(wanted[1])}" if wanted else f"it goes on with {_shown(got[1])}"
        if wanted[1] != got[1] and not _close(wanted[1], got[1], check):
            return f"line {got[0]} is {_shown(got[1])}, not {_shown(wanted[1])}"
    return ""


def lines_of(file: Path, check: Check) -> Iterator[tuple[int, str]]:
    ignored = [re.compile(pattern) for pattern in check.ignore]
    with file.open(encoding="utf-8", errors="surrogateescape", newline="\n") as lines:
        yield from (pair for pair in enumerate(lines, 1) if not any(each.search(pair[1]) for each in ignored))


def _close(wanted: str, got: str, check: Check) -> bool:
    first, second = _NUMBER.split(wanted), _NUMBER.split(got)
    if not (check.tolerance or check.absolute_tolerance) or len(first) != len(second):
        return False
    numbers = ([float(each.lower().replace("d", "e")) for each in parts[1::2]] for parts in (first, second))
    return [each.split() for each in first[::2]] == [each.split() for each in second[::2]] and all(
        math.isclose(a, b, rel_tol=check.tolerance, abs_tol=check.absolute_tolerance)
        for a, b in zip(*numbers, strict=True)
    )


def _shown(line: str) -> str:
    return repr(line.rstrip("\n")[:_SHOWN])
