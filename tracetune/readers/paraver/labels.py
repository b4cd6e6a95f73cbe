"""Reads the .pcf file, which names the states, the event types and their values.

It has sections such as this one, in which all the types share the values that follow:

    EVENT_TYPE
    0 70000001 Caller at level 1
    0 70000002 Caller at level 2
    VALUES
    4 step
"""

import re
from pathlib import Path

from tracetune.basics.errors import unknown_name
from tracetune.readers.common.limits import MOST_LABEL_FILE_BYTES, require_at_most
from tracetune.readers.common.source import Unreadable, decoded
from tracetune.readers.paraver import extrae
from tracetune.traces.codes import Activity

_SECTION = re.compile(r"[A-Z_]+")
_TYPE_LINE = re.compile(r"(?P<gradient>[0-9]{1,9})\s+(?P<type>[0-9]{1,18})(?:\s+(?P<name>.*))?")
_VALUE_LINE = re.compile(r"(?P<value>-?[0-9]{1,20})(?:\s+(?P<name>.*))?")
_COUNTER_GRADIENT = 7  # the colour gradient that Extrae gives to counters

_ABBREVIATED_NAME = re.compile(r"\S*\.\.\S* \[(?P<full_name>.+)\]")  # __mod_h..alo [__mod_halo]
_SOURCE_LINE = re.compile(r"(?P<line>[0-9]{1,9}) \((?P<file>[^,]+?)(?:, .*)?\)")  # 71 (halo.F90, app)
_COUNTER_LABELS = (
    re.compile(r"(?P<name>.+?) \[(?P<description>.*)\]"),
    re.compile(r"(?P<name>\S+) \((?P<description>.*)\)"),
    re.compile(r"\((?P<name>\S+)\) (?P<description>.*)"),
)
_UNRESOLVED_NAMES = ("Unresolved", "_NOT_Found", "End", "")


def lines_of(path: Path | None) -> list[str]:
    """Returns the stripped lines of a .pcf or .row file, without the blank ones. A missing file has no lines."""
    if path is None:
        return []
    require_at_most(path.stat().st_size, MOST_LABEL_FILE_BYTES, f"bytes in {path.name}")
    lines = map(str.strip, re.split("[\r\n]", decoded(path.read_bytes())))
    return [line for line in lines if line]


class Labels:
    def __init__(self, path: Path | None) -> None:
        self.state_names = dict(extrae.STATE_NAMES)
        self.type_names: dict[int, str] = {}
        self._value_names: dict[int, dict[int, str]] = {}  # by event type
        self._declared_counters: set[int] = set()
        self.chosen_types: list[int] = []  # the runtime's own types that stand for calls
        self._parse(lines_of(path))

    def own_types(self) -> dict[int, str]:
        """The types with named values that are none of Extrae's. The user can choose them as calls."""
        return {
            event_type: name
            for event_type, name in self.type_names.items()
            if self._value_names[event_type] and event_type not in extrae.TYPES
        }

    def choose_calls(self, choices: list[str]) -> None:
        """Each choice is a type's number or its label."""
        type_of_label = {name.lower(): event_type for event_type, name in self.type_names.items()}
        for word in choices:
            event_type = int(word) if re.fullmatch("[0-9]{1,18}", word) else type_of_label.get(word.lower())
            if event_type is None:
                raise Unreadable(str(unknown_name("event type", word, self.type_names.values())))
            self.chosen_types.append(event_type)

    def _parse(self, lines: list[str]) -> None:
        section = ""
        value_names: dict[int, str] = {}  # shared by the types of the latest EVENT_TYPE section
        for line in lines:
            if _SECTION.fullmatch(line):
                section = line
                if section == "EVENT_TYPE":
                    value_names = {}
            elif section == "EVENT_TYPE":
                if match := _TYPE_LINE.fullmatch(line):
                    event_type = int(match["type"])
                    self.type_names[event_type] = match["name"] or ""
                    self._value_names[event_type] = value_names
                    if int(match["gradient"]) == _COUNTER_GRADIENT:
                        self._declared_counters.add(event_type)
            elif section in ("VALUES", "STATES"):
                names = value_names if section == "VALUES" else self.state_names
                if match := _VALUE_LINE.fullmatch(line):
                    # Values are unsigned, and are kept in signed integers.
                    names[(int(match["value"]) + 2**63) % 2**64 - 2**63] = match["name"] or ""

    def type_name(self, event_type: int) -> str:
        return self.type_names.get(event_type) or f"event type {event_type}"

    def call_types(self, *, on_stream: bool) -> dict[int, extrae.CallType]:
        """On a stream, the types of an accelerator's API only repeat the host's calls. Its kernels are its calls."""
        chosen = {
            type_: extrae.CallType(self.type_name(type_), Activity.USEFUL, is_switch=True)
            for type_ in self.chosen_types
        }
        types = chosen | extrae.CALL_TYPES
        if on_stream:
            kernels = [type_ for type_, name in self.type_names.items() if extrae.KERNEL_LABEL.fullmatch(name)]
            others = {type_: call for type_, call in types.items() if type_ // 1_000_000 not in extrae.ACCELERATORS}
            return others | dict.fromkeys(kernels, extrae.KERNEL)
        # Extrae 4 has given the number of the older type of CUDA's calls another meaning.
        if extrae.CUDA_CALL in self.type_names:
            return {type_: call for type_, call in types.items() if type_ != extrae.OLD_CUDA_CALL}
        return types

    def value_name(self, event_type: int, value: int) -> str:
        """Returns a value's name, or an empty string. Of a name that Extrae has shortened, this is the full form."""
        name = self._value_names.get(event_type, {}).get(value, "")
        if match := _ABBREVIATED_NAME.fullmatch(name):
            return match["full_name"]
        return name

    def function_name(self, event_type: int, value: int) -> str:
        """Returns the function that a value stands for, or an empty string if Extrae could not resolve it."""
        name = self.value_name(event_type, value)
        return "" if name in _UNRESOLVED_NAMES else name

    def source_line(self, event_type: int, value: int) -> tuple[str, int]:
        """Returns the file and the line that a value stands for, or ("", 0)."""
        name = self._value_names.get(event_type, {}).get(value, "")
        match = _SOURCE_LINE.fullmatch(name)
        if not match:
            in_brackets = name.rpartition(" [")[2].rstrip("]")
            match = _SOURCE_LINE.fullmatch(in_brackets)
        if not match or match["file"] in _UNRESOLVED_NAMES:
            return "", 0
        return match["file"], int(match["line"])

    def is_counter(self, event_type: int) -> bool:
        """Tells whether each value of this type is a counter's change since the reading before."""
        if self.type_names.get(event_type, "").startswith("Absolute"):
            return False
        if event_type in (extrae.USER_TIME, extrae.SYSTEM_TIME):
            return False  # they are read at moments of their own; see resource_usage.py
        if not extrae.FIRST_COUNTER <= event_type < extrae.COUNTERS_END:
            return False
        return event_type < extrae.HARDWARE_COUNTERS_END or event_type in self._declared_counters

    def counter_name_and_description(self, event_type: int) -> tuple[str, str]:
        """Splits a label of the form `NAME [description]`, `NAME (description)` or `(NAME) description`."""
        label = self.type_names.get(event_type) or extrae.COUNTER_NAMES.get(event_type, f"counter {event_type}")
        for form in _COUNTER_LABELS:
            if match := form.fullmatch(label):
                return match["name"], match["description"]
        return label, ""
