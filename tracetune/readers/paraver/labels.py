"""The .pcf file: names of states, event types and values."""

import re
from collections.abc import Iterator
from pathlib import Path

from tracetune.readers.common.limits import LARGEST_LABELS, require_at_most
from tracetune.readers.common.source import decoded
from tracetune.readers.paraver import extrae

_COUNTER_GRADIENT = 7
_TYPE = re.compile(r"([0-9]{1,9})\s+([0-9]{1,18})(?:\s+(.*))?")
_VALUE = re.compile(r"(-?[0-9]{1,20})(?:\s+(.*))?")
_SECTION = re.compile(r"[A-Z_]+")
_ABBREVIATED = re.compile(r"\S*\.\.\S* \[(.+)\]")
_SOURCE_LINE = re.compile(r"([0-9]{1,9}) \(([^,]+?)(?:, .*)?\)")
_UNKNOWN = ("Unresolved", "_NOT_Found", "End", "")


def lines_of(path: Path | None) -> Iterator[str]:
    if path:
        require_at_most(path.stat().st_size, LARGEST_LABELS, f"bytes in {path.name}")
    return filter(None, map(str.strip, re.split("[\r\n]", decoded(path.read_bytes()) if path else "")))


class Labels:
    def __init__(self, path: Path | None) -> None:
        self.states = dict(extrae.STATE_NAMES)
        self.types: dict[int, str] = {}
        self._values: dict[int, dict[int, str]] = {}
        self._declared_counters: set[int] = set()
        section = ""
        values: dict[int, str] = {}
        for line in lines_of(path):
            if _SECTION.fullmatch(line):
                section = line
                values = {} if section == "EVENT_TYPE" else values
            elif section == "EVENT_TYPE" and (match := _TYPE.fullmatch(line)):
                kind = int(match[2])
                self.types[kind], self._values[kind] = match[3] or "", values
                if int(match[1]) == _COUNTER_GRADIENT:
                    self._declared_counters.add(kind)
            elif section in ("VALUES", "STATES") and (match := _VALUE.fullmatch(line)):
                (values if section == "VALUES" else self.states)[int(match[1])] = match[2] or ""

    def type_name(self, kind: int) -> str:
        return self.types.get(kind) or f"event type {kind}"

    def value_name(self, kind: int, value: int) -> str:
        """Extrae shortens a long name, and gives all of it in brackets."""
        name = self._values.get(kind, {}).get(value, "")
        return match[1] if (match := _ABBREVIATED.fullmatch(name)) else name

    def function(self, kind: int, value: int) -> str:
        name = self.value_name(kind, value)
        return "" if name in _UNKNOWN else name

    def source_line(self, kind: int, value: int) -> tuple[str, int]:
        name = self._values.get(kind, {}).get(value, "")
        match = _SOURCE_LINE.fullmatch(name) or _SOURCE_LINE.fullmatch(name.rpartition(" [")[2].rstrip("]"))
        return (match[2], int(match[1])) if match and match[2] not in _UNKNOWN else ("", 0)

    def is_counter(self, kind: int) -> bool:
        """Each value of a counter is its change since the reading before."""
        if self.types.get(kind, "").startswith("Absolute"):
            return False
        first = extrae.FIRST_COUNTER
        return first <= kind < first + 1_000_000 or (first <= kind < 50_000_000 and kind in self._declared_counters)

    def counter(self, kind: int) -> tuple[str, str]:
        """Its name and description, from `NAME [description]`, `NAME (description)` or `(NAME) description`."""
        label = self.types.get(kind) or extrae.COUNTER_NAMES.get(kind, f"counter {kind}")
        match = re.fullmatch(r"(.+?) \[(.*)\]|(\S+) \((.*)\)|\((\S+)\) (.*)", label)
        name, description = [each for each in match.groups() if each is not None] if match else (label, "")
        return name, description
