"""Cuts a block of records into arrays.

1:cpu:application:task:thread:begin:end:state
2:cpu:application:task:thread:time:type:value[:type:value…]
3:cpu:application:task:thread:logical:physical:cpu:application:task:thread:logical:physical:size:tag
"""

import threading
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import I64, U8, Array, OutGridI64, OutI64
from tracetune.basics.kernels import helper, kernel
from tracetune.readers.paraver.extrae import CALLER, CALLER_LEVELS, CALLER_LINE, FIRST_COUNTER
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.system import Header

# An item is (thread, time, key, value). The key is an event's type, or one of these.
THREAD, TIME, KEY, VALUE = range(4)
CALLERS = -1  # the value is a hash of all the record's callers
FIRST_STATE = -2  # minus the state; the value is its end
# The columns of a message; a reading is (thread, time, a value for each counter).
SENDER, SENT, RECEIVER, POSTED, RECEIVED, SIZE, TAG = range(7)
ABSENT = int(np.iinfo(np.int64).min)

_POSITION, _LINES, _ITEMS, _READINGS, _MESSAGES, _OTHERS, _NEW_TYPE, _LATEST = range(8)
_NO_COUNTER, _UNSEEN = -1, -2
_MOST_FIELDS = 1 << 12
_MOST_COUNTERS = 512
_CAPACITY = 1 << 15
_NEWLINE, _COLON, _MINUS, _ZERO = b"\n:-0"


@dataclass(frozen=True)
class Tokens:
    items: Array
    readings: Array
    counter_types: list[int]  # of the readings' columns
    messages: Array
    records: Array  # how many each thread has
    other_lines: list[tuple[int, bytes]]  # by number within the block: those that are no sound record
    callers: dict[int, bytes]  # a line for each hash
    lines: int
    latest: int


class Tokeniser:
    """Learns the counters as it meets them. Several threads may share it."""

    def __init__(self, header: Header, labels: Labels) -> None:
        self._header = header
        self._labels = labels
        self._columns: dict[int, int] = {}
        self._lock = threading.Lock()

    def __call__(self, block: bytes) -> list[Tokens]:
        """The block ends with a line break."""
        text, pieces, position = np.frombuffer(block, np.uint8), [], 0
        while position < len(text):
            with self._lock:
                types = np.array(sorted(self._columns), np.int64)
                columns = np.array([self._columns[kind] for kind in types.tolist()], np.int64)
            counter_types = types[columns >= 0][np.argsort(columns[columns >= 0])].tolist()
            items, starts = (
                np.empty((2 * _CAPACITY + _MOST_FIELDS, 4), np.int64),
                np.empty(2 * _CAPACITY + _MOST_FIELDS, np.int64),
            )
            readings = np.empty((_CAPACITY * 16 // max(len(counter_types), 16), 2 + len(counter_types)), np.int64)
            messages, others = np.empty((_CAPACITY, 7), np.int64), np.empty((_CAPACITY, 3), np.int64)
            records, done = np.zeros(self._header.first_thread[-1], np.int64), np.zeros(8, np.int64)
            done[_POSITION] = position
            _tokenise(
                text, self._header.first_task, self._header.first_thread, types, columns,
                np.empty(_MOST_FIELDS, np.int64), done, items, starts, readings, messages, others, records,
            )  # fmt: skip
            position, items = int(done[_POSITION]), items[: done[_ITEMS]]
            with_callers = np.flatnonzero(items[:, KEY] == CALLERS)
            hashes, first = np.unique(items[with_callers, VALUE], return_index=True)
            lines = [block[start : block.index(b"\n", start)] for start in starts[with_callers[first]].tolist()]
            pieces.append(
                Tokens(
                    items=items,
                    readings=readings[: done[_READINGS]],
                    counter_types=counter_types,
                    messages=messages[: done[_MESSAGES]].copy(),
                    records=records,
                    other_lines=[(line, block[start:stop]) for line, start, stop in others[: done[_OTHERS]].tolist()],
                    callers=dict(zip(hashes.tolist(), lines, strict=True)),
                    lines=int(done[_LINES]),
                    latest=int(done[_LATEST]),
                )
            )
            if done[_NEW_TYPE]:
                self._learn(int(done[_NEW_TYPE]))
        return pieces

    def _learn(self, kind: int) -> None:
        with self._lock:
            count = sum(column >= 0 for column in self._columns.values())
            self._columns.setdefault(
                kind, count if self._labels.is_counter(kind) and count < _MOST_COUNTERS else _NO_COUNTER
            )


@helper
def _thread(first_task: Array, first_thread: Array, application: int, task: int, thread: int) -> int:
    if not 0 < application < len(first_task) or not 0 < task <= first_task[application] - first_task[application - 1]:
        return -1
    task += first_task[application - 1]
    return int(first_thread[task - 1] + thread - 1) if 0 < thread <= first_thread[task] - first_thread[task - 1] else -1


@helper
def _column(types: Array, columns: Array, kind: int) -> int:
    if not FIRST_COUNTER <= kind < 50_000_000:
        return _NO_COUNTER
    for index in range(len(types)):
        if types[index] == kind:
            return int(columns[index])
    return _UNSEEN


@helper
def _split(text: Array, position: int, fields: Array) -> tuple[int, int]:
    """Reads one line's numbers. Returns where the next line begins, and their count: 0 if blank, -1 if unsound."""
    count, sound = 0, True
    while True:
        value, sign = 0, 1
        while text[position] <= 32 and text[position] != _NEWLINE:
            position += 1
        if text[position] == _MINUS:
            sign, position = -1, position + 1
        start = position
        digit = np.int64(text[np.uint64(position)]) - _ZERO
        while np.uint64(digit) <= np.uint64(9):
            value, position = value * 10 + int(digit), position + 1
            digit = np.int64(text[np.uint64(position)]) - _ZERO
        has_digits = position > start
        while text[position] <= 32 and text[position] != _NEWLINE:
            position += 1
        if has_digits and count < _MOST_FIELDS:
            fields[count] = sign * value
            count += 1
        elif has_digits or text[position] != _NEWLINE:  # only the last field may be empty
            sound = False
        if text[position] != _COLON or not sound:
            break
        position += 1
    while text[position] != _NEWLINE:
        sound, position = False, position + 1
    return position + 1, count if sound else -1


@helper
def _add_item(items: Array, done: Array, thread: int, time: int, key: int, value: int) -> None:
    index = done[_ITEMS]
    items[index, THREAD], items[index, TIME], items[index, KEY], items[index, VALUE] = thread, time, key, value
    done[_ITEMS] = index + 1


@kernel
def _tokenise(
    text: U8,
    first_task: I64,
    first_thread: I64,
    types: I64,
    columns: I64,
    fields: OutI64,
    done: OutI64,
    items: OutGridI64,
    starts: OutI64,
    readings: OutGridI64,
    messages: OutGridI64,
    others: OutGridI64,
    records: OutI64,
) -> None:
    """Stops before a line for which there may be no room, or that has a type which may be a new counter."""
    while (
        done[_POSITION] < len(text)
        and done[_ITEMS] + _MOST_FIELDS < len(items)
        and done[_READINGS] < len(readings)
        and max(done[_MESSAGES], done[_OTHERS]) < len(messages)
    ):
        start = done[_POSITION]
        stop, count = _split(text, start, fields)
        kind, time = fields[0], fields[5]
        thread = _thread(first_task, first_thread, fields[2], fields[3], fields[4]) if count >= 8 and time >= 0 else -1
        peer = _thread(first_task, first_thread, fields[8], fields[9], fields[10]) if count >= 15 else -1
        if thread >= 0 and kind == 1 and count == 8 and fields[7] >= 0 and fields[6] >= time:
            _add_item(items, done, thread, time, FIRST_STATE - fields[7], fields[6])
            time = fields[6]
        elif thread >= 0 and kind == 2 and count % 2 == 0:
            items_before, callers, reading, has_counters = done[_ITEMS], 0, done[_READINGS], False
            for column in range(2, readings.shape[1]):
                readings[reading, column] = ABSENT
            for field in range(6, count, 2):
                key, value = fields[field], fields[field + 1]
                column = _column(types, columns, key)
                if column == _UNSEEN:
                    done[_ITEMS], done[_NEW_TYPE] = items_before, key
                    return
                if column >= 0:
                    before = readings[reading, 2 + column]
                    readings[reading, 2 + column] = (0 if before == ABSENT else before) + max(value, -1)
                    has_counters = True
                elif 0 < key - CALLER < CALLER_LEVELS or 0 < key - CALLER_LINE < CALLER_LEVELS:
                    callers = ((callers ^ key) * 0x1E3779B97F4A7C15 ^ value) * 0x2545F4914F6CDD1D
                    callers ^= callers >> 29
                elif key >= 0:
                    _add_item(items, done, thread, time, key, value)
            if callers:
                starts[done[_ITEMS]] = start
                _add_item(items, done, thread, time, CALLERS, callers)
            if has_counters:
                readings[reading, THREAD], readings[reading, TIME] = thread, time
                done[_READINGS] += 1
        elif thread >= 0 and kind == 3 and peer >= 0 and min(fields[11], fields[12]) >= 0:
            message = done[_MESSAGES]
            messages[message, SENDER], messages[message, SENT], messages[message, RECEIVER] = thread, time, peer
            for column in range(POSTED, TAG + 1):
                messages[message, column] = fields[8 + column]
            done[_MESSAGES] += 1
        else:
            thread = -1
            if count != 0:
                others[done[_OTHERS], 0], others[done[_OTHERS], 1], others[done[_OTHERS], 2] = done[_LINES], start, stop
                done[_OTHERS] += 1
        if thread >= 0:
            records[thread] += 1
            done[_LATEST] = max(done[_LATEST], time)
        done[_POSITION] = stop
        done[_LINES] += 1
