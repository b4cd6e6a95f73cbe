"""Which table holds the events, which column is which, and in what unit. Where that is unclear, it asks."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tracetune.basics.columns import TIME_UNITS
from tracetune.readers.common.source import Unreadable
from tracetune.readers.hdf5.tables import Column, Contents, Table, text_of
from tracetune.readers.hdf5.words import is_enter, words_of

# For each role, groups of names; a later group counts only if no earlier one is there.
_USUAL_NAMES = {
    "start": [
        "start starttime begin begintime tstart tbegin timestart timebegin t0 enter entertime startts",
        "time timestamp ts t",
    ],
    "end": ["end endtime stop stoptime finish finishtime tend tstop timeend t1 leave leavetime exit exittime endts"],
    "duration": ["duration dur elapsed elapsedtime dt"],
    "name": [
        "name region regionname function functionname func funcname eventname routine symbol kernel kernelname",
        "nameid regionid functionid funcid nameidx nameindex",
        "label task taskname op operation event",
    ],
    "event": ["eventtype type kind phase ph action", "event"],
    "process": ["process rank mpirank rankid processid proc procid pe", "pid", "location locationid worker workerid"],
    "thread": ["thread threadid threadnum ompthread", "tid", "location locationid worker workerid"],
}
_PROCESSORS = "cpu cpuid core coreid"  # threads move between them, so they count only where nothing else does
_NAME_TABLES = "names name regions regionnames functions functionnames eventnames strings stringtable labels symbols"
_NAME_HINTS = ("name", "region", "func", "str", "label", "symbol", "kernel", "routine", "lookup", "dict")
_UNIT_WORDS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us µs μs usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
    "ps": "ps picosecond picoseconds",
}
_UNITS = {word: TIME_UNITS[unit] for unit, words in _UNIT_WORDS.items() for word in words.split()}
_UNIT_ATTRIBUTES = ("unit", "units", "time_unit", "time_units", "timeunit", "timestamp_unit")
_RATE_ATTRIBUTES = ("ticks_per_second", "timer_resolution", "clock_rate", "frequency")
_MOST_LISTED = 12
_SAMPLE_ROWS = 1000


@dataclass(frozen=True)
class Layout:
    table: Table
    roles: dict[str, str]
    seconds: dict[str, Fraction]  # the unit of each role that is a time
    names: dict[int, str]  # for a column of ids


def choose_layout(contents: Contents, given: Mapping[str, str]) -> Layout:
    candidates = [
        table for table in contents.tables if table.path.strip("/") == given.get("table", table.path).strip("/")
    ]
    guesses = [(table, *_roles(table, given)) for table in candidates]
    whole = [guess for guess in guesses if _is_complete(guess[1])]
    if not whole:
        unknown = [
            f"{key}={value}"
            for key, value in given.items()
            if key in _USUAL_NAMES and value and not any(value in table.columns for table in candidates)
        ]
        if "table" in given and not candidates:
            raise _question(contents, f"there is no table {given['table']}")
        raise _question(
            contents,
            f"there is no column for {', '.join(unknown)}"
            if unknown
            else "no event table was recognised in this HDF5 file",
        )
    if len(whole) > 1:
        raise _question(contents, f"several tables could be the events ({', '.join(each[0].path for each in whole)})")
    table, roles, doubts = whole[0]
    if doubts:
        raise _question(contents, doubts[0])
    seconds = {role: _unit(table, roles[role], given) for role in ("start", "end", "duration") if role in roles}
    known = {unit for unit in seconds.values() if unit}
    if len(known) != 1 and None in seconds.values():
        raise _question(contents, f"the unit of the times in {table.path} is not given")
    units: dict[str, Fraction] = {role: unit or next(iter(known)) for role, unit in seconds.items()}
    return Layout(table, roles, units, _names(contents, table, roles["name"], given.get("names")))


def _plain(name: str) -> str:
    """`Start Time (ns)` and `start_time` are both `starttime`."""
    words = words_of(name)
    return "".join(words[:-1] if len(words) > 1 and words[-1] in _UNITS else words)


def _roles(table: Table, given: Mapping[str, str]) -> tuple[dict[str, str], list[str]]:
    roles, doubts = {role: given[role] for role in _USUAL_NAMES if given.get(role)}, []
    if any(column not in table.columns for column in roles.values()):
        return {}, []
    for role, groups in _USUAL_NAMES.items():
        is_time, has_length = role in ("start", "end", "duration"), roles.keys() & {"end", "duration", "event"}
        if role in given or (role in ("end", "duration", "event") and has_length):
            continue
        free = [
            name
            for name, column in table.columns.items()
            if name not in roles.values() and not (is_time and column.is_text)
        ]
        for group in groups:
            if found := [name for name in free if _plain(name) in group.split()]:
                roles[role] = found[0]
                doubts += [f"the {role} in {table.path} could be {' or '.join(found)}"] * (len(found) > 1)
                break
    processors = [name for name in table.columns if _plain(name) in _PROCESSORS.split()]
    if processors and not (roles.keys() | given.keys()) & {"process", "thread"}:
        roles["process"] = processors[0]
    if _is_complete(roles) and "event" not in roles and not given.keys() & {"end", "duration", "event"}:
        doubts += [
            f"the rows of {table.path} could be intervals, or enters and leaves told by {name}"
            for name, column in table.columns.items()
            if name != roles["name"] and _plain(name) in " ".join(_USUAL_NAMES["event"]).split() and _has_edges(column)
        ]
    return roles, doubts


def _has_edges(column: Column) -> bool:
    values = {column.names.get(each) or text_of(each) for each in column.read(slice(_SAMPLE_ROWS)).tolist()}
    return {is_enter(value, values) for value in values} >= {True, False}


def _is_complete(roles: dict[str, str]) -> bool:
    return {"name", "start"} <= roles.keys() and bool(roles.keys() & {"end", "duration", "event"})


def _unit(table: Table, name: str, given: Mapping[str, str]) -> Fraction | None:
    own, around = table.columns[name].attributes, table.attributes
    said = [
        given.get("unit"),
        *map(own.get, _UNIT_ATTRIBUTES),
        around.get(f"{name.lower()}_unit"),
        around.get(f"{name.lower()}_units"),
    ]
    said += [*words_of(name)[1:][-1:], *map(around.get, _UNIT_ATTRIBUTES)]
    for word in filter(None, said):
        if word.lower() in _UNITS:
            return _UNITS[word.lower()]
    for rate in filter(None, map((around | own).get, _RATE_ATTRIBUTES)):
        if re.fullmatch(r"[1-9][0-9]{0,14}(\.0)?", rate):
            return 1 / Fraction(rate)
    return None


def _names(contents: Contents, events: Table, column: str, given: str | None) -> dict[int, str]:
    """A list of strings, or a table of ids and names, that ids refer to."""
    if events.columns[column].is_text or (events.columns[column].names and not given):
        return events.columns[column].names
    texts = {
        f"{table.path.rstrip('/')}/{name}": (table, name)
        for table in contents.tables
        for name, other in table.columns.items()
        if other.is_text
    }
    if given is None:
        found = [path for path in texts if any(_plain(part) in _NAME_TABLES.split() for part in path.split("/")[-2:])]
        found = [path for path in found if _plain(texts[path][1]) in ("name", "names")] or found
        hints = (*_NAME_HINTS, words_of(column)[0] if words_of(column) else column)
        found = found or [
            path
            for path, (table, _) in texts.items()
            if table is not events and any(word.startswith(hints) for word in words_of(path))
        ]
    else:
        found = [
            path for path, (table, _) in texts.items() if given.strip("/") in (path.strip("/"), table.path.strip("/"))
        ]
    if len(found) > 1 or (given and not found):
        raise _question(contents, f"it is unclear which strings name the ids in {column}; give names=DATASET")
    if not found:
        return {}
    table, name = texts[found[0]]
    key = None if table is events else _key_of(table, column)
    ids = table.columns[key].read(slice(None)) if key else np.arange(table.length)
    return dict(zip(ids.tolist(), map(text_of, table.columns[name].read(slice(None))), strict=True))


def _key_of(table: Table, referring: str) -> str | None:
    """The column of ids that `referring` means; others, such as `file_id`, lead elsewhere."""
    stems = {
        re.sub("(id|idx|index|ref)$", "", _plain(key)): key for key, each in table.columns.items() if not each.is_text
    }
    wanted = [re.sub("(id|idx|index|ref)$", "", _plain(referring)), "", "key", "code", "string"]
    return next((stems[stem] for stem in [*wanted, *" ".join(_USUAL_NAMES["name"]).split()] if stem in stems), None)


def _question(contents: Contents, doubt: str) -> Unreadable:
    tables = sorted(
        (table for table in contents.tables if len(table.columns) > 1), key=lambda table: -len(table.columns)
    )
    found = [f"{table.path} (columns {', '.join(list(table.columns)[: 3 * _MOST_LISTED])})" for table in tables]
    found += [path for path in contents.datasets if not any(path.startswith(table.path) for table in tables)]
    more = f" and {len(found) - _MOST_LISTED} more" if len(found) > _MOST_LISTED else ""
    message = f"{doubt}. Found: {'; '.join(found[:_MOST_LISTED]) or 'no datasets'}{more}."
    if contents.elsewhere:
        message += f" Not followed, since they lead to other files: {', '.join(contents.elsewhere[:_MOST_LISTED])}."
    if not tables:
        return Unreadable(message)
    choices = {
        table.path: {"columns": list(table.columns), "roles": _roles(table, {})[0]} for table in reversed(tables)
    }
    example = "table=PATH,name=COLUMN,start=COLUMN,end=COLUMN,process=COLUMN,unit=us"
    return Unreadable(f"{message} Say what is what with --columns {example}", {"doubt": doubt, "tables": choices})
