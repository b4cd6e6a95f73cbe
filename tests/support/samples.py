"""One small run, written in each format that tracetune reads. The tests of the readers' contract and of damage use it.

Each function writes the run into a folder and returns its main file. A new format adds one, and a row to SAMPLES.
"""

import itertools
import json
import sqlite3
from collections.abc import Callable
from contextlib import closing
from typing import NamedTuple

import h5py
import numpy as np
import pandas as pd
from perfetto.protos.perfetto.trace import perfetto_trace_pb2

import tracetune
from tests.support.archives import converted, writing
from tests.support.sketch import scratch_folder


class Call(NamedTuple):
    rank: int
    name: str
    start: int  # in microseconds
    end: int


class Edge(NamedTuple):
    time: int
    is_enter: bool
    rank: int
    name: str


CALLS = [
    Call(0, "main", 0, 100),
    Call(0, "größe berechnen", 10, 60),
    Call(0, "MPI_Barrier", 60, 90),
    Call(1, "main", 0, 100),
    Call(1, "größe berechnen", 10, 85),
    Call(1, "MPI_Barrier", 85, 90),
]
# The same run as enters and leaves. At one time, the leaves come first.
EDGES = sorted(
    [Edge(call.start, True, call.rank, call.name) for call in CALLS]
    + [Edge(call.end, False, call.rank, call.name) for call in CALLS]
)

PCF = """\
EVENT_TYPE
0 60000019 User function
VALUES
0 End
1 main
2 größe berechnen

EVENT_TYPE
9 50000002 MPI
VALUES
8 MPI_Barrier
"""


def otf2(folder):
    with writing(folder, ranks=2, ticks_per_second=10**6) as archive:
        for edge in EDGES:
            events = archive.ranks[edge.rank]
            write = events.enter if edge.is_enter else events.leave
            write(edge.time, archive.define.region(edge.name))
    return folder / "traces.otf2"


def paraver(folder):
    type_and_value = {"main": (60000019, 1), "größe berechnen": (60000019, 2), "MPI_Barrier": (50000002, 8)}
    running, synchronising = 1, 5
    lines = ["#Paraver (01/01/2020 at 00:00):100_us:1(2):1:2(1:1,1:1)"]
    for call in CALLS:
        if call.name == "MPI_Barrier":
            states = [(0, call.start, running), (call.start, call.end, synchronising), (call.end, 100, running)]
            lines += [f"1:0:1:{call.rank + 1}:1:{start}:{end}:{state}" for start, end, state in states]
    for edge in EDGES:
        event_type, value = type_and_value[edge.name]
        lines.append(f"2:0:1:{edge.rank + 1}:1:{edge.time}:{event_type}:{value if edge.is_enter else 0}")
    (folder / "run.pcf").write_text(PCF)
    (folder / "run.prv").write_text("\n".join(lines) + "\n")
    return folder / "run.prv"


def chrome(folder):
    events = [
        {"ph": "X", "pid": rank, "tid": 7, "name": name, "ts": start, "dur": end - start}
        for rank, name, start, end in reversed(CALLS)
    ]
    (folder / "run.json").write_text(json.dumps({"traceEvents": events}, indent=1, ensure_ascii=False))
    return folder / "run.json"


def chrome_edges(folder):
    """A list that is never closed, as a tracer leaves it that only ever appends."""
    events = [
        {"ph": "B" if edge.is_enter else "E", "pid": f"rank {edge.rank}", "name": edge.name, "ts": str(edge.time)}
        for edge in EDGES
    ]
    (folder / "run.json").write_text("[" + "".join(json.dumps(event) + ",\n" for event in events))
    return folder / "run.json"


def compound(folder):
    rows = [(rank, name.encode(), start, end) for rank, name, start, end in CALLS]
    fields = [("RANK", "i4"), ("Function", "S32"), ("T_Start", "u8"), ("T_End", "u8")]
    with h5py.File(folder / "run.h5", "w") as file:
        file["deep/inside/log"] = np.array(rows, fields)
        file.attrs["time_unit"] = "microseconds"
    return folder / "run.h5"


def columns_with_ids(folder):
    names = sorted({call.name for call in CALLS})
    with h5py.File(folder / "run.h5", "w") as file:
        file["region_names"] = names
        file["events/timestamp"] = [edge.time / 1e6 for edge in EDGES]
        file["events/timestamp"].attrs["units"] = "s"
        file["events/kind"] = [int(edge.is_enter) for edge in EDGES]
        file["events/process"] = [edge.rank for edge in EDGES]
        file["events/region_id"] = [names.index(edge.name) for edge in EDGES]
    return folder / "run.h5"


def pandas_fixed(folder):
    rows = [(edge.time * 1000, "Enter" if edge.is_enter else "Leave", edge.name, 0, edge.rank) for edge in EDGES]
    frame = pd.DataFrame(rows, columns=["Timestamp (ns)", "Event Type", "Name", "Thread", "Process"])
    frame.to_hdf(folder / "run.h5", key="events")
    return folder / "run.h5"


def pandas_table(folder):
    rows = [(rank, name, start / 1e3, (end - start) / 1e3) for rank, name, start, end in CALLS]
    frame = pd.DataFrame(rows, columns=["rank", "name", "start_ms", "duration_ms"])
    frame.to_hdf(folder / "run.h5", key="trace", format="table", complib="blosc", complevel=5)
    return folder / "run.h5"


def pandas_categories(folder):
    frame = pd.DataFrame(CALLS).astype({"name": "category"})
    frame = frame.assign(start=pd.to_datetime(frame.start, unit="us"), end=pd.to_datetime(frame.end, unit="us"))
    frame.to_hdf(folder / "run.h5", key="trace", format="table", data_columns=["rank"])
    return folder / "run.h5"


def table_for_each_rank(folder):
    """Each rank numbers the names in its own way."""
    with h5py.File(folder / "run.h5", "w") as file:
        for rank in range(2):
            calls = [call for call in CALLS if call.rank == rank]
            names = sorted({call.name for call in calls}, reverse=bool(rank))
            file[f"ranks/{rank}/names"] = names
            rows = [(names.index(call.name), call.start, call.end) for call in calls]
            file[f"ranks/{rank}/events"] = np.array(rows, [("region_id", "i4"), ("start", "i8"), ("end", "i8")])
            file[f"ranks/{rank}/events"].attrs["unit"] = "us"
    return folder / "run.h5"


def group_for_each_region(folder):
    """As scope-profiler 0.1 writes it, in nanoseconds."""
    with h5py.File(folder / "run.h5", "w") as file:
        for rank, name, start, end in CALLS:
            file[f"rank{rank}/regions/{name}/start_times"] = [1000 * start]
            file[f"rank{rank}/regions/{name}/end_times"] = [1000 * end]
    return folder / "run.h5"


def offsets_and_differences(folder):
    with h5py.File(folder / "run.h5", "w") as file:
        file.attrs["time_unit"] = "us"
        file["index/rank_offsets"] = [0, 3, 6]
        file["calls/name"] = [call.name for call in CALLS]
        file["calls/start_delta"] = np.diff(np.reshape([call.start for call in CALLS], (2, 3)), prepend=0).ravel()
        file["calls/duration"] = [call.end - call.start for call in CALLS]
    return folder / "run.h5"


def csv(folder):
    pd.DataFrame(CALLS, columns=["rank", "name", "start_us", "end_us"]).to_csv(folder / "run.csv", index=False)
    return folder / "run.csv"


def csv_from_a_spreadsheet(folder):
    rows = [(rank, name, start / 1e3, (end - start) / 1e3) for rank, name, start, end in CALLS]
    frame = pd.DataFrame(rows, columns=["Rank", "Function", "Start (ms)", "Duration (ms)"])
    frame.to_csv(folder / "run.csv", sep=";", decimal=",", index=False)
    (folder / "run.csv").write_text("Timings of Monday;;;\n" + (folder / "run.csv").read_text())
    return folder / "run.csv"


def parquet(folder):
    frame = pd.DataFrame(CALLS).astype({"name": "category"})
    frame = frame.assign(start=pd.to_datetime(frame.start, unit="us"), end=pd.to_datetime(frame.end, unit="us"))
    frame.set_index("rank").to_parquet(folder / "run.parquet")
    return folder / "run.parquet"


def perfetto(folder):
    """As Perfetto's SDK writes it: names by number, a default track, and times as differences in microseconds."""
    trace = perfetto_trace_pb2.Trace()
    names = sorted({call.name for call in CALLS})
    for rank in range(2):
        first = trace.packet.add(trusted_packet_sequence_id=rank + 1, sequence_flags=1)
        first.trace_packet_defaults.timestamp_clock_id = 64
        first.trace_packet_defaults.track_event_defaults.track_uuid = rank + 10
        first.clock_snapshot.clocks.add(clock_id=6, timestamp=5000)
        first.clock_snapshot.clocks.add(clock_id=64, timestamp=rank * 77, is_incremental=True, unit_multiplier_ns=1000)
        for number, name in enumerate(names, start=1):
            first.interned_data.event_names.add(iid=number, name=name)
        thread = trace.packet.add(trusted_packet_sequence_id=rank + 1, track_descriptor={"uuid": rank + 10})
        thread.track_descriptor.thread.pid = thread.track_descriptor.thread.tid = rank + 1
        time = 0
        for edge in (edge for edge in EDGES if edge.rank == rank):
            event = {"type": 1, "name_iid": names.index(edge.name) + 1} if edge.is_enter else {"type": 2}
            trace.packet.add(trusted_packet_sequence_id=rank + 1, timestamp=edge.time - time, track_event=event)
            time = edge.time
    (folder / "run.pftrace").write_bytes(trace.SerializeToString())
    return folder / "run.pftrace"


def nsight(folder):
    with closing(sqlite3.connect(folder / "run.sqlite")) as database:
        database.execute("CREATE TABLE StringIds (id, value)")
        database.execute("CREATE TABLE NVTX_EVENTS (start, end, eventType, text, globalTid)")
        ranges = [(1000 * start, 1000 * end, name, (rank + 1) * (2**24 + 1)) for rank, name, start, end in CALLS]
        database.executemany("INSERT INTO NVTX_EVENTS VALUES (?, ?, 59, ?, ?)", ranges)
        database.commit()
    return folder / "run.sqlite"


def stacks_of_samples():
    """One every 5 µs, each with its rank, its time and its frames, outermost first."""
    for rank, time in itertools.product(range(2), range(5, 101, 5)):
        yield rank, time, [call.name for call in CALLS if call.rank == rank and call.start < time <= call.end]


def perf_script(folder):
    samples = [
        f"my app {rank + 1}/{rank + 1} [000] 7.{time:06}: 5000 cpu-clock:\n"
        + "".join(f"\t 4005d0 {name}+0x1c (/bin/app)\n" for name in reversed(frames))
        for rank, time, frames in stacks_of_samples()
    ]
    (folder / "run.perf").write_text("\n".join(samples) + "\n")
    return folder / "run.perf"


def folded(folder):
    (folder / "run.folded").write_text("".join(f"{';'.join(frames)} 5\n" for _, _, frames in stacks_of_samples()))
    return folder / "run.folded"


def cube(folder):
    tracetune.convert(converted(otf2(scratch_folder())), folder / "run.cubex")
    return folder / "run.cubex"


class Sample(NamedTuple):
    write: Callable
    is_text: bool = False
    lines_per_event: int = 1
    has_calls: bool = True  # with their starts and ends, and in a text whose cut shows

    def __str__(self):
        return self.write.__name__


# By the names in FORMATS. The first sample of each format is also damaged in tests/faults.
SAMPLES = {
    "OTF2": [Sample(otf2)],
    "Paraver": [Sample(paraver, is_text=True)],
    "Chrome JSON": [Sample(chrome, is_text=True, lines_per_event=8), Sample(chrome_edges, is_text=True)],
    "HDF5": [
        Sample(compound),
        Sample(columns_with_ids),
        Sample(pandas_fixed),
        Sample(pandas_table),
        Sample(pandas_categories),
        Sample(table_for_each_rank),
        Sample(group_for_each_region),
        Sample(offsets_and_differences),
    ],
    "CSV": [Sample(csv, is_text=True, has_calls=False), Sample(csv_from_a_spreadsheet, is_text=True, has_calls=False)],
    "Parquet": [Sample(parquet)],
    "Perfetto": [Sample(perfetto)],
    "Nsight's SQLite": [Sample(nsight)],
    "perf": [Sample(perf_script, is_text=True, has_calls=False)],
    "Cube": [Sample(cube, has_calls=False)],
    "folded stacks": [Sample(folded, is_text=True, has_calls=False)],
}
