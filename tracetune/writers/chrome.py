"""Chrome JSON, for Perfetto. An event's category is its activity, so that reading it back keeps the efficiencies."""

import json
import math
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, batches, ranges
from tracetune.basics.numbering import distinct_pairs
from tracetune.basics.progress import Progress
from tracetune.basics.workers import in_order
from tracetune.readers.chrome.categories import PROFILER_CATEGORY, category_of
from tracetune.traces.codes import ACTIVITY_MASK, Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.lines import Lines, integer, microseconds
from tracetune.writers.common.lookup import arguments_of_calls
from tracetune.writers.common.text_files import nanoseconds, write_text
from tracetune.writers.common.walk import ROWS_AT_ONCE, Step, Walk, locations_of, pieces_of_rows

# The format calls the kind of an event its phase.
_BEGIN = "B"
_END = "E"
_INSTANT = "i"
_FLOW_START = "s"
_FLOW_FINISH = "f"
_COUNTER = "C"

_MESSAGE = '"name":"message","cat":"message"'
# An event's first numbers are its process, its thread and its time. These stand for the next ones.
_FIRST, _SECOND, _THIRD = map(integer, range(3, 6))
# The bits of a row's note.
_ON_LANE, _BEGINS_LOCATION, _ENDS_LOCATION = 1, 2, 4
_LARGEST_PLAIN_NUMBER = 1e15


def write(trace: Trace, target: Path, progress: Progress) -> None:
    write_text(target, _text(trace, progress))


def _text(trace: Trace, progress: Progress) -> Iterator[str | memoryview]:
    events = _Events(trace)
    yield '{"displayTimeUnit":"ns","traceEvents":[\n'
    pids, tids = events.ids(np.arange(len(trace.locations)))
    for pid, tid, name in zip(pids.tolist(), tids.tolist(), trace.locations.name, strict=True):
        yield _metadata("thread_name", f'"pid":{pid},"tid":{tid}', name) + ",\n"
    pieces = events.pieces()
    for done, text in enumerate(in_order(lambda piece: piece().text(), pieces)):
        progress("Writing", done / len(pieces))
        yield text
    names = [_metadata("process_name", f'"pid":{pid}', name) for pid, name in enumerate(trace.processes.name, start=1)]
    yield ",\n".join(names) + "\n]}\n"


def _metadata(kind: str, ids: str, name: str) -> str:
    return f'{{"ph":"M","name":"{kind}",{ids},"args":{{"name":{json.dumps(name)}}}}}'


def _event(phase: str, fields: str = "") -> str:
    comma = "," if fields else ""
    return f'{{"ph":"{phase}","pid":{integer(0)},"tid":{integer(1)},"ts":{microseconds(2)}{comma}{fields}}},\n'


class _Events:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._walk = Walk(trace)
        self._plain_step = cache(self._events_of_step)

    def ids(self, location: Array) -> tuple[Array, Array]:
        """Perfetto wants unique thread ids, and takes a thread whose id equals its process's for the main thread."""
        return self._trace.locations.process[location] + 1, len(self._trace.processes) + 1 + location

    def pieces(self) -> list[Callable[[], Lines]]:
        trace = self._trace
        tables = [
            (self._calls, trace.rows),
            (self._sends, trace.sends),
            (self._receives, trace.receives),
            (self._marks, trace.marks),
        ]
        return [
            *(partial(make, piece) for make, table in tables for piece in pieces_of_rows(0, len(table))),
            *(partial(self._readings, series) for series in batches(trace.series.count, ROWS_AT_ONCE)),
        ]

    def _lines(self, templates: list[str], template: Array | int, location: Array, ticks: Array, *more: Array) -> Lines:
        return Lines.of(templates, template, *self.ids(location), nanoseconds(self._trace, ticks), *more)

    def _calls(self, piece: slice) -> Lines:
        trace = self._trace
        rows = np.arange(piece.start, piece.stop)
        location = locations_of(trace, piece)
        note = np.where(trace.locations.kind == LocationKind.LANE, _ON_LANE, 0)[location]
        # A master thread is useful from its first event to its last, so these are marked if they are no calls.
        for ends, useful_row, bit in (
            (trace.row_offsets[:-1], 0, _BEGINS_LOCATION),
            (trace.row_offsets[1:] - 1, -1, _ENDS_LOCATION),
        ):
            inside = ends[(ends >= piece.start) & (ends < piece.stop)]
            note[inside[trace.rows.flags[inside + useful_row] & ACTIVITY_MASK != Activity.IDLE] - piece.start] |= bit

        steps, template = self._walk.steps_of(rows, location, note)
        templates = list(map(self._plain_step, steps))
        for row, arguments in arguments_of_calls(trace, piece).items():
            templates.append(self._events_of_step(steps[template[row - piece.start]], self._as_json(arguments)))
            template[row - piece.start] = len(templates) - 1
        return self._lines(templates, template, location, trace.rows.time[piece])

    def _events_of_step(self, step: Step, arguments: str = "") -> str:
        trace = self._trace
        events = [_event(_END)] * len(step.left)
        for path in step.entered:
            # The row's activity is that of the innermost call. Its callers have their regions' activities.
            is_innermost = path == step.entered[-1]
            activity = step.activity if is_innermost else trace.regions.activity[trace.paths.region[path]]
            category = PROFILER_CATEGORY if step.note & _ON_LANE else category_of(Activity(activity))
            fields = f'"name":{json.dumps(trace.path_name(path))},"cat":"{category}"'
            events.append(_event(_BEGIN, f'{fields},"args":{arguments}' if arguments and is_innermost else fields))
        if not events and step.note & (_BEGINS_LOCATION | _ENDS_LOCATION):
            name = "last event" if step.note & _ENDS_LOCATION else "first event"
            return _event(_INSTANT, f'"s":"t","name":"{name}"')
        return "".join(events)

    def _as_json(self, arguments: dict[int, tuple[float, int]]) -> str:
        labels = self._trace.labels.text
        texts = {labels[name]: labels[text] for name, (_, text) in arguments.items() if text >= 0}
        numbers = {labels[name]: value for name, (value, _) in arguments.items() if math.isfinite(value)}
        return json.dumps(
            texts | {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
        )

    def _sends(self, piece: slice) -> Lines:
        """A matched message is a flow, whose id is the index of its send."""
        matched = piece.start + np.flatnonzero(self._trace.sends.receive[piece] >= 0)
        sends = self._trace.sends.take(matched)
        template = _event(_FLOW_START, f'{_MESSAGE},"id":{_FIRST},"args":{{"bytes":{_SECOND},"tag":{_THIRD}}}')
        return self._lines([template], 0, sends.location, sends.time, matched, sends.bytes, sends.tag)

    def _receives(self, piece: slice) -> Lines:
        receives = self._trace.receives.take(piece)
        receives = receives.take(receives.send >= 0)
        template = _event(_FLOW_FINISH, f'{_MESSAGE},"id":{_FIRST},"bp":"e","args":{{"bytes":{_SECOND}}}')
        return self._lines([template], 0, receives.location, receives.time, receives.send, receives.bytes)

    def _marks(self, piece: slice) -> Lines:
        labels = self._trace.labels.text
        marks = self._trace.marks.take(piece)
        examples, template = distinct_pairs(marks.kind, marks.value_label)
        templates = []
        for kind, label in zip(marks.kind[examples].tolist(), marks.value_label[examples].tolist(), strict=True):
            value = json.dumps(labels[label]) if label >= 0 else _FIRST
            templates.append(_event(_INSTANT, f'"s":"t","name":{json.dumps(labels[kind])},"args":{{"value":{value}}}'))
        return self._lines(templates, template, marks.location, marks.time, marks.value)

    def _readings(self, piece: slice) -> Lines:
        trace = self._trace
        series = trace.series.take(piece)
        time = trace.reading_moments.time[ranges(series.first_moment, series.first_moment + series.count)]
        value = trace.readings.value[ranges(series.first_reading, series.first_reading + series.count)]
        location = np.repeat(series.location, series.count)
        template = np.repeat(series.counter, series.count)

        identities = [
            f'"name":{json.dumps(name)},"cat":"{category_of(CounterMode(mode))}","id":{_FIRST}'
            for name, mode in zip(trace.counters.name, trace.counters.mode.tolist(), strict=True)
        ]
        templates = [_event(_COUNTER, f'{identity},"args":{{"value":{_SECOND}.0}}') for identity in identities]
        is_whole = (value % 1 == 0) & (np.abs(value) < _LARGEST_PLAIN_NUMBER)
        others = np.flatnonzero(~is_whole)
        for counter, number in zip(template[others].tolist(), value[others].tolist(), strict=True):
            templates.append(_event(_COUNTER, f'{identities[counter]},"args":{{"value":{number!r}}}'))
        template[others] = len(identities) + np.arange(len(others))
        return self._lines(templates, template, location, time, location, np.where(is_whole, value, 0))
