"""Small traces, written as text and fed to the real builder.

A location is a line of `time:event` items: `+name` enters, `-name` leaves, and `fork`, `join`,
`team=ID`, `endteam`, `task=ID`, `flush=STOP` and `.` (a mere event) do what they say. So do `send=RANK`,
`recv=RANK`, and `begin` followed by an operation on all ranks, such as `Barrier` or `Bcast=ROOT`.
"""

import os
import tempfile
from pathlib import Path

import numpy as np

import tracetune
from tracetune.readers.common.classify import activity_of
from tracetune.traces.building.builder import GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, Op
from tracetune.traces.store.files import open_store
from tracetune.traces.tables import Collectives, Receives, Sends

_OPS = {
    "fork": Op.FORK,
    "join": Op.JOIN,
    "team": Op.TEAM_BEGIN,
    "endteam": Op.TEAM_END,
    "task": Op.TASK_SWITCH,
    "flush": Op.FLUSH,
    **dict.fromkeys((".", "send", "recv", "begin", *COLLECTIVE_OPERATIONS), Op.NONE),
}


def build(definitions, feed, grain=None, groups=1, name="sketch"):
    """`feed(location_builder)` adds one location's events."""
    folder, built = scratch_folder(), []
    for number, members in enumerate(np.array_split(range(len(definitions.locations)), groups)):
        group = GroupBuilder(definitions, folder / f"group-{number}")
        for index in members.tolist():
            feed(group.location(index))
        built.append(group.finish())
    merge(definitions, built, folder / f"{name}.h5", grain=grain)
    return open_store(folder / f"{name}.h5")


def scratch_folder():
    """It goes with the tests' home folder."""
    return Path(tempfile.mkdtemp(dir=os.environ["TRACETUNE_HOME"]))


def sketch(*processes, ticks_per_second=1, groups=1, name="sketch", grain=None):
    """Each process is one line, or a list with a line for each thread."""
    definitions = Definitions("sketch", "", ticks_per_second)
    for team in range(4):
        definitions.communicator(f"team {team}", "openmp", np.zeros(0))
    lines = []
    for rank, threads in enumerate(processes):
        process = definitions.process(f"Rank {rank}")
        for thread, line in enumerate([threads] if isinstance(threads, str) else threads):
            definitions.location(f"Thread {thread}", process)
            lines.append(line.split())
    events = [[_event(definitions, item) for item in line] for line in lines]
    masters = [index for index, each in enumerate(definitions.locations) if each["thread"] == 0]
    world = definitions.communicator("world", "mpi", np.array(masters))

    def feed(location):
        time, op, subject = np.array(events[location.index], np.int64).reshape(-1, 3).T.copy()
        rows, records = location.feed(time, op.astype(np.uint8), subject), {Sends: [], Receives: [], Collectives: []}
        for item, moment, row, rank in zip(lines[location.index], time, rows, subject, strict=True):
            word = item.partition(":")[2].partition("=")[0]
            place = {"location": location.index, "row": row, "time": moment, "communicator": world}
            if word in ("send", "recv"):
                ends = {"completion_row": row, "post_row": row, "send": -1, "receive": -1}
                records[Sends if word == "send" else Receives].append(
                    place | ends | {"peer": masters[rank], "tag": 0, "bytes": 8}
                )
            elif word == "begin":
                begun = place | {"blocking": True, "bytes_sent": 8, "bytes_received": 8}
            elif word in COLLECTIVE_OPERATIONS:
                operation = {"operation": COLLECTIVE_OPERATIONS.index(word), "root": masters[rank]}
                records[Collectives].append(begun | operation | {"end_row": row, "end_time": moment})
        for kind, own in records.items():
            location.add(kind.of_records(own))

    return build(definitions, feed, grain, groups, name)


def call(start, end, name, what=""):
    """A whole call; `what` is a record in it, such as `send=1` or `Barrier`."""
    inside = f"{start}:{what}" if what.startswith("send") else f"{end}:{what}" if what else ""
    return f" {start}:+{name} {f'{start}:begin' * what[:1].isupper()} {inside} {end}:-{name} "


def _event(definitions, item):
    time, _, what = item.partition(":")
    if what[0] in "+-":
        name = what[1:].replace("~", " ")
        return (int(time), Op.ENTER if what[0] == "+" else Op.LEAVE, definitions.region(name, activity_of(name)))
    word, _, subject = what.partition("=")
    return int(time), _OPS[word], int(subject or 0)


def table(trace, metric="time", by="callpath", **options):
    """A profile as {key: value}, with None for an absent value."""
    frame = tracetune.profile(trace, metric, by, **options)
    keys = frame.drop(columns=metric).itertuples(index=False, name=None)
    values = [None if value != value else value for value in frame[metric]]
    return {key[0] if len(key) == 1 else key: value for key, value in zip(keys, values, strict=True)}
