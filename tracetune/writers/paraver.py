"""Paraver's three files, with Extrae's event types so that Paraver's own views work. Times are in nanoseconds."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Iterator
from datetime import datetime
from functools import cache

import numpy as np

from tracetune.readers.paraver import extrae
from tracetune.traces.codes import Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.sheets import printable
from tracetune.writers.walk import nanoseconds, readings_of, records, series_read_together, span_on, walk

Record = tuple[int, str]

_STATES = {
    Activity.USEFUL: extrae.RUNNING,
    Activity.DEVICE: extrae.RUNNING,
    Activity.LANE: extrae.RUNNING,
    Activity.IDLE: 0,
    Activity.OPENMP: 5,
    Activity.THREADS: 9,
    Activity.IO: 12,
    Activity.MPI_IO: 12,
    Activity.ACCELERATOR_API: 17,
    Activity.OVERHEAD: 24,
    Activity.ONE_SIDED: 25,
}
# By the first of these words that an MPI call's name holds: its state and its event type.
_MPI_KINDS = [
    (("sendrecv",), 16, extrae.MPI_POINT_TO_POINT),
    (("isend", "issend", "ibsend", "irsend"), 10, extrae.MPI_POINT_TO_POINT),
    (("irecv",), 11, extrae.MPI_POINT_TO_POINT),
    (("send",), 4, extrae.MPI_POINT_TO_POINT),
    (("recv",), 3, extrae.MPI_POINT_TO_POINT),
    (("wait",), 8, extrae.MPI_POINT_TO_POINT),
    (("test", "probe"), 6, extrae.MPI_POINT_TO_POINT),
    (("barrier",), 5, extrae.MPI_COLLECTIVE),
    (("bcast", "gather", "scatter", "alltoall", "reduce", "scan"), 13, extrae.MPI_COLLECTIVE),
    (("",), 15, extrae.MPI_OTHER),
]
_MPI_VALUES = {name: value for value, name in extrae.MPI_NAMES.items()}
_COUNTER_TYPES = {name: kind for kind, name in extrae.COUNTER_NAMES.items()}
_FIRST_OWN_VALUE = 1000
_OWN_COUNTERS, _LEVELS, _MARKS = extrae.FIRST_COUNTER + 500_000, 91_000_000, 92_000_000


class ParaverWriter:
    """The labels are known once the records have been written."""

    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._types: dict[int, str] = {}
        self._values: dict[int, dict[int, str]] = defaultdict(dict)
        self._call = cache(self._describe_call)
        self._task = np.unique(trace.locations.process, return_inverse=True)[1] + 1
        machines, node = np.unique(trace.processes.machine[np.unique(trace.locations.process)], return_inverse=True)
        self._node_of_task, self._nodes = (
            node + 1,
            [trace.machines.name[each] if each >= 0 else "node" for each in machines],
        )

    def records(self, advance: Callable[[float], None]) -> Iterator[str]:
        trace, threads = self._trace, np.bincount(self._task)[1:]
        communicators = list(self._communicators())
        cpus = ",".join(map(str, np.bincount(self._node_of_task, threads)[1:].astype(int)))
        tasks = ",".join(f"{count}:{node}" for count, node in zip(threads, self._node_of_task, strict=True))
        duration = nanoseconds(trace, trace.duration)
        machine = f"{len(self._nodes)}({cpus}):1:{len(threads)}({tasks}),{len(communicators)}"
        yield f"#Paraver ({datetime.now():%d/%m/%Y at %H:%M}):{duration}_ns:{machine}\n"
        yield from communicators
        parts = (self._states, self._calls, self._messages, self._marks)
        streams = [part(location) for location in range(len(trace.locations)) for part in parts]
        streams += [
            self._readings(location, group)
            for location in range(len(trace.locations))
            for group in series_read_together(trace, location)
        ]
        for count, (time, line) in enumerate(heapq.merge(*streams, key=lambda record: record[0])):
            if count % 100_000 == 0:
                advance(time / max(duration, 1))
            yield line

    def labels(self) -> str:
        states = extrae.STATE_NAMES | {24: "Overhead", 25: "One-sided op"}
        lines = ["DEFAULT_OPTIONS", "", "LEVEL THREAD", "UNITS NANOSEC", "", "DEFAULT_SEMANTIC", ""]
        lines += ["THREAD_FUNC State As Is", "", "STATES", *(f"{state} {name}" for state, name in states.items())]
        for kind, label in sorted(self._types.items()):
            gradient = 7 if extrae.FIRST_COUNTER <= kind < extrae.FIRST_COUNTER + 1_000_000 else 0
            lines += ["", "EVENT_TYPE", f"{gradient} {kind} {label}", *["VALUES"] * bool(self._values[kind])]
            lines += [f"{value} {name}" for value, name in sorted(self._values[kind].items())]
        return "".join(printable(line) + "\n" for line in lines)

    def rows(self) -> str:
        trace, prefixes = self._trace, {kind: prefix for prefix, kind in reversed(extrae.ROW_PREFIXES.items())}
        levels = {
            "NODE": self._nodes,
            "TASK": [trace.processes.name[process] for process in np.unique(trace.locations.process)],
            "THREAD": [
                name if kind == LocationKind.THREAD else f"{prefixes[kind]} {name}"
                for name, kind in zip(trace.locations.name, trace.locations.kind.tolist(), strict=True)
            ],
        }
        return "\n".join(
            f"LEVEL {level} SIZE {len(names)}\n" + "".join(printable(name.strip() or "-") + "\n" for name in names)
            for level, names in levels.items()
        )

    def _place(self, location: int) -> str:
        """cpu:application:task:thread, with 0 for a processor that is not known."""
        return f"0:1:{self._task[location]}:{self._trace.locations.thread[location] + 1}"

    def _communicators(self) -> Iterator[str]:
        trace = self._trace
        for number, members in enumerate(np.split(trace.members.location, trace.communicators.first_member[1:])):
            if number < len(trace.communicators) and trace.communicators.paradigm[number] == "mpi" and len(members):
                tasks = self._task[members[members >= 0]]
                yield f"c:1:{number + 1}:{len(tasks)}:{':'.join(map(str, tasks))}\n"

    def _describe_call(self, path: int) -> tuple[int, int, int]:
        """Its event type and value, and the state of its own time if that is in MPI."""
        trace = self._trace
        name, activity = trace.path_name(path), trace.regions.activity[trace.paths.region[path]]
        state, value = 15, int(trace.name_of_path[path]) + _FIRST_OWN_VALUE
        if activity == Activity.MPI:
            state, kind = next(rest for words, *rest in _MPI_KINDS if any(word in name.lower() for word in words))
            value = _MPI_VALUES.get(name, value)
        elif activity == Activity.MPI_IO:
            kind = extrae.MPI_FILE
        else:
            kind = extrae.OWN_CALLS + int(activity)
            kind = kind if kind in extrae.CALL_TYPES else extrae.USER_FUNCTION
        self._types[kind] = extrae.CALL_TYPES[kind].label
        self._values[kind] |= {0: "End", value: name}
        return kind, value, state

    def _states(self, location: int) -> Iterator[Record]:
        trace, place = self._trace, self._place(location)
        if trace.locations.kind[location] == LocationKind.METRIC:
            return
        began: int | None = None
        state, before = -1, (0, -1)
        for row, ticks, activity, _, _ in walk(trace, location):
            time = nanoseconds(trace, ticks)
            # A row counts once it is known to have a length.
            if before[1] >= 0 and time > before[0] and before[1] != state:
                if began is not None:
                    yield began, f"1:{place}:{began}:{before[0]}:{state}\n"
                began, state = before
            in_mpi = activity == Activity.MPI
            before = time, self._call(int(trace.rows.path[row]))[2] if in_mpi else _STATES[Activity(activity)]
        if began is not None:
            yield began, f"1:{place}:{began}:{before[0]}:{state}\n"

    def _calls(self, location: int) -> Iterator[Record]:
        trace, place = self._trace, self._place(location)
        columns = ("row", "bytes_sent", "bytes_received", "communicator", "root")
        collectives = {
            row: rest for row, *rest in records(trace.collectives, span_on(trace.collectives, location), *columns)
        }
        for row, ticks, _, left, entered in walk(trace, location):
            pairs = [f"{self._call(path)[0]}:0" for path in left] + [
                "{}:{}".format(*self._call(path)) for path in entered
            ]
            if row in collectives:
                sent, received, communicator, root = collectives[row]
                facts = {
                    extrae.BYTES_SENT: sent,
                    extrae.BYTES_RECEIVED: received,
                    extrae.COMMUNICATOR: communicator + 1,
                }
                if root >= 0 and self._task[root] == self._task[location]:
                    facts[extrae.IS_ROOT] = 1
                self._types |= extrae.COLLECTIVE_FACTS
                pairs += [f"{kind}:{value}" for kind, value in facts.items()]
            if pairs:
                time = nanoseconds(trace, ticks)
                yield time, f"2:{place}:{time}:{':'.join(pairs)}\n"

    def _messages(self, location: int) -> Iterator[Record]:
        trace, receives = self._trace, self._trace.receives
        for ticks, size, tag, receive in records(
            trace.sends, span_on(trace.sends, location), "time", "bytes", "tag", "receive"
        ):
            if receive >= 0:
                times = (ticks, int(trace.rows.time[receives.post_row[receive]]), int(receives.time[receive]))
                sent, posted, received = (nanoseconds(trace, each) for each in times)
                other_end = f"{self._place(receives.location[receive])}:{posted}:{received}"
                yield sent, f"3:{self._place(location)}:{sent}:{sent}:{other_end}:{size}:{tag}\n"

    def _marks(self, location: int) -> Iterator[Record]:
        trace, place = self._trace, self._place(location)
        for ticks, kind, value, label in records(
            trace.marks, span_on(trace.marks, location), "time", "kind", "value", "value_label"
        ):
            self._types[_MARKS + kind] = trace.labels.text[kind]
            if label >= 0:
                value = label + 1
                self._values[_MARKS + kind][value] = trace.labels.text[label]
            time = nanoseconds(trace, ticks)
            yield time, f"2:{place}:{time}:{_MARKS + kind}:{value}\n"

    def _readings(self, location: int, group: list[int]) -> Iterator[Record]:
        """Paraver has only integers. A total is written as its changes, and a level as a plain event."""
        trace, place, columns, kinds = self._trace, self._place(location), [], []
        for series in group:
            counter, values = int(trace.series.counter[series]), np.rint(readings_of(trace, series)[2]).astype(np.int64)
            name, is_total = trace.counters.name[counter], trace.counters.mode[counter] == CounterMode.CUMULATIVE
            kinds.append(_COUNTER_TYPES.get(name, _OWN_COUNTERS + counter) if is_total else _LEVELS + counter)
            self._types[kinds[-1]] = f"{name} [{trace.counters.description[counter]}]" if is_total else name
            columns.append((np.diff(values, prepend=values[0]) if is_total else values).tolist())
        for ticks, *row in zip(readings_of(trace, group[0])[0].tolist(), *columns, strict=True):
            time, pairs = (
                nanoseconds(trace, ticks),
                ":".join(f"{kind}:{value}" for kind, value in zip(kinds, row, strict=True)),
            )
            yield time, f"2:{place}:{time}:{pairs}\n"
