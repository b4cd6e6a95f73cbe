"""Compares the text of an output with the baseline's."""

import filecmp
import math
import re
from collections.abc import Iterator
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from tracetune.tuning.experiments.experiment import Check

_NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)", re.ASCII)  # Fortran writes 1.0D+03
_MOST_CHARACTERS_SHOWN = 160


class Line(NamedTuple):
    number: int
    text: str


def first_difference(expected_file: Path, actual_file: Path, check: Check) -> str:
    """Describes where the two files first differ. Returns "" if they agree as closely as the check demands."""
    if not actual_file.is_file():
        return "it is missing"
    filecmp.clear_cache()  # it goes by size and time, which a quick rerun can leave unchanged
    if filecmp.cmp(expected_file, actual_file, shallow=False):
        return ""
    for expected, actual in zip_longest(compared_lines(expected_file, check), compared_lines(actual_file, check)):
        if actual is None:
            return f"it ends before {_quoted(expected)}"
        if expected is None:
            return f"it goes on with {_quoted(actual)}"
        if expected.text != actual.text and not _is_within_tolerance(expected.text, actual.text, check):
            return f"line {actual.number} is {_quoted(actual)}, not {_quoted(expected)}"
    return ""


def compared_lines(file: Path, check: Check) -> Iterator[Line]:
    """Yields the lines that the check does not ignore."""
    ignored = [re.compile(pattern) for pattern in check.ignore]
    with file.open(encoding="utf-8", errors="surrogateescape", newline="\n") as lines:
        for number, text in enumerate(lines, 1):
            if not any(pattern.search(text) for pattern in ignored):
                yield Line(number, text)


def _is_within_tolerance(expected: str, actual: str, check: Check) -> bool:
    if not (check.tolerance or check.absolute_tolerance):
        return False
    expected_words, expected_numbers = _words_and_numbers(expected)
    actual_words, actual_numbers = _words_and_numbers(actual)
    if expected_words != actual_words:
        return False
    return all(
        math.isclose(wanted, got, rel_tol=check.tolerance, abs_tol=check.absolute_tolerance)
        for wanted, got in zip(expected_numbers, actual_numbers, strict=True)
    )


def _words_and_numbers(line: str) -> tuple[list[list[str]], list[float]]:
    """Returns the words around each number, and the numbers. Spacing is dropped, as it follows a number's width."""
    parts = _NUMBER.split(line)  # text and numbers alternate
    words = [text.split() for text in parts[::2]]
    numbers = [float(number.lower().replace("d", "e")) for number in parts[1::2]]
    return words, numbers


def _quoted(line: Line) -> str:
    return repr(line.text.rstrip("\n")[:_MOST_CHARACTERS_SHOWN])
