"""The `--columns` option, with which a user says how to read an event table of unknown layout, or any other trace."""

import re
from collections.abc import Mapping
from fractions import Fraction

from tracetune.basics.errors import UsageError, unknown_name

ROLES = {
    "name": "What was called",
    "start": "Start, or the time of an enter or leave",
    "delta": "Or the start's difference from the row before",
    "end": "End",
    "duration": "Duration, if there is no end",
    "event": "Enter or leave, if there is neither",
    "process": "Process",
    "thread": "Thread",
}
TIME_UNITS = {
    "s": Fraction(1),
    "ms": Fraction(1, 10**3),
    "us": Fraction(1, 10**6),
    "ns": Fraction(1, 10**9),
    "ps": Fraction(1, 10**12),
}
RESTARTS = {"group": "In each group of the index", "location": "For each process and thread", "never": "Never"}
_KEYS = ("table", *ROLES, "unit", "names", "index", "restart", "calls", "name_by", "levels")


def parse_columns(given: str | Mapping[str, str] | None) -> dict[str, str]:
    """Parses and checks `role=column,…`, or checks a mapping. An empty column says that the role has none."""
    if isinstance(given, str):
        pairs = [item.partition("=") for item in given.split(",") if item.strip()]
        if not all(equals for _, equals, _ in pairs):
            raise UsageError(f"'{given}' is no mapping: give ROLE=COLUMN, such as start=t0,end=t1,name=func,unit=us")
        given = {key.strip().lower(): value.strip() for key, _, value in pairs}
    columns = dict(given or {})
    for key in columns:
        if key not in _KEYS:
            raise unknown_name("role", key, _KEYS)
    if columns.get("unit", "s") not in TIME_UNITS:
        raise unknown_name("unit", columns["unit"], TIME_UNITS)
    if columns.get("restart", "never") not in RESTARTS:
        raise unknown_name("restart", columns["restart"], RESTARTS)
    return columns


def items_of(columns: Mapping[str, str], key: str) -> list[str]:
    """The items of a choice that takes several, joined by plus signs. Two of them, as in C++, join nothing."""
    return [item.strip() for item in re.split(r"(?<!\+)\+(?!\+)", columns.get(key, "")) if item.strip()]
