"""Chrome JSON, for Perfetto. An event's category is its activity, so that reading it back keeps the efficiencies."""

import json
from collections.abc import Callable, Iterator
from functools import cache

from tracetune.readers.chrome.categories import PROFILER_CATEGORY, category_of
from tracetune.traces.codes import ACTIVITY_MASK, Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.walk import nanoseconds, readings_of, records, series_read_together, span_on, walk

_MESSAGE = '"name":"message","cat":"message"'


def chrome_lines(trace: Trace, advance: Callable[[float], None]) -> Iterator[str]:
    yield '{"displayTimeUnit":"ns","traceEvents":[\n'
    for location in range(len(trace.locations)):
        advance(trace.row_offsets[location] / len(trace.rows))
        yield from (f"{event},\n" for event in _events(trace, location))
    names = [_metadata("process_name", f'"pid":{pid}', name) for pid, name in enumerate(trace.processes.name, start=1)]
    yield ",\n".join(names) + "\n]}\n"


def _metadata(what: str, where: str, name: str) -> str:
    return f'{{"ph":"M","name":"{what}",{where},"args":{{"name":{json.dumps(name)}}}}}'


def _events(trace: Trace, location: int) -> Iterator[str]:
    # Perfetto wants thread ids that are unique, and takes one that equals the process's for its main thread.
    where = f'"pid":{trace.locations.process[location] + 1},"tid":{len(trace.processes) + 1 + location}'
    is_lane = trace.locations.kind[location] == LocationKind.LANE

    def at(phase: str, ticks: int) -> str:
        whole, fraction = divmod(nanoseconds(trace, ticks), 1000)
        return f'{{"ph":"{phase}",{where},"ts":{whole}.{fraction:03}'

    @cache
    def described(path: int, activity: int) -> str:
        category = PROFILER_CATEGORY if is_lane else category_of(Activity(activity))
        return f'"name":{json.dumps(trace.path_name(path))},"cat":"{category}"'

    yield _metadata("thread_name", where, trace.locations.name[location])
    first, stop = trace.row_offsets[location : location + 2].tolist()
    for row, time, activity, left, entered in walk(trace, location):
        for _ in left:
            yield at("E", time) + "}"
        for path in entered:
            own = activity if path == entered[-1] else trace.regions.activity[trace.paths.region[path]]
            yield f"{at('B', time)},{described(path, own)}}}"
        # A master thread is useful from its first event to its last, whether or not these are calls.
        is_end = row == stop - 1 and trace.rows.flags[row - 1] & ACTIVITY_MASK != Activity.IDLE
        if not (left or entered) and (is_end or (row == first and activity != Activity.IDLE)):
            yield f'{at("i", time)},"s":"t","name":"{"last" if is_end else "first"} event"}}'

    sends = span_on(trace.sends, location)
    for send, (time, size, tag, receive) in enumerate(
        records(trace.sends, sends, "time", "bytes", "tag", "receive"), sends.start
    ):
        if receive >= 0:
            yield f'{at("s", time)},{_MESSAGE},"id":{send},"args":{{"bytes":{size},"tag":{tag}}}}}'
    for time, size, send in records(trace.receives, span_on(trace.receives, location), "time", "bytes", "send"):
        if send >= 0:
            yield f'{at("f", time)},{_MESSAGE},"id":{send},"bp":"e","args":{{"bytes":{size}}}}}'

    for time, kind, value, label in records(
        trace.marks, span_on(trace.marks, location), "time", "kind", "value", "value_label"
    ):
        shown = json.dumps(value if label < 0 else trace.labels.text[label])
        yield f'{at("i", time)},"s":"t","name":{json.dumps(trace.labels.text[kind])},"args":{{"value":{shown}}}}}'
    for series in (each for group in series_read_together(trace, location) for each in group):
        counter, (times, _, values) = trace.series.counter[series], readings_of(trace, series)
        name, mode = json.dumps(trace.counters.name[counter]), category_of(CounterMode(trace.counters.mode[counter]))
        for time, level in zip(times.tolist(), values.tolist(), strict=True):
            yield f'{at("C", time)},"name":{name},"cat":"{mode}","id":{location},"args":{{"value":{level!r}}}}}'
