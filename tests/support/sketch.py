"""Small traces, written as text and fed to the real builder.

A location is a line of `time:event` items, such as `0:+main 5:-main`. The events are:

    +name, -name                   enter and leave a region; `~` in a name stands for a space
    fork, join, team=ID, endteam   OpenMP's records
    task=ID                        switch to a task
    flush=STOP                     a buffer flush that lasts until STOP
    send=RANK, recv=RANK           a message of 8 bytes
    begin, then Barrier, Bcast=ROOT and so on: the start and the end of a collective operation on all ranks
    clocks=CPU,QUEUED,BLOCKED      a reading of the thread's clocks; a fourth number is its system time
    service                        marks the location as a service thread
    .                              an event that does nothing
"""

import math
import os
import tempfile
from pathlib import Path
from typing import NamedTuple

import numpy as np

import tracetune
from tracetune.readers.common.classify import activity_of
from tracetune.traces.building.builder import GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, Op, ThreadClock
from tracetune.traces.store.reading import open_store
from tracetune.traces.tables import Collectives, Receives, Sends

_OPS = {
    "fork": Op.FORK,
    "join": Op.JOIN,
    "team": Op.TEAM_BEGIN,
    "endteam": Op.TEAM_END,
    "task": Op.TASK_SWITCH,
    "flush": Op.FLUSH,
    **dict.fromkeys((".", "clocks", "service", "send", "recv", "begin", *COLLECTIVE_OPERATIONS), Op.NONE),
}
_CLOCKS = (ThreadClock.CPU, ThreadClock.DESCHEDULED, ThreadClock.BLOCKED, ThreadClock.SYSTEM)


class _Event(NamedTuple):
    time: int
    word: str  # such as `send`; empty for an enter or a leave
    op: Op
    subject: int  # the region, or the number after `=`
    clocks: tuple = ()


def sketch(*processes, ticks_per_second=1, groups=1, name="sketch", grain=None, cpus=""):
    """Each process is one line, or a list with a line for each thread."""
    definitions = Definitions("sketch", "", ticks_per_second)
    for team in range(4):
        definitions.communicator(f"team {team}", "openmp", np.zeros(0))
    events_by_location = []
    masters = []
    for rank, threads in enumerate(processes):
        process = definitions.process(f"Rank {rank}", cpus=cpus)
        masters.append(len(events_by_location))
        lines = [threads] if isinstance(threads, str) else threads
        for thread, line in enumerate(lines):
            definitions.location(f"Thread {thread}", process, service=":service" in line)
            events_by_location.append([_parse(definitions, item) for item in line.split()])
    world = definitions.communicator("world", "mpi", np.array(masters))

    def feed(builder):
        events = events_by_location[builder.index]
        rows = builder.feed(
            np.array([event.time for event in events], np.int64),
            np.array([event.op for event in events], np.uint8),
            np.array([event.subject for event in events], np.int64),
        )
        _add_mpi_records(builder, events, rows, world, masters)
        _add_clocks(builder, definitions, events, rows)

    return build(definitions, feed, grain, groups, name)


def call(start, end, name, what=""):
    """The items of a whole call. `what` is a record in it, such as `send=1`, `recv=0` or `Barrier`."""
    items = [f"{start}:+{name}"]
    if what[:1].isupper():
        items.append(f"{start}:begin")
    if what:
        time = start if what.startswith("send") else end
        items.append(f"{time}:{what}")
    items.append(f"{end}:-{name}")
    return f" {' '.join(items)} "


def two_ranks():
    """Rank 0 has bursts of 3 and 10 s, with a send between them. Rank 1 waits for that, then has a burst of 8 s."""
    calls = call(1, 3, "a") + call(3, 5, "MPI_Send", "send=1") + call(5, 9, "a") + call(9, 15, "b")
    return sketch(f"0:+main {calls} 15:-main", call(0, 7, "MPI_Recv", "recv=0") + call(7, 15, "b"))


def build(definitions, feed, grain=None, groups=1, name="sketch"):
    """`feed(location_builder)` adds one location's events."""
    folder = scratch_folder()
    built_groups = []
    for number, locations in enumerate(np.array_split(range(len(definitions.locations)), groups)):
        group = GroupBuilder(definitions, folder / f"group-{number}")
        for location in locations.tolist():
            feed(group.location(location))
        built_groups.append(group.finish())
    merge(definitions, built_groups, folder / f"{name}.h5", grain=grain)
    return open_store(folder / f"{name}.h5")


def scratch_folder():
    """A new folder, which is removed with the tests' home folder."""
    return Path(tempfile.mkdtemp(dir=os.environ["TRACETUNE_HOME"]))


def table(trace, metric="time", by="callpath", **options):
    """A profile as {key: value}, with None for an absent value. A key of several columns is a tuple."""
    frame = tracetune.profile(trace, metric, by, **options)
    rows = frame.drop(columns=[metric, "inlined"], errors="ignore").itertuples(index=False, name=None)
    values = {}
    for row, value in zip(rows, frame[metric], strict=True):
        key = row[0] if len(row) == 1 else row
        values[key] = None if math.isnan(value) else value
    return values


def _parse(definitions, item):
    time, _, what = item.partition(":")
    if what[0] in "+-":
        name = what[1:].replace("~", " ")
        op = Op.ENTER if what[0] == "+" else Op.LEAVE
        return _Event(int(time), "", op, definitions.region(name, activity_of(name)))
    word, _, subject = what.partition("=")
    if word == "clocks":
        return _Event(int(time), word, Op.NONE, 0, tuple(map(float, subject.split(","))))
    return _Event(int(time), word, _OPS[word], int(subject or 0))


def _add_clocks(builder, definitions, events, rows):
    readings = [index for index, event in enumerate(events) if event.clocks]
    if not readings:
        return
    ticks = np.array([events[index].clocks for index in readings]).T
    counters = tuple(definitions.thread_clock(clock) for clock in _CLOCKS[: len(ticks)])
    time = np.array([events[index].time for index in readings])
    builder.add_readings(counters, time, rows[readings], list(ticks / definitions.ticks_per_second))


def _add_mpi_records(builder, events, rows, world, masters):
    sends = []
    receives = []
    collectives = []
    for event, row in zip(events, rows, strict=True):
        record = {"location": builder.index, "row": row, "time": event.time, "communicator": world}
        if event.word in ("send", "recv"):
            record |= {"peer": masters[event.subject], "tag": 0, "bytes": 8}
        if event.word == "send":
            sends.append(record | {"completion_row": row, "receive": -1})
        elif event.word == "recv":
            receives.append(record | {"post_row": row, "send": -1})
        elif event.word == "begin":
            begun = record | {"blocking": True, "bytes_sent": 8, "bytes_received": 8}
        elif event.word in COLLECTIVE_OPERATIONS:
            operation = {"operation": COLLECTIVE_OPERATIONS.index(event.word), "root": masters[event.subject]}
            collectives.append(begun | operation | {"end_row": row, "end_time": event.time})
    builder.add(Sends.of_records(sends))
    builder.add(Receives.of_records(receives))
    builder.add(Collectives.of_records(collectives))
