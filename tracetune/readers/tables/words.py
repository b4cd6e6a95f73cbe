"""The words that other programs use for their columns, their units and their kinds of event."""

import re
from collections.abc import Iterable

from tracetune.basics.columns import TIME_UNITS

# The usual column names for each role, as `plain_name` spells them. Each role has groups of names in the order of
# preference: a later group counts only if the table has no name of an earlier one.
_USUAL_NAMES_AS_TEXT = {
    "start": [
        "start starttime begin begintime tstart tbegin timestart timebegin t0 enter entertime startts",
        "time timestamp ts t",
    ],
    "delta": ["startdelta deltastart startdiff starttimedelta timedelta deltatime timestampdelta tsdelta timediff"],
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
USUAL_NAMES = {role: [group.split() for group in groups] for role, groups in _USUAL_NAMES_AS_TEXT.items()}

_ALL_USUAL_NAMES = {name for groups in USUAL_NAMES.values() for group in groups for name in group}

_UNIT_SPELLINGS = {
    "s": "s sec secs second seconds",
    "ms": "ms msec millis millisecond milliseconds",
    "us": "us µs μs usec micros microsecond microseconds",
    "ns": "ns nsec nanos nanosecond nanoseconds",
    "ps": "ps picosecond picoseconds",
}
SECONDS_PER_UNIT = {word: TIME_UNITS[unit] for unit, words in _UNIT_SPELLINGS.items() for word in words.split()}

# A weak word means an enter on its own, but not beside a word for a leave, as in `call_end`.
_STRONG_ENTER_WORDS = {"enter", "entry", "begin", "start", "b", "push"}
_WEAK_ENTER_WORDS = {"call", "open", "in"}
_LEAVE_WORDS = {"leave", "exit", "end", "stop", "e", "l", "x", "return", "pop", "close", "out"}


def words_of(name: str) -> list[str]:
    """Splits a name into words in lower case, so `startTime_ns` gives start, time and ns."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return re.findall(r"[^\W_]+", spaced.lower())


def plain_name(name: str) -> str:
    """A name without case, separators, unit or plural: `Start Time (ns)` and `start_times` both give `starttime`."""
    words = words_of(name)
    if len(words) > 1 and words[-1] in SECONDS_PER_UNIT:
        words.pop()
    name = "".join(words)
    return name[:-1] if name[:-1] in _ALL_USUAL_NAMES and name.endswith("s") and name not in _ALL_USUAL_NAMES else name


def all_usual_names(role: str) -> list[str]:
    """Returns the usual names for a role as one list, in the order of preference."""
    return [name for group in USUAL_NAMES[role] for name in group]


def is_enter(event_type: str, all_event_types: Iterable[str]) -> bool | None:
    """Returns True if the event type names an enter, False if it names a leave, and None if it names neither.

    The other types settle what `E` means: it is an end beside `B`, but an enter beside `L` or `X`.
    """
    words = set(words_of(event_type))
    other_types = {other.lower() for other in all_event_types}
    if words == {"e"} and "b" not in other_types and other_types & {"l", "x"}:
        return True
    if words & _STRONG_ENTER_WORDS:
        return True
    if words & _LEAVE_WORDS:
        return False
    if words & _WEAK_ENTER_WORDS:
        return True
    return None
