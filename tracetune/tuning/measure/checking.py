"""Compares the text of an output with the baseline's."""

import filecmp
import math
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import zip_longest
from pathlib import Path
from typing import NamedTuple

from tracetune.tuning.experiments.experiment import Check

NUMBER = re.compile(r"([-+]?(?:\d+\.?\d*|\.\d+)(?:[eEdD][-+]?\d+)?)", re.ASCII)  # Fortran writes 1.0D+03
_MOST_CHARACTERS_SHOWN = 160
# Each build and run has a folder of its own, which shows where a program prints its command line.
_OWN_FOLDER = re.compile(r"(?<=/work-\w{8}/)(?:[0-9a-f]{12}(?:/tree)?|run)(?:-\d+)?")
_MOST_PATTERNS = 8
_ANY_WORD = r"\S+"


class Line(NamedTuple):
    number: int
    text: str


def first_difference(expected_file: Path, actual_file: Path, check: Check) -> str:
    """Describes where the two files first differ. Returns "" if they agree as closely as the check demands."""
    if not actual_file.is_file():
        return "it is missing"
    filecmp.clear_cache()  # it goes by size and time, which a quick rerun can leave unchanged
    if filecmp.cmp(expected_file, actual_file, shallow=False) or _agree_line_by_line(expected_file, actual_file, check):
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
                yield Line(number, _OWN_FOLDER.sub("", text))


def _agree_line_by_line(expected_file: Path, actual_file: Path, check: Check) -> bool:
    """A quick answer for a large output with a few lines that do not count, as it looks closely only at those."""
    with expected_file.open("rb") as expected_lines, actual_file.open("rb") as actual_lines:
        for lines in zip_longest(expected_lines, actual_lines, fillvalue=b""):
            if lines[0] != lines[1]:
                texts = [line.decode(errors="surrogateescape") for line in lines]
                are_ignored = all(any(re.search(pattern, text) for pattern in check.ignore) for text in texts)
                if not are_ignored and _OWN_FOLDER.sub("", texts[0]) != _OWN_FOLDER.sub("", texts[1]):
                    return False
    return True


def patterns_for_varying_lines(first_file: Path, second_file: Path, check: Check) -> list[str]:
    """Returns a few patterns for `ignore` with which two files would agree, or none if there are no such."""
    patterns: list[str] = []
    if not second_file.is_file():
        return []
    for first, second in zip(compared_lines(first_file, check), compared_lines(second_file, check), strict=False):
        if first.text == second.text or _is_within_tolerance(first.text, second.text, check):
            continue
        if not any(re.search(pattern, first.text) for pattern in patterns):
            pattern = _pattern_for(first.text, second.text)
            if not pattern or len(patterns) == _MOST_PATTERNS:
                return []
            patterns.append(pattern)
    still_differ = first_difference(first_file, second_file, replace(check, ignore=(*check.ignore, *patterns)))
    return [] if still_differ else patterns


def _pattern_for(first: str, second: str) -> str:
    """The words that the lines share, up to one that varies. Bare numbers could be any result."""
    parts = []
    for word, other in zip(first.split(), second.split(), strict=False):
        label = re.split(r"\d", word)[0]
        if label == word == other:
            parts.append(re.escape(word))
        else:
            has_label = label.endswith(("=", ":")) and other.startswith(label)
            parts.append((re.escape(label) if has_label else "") + _ANY_WORD)
        if word != other and any(re.search("[A-Za-z]", part.replace(_ANY_WORD, "")) for part in parts):
            break
    has_words = any(re.search("[A-Za-z]", part.replace(_ANY_WORD, "")) for part in parts)
    if not has_words or not " ".join(first.split()).isprintable():
        return ""
    indent = r"\s*" if first[0].isspace() or second[0].isspace() else ""
    return f"^{indent}" + r"\s+".join(parts)


def as_number(text: str) -> float:
    return float(text.lower().replace("d", "e"))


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
    parts = NUMBER.split(line)  # text and numbers alternate
    words = [text.split() for text in parts[::2]]
    numbers = [as_number(number) for number in parts[1::2]]
    return words, numbers


def _quoted(line: Line) -> str:
    return repr(line.text.rstrip("\n")[:_MOST_CHARACTERS_SHOWN])
