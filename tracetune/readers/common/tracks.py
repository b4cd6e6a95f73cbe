"""For formats whose events name their process and thread: gathers them by track, then makes the locations."""

import re
from array import array
from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.rows import MessageEnds
from tracetune.readers.common.spans import Calls, stacks_of
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind, Op
from tracetune.traces.tables import Marks


def _integers() -> "array[int]":
    return array("q")


@dataclass(eq=False)
class Track:
    """Flat lists: spans as (start, end, region), edges as (time, is begin, region), marks as (time, label)."""

    name: str
    rank: Sequence[object]  # by which the tracks of one process and kind are sorted
    kind: LocationKind = LocationKind.THREAD
    records: int = 0
    spans: "array[int]" = field(default_factory=_integers)
    edges: "array[int]" = field(default_factory=_integers)
    marks: "array[int]" = field(default_factory=_integers)
    readings: "dict[int, tuple[array[int], array[float]]]" = field(
        default_factory=lambda: defaultdict(lambda: (array("q"), array("d")))
    )
    location: int = -1


@dataclass
class Process:
    name: str
    rank: Sequence[object]
    tracks: dict[Hashable, Track] = field(default_factory=dict)


@dataclass(frozen=True)
class Flow:
    sender: Track
    sent: int
    receiver: Track
    received: int
    size: int
    tag: int
    is_into_next: bool  # it points at the call that begins then, not at the one that ends


def natural(name: object) -> tuple[tuple[int, int, str], ...]:
    """A sort key under which 9 comes before 10, and numbers before words."""
    parts = re.findall(r"[0-9]{1,30}|[^0-9]+", str(name))
    return tuple((0, int(part), "") if part.isascii() and part.isdigit() else (1, 0, part) for part in parts)


def build_tracks(
    definitions: Definitions,
    processes: Sequence[Process],
    flows: Sequence[Flow],
    tolerance: int,
    scratch: Path,
    progress: Progress,
) -> list[BuiltGroup]:
    """Spans that overlap on a track go to extra lanes, which are not threads."""
    require_at_most(sum(len(each.tracks) for each in processes), MOST_LOCATIONS, "threads")
    planned: list[tuple[Track | None, Calls]] = []

    def has_threads(process: Process) -> bool:
        return any(track.kind is LocationKind.THREAD for track in process.tracks.values())

    for process in sorted(
        filter(lambda each: each.tracks, processes), key=lambda each: (not has_threads(each), each.rank)
    ):
        number, lanes = definitions.process(process.name), []
        for track in sorted(process.tracks.values(), key=lambda each: (each.kind, each.rank)):
            progress("Nesting calls", number / len(processes))
            first, *others = stacks_of(_rows(track.spans, 3), _rows(track.edges, 3), tolerance)
            track.spans, track.edges = _integers(), _integers()
            track.location = definitions.location(track.name, number, track.kind)
            planned.append((track, first))
            lanes += [(f"{track.name}, lane {lane}", calls) for lane, calls in enumerate(others, start=2)]
        for name, calls in lanes:
            definitions.location(name, number, LocationKind.LANE)
            planned.append((None, calls))

    sends: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    receives: dict[int, list[tuple[int, ...]]] = defaultdict(list)
    for number, flow in enumerate(flows):
        sender, receiver, posted = flow.sender.location, flow.receiver.location, flow.received - (not flow.is_into_next)
        sends[sender].append((flow.sent, number, receiver, flow.size, flow.tag))
        receives[receiver].append((flow.received, number, sender, flow.size, flow.tag, posted))
    group = GroupBuilder(definitions, scratch / "group")
    for location, (owner, calls) in enumerate(planned):
        progress("Building call paths", location / len(planned))
        messages = MessageEnds(
            np.array(sends[location], np.int64).reshape(-1, 5), np.array(receives[location], np.int64).reshape(-1, 6)
        )
        _build(group.location(location), owner or Track("", ()), calls, messages)
    return [group.finish()]


def _rows(flat: "array[int]", width: int) -> Array:
    return np.frombuffer(flat, np.int64).reshape(-1, width)


def _build(builder: LocationBuilder, track: Track, calls: Calls, messages: MessageEnds) -> None:
    marks = _rows(track.marks, 2)
    readings = {
        counter: (np.frombuffer(times, np.int64), np.frombuffer(values))
        for counter, (times, values) in track.readings.items()
    }
    moments = np.concatenate(
        [calls.time, marks[:, 0], messages.sent.time, messages.received.time, *(time for time, _ in readings.values())]
    )
    if len(moments) == 0:
        return
    # The location lasts from its first event of any kind to its last.
    time = np.concatenate([[moments.min()], calls.time, [moments.max()]])
    finder = messages.finder()
    finder.note(
        time, builder.feed(time, np.pad(calls.op, 1, constant_values=Op.NONE), np.pad(calls.region, 1), track.records)
    )
    finder.resolve()
    builder.report_unclosed(calls.unclosed)
    messages.add_to(builder)
    moment, label = marks[np.argsort(marks[:, 0], kind="stable")].T
    builder.add(
        Marks.of(location=builder.index, row=finder.rows_from(moment), time=moment, kind=label, value=0, value_label=-1)
    )
    for counter, (moment, values) in readings.items():
        order = np.argsort(moment, kind="stable")
        builder.add_readings((counter,), moment[order], finder.rows_until(moment[order]), [values[order]])
