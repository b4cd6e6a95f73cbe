"""Parses a block of records into arrays of numbers. `fields.py` shows what the records look like.

A state becomes an *item*, and so does each event, with two exceptions: all the callers of a record become a single
item, and all its counters become one *reading*.
"""

import threading
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I64, U8, Array, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.readers.paraver.extrae import CALLER, CALLER_LEVELS, CALLER_LINE, COUNTERS_END, FIRST_COUNTER
from tracetune.readers.paraver.fields import (
    APPLICATION_FIELD,
    EVENT_RECORD,
    FIRST_EVENT_FIELD,
    KIND_FIELD,
    MESSAGE_RECORD,
    MOST_FIELDS,
    POST_TIME_FIELD,
    RECEIVE_TIME_FIELD,
    SIZE_FIELD,
    STATE_END_FIELD,
    STATE_FIELD,
    STATE_FIELDS,
    STATE_RECORD,
    TAG_FIELD,
    TIME_FIELD,
    is_valid_state,
    receiver_of,
    split_line,
    thread_at,
)
from tracetune.readers.paraver.header import Header
from tracetune.readers.paraver.labels import Labels

# The columns of an item. The key is an event's type, or one of the negative keys below.
THREAD, TIME, KEY, VALUE = range(4)
CALLERS = -1  # the value is a hash of all the record's callers
FIRST_STATE = -2  # the key of state s is FIRST_STATE - s, and the value is the time at which the state ends

# A reading has the columns THREAD and TIME, and then a value for each counter.
FIRST_COUNTER_COLUMN = 2
ABSENT = int(np.iinfo(np.int64).min)  # the record does not have this counter
OVERFLOWED = -1  # the value was negative, or too large for a signed integer

# The columns of a message, and those of a line that is no record.
_SENDER, _SEND_TIME, _RECEIVER, _POST_TIME, _RECEIVE_TIME, _SIZE, _TAG = range(7)
_LINE_INDEX, _LINE_START, _LINE_STOP = range(3)

# The kernel's status: how far it has come in the text, how many of each thing it has written, the event type at
# which it stopped, and the latest time that it has seen.
_POSITION, _LINES, _ITEMS, _READINGS, _MESSAGES, _OTHER_LINES, _NEW_TYPE, _LATEST_TIME = range(8)
_STATUS_SIZE = 8

# What an event type has in place of a counter's number.
_NO_COUNTER = -1
_UNSEEN = -2

_MOST_COUNTERS = 512
_ROWS_PER_CALL = 1 << 15
_ITEMS_PER_CALL = 2 * _ROWS_PER_CALL + MOST_FIELDS
_COUNTERS_AT_FULL_ROWS = 16  # with more counters than this, there is room for fewer readings


@dataclass(frozen=True)
class Tokens:
    """The contents of some consecutive lines."""

    items: Array
    readings: Array
    counter_types: list[int]  # the event type of each column of values in the readings
    messages: Array
    record_counts: Array  # for each thread
    other_lines: list[tuple[int, bytes]]  # the lines that are no valid record, each with its index among these lines
    caller_records: dict[int, bytes]  # an example record for each hash of callers
    line_count: int
    latest_time: int


class Tokeniser:
    """Learns which event types are counters as it meets them. Several threads may use it at once."""

    def __init__(self, header: Header, labels: Labels) -> None:
        self._header = header
        self._labels = labels
        self._counter_of_type: dict[int, int] = {}  # a counter's number, or _NO_COUNTER
        self._counter_types: list[int] = []
        self._lock = threading.Lock()

    def tokenise(self, block: bytes) -> list[Tokens]:
        """Parses a block that ends with a line break.

        The result has several parts, because the kernel stops when its arrays are full or it meets a new counter.
        """
        parts = []
        status = np.zeros(_STATUS_SIZE, np.int64)
        while status[_POSITION] < len(block):
            status[_POSITION + 1 :] = 0
            parts.append(self._tokenise_part(block, status))
            if status[_NEW_TYPE]:
                self._learn_type(int(status[_NEW_TYPE]))
        return parts

    def _tokenise_part(self, block: bytes, status: Array) -> Tokens:
        with self._lock:
            seen_types = np.array(sorted(self._counter_of_type), np.int64)
            counter_of_type = np.array([self._counter_of_type[seen] for seen in seen_types.tolist()], np.int64)
            counter_types = list(self._counter_types)
        most_readings = _ROWS_PER_CALL * _COUNTERS_AT_FULL_ROWS // max(len(counter_types), _COUNTERS_AT_FULL_ROWS)

        text = np.frombuffer(block, np.uint8)
        fields = np.empty(MOST_FIELDS, np.int64)
        items = np.empty((_ITEMS_PER_CALL, VALUE + 1), np.int64)
        record_starts = np.empty(_ITEMS_PER_CALL, np.int64)
        readings = np.empty((most_readings, FIRST_COUNTER_COLUMN + len(counter_types)), np.int64)
        messages = np.empty((_ROWS_PER_CALL, _TAG + 1), np.int64)
        other_lines = np.empty((_ROWS_PER_CALL, _LINE_STOP + 1), np.int64)
        record_counts = np.zeros(self._header.thread_count, np.int64)
        _tokenise(
            text, self._header.first_task, self._header.first_thread, seen_types, counter_of_type,
            fields, status, items, record_starts, readings, messages, other_lines, record_counts,
        )  # fmt: skip

        items = items[: status[_ITEMS]]
        readings = readings[: status[_READINGS]]
        if status[_NEW_TYPE]:  # there may be hundreds of such short parts, which must not each hold on to whole arrays
            items, readings = items.copy(), readings.copy()
        other_lines = other_lines[: status[_OTHER_LINES]]
        return Tokens(
            items=items,
            readings=readings,
            counter_types=counter_types,
            messages=messages[: status[_MESSAGES]].copy(),
            record_counts=record_counts,
            other_lines=[(index, block[start:stop]) for index, start, stop in other_lines.tolist()],
            caller_records=_caller_records(block, items, record_starts),
            line_count=int(status[_LINES]),
            latest_time=int(status[_LATEST_TIME]),
        )

    def _learn_type(self, event_type: int) -> None:
        with self._lock:
            if event_type in self._counter_of_type:  # another thread has met it too
                return
            if self._labels.is_counter(event_type) and len(self._counter_types) < _MOST_COUNTERS:
                self._counter_of_type[event_type] = len(self._counter_types)
                self._counter_types.append(event_type)
            else:
                self._counter_of_type[event_type] = _NO_COUNTER


def _caller_records(block: bytes, items: Array, record_starts: Array) -> dict[int, bytes]:
    """Returns the text of the first record with each hash of callers, from which the callers are parsed later."""
    caller_items = np.flatnonzero(items[:, KEY] == CALLERS)
    hashes, first_uses = np.unique(items[caller_items, VALUE], return_index=True)
    starts = record_starts[caller_items[first_uses]].tolist()
    records = [block[start : block.index(b"\n", start)] for start in starts]
    return dict(zip(hashes.tolist(), records, strict=True))


@helper
def _counter_of(seen_types: Array, counter_of_type: Array, event_type: int) -> int:
    """Returns the counter's number, _NO_COUNTER, or _UNSEEN for a new type that may be a counter."""
    if not FIRST_COUNTER <= event_type < COUNTERS_END:
        return _NO_COUNTER
    for index in range(len(seen_types)):
        if seen_types[index] == event_type:
            return int(counter_of_type[index])
    return _UNSEEN


@helper
def _add_item(items: Array, status: Array, thread: int, time: int, key: int, value: int) -> None:
    index = status[_ITEMS]
    items[index, THREAD] = thread
    items[index, TIME] = time
    items[index, KEY] = key
    items[index, VALUE] = value
    status[_ITEMS] = index + 1


@helper
def _add_message(messages: Array, status: Array, fields: Array, sender: int, receiver: int) -> None:
    index = status[_MESSAGES]
    messages[index, _SENDER] = sender
    messages[index, _SEND_TIME] = fields[TIME_FIELD]
    messages[index, _RECEIVER] = receiver
    messages[index, _POST_TIME] = fields[POST_TIME_FIELD]
    messages[index, _RECEIVE_TIME] = fields[RECEIVE_TIME_FIELD]
    messages[index, _SIZE] = fields[SIZE_FIELD]
    messages[index, _TAG] = fields[TAG_FIELD]
    status[_MESSAGES] = index + 1


@helper
def _add_other_line(other_lines: Array, status: Array, start: int, stop: int) -> None:
    index = status[_OTHER_LINES]
    other_lines[index, _LINE_INDEX] = status[_LINES]
    other_lines[index, _LINE_START] = start
    other_lines[index, _LINE_STOP] = stop
    status[_OTHER_LINES] = index + 1


@helper
def _add_events(
    fields: Array,
    field_count: int,
    thread: int,
    seen_types: Array,
    counter_of_type: Array,
    status: Array,
    items: Array,
    record_starts: Array,
    readings: Array,
) -> bool:
    """Adds the events of one record. If it has an unseen type, this adds nothing, notes the type and returns False."""
    time = fields[TIME_FIELD]
    items_before = status[_ITEMS]
    callers_hash = 0
    has_counters = False
    reading = status[_READINGS]
    for column in range(FIRST_COUNTER_COLUMN, readings.shape[1]):
        readings[reading, column] = ABSENT

    for field in range(FIRST_EVENT_FIELD, field_count, 2):
        event_type = fields[field]
        value = fields[field + 1]
        counter = _counter_of(seen_types, counter_of_type, event_type)
        if counter == _UNSEEN:
            status[_ITEMS] = items_before
            status[_NEW_TYPE] = event_type
            return False
        if counter >= 0:
            # A record may have the same counter twice, and its values then add up.
            total = readings[reading, FIRST_COUNTER_COLUMN + counter]
            if total == ABSENT:
                total = 0
            readings[reading, FIRST_COUNTER_COLUMN + counter] = total + max(value, OVERFLOWED)
            has_counters = True
        elif 0 < event_type - CALLER < CALLER_LEVELS or 0 < event_type - CALLER_LINE < CALLER_LEVELS:
            callers_hash = ((callers_hash ^ event_type) * 0x1E3779B97F4A7C15 ^ value) * 0x2545F4914F6CDD1D
            callers_hash ^= callers_hash >> 29
        elif event_type >= 0:
            _add_item(items, status, thread, time, event_type, value)

    if callers_hash:
        record_starts[status[_ITEMS]] = status[_POSITION]
        _add_item(items, status, thread, time, CALLERS, callers_hash)
    if has_counters:
        readings[reading, THREAD] = thread
        readings[reading, TIME] = time
        status[_READINGS] += 1
    return True


@kernel
def _tokenise(
    text: U8,
    first_task: I64,
    first_thread: I64,
    seen_types: I64,
    counter_of_type: I64,
    fields: OutI64,
    status: OutI64,
    items: OutGridI64,
    record_starts: OutI64,
    readings: OutGridI64,
    messages: OutGridI64,
    other_lines: OutGridI64,
    record_counts: OutI64,
) -> None:
    """Parses lines from `status[_POSITION]` on.

    It stops before a line for which there may be no room, and before one with a type that may be a new counter.
    For each item of callers, `record_starts` gets the position of its record in the text.
    """
    while (
        status[_POSITION] < len(text)
        and status[_ITEMS] + MOST_FIELDS < len(items)
        and status[_READINGS] < len(readings)
        and max(status[_MESSAGES], status[_OTHER_LINES]) < len(messages)
    ):
        start = status[_POSITION]
        stop, field_count = split_line(text, start, fields)
        kind = fields[KIND_FIELD]
        time = fields[TIME_FIELD]
        thread = -1
        if field_count >= STATE_FIELDS and time >= 0:
            thread = thread_at(fields, APPLICATION_FIELD, first_task, first_thread)
        receiver = receiver_of(fields, field_count, first_task, first_thread) if kind == MESSAGE_RECORD else -1

        is_record = True
        if thread >= 0 and kind == STATE_RECORD and is_valid_state(fields, field_count):
            _add_item(items, status, thread, time, FIRST_STATE - fields[STATE_FIELD], fields[STATE_END_FIELD])
            time = fields[STATE_END_FIELD]
        elif thread >= 0 and kind == EVENT_RECORD and field_count % 2 == 0:
            was_added = _add_events(
                fields, field_count, thread, seen_types, counter_of_type, status, items, record_starts, readings
            )
            if not was_added:
                return
        elif thread >= 0 and receiver >= 0:
            _add_message(messages, status, fields, thread, receiver)
        else:
            is_record = False

        if is_record:
            record_counts[thread] += 1
            status[_LATEST_TIME] = max(status[_LATEST_TIME], time)
        elif field_count != 0:
            _add_other_line(other_lines, status, start, stop)
        status[_POSITION] = stop
        status[_LINES] += 1
