"""Hands a location's events to libotf2 from native code, since a call through ctypes costs forty times the event."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from typing import Any, Self

import numpy as np

from tracetune.basics.arrays import I32, I64, Array, GridI64, OutI64, offsets_of
from tracetune.basics.kernels import NATIVE_ARGUMENTS, call_native, helper, kernel
from tracetune.readers.otf2.library import SUCCESS, address_of, call, failure, handle
from tracetune.writers.otf2.ids import Event, EventInRow

ATTRIBUTE = "attribute"  # no record: with an id, a type and 64 bits, it belongs to the next event
# A step's events, each without its time: the name of the record, and then its arguments.
Step = tuple[tuple[Any, ...], ...]

# The columns of a grid of events. Each argument fills a whole register or stack slot, whatever its C type.
_ROW, _FUNCTION, _TIME, _ARGUMENTS = range(4)
_COLUMNS = NATIVE_ARGUMENTS  # a function takes the writer and the attributes in the place of the first two
_ATTRIBUTE_ROW = -2  # marks an attribute among the events of steps
_WRITER, _ATTRIBUTES, _COUNT, _LAST_TIME = range(4)  # the kernel's state


@dataclass(frozen=True)
class EventGrid:
    """Events, each with the row in which it happens."""

    words: Array
    pointed_at: tuple[Array, ...] = ()  # arrays whose addresses are among the arguments, which must stay alive

    @classmethod
    def of(cls, record: str, row: Array, time: Array, *arguments: Array | int) -> Self:
        words = np.zeros((len(row), _COLUMNS), np.int64)
        for column, values in enumerate((row, _function_for(record), time, *arguments)):
            words[:, column] = values
        return cls(words)

    @classmethod
    def of_events(cls, events: Iterable[EventInRow]) -> Self:
        lists = [
            [row, _function_for(record), *fields, *[0] * (_COLUMNS - _TIME - len(fields))]
            for row, (record, *fields) in events
        ]
        unsigned = [[int(word) % 2**64 for word in words] for words in lists]
        return cls(np.array(unsigned, np.uint64).view(np.int64).reshape(-1, _COLUMNS))

    @classmethod
    def in_turn(cls, *choices: tuple[Array, "EventGrid"]) -> Self:
        """Takes the first event of each grid, then the second of each, and so on, as far as their masks allow."""
        position = np.concatenate([np.flatnonzero(mask) for mask, _ in choices])
        words = np.concatenate([grid.words[mask] for mask, grid in choices])
        return cls(words[np.argsort(position, kind="stable")])

    @classmethod
    def in_order(cls, grids: Sequence["EventGrid"]) -> Self:
        """Events with the same row and time keep their order."""
        words = np.concatenate([grid.words for grid in grids])
        pointed_at = tuple(array for grid in grids for array in grid.pointed_at)
        return cls(words.take(np.lexsort((words[:, _TIME], words[:, _ROW])), axis=0), pointed_at)

    def between(self, first_row: float, stop_row: float) -> "EventGrid":
        return EventGrid(self.words[slice(*np.searchsorted(self._rows, [first_row, stop_row]))], self.pointed_at)

    @cached_property
    def _rows(self) -> Array:
        return self.words[:, _ROW].astype(np.float64)

    @property
    def times(self) -> Array:
        return self.words[:, _TIME]


class EventWriter:
    def __init__(self, writer: int) -> None:
        self._state = np.array([writer, handle("AttributeList_New"), 0, 0])  # writing an event empties the list

    @property
    def count(self) -> int:
        return int(self._state[_COUNT])

    @property
    def last_time(self) -> int:
        return int(self._state[_LAST_TIME])

    def close(self) -> None:
        call("AttributeList_Delete", int(self._state[_ATTRIBUTES]))

    def write_event(self, event: Event) -> None:
        no_rows = np.zeros(0, np.int64)
        self.write_rows(0, no_rows, no_rows.astype(np.int32), [], EventGrid.of_events([(0, event)]))

    def write_rows(self, first_row: int, time: Array, step: Array, steps: list[Step], within: EventGrid) -> None:
        """For each row, writes the events of its step, and then those `within` it. The rest of those come last."""
        of_steps = np.concatenate([np.zeros((0, _COLUMNS), np.int64), *map(_words_of, steps)])
        offsets = offsets_of([len(events) for events in steps])
        arguments = np.zeros(NATIVE_ARGUMENTS, np.int64)
        status = _write(first_row, time, step, offsets, of_steps, within.words, arguments, self._state)
        if status != SUCCESS:
            raise failure(status)


@cache
def _function_for(record: str) -> int:
    return address_of("AttributeList_AddAttribute" if record == ATTRIBUTE else f"EvtWriter_{record}")


@lru_cache(1 << 16)
def _words_of(step: Step) -> Array:
    events = ((_ATTRIBUTE_ROW if record == ATTRIBUTE else 0, (record, 0, *fields)) for record, *fields in step)
    return EventGrid.of_events(events).words


@helper
def _write_one(event: Array, time: int, arguments: Array, state: Array) -> int:
    if event[_ROW] == _ATTRIBUTE_ROW:
        arguments[0] = state[_ATTRIBUTES]
        for index in range(1, 4):
            arguments[index] = event[_ARGUMENTS + index - 1]
    else:
        arguments[0] = state[_WRITER]
        arguments[1] = state[_ATTRIBUTES]
        arguments[_TIME] = state[_LAST_TIME] = time
        for index in range(_ARGUMENTS, _COLUMNS):
            arguments[index] = event[index]
        state[_COUNT] += 1
    return call_native(event[_FUNCTION], arguments)


@kernel
def _write(
    first_row: int,
    time: I64,
    step: I32,
    offsets: I64,
    of_steps: GridI64,
    within: GridI64,
    arguments: OutI64,
    state: OutI64,
) -> int:
    """Returns the first status that is no success."""
    other = 0
    for index in range(len(step) + 1):
        while other < len(within) and (within[other, _ROW] < first_row + index or index == len(step)):
            status = _write_one(within[other], within[other, _TIME], arguments, state)
            if status != SUCCESS:
                return status
            other += 1
        if index == len(step):
            break
        for event in range(offsets[step[index]], offsets[step[index] + 1]):
            status = _write_one(of_steps[event], time[index], arguments, state)
            if status != SUCCESS:
                return status
    return SUCCESS
