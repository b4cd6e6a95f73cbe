"""Parses many events at once with msgspec, and turns the calls among them into columns.

Nearly all events of a large file are plain calls. Python must not touch those one by one, so every loop over them is
a `map`. Whatever is unusual is left to the handlers of `events.py`, which say what an event means.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, compress, count, islice
from operator import attrgetter
from typing import Any, NamedTuple

import msgspec
import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.chrome.microseconds import ABSENT, ODD, Microseconds
from tracetune.readers.chrome.placing import CLANG_TOTAL_PREFIX
from tracetune.readers.common.arguments import LARGEST_EXACT_NUMBER, LONGEST_TEXT, ArgumentColumns, number_or_text

CALL_PHASES = ("X", "B", "E")
NO_THREAD_TIME = -1


class _Event(msgspec.Struct, gc=False):
    """Times stay text, because a float of microseconds since 1970 would lose its nanoseconds."""

    ph: str = ""
    name: str | int | None = None
    cat: str = ""
    pid: int | str = 0
    tid: int | str = 0
    ts: msgspec.Raw = msgspec.Raw()
    dur: msgspec.Raw = msgspec.Raw(b"0")
    tts: msgspec.Raw = msgspec.Raw()
    tdur: msgspec.Raw = msgspec.Raw()
    bind_id: msgspec.Raw = msgspec.Raw()
    args: dict[str, Any] = {}  # msgspec gives each event its own


KEY_FIELDS = ("ph", "name", "cat", "pid", "tid")
Key = tuple[Any, ...]  # the values of those fields

_decode_events = msgspec.json.Decoder(list[_Event]).decode
_decode_texts = msgspec.json.Decoder(list[msgspec.Raw]).decode
_decode_exactly = msgspec.json.Decoder(float_hook=Decimal).decode


class CallColumns(NamedTuple):
    """Complete events, begins and ends. Times are in nanoseconds."""

    known_key_count: int  # of the keys that earlier batches of the file have brought
    new_keys: list[Key]
    key: Array  # an index into all of those
    start: Array
    end: Array
    thread_start: Array  # these two may be NO_THREAD_TIME
    thread_length: Array
    arguments: ArgumentColumns


@dataclass(frozen=True)
class EventBatch:
    text: str  # a JSON list
    calls: CallColumns | None  # None if some call needs a handler
    others: list[Any]  # the events beside `calls`

    def events(self) -> list[Any]:
        events: list[Any] = _decode_exactly(self.text)
        return events


class BatchParser:
    """Numbers the keys of one file's events, from batch to batch."""

    def __init__(self) -> None:
        self._numbers: dict[Key, int] = defaultdict(count().__next__)
        self._keys: list[Key] = []
        self._is_call = bytearray()  # these two are by key
        self._needs_handler = bytearray()
        self._told_count = 0  # of the keys that batches have passed on

    def parse(self, text: str) -> EventBatch | None:
        """Returns None if the text is no JSON list of events, or if a field has an unusual type."""
        try:
            events = _decode_events(text)
            key = self._number_keys(events)
            is_call = np.frombuffer(self._is_call, bool)[key]
            others = []
            if not is_call.all():
                others = list(map(_decode_exactly, compress(_decode_texts(text), (~is_call).tolist())))
                events = list(compress(events, is_call.tolist()))
            calls = None
            if not np.frombuffer(self._needs_handler, bool)[key].any():
                calls = _columns(events, self._told_count, self._keys[self._told_count :], key[is_call])
            if calls is None:
                _decode_exactly(text)  # so that `events` cannot fail
                return EventBatch(text, None, [])
        except (msgspec.MsgspecError, RecursionError, ValueError, ArithmeticError):
            return None
        self._told_count = len(self._keys)
        return EventBatch(text, calls, others)

    def _number_keys(self, events: list[_Event]) -> Array:
        numbers = self._numbers
        key = np.fromiter(map(numbers.__getitem__, map(attrgetter(*KEY_FIELDS), events)), np.int64, len(events))
        new_keys = list(islice(reversed(numbers), len(numbers) - len(self._keys)))[::-1]
        self._keys += new_keys
        self._is_call.extend(phase in CALL_PHASES for phase, *_ in new_keys)
        self._needs_handler.extend(map(_needs_handler, new_keys))
        return key


def _needs_handler(key: Key) -> bool:
    """A process's name can change where later calls belong, and Clang's totals are known by their arguments."""
    _, name, *_ = key
    return name == "process_name" or str(name).lstrip().startswith(CLANG_TOTAL_PREFIX)


def _numbered(values: Iterable[Hashable], length: int = -1) -> tuple[list[Any], Array]:
    """Returns the distinct values in the order in which they first occur, and the index of each value among those."""
    numbers: dict[Hashable, int] = defaultdict(count().__next__)
    index = np.fromiter(map(numbers.__getitem__, values), np.int64, length)
    return list(numbers), index


def _columns(events: list[_Event], known_key_count: int, new_keys: list[Key], key: Array) -> CallColumns | None:
    def times(field: str, may_be_quoted: bool = False) -> Microseconds:
        text = b"\0".join(map(attrgetter(field), events))
        return Microseconds.parse(text.replace(b'"', b"") if may_be_quoted else text, len(events))

    def any_has(field: str) -> bool:
        return any(map(attrgetter(field), events))

    start = times("ts", may_be_quoted=True)
    length = times("dur", may_be_quoted=True)
    if np.any(start.nanoseconds < 0) or np.any(length.nanoseconds < 0) or any_has("bind_id"):
        return None
    thread_times = np.full((2, len(events)), NO_THREAD_TIME)
    for column, field in zip(thread_times, ("tts", "tdur"), strict=True):
        if any_has(field):
            given = times(field)
            if np.any(given.nanoseconds == ODD):
                return None
            np.copyto(column, given.rounded(), where=given.nanoseconds != ABSENT)
    return CallColumns(
        known_key_count,
        new_keys,
        key,
        start=start.rounded(),
        end=(start + length).rounded(),
        thread_start=thread_times[0],
        thread_length=thread_times[1],
        arguments=_argument_columns(list(map(attrgetter("args"), events))),
    )


def _argument_columns(sets: list[dict[str, Any]]) -> ArgumentColumns:
    """Does for all values what `number_or_text` does for one."""
    sizes = np.fromiter(map(len, sets), np.int64, len(sets))
    total = int(sizes.sum())
    names, name = _numbered(chain.from_iterable(sets), total)
    all_values = list(chain.from_iterable(map(dict.values, sets)))
    types, type_of_value = _numbered(map(type, all_values), total)

    def are(*wanted: type) -> Array:
        mask: Array = np.array([each in wanted for each in types], bool)[type_of_value]
        return mask

    values = np.fromiter(all_values, object, total)
    numbers = np.full(total, np.nan)
    is_number = are(int, float, bool)
    numbers[is_number] = values[is_number].astype(np.float64)
    is_string = are(str)
    is_given = ~are(type(None))
    # What is left are lists, objects and huge numbers. Most lists are shapes, which repeat.
    left = np.flatnonzero(is_given & ~is_string & ~(np.abs(numbers) < LARGEST_EXACT_NUMBER))
    encodings, encoding = _numbered(map(msgspec.json.encode, values[left].tolist()), len(left))
    meanings = np.array([number_or_text(msgspec.json.decode(text)) for text in encodings], object)
    values[left] = meanings[encoding]
    is_string[left] = np.array([isinstance(meaning, str) for meaning in meanings], bool)[encoding]

    strings, string = _numbered(values[is_string].tolist())
    text = np.full(total, -1)
    text[is_string] = string + len(names)
    numbers[is_string] = np.nan
    return ArgumentColumns(
        sizes=np.bincount(np.repeat(np.arange(len(sets)), sizes)[is_given], minlength=len(sets)),
        texts=names + [each[:LONGEST_TEXT] for each in strings],
        name=name[is_given],
        value=numbers[is_given],
        text=text[is_given],
    )
