"""The shared back end of formats whose events come in any order, each naming its process and thread.

Such a reader sorts its events into a Track for each thread, and `build_tracks` does the rest: it orders the
processes and threads, nests the calls and feeds the builder.
"""

from array import array
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.columns import items_of
from tracetune.basics.progress import Progress
from tracetune.readers.common.arguments import REGION_BITS, REGION_MASK, ArgumentSets, number_or_text
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.messages import RECEIVE_COLUMNS, SEND_COLUMNS, MessageEnds
from tracetune.readers.common.rows import RowFinder
from tracetune.readers.common.spans import Calls, stacks_of
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import NO_STATE, Activity, LocationKind, Op
from tracetune.traces.tables import Marks

_MessagesByLocation = dict[int, list[tuple[int, ...]]]


def _integers() -> "array[int]":
    return array("q")


@dataclass
class Readings:
    """The readings of one counter on one track."""

    times: "array[int]" = field(default_factory=_integers)
    values: "array[float]" = field(default_factory=lambda: array("d"))


@dataclass(eq=False)
class Track:
    """The events of one thread or stream, in any order.

    To save memory, the events are kept in flat arrays of integers. A reader adds a call with
    `track.spans.extend((start, end, region))`, for example. A region may come `with_arguments`.
    """

    name: str
    sort_key: Sequence[object] = ()  # orders the tracks of one process and kind
    kind: LocationKind = LocationKind.THREAD
    records: int = 0  # how many records of the input belong to it
    spans: "array[int]" = field(default_factory=_integers)  # (start, end, region)
    edges: "array[int]" = field(default_factory=_integers)  # (time, is begin, region)
    marks: "array[int]" = field(default_factory=_integers)  # (time, kind, value, value's label), as in Marks
    late_arguments: "array[int]" = field(default_factory=_integers)  # (time, set), of the call that ends then
    readings: dict[int, Readings] = field(default_factory=lambda: defaultdict(Readings))  # by counter
    blocked: "array[int]" = field(default_factory=_integers)  # (start, end), in order and without overlaps
    is_sampled: bool = False  # its calls are made from samples, and so their number means nothing
    location: int = -1  # set by build_tracks

    def add_mark(self, time: int, kind: int, value: int = 0, value_label: int = -1) -> None:
        self.marks.extend((time, kind, value, value_label))

    def add_blocked(self, start: Array, end: Array) -> None:
        """Where the thread is in its own code during these intervals, it is blocked there instead of useful."""
        self.blocked.extend(np.column_stack([start, end]).ravel().tolist())

    def add_readings(self, counter: int, times: Array, values: Array) -> None:
        self.readings[counter].times.extend(times.tolist())
        self.readings[counter].values.extend(values.tolist())

    def span_of_calls(self) -> tuple[int, int]:
        """The first and the last time of its calls. It must have some."""
        times = np.concatenate([_as_rows(self.spans, 3)[:, :2].ravel(), _as_rows(self.edges, 3)[:, 0]])
        return int(times.min()), int(times.max())


@dataclass
class Process:
    name: str
    sort_key: Sequence[object] = ()
    tracks: dict[Hashable, Track] = field(default_factory=dict)  # by whatever the format calls its threads

    @property
    def has_threads(self) -> bool:
        return any(track.kind is LocationKind.THREAD for track in self.tracks.values())


@dataclass(frozen=True)
class Flow:
    """A message from one track to another."""

    sender: Track
    send_time: int
    receiver: Track
    receive_time: int
    size: int
    tag: int
    is_into_next: bool  # it is received by the call that begins at `receive_time`, and not by the one that ends then


class _PlannedLocation(NamedTuple):
    track: Track
    calls: Calls


def add_instant(track: Track, definitions: Definitions, time: int, name: str, arguments: dict[str, Any]) -> None:
    """Adds a mark, whose value is its argument `value`. Each other argument becomes a mark `name.argument`."""
    for argument, given in ({"value": 0} | arguments).items():
        kind = definitions.label(name if argument == "value" else f"{name}.{argument}")
        value = number_or_text(given)
        if isinstance(value, str):
            track.add_mark(time, kind, value_label=definitions.label(value))
        else:
            track.add_mark(time, kind, round(value), -1 if value.is_integer() else definitions.label(str(value)))


def display_name(noun: str, identifier: str) -> str:
    """Returns a name such as "Thread 7" for a numeric id. Any other id is its own name."""
    return f"{noun} {identifier}" if identifier.isdigit() else identifier or noun


def build_tracks(
    definitions: Definitions,
    processes: Sequence[Process],
    scratch: Path,
    progress: Progress,
    *,
    flows: Sequence[Flow] = (),
    tolerance: int = 0,
    arguments: ArgumentSets | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[BuiltGroup]:
    """Defines a location for each track, and builds its rows. Returns the groups that a reader's `read` returns.

    Spans that overlap on a track by more than `tolerance` ticks go to extra lanes, which do not count as threads.
    """
    track_count = sum(len(process.tracks) for process in processes)
    require_at_most(track_count, MOST_LOCATIONS, "threads")
    planned = _define_locations(definitions, processes, tolerance, progress)
    require_at_most(len(planned), MOST_LOCATIONS, "threads and lanes of overlapping calls")
    sends, receives = _messages_by_location(flows)
    if arguments and (choices := items_of(columns or {}, "name_by")):
        for _, calls in planned:
            calls.region[:] = arguments.named_by_arguments(calls.region, choices)
    group = GroupBuilder(definitions, scratch / "group")
    for location, (track, calls) in enumerate(planned):
        progress("Building call paths", location / len(planned))
        messages = MessageEnds(
            sends=np.array(sends[location], np.int64).reshape(-1, SEND_COLUMNS),
            receives=np.array(receives[location], np.int64).reshape(-1, RECEIVE_COLUMNS),
        )
        _build_location(group.location(location), track, calls, messages, arguments)
    return [group.finish()]


def _define_locations(
    definitions: Definitions, processes: Sequence[Process], tolerance: int, progress: Progress
) -> list[_PlannedLocation]:
    """Defines the processes and their locations, and returns what each location will hold."""
    planned: list[_PlannedLocation] = []
    name_of_region = definitions.region_traits()[:, 0].copy()
    with_tracks = [process for process in processes if process.tracks]
    for process in sorted(with_tracks, key=lambda process: (not process.has_threads, process.sort_key)):
        process_index = definitions.process(process.name)
        lanes: list[_PlannedLocation] = []
        for track in sorted(process.tracks.values(), key=lambda track: (track.kind, track.sort_key)):
            progress("Nesting calls", process_index / len(processes))
            spans, edges = _as_rows(track.spans, 3), _as_rows(track.edges, 3)
            main_stack, *overlapping = stacks_of(spans, edges, tolerance, name_of_region)
            # The stacks now hold the calls, so the track's copy is freed.
            track.spans = _integers()
            track.edges = _integers()
            track.location = definitions.location(track.name, process_index, track.kind)
            planned.append(_PlannedLocation(track, main_stack))
            for lane_number, calls in enumerate(overlapping, start=2):
                # Kernels that overlap on a stream are all work of its device.
                kind = track.kind if track.kind is LocationKind.ACCELERATOR else LocationKind.LANE
                lanes.append(_PlannedLocation(Track(f"{track.name}, lane {lane_number}", kind=kind), calls))
        for lane in lanes:
            definitions.location(lane.track.name, process_index, lane.track.kind)
            planned.append(lane)
    return planned


def _messages_by_location(flows: Sequence[Flow]) -> tuple[_MessagesByLocation, _MessagesByLocation]:
    """Returns the sends and the receives of each location, with the columns that MessageEnds takes."""
    sends: _MessagesByLocation = defaultdict(list)
    receives: _MessagesByLocation = defaultdict(list)
    for number, flow in enumerate(flows):
        sender = flow.sender.location
        receiver = flow.receiver.location
        # A receive that was posted a tick earlier belongs to the call that ends when the message arrives.
        post_time = flow.receive_time if flow.is_into_next else flow.receive_time - 1
        sends[sender].append((flow.send_time, number, receiver, flow.size, flow.tag))
        receives[receiver].append((flow.receive_time, number, sender, flow.size, flow.tag, post_time))
    return sends, receives


def _as_rows(flat: "array[int]", width: int) -> Array:
    return np.frombuffer(flat, np.int64).reshape(-1, width)


def _build_location(
    builder: LocationBuilder, track: Track, calls: Calls, messages: MessageEnds, arguments: ArgumentSets | None
) -> None:
    if track.blocked:
        calls = _with_blocked_states(calls, _as_rows(track.blocked, 2))
    marks = _as_rows(track.marks, 4)
    reading_times = [np.frombuffer(readings.times, np.int64) for readings in track.readings.values()]
    all_times = np.concatenate([calls.time, marks[:, 0], messages.sent.time, messages.received.time, *reading_times])
    if len(all_times) == 0:
        return

    # The location lasts from its first event of any kind to its last, so an empty event is added at either end.
    time = np.concatenate([[all_times.min()], calls.time, [all_times.max()]])
    op = np.pad(calls.op, 1, constant_values=Op.NONE)
    subject = np.pad(calls.region, 1)
    if track.is_sampled:
        op[op == Op.ENTER] = Op.PUSH
    rows = builder.feed(time, op, np.where(op == Op.STATE, subject, subject & REGION_MASK), track.records)
    builder.report_unclosed(calls.unclosed)

    finder = messages.row_finder()
    finder.note_batch(time, rows)
    finder.resolve()
    messages.add_to(builder)
    _add_marks(builder, finder, marks)
    if arguments:
        enters = np.flatnonzero((op == Op.ENTER) & (subject > REGION_MASK))
        late_time, late_set = _as_rows(track.late_arguments, 2).T
        table = arguments.table(
            builder.index,
            row=np.concatenate([rows[enters], finder.rows_until(late_time)]),
            time=np.concatenate([time[enters], late_time]),
            argument_set=np.concatenate([subject[enters] >> REGION_BITS, late_set]),
        )
        builder.add(table)
    for counter, readings in track.readings.items():
        _add_readings(builder, finder, counter, readings)


def _with_blocked_states(calls: Calls, blocked: Array) -> Calls:
    """Adds a change of state at both ends of each interval. One that ends at a call's enter or leave comes first."""
    states = np.tile([Activity.BLOCKED.value, NO_STATE], len(blocked))
    positions = np.column_stack(
        [np.searchsorted(calls.time, blocked[:, 0], "right"), np.searchsorted(calls.time, blocked[:, 1])]
    ).ravel()
    return replace(
        calls,
        time=np.insert(calls.time, positions, blocked.ravel()),
        op=np.insert(calls.op, positions, Op.STATE.value),
        region=np.insert(calls.region, positions, states),
    )


def _add_marks(builder: LocationBuilder, finder: RowFinder, marks: Array) -> None:
    time, kind, value, value_label = marks[np.argsort(marks[:, 0], kind="stable")].T
    row = finder.rows_from(time)
    builder.add(Marks.of(location=builder.index, row=row, time=time, kind=kind, value=value, value_label=value_label))


def _add_readings(builder: LocationBuilder, finder: RowFinder, counter: int, readings: Readings) -> None:
    times = np.frombuffer(readings.times, np.int64)
    order = np.argsort(times, kind="stable")
    time = times[order]
    values = np.frombuffer(readings.values)[order]
    builder.add_readings((counter,), time, finder.rows_until(time), [values])
