"""The format of a knowledge file: a header, and then one program on each line, all in JSON.

To add a field, give it a default in `Entry`; older files then open with that default. Raise `VERSION` too, so that
an older tracetune says that the file is newer, and not that it is damaged. To rename a field or change its meaning,
also add a step to `UPGRADES`.
"""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from tracetune.basics.errors import FileError, UsageError
from tracetune.basics.folders import replacing
from tracetune.basics.toml_files import from_plain, read_text

VERSION = 1
# The step under the key N turns the fields of an entry of version N into those of version N + 1.
UPGRADES: dict[int, Callable[[dict[str, Any]], dict[str, Any]]] = {}

_FORMAT = "tracetune knowledge"
_LARGEST_MIB = 64


@dataclass(frozen=True)
class Entry:
    """What tuning one program on one machine has shown."""

    id: str  # a digest of the baseline's code and the machine
    name: str
    compiler: str  # gcc or clang
    machine: str
    speedup: float = field(metadata={"range": (1, 1e6)})
    flags: tuple[str, ...] = ()  # that gave the speed-up
    static: dict[str, float] = field(default_factory=dict)  # features of its machine code
    dynamic: dict[str, float] = field(default_factory=dict)  # features of its run


def read_entries(path: Path) -> list[Entry]:
    """Files may have been joined with `cat`, so each header gives the version of the lines below it."""
    entries = []
    version = None
    lines = read_text(path, "knowledge", _LARGEST_MIB).split("\n")
    for number, line in enumerate(lines, start=1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            if _is_header(fields):
                version = _version_of(fields, path)
            elif version is None:
                break
            else:
                entries.append(_entry_from(fields, version))
        except (ValueError, KeyError, TypeError, OverflowError, RecursionError) as error:
            raise FileError(path, f"line {number} is no knowledge of tracetune's: {error}") from None
    if version is None:
        raise FileError(path, "this is no knowledge file")
    return entries


def write_entries(path: Path, entries: Iterable[Entry]) -> None:
    """The entries are sorted, so that git can merge two people's changes to a shared file."""
    lines = [json.dumps({"format": _FORMAT, "version": VERSION})]
    for entry in sorted(entries, key=lambda entry: (entry.name, entry.id)):
        lines.append(json.dumps(asdict(entry)))
    with replacing(path) as partial:
        partial.write_text("\n".join(lines) + "\n")


def _is_header(fields: Any) -> bool:
    return isinstance(fields, dict) and fields.get("format") == _FORMAT


def _version_of(header: dict[str, Any], path: Path) -> int:
    version = int(header["version"])
    if version > VERSION:
        problem = f"written by a newer tracetune (knowledge version {version}; this one reads up to {VERSION})"
        raise FileError(path, problem)
    return version


def _entry_from(fields: Any, version: int) -> Entry:
    for step in sorted(UPGRADES):
        if step >= version:
            fields = UPGRADES[step](fields)
    entry = from_plain(Entry, fields)
    for value in (*entry.static.values(), *entry.dynamic.values()):
        if not 0 <= value <= 1:
            raise UsageError("a feature must lie between 0 and 1")
    return entry
