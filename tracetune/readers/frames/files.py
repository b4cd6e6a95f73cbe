"""Recognises tables in CSV and Parquet files."""

import csv
from itertools import takewhile
from pathlib import Path

from tracetune.readers.common.source import Source, head_of, stem_of, text_head
from tracetune.readers.tables.words import all_usual_names, plain_name

PARQUET_SIGNATURE = b"PAR1"
_DELIMITERS = ",;\t|"
_FEWEST_COLUMNS = 3  # a name, a start and an end
_MOST_TITLE_LINES = 30
_ENDINGS = {".csv", ".tsv"}


def locate_parquet(path: Path) -> Source | None:
    return Source(path, path.stem) if head_of(path).startswith(PARQUET_SIGNATURE) else None


def locate_csv(path: Path) -> Source | None:
    """Any text with commas could be a table, so one without the ending must have a column that looks like a time."""
    _, _, names = heading_of(path)
    has_times = _has_any(names, "start", "delta")
    has_ending = not _ENDINGS.isdisjoint(suffix.lower() for suffix in path.suffixes)
    if names and (has_times or has_ending):
        return Source(path, stem_of(path), is_doubtful=not (has_times and _has_any(names, "end", "duration", "event")))
    return None


def heading_of(path: Path) -> tuple[int, str, list[str]]:
    """Returns how many lines of titles or comments come first, the delimiter, and the names of the columns."""
    lines = [line for line in text_head(path).splitlines() if line.strip()][:_MOST_TITLE_LINES]
    candidates = []
    for number, line in enumerate(takewhile(lambda line: "\0" not in line, lines)):
        delimiter = max(_DELIMITERS, key=line.count)
        names = next(csv.reader([line], delimiter=delimiter))
        if sum(map(bool, names)) >= _FEWEST_COLUMNS:
            candidates.append((number, delimiter, names))
    with_times = [candidate for candidate in candidates if _has_any(candidate[2], "start", "delta")]
    return next(iter(with_times or candidates), (0, "", []))


def _has_any(names: list[str], *roles: str) -> bool:
    return any(plain_name(name) in all_usual_names(role) for name in names for role in roles)
