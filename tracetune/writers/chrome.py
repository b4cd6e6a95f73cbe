"""Chrome JSON, for Perfetto. An event's category is its activity, so that reading it back keeps the efficiencies."""

import json
import math
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from tracetune.basics.progress import Progress
from tracetune.readers.chrome.categories import PROFILER_CATEGORY, category_of
from tracetune.traces.codes import ACTIVITY_MASK, Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import arguments_of_calls, events_on, readings_of, series_read_together, span_on
from tracetune.writers.common.text_files import nanoseconds, write_text
from tracetune.writers.common.walk import walk

# The format calls the kind of an event its phase.
_BEGIN = "B"
_END = "E"
_INSTANT = "i"
_FLOW_START = "s"
_FLOW_FINISH = "f"
_COUNTER = "C"

_MESSAGE = '"name":"message","cat":"message"'


def write(trace: Trace, target: Path, progress: Progress) -> None:
    write_text(target, _lines(trace, progress))


def _lines(trace: Trace, progress: Progress) -> Iterator[str]:
    yield '{"displayTimeUnit":"ns","traceEvents":[\n'
    for location in range(len(trace.locations)):
        progress("Writing", trace.row_offsets[location] / len(trace.rows))
        for event in _LocationEvents(trace, location):
            yield f"{event},\n"
    names = [_metadata("process_name", f'"pid":{pid}', name) for pid, name in enumerate(trace.processes.name, start=1)]
    yield ",\n".join(names) + "\n]}\n"


def _metadata(kind: str, ids: str, name: str) -> str:
    return f'{{"ph":"M","name":"{kind}",{ids},"args":{{"name":{json.dumps(name)}}}}}'


class _LocationEvents:
    """One location's events as JSON text. They are formatted directly, since there may be millions."""

    def __init__(self, trace: Trace, location: int) -> None:
        self._trace = trace
        self._location = location
        # Perfetto wants unique thread ids, and takes a thread whose id equals its process's for the main thread.
        pid = trace.locations.process[location] + 1
        tid = len(trace.processes) + 1 + location
        self._ids = f'"pid":{pid},"tid":{tid}'

    def __iter__(self) -> Iterator[str]:
        yield _metadata("thread_name", self._ids, self._trace.locations.name[self._location])
        yield from self._calls()
        yield from self._messages()
        yield from self._marks()
        for group in series_read_together(self._trace, self._location):
            for series in group:
                yield from self._readings(series)

    def _event(self, phase: str, ticks: int, fields: str = "") -> str:
        microseconds, fraction = divmod(nanoseconds(self._trace, ticks), 1000)
        comma = "," if fields else ""
        return f'{{"ph":"{phase}",{self._ids},"ts":{microseconds}.{fraction:03}{comma}{fields}}}'

    def _calls(self) -> Iterator[str]:
        trace = self._trace
        name_and_category = cache(self._name_and_category)
        arguments = arguments_of_calls(trace, self._location)
        first_row, stop_row = trace.row_offsets[self._location : self._location + 2].tolist()
        for row, time, activity, left, entered in walk(trace, self._location):
            for _ in left:
                yield self._event(_END, time)
            for path in entered:
                # The row's activity is that of the innermost call. Its callers have their regions' activities.
                call_activity = activity if path == entered[-1] else trace.regions.activity[trace.paths.region[path]]
                fields = name_and_category(path, call_activity)
                if path == entered[-1] and row in arguments:
                    fields += f',"args":{self._as_json(arguments[row])}'
                yield self._event(_BEGIN, time, fields)
            if left or entered:
                continue
            # A master thread is useful from its first event to its last, so these are marked if they are no calls.
            if row == stop_row - 1 and trace.rows.flags[row - 1] & ACTIVITY_MASK != Activity.IDLE:
                yield self._event(_INSTANT, time, '"s":"t","name":"last event"')
            elif row == first_row and activity != Activity.IDLE:
                yield self._event(_INSTANT, time, '"s":"t","name":"first event"')

    def _as_json(self, arguments: dict[int, tuple[float, int]]) -> str:
        labels = self._trace.labels.text
        texts = {labels[name]: labels[text] for name, (_, text) in arguments.items() if text >= 0}
        numbers = {labels[name]: value for name, (value, _) in arguments.items() if math.isfinite(value)}
        return json.dumps(
            texts | {name: int(value) if value.is_integer() else value for name, value in numbers.items()}
        )

    def _name_and_category(self, path: int, activity: int) -> str:
        is_lane = self._trace.locations.kind[self._location] == LocationKind.LANE
        category = PROFILER_CATEGORY if is_lane else category_of(Activity(activity))
        return f'"name":{json.dumps(self._trace.path_name(path))},"cat":"{category}"'

    def _messages(self) -> Iterator[str]:
        """A matched message is a flow, whose id is the index of its send."""
        trace = self._trace
        first_send = span_on(trace.sends, self._location).start
        sends = events_on(trace.sends, self._location, "time", "bytes", "tag", "receive")
        for send, (time, size, tag, receive) in enumerate(sends, first_send):
            if receive >= 0:
                yield self._event(_FLOW_START, time, f'{_MESSAGE},"id":{send},"args":{{"bytes":{size},"tag":{tag}}}')
        for time, size, send in events_on(trace.receives, self._location, "time", "bytes", "send"):
            if send >= 0:
                yield self._event(_FLOW_FINISH, time, f'{_MESSAGE},"id":{send},"bp":"e","args":{{"bytes":{size}}}')

    def _marks(self) -> Iterator[str]:
        labels = self._trace.labels.text
        marks = events_on(self._trace.marks, self._location, "time", "kind", "value", "value_label")
        for time, kind, number, label in marks:
            value = json.dumps(labels[label] if label >= 0 else number)
            yield self._event(_INSTANT, time, f'"s":"t","name":{json.dumps(labels[kind])},"args":{{"value":{value}}}')

    def _readings(self, series: int) -> Iterator[str]:
        trace = self._trace
        counter = trace.series.counter[series]
        category = category_of(CounterMode(trace.counters.mode[counter]))
        identity = f'"name":{json.dumps(trace.counters.name[counter])},"cat":"{category}","id":{self._location}'
        readings = readings_of(trace, series)
        for time, value in zip(readings.time.tolist(), readings.value.tolist(), strict=True):
            yield self._event(_COUNTER, time, f'{identity},"args":{{"value":{value!r}}}')
