"""Reads the calls of the host's threads, NVTX's ranges, and the work on the streams."""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from functools import cache
from pathlib import Path
from typing import Any

from tracetune.basics.progress import Progress
from tracetune.readers.common.arguments import ArgumentSets, with_arguments
from tracetune.readers.common.classify import activity_of
from tracetune.readers.common.ranks import natural_key
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.tracks import Process, Track, build_tracks
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed
from tracetune.traces.codes import COPY_ROLE, CORRELATION, Activity, LocationKind

Row = dict[str, Any]

_KERNELS = "CUPTI_ACTIVITY_KIND_KERNEL"
_COPIES = "CUPTI_ACTIVITY_KIND_MEMCPY"
_MEMSETS = "CUPTI_ACTIVITY_KIND_MEMSET"
_GRAPHS = "CUPTI_ACTIVITY_KIND_GRAPH_TRACE"
_RANGES = "NVTX_EVENTS"
# The tables of calls on threads. Where the activity is None, the call's name tells.
_HOST_CALLS = {
    "CUPTI_ACTIVITY_KIND_RUNTIME": Activity.ACCELERATOR_API,
    "CUPTI_ACTIVITY_KIND_DRIVER": Activity.ACCELERATOR_API,
    "CUPTI_ACTIVITY_KIND_OVERHEAD": Activity.ACCELERATOR_API,  # such as loading a module, within another call
    "PROFILER_OVERHEAD": Activity.OVERHEAD,
    **dict.fromkeys(("CUBLAS_EVENTS", "CUDNN_EVENTS", "OSRT_API"), None),
    **dict.fromkeys(("MPI_P2P_EVENTS", "MPI_COLLECTIVES_EVENTS", "MPI_START_WAIT_EVENTS", "MPI_OTHER_EVENTS"), None),
}
# They say again what the calls say.
_REDUNDANT = ("CUPTI_ACTIVITY_KIND_SYNCHRONIZATION", "CUPTI_ACTIVITY_KIND_CUDA_EVENT")
_COPY_KINDS = {1: "HtoD", 2: "DtoH", 8: "DtoD", 9: "HtoH", 10: "PtoP", 11: "HtoD", 12: "DtoH", 13: "DtoD"}
_NVTX_MARK = 34
_NVTX_RANGES = (59, 60, 70, 71)
_ARGUMENTS = {"correlationId": CORRELATION, "bytes": "bytes", "size": "bytes", "registersPerThread": "registers"}
# A global id holds the pid above the tid.
_ID_BITS = 24
_ID_MASK = (1 << _ID_BITS) - 1
_API_VERSION = re.compile(r"_v[0-9]{4,5}$")  # as in cudaLaunchKernel_v7000
_NUMBERED_RANGE = re.compile(r"(?P<name>[^,]+)(?P<numbers>(, (op_id|seq|sizes|input_op_ids) = .*))")  # PyTorch's
_ROWS_BETWEEN_REPORTS = 20_000


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("Nsight Systems", producer="", ticks_per_second=10**9)
    try:
        with closing(sqlite3.connect(f"{source.path.as_uri()}?immutable=1", uri=True)) as database:
            export = _Export(database, definitions, progress)
            export.read()
    except (sqlite3.Error, KeyError, TypeError, OverflowError) as error:
        raise Unreadable(f"the SQLite file is damaged, or from an unknown version of Nsight ({error})") from error
    processes = list(export.processes.values())
    return definitions, build_tracks(
        definitions, processes, scratch, progress, arguments=export.arguments, columns=source.columns
    )


class _Export:
    def __init__(self, database: sqlite3.Connection, definitions: Definitions, progress: Progress) -> None:
        database.row_factory = sqlite3.Row
        database.text_factory = lambda text: text.decode(errors="replace")
        self._database = database
        self._definitions = definitions
        self._progress = progress
        self._tables = [row["name"] for row in database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")]
        if "StringIds" not in self._tables:
            raise Unreadable("this SQLite file is no export of Nsight Systems")
        self._strings = {row["id"]: row["value"] for row in self._rows("StringIds")}
        self._process_names = {row["pid"]: row["name"] for row in self._rows("PROCESSES")}
        self._thread_names = {row["globalTid"]: self._strings.get(row["nameId"]) for row in self._rows("ThreadNames")}
        self._region = cache(self._define_region)
        self.arguments = ArgumentSets(definitions)
        self.processes: dict[int, Process] = {}

    def read(self) -> None:
        for row in self._rows(_RANGES):
            self._add_range(row)
        for table, activity in _HOST_CALLS.items():
            for row in self._rows(table):
                name = _API_VERSION.sub("", self._strings.get(row.get("nameId", row.get("textId")), "(unnamed)"))
                track = self._thread(row["globalTid"] or 0, is_of_profiler=activity is Activity.OVERHEAD)
                self._add(track, row, self._region(name, activity))
        for row in self._rows(_KERNELS):
            shape = {key: " × ".join(str(row[f"{key}{axis}"]) for axis in "XYZ") for key in ("grid", "block")}
            self._add(self._stream(row), row, self._region(self._strings[row["demangledName"]], Activity.USEFUL), shape)
        for row in self._rows(_GRAPHS):
            self._add(self._stream(row), row, self._region(f"Graph {row['graphId']}", Activity.USEFUL))
        for table in (_COPIES, _MEMSETS):
            for row in self._rows(table):
                name = f"Memcpy {_COPY_KINDS.get(row['copyKind'], '')}".strip() if table == _COPIES else "Memset"
                self._add(self._stream(row), row, self._definitions.region(name, role=COPY_ROLE))
        self._warn_of_unread_tables()

    def _rows(self, table: str) -> Iterator[Row]:
        if table not in self._tables:
            return
        for number, row in enumerate(self._database.execute(f'SELECT * FROM "{table}"')):
            if number % _ROWS_BETWEEN_REPORTS == 0:
                self._progress("Reading events", 0.0)
            yield dict(row)

    def _add_range(self, row: Row) -> None:
        name = row["text"] or self._strings.get(row.get("textId"), "(unnamed)")
        if row["eventType"] == _NVTX_MARK:
            self._thread(row["globalTid"]).add_mark(row["start"], self._definitions.label(name))
            self._definitions.ledger.used["marks"] += 1
        elif row["eventType"] in _NVTX_RANGES and row["end"] is not None:
            numbered = _NUMBERED_RANGE.fullmatch(name)
            arguments = dict(re.findall(r", (\w+) = (.*?)(?=, \w+ = |$)", numbered["numbers"])) if numbered else {}
            arguments = {key: int(text) if text.isdigit() else text for key, text in arguments.items()}
            region = self._region(numbered["name"] if numbered else name, None)
            self._add(self._thread(row["globalTid"]), row, region, arguments)
        else:
            self._definitions.ledger.left["NVTX events that are no mark or whole range"] += 1

    def _add(self, track: Track, row: Row, region: int, more_arguments: Row | None = None) -> None:
        arguments = {name: row.get(column) for column, name in _ARGUMENTS.items() if column in row} | (
            more_arguments or {}
        )
        track.spans.extend(
            (row["start"], max(row["end"], row["start"]), with_arguments(region, self.arguments.add(arguments)))
        )
        track.records += 1
        self._definitions.ledger.used["calls, kernels and copies"] += 1

    def _define_region(self, name: str, activity: Activity | None) -> int:
        return self._definitions.region(name, activity_of(name) if activity is None else activity)

    def _process(self, global_id: int) -> tuple[int, Process]:
        pid = global_id >> _ID_BITS & _ID_MASK
        if pid not in self.processes:
            self.processes[pid] = Process(f"{self._process_names.get(pid) or 'Process'} {pid}", sort_key=(pid,))
        return pid, self.processes[pid]

    def _thread(self, global_tid: int, *, is_of_profiler: bool = False) -> Track:
        """A thread on which only the profiler works is none of the program's."""
        pid, process = self._process(global_tid)
        tid = global_tid & _ID_MASK
        if tid not in process.tracks:
            name = f"{self._thread_names.get(global_tid) or 'Thread'} {tid}"
            process.tracks[tid] = Track(name, sort_key=(tid != pid, tid), kind=LocationKind.LANE)
        if not is_of_profiler:
            process.tracks[tid].kind = LocationKind.THREAD
        return process.tracks[tid]

    def _stream(self, row: Row) -> Track:
        _, process = self._process(row["globalPid"] or 0)
        name = f"GPU {row['deviceId']} stream {row['streamId']}"
        if name not in process.tracks:
            process.tracks[name] = Track(name, sort_key=natural_key(name), kind=LocationKind.ACCELERATOR)
        return process.tracks[name]

    def _warn_of_unread_tables(self) -> None:
        known = {_KERNELS, _COPIES, _MEMSETS, _GRAPHS, _RANGES, *_HOST_CALLS}
        unread = []
        for table in sorted(filter(str.isidentifier, set(self._tables) - known)):
            first_row = next(self._rows(table), {})
            if "start" in first_row or "timestamp" in first_row:
                (count,) = self._database.execute(f'SELECT COUNT(*) FROM "{table}"').fetchone()
                self._definitions.ledger.left[f"rows of {table}"] += count
            if "start" in first_row and table not in _REDUNDANT:
                unread.append(table)
        if unread:
            self._definitions.warnings.append(f"These tables of events are not read: {listed(unread)}")
