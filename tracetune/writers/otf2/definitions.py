"""The global definitions of an exported archive. Ids are the trace's own indices wherever they can be."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from tracetune.readers.common.classify import activity_of
from tracetune.readers.otf2.catalogue import PARADIGMS, ROLES
from tracetune.readers.otf2.library import UNDEFINED_32, require
from tracetune.traces.codes import Activity, CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.walk import readings_of, series_read_together

PARADIGM_CODES = {name: code for code, name in PARADIGMS.items()}
_ROLE_CODES = {name: code for code, name in ROLES.items()}
_KINDS = {
    Activity.MPI: ("mpi", "function"),
    Activity.MPI_IO: ("mpi", "file_io"),
    Activity.OPENMP: ("openmp", "barrier"),
    Activity.THREADS: ("pthread", "wrapper"),
    Activity.ACCELERATOR_API: ("cuda", "wrapper"),
    Activity.IO: ("none", "file_io"),
    Activity.OVERHEAD: ("measurement_system", "artificial"),
    Activity.ONE_SIDED: ("shmem", "rma"),
}
_MPI_ROLES = {
    "barrier": ("barrier",),
    "coll_all2all": ("all", "reduce_scatter"),
    "coll_one2all": ("bcast", "scatter"),
    "coll_all2one": ("gather", "reduce"),
    "coll_other": ("scan",),
    "point2point": ("send", "recv"),
}
_LOCATION_TYPES = {LocationKind.THREAD: 1, LocationKind.METRIC: 3}
_ACCELERATOR_STREAM, _PROCESS = 2, 1
_COMM_LOCATIONS, _COMM_GROUP, _COMM_SELF = 4, 5, 6
_METRIC_MODES = {
    CounterMode.CUMULATIVE: 0x00,
    CounterMode.LEVEL_AT_POINT: 0x11,
    CounterMode.LEVEL_SINCE_LAST: 0x21,
    CounterMode.LEVEL_UNTIL_NEXT: 0x31,
}
_ASYNCHRONOUS, _UINT64, _DOUBLE, _DECIMAL, _PRE_CREATED, _READ_WRITE = 2, 4, 10, 1, 1, 2


class ArchiveDefinitions:
    """Communicator `world`, after the trace's own, serves messages that have none."""

    def __init__(self, trace: Trace) -> None:
        self.trace = trace
        self.world = len(trace.communicators)
        processes, self._masters, rank = np.unique(trace.locations.process, return_index=True, return_inverse=True)
        self._rank_of_location, self._processes = rank, processes
        self._members = [
            each[each >= 0] for each in np.split(trace.members.location, trace.communicators.first_member[1:])
        ][: self.world]
        self._members.append(self._masters)
        self._ranks: dict[int, dict[int, int]] = {}
        self._strings = {text: index for index, text in enumerate(trace.labels.text)}
        self._texts = list(trace.labels.text)
        self.metric_classes: dict[tuple[int, ...], int] = {}
        self.is_whole = np.ones(len(trace.counters), bool)  # the counters whose values are all natural numbers
        for location in range(len(trace.locations)):
            for group in series_read_together(trace, location):
                self.metric_classes.setdefault(tuple(trace.series.counter[group].tolist()), len(self.metric_classes))
                for series in group:
                    values = readings_of(trace, series)[2]
                    self.is_whole[trace.series.counter[series]] &= bool(
                        np.all((values % 1 == 0) & (values >= 0) & (values < 2.0**63))
                    )
        self.parameters = {
            key: index
            for index, key in enumerate(
                sorted(set(zip(trace.marks.kind.tolist(), (trace.marks.value_label >= 0).tolist(), strict=True)))
            )
        }
        self.files = {label: index for index, label in enumerate(np.unique(trace.file_transfers.file).tolist())}
        self.program_name = self.string(trace.name)

    def string(self, text: str) -> int:
        """The labels come first, so that a label's index is its string's id."""
        if text not in self._strings:
            self._strings[text] = len(self._texts)
            self._texts.append(text)
        return self._strings[text]

    def value_type(self, counter: int) -> int:
        return _UINT64 if self.is_whole[counter] else _DOUBLE

    def address(self, communicator: int, peer: int) -> tuple[int, int]:
        """The peer's rank, and the communicator in which it has it."""
        communicator = self.world if communicator < 0 else communicator
        if communicator not in self._ranks:
            processes = self._rank_of_location[self._members[communicator]].tolist()
            self._ranks[communicator] = {process: rank for rank, process in enumerate(processes)}
        ranks = self._ranks[communicator]
        return UNDEFINED_32 if peer < 0 else ranks.get(self._rank_of_location[peer], 0), communicator

    def write(self, writer: int, event_counts: Sequence[int]) -> None:
        """Strings must come before what uses them, so the records are gathered first."""
        trace, records = (
            self.trace,
            [*self._system(event_counts), *self._regions(), *self._communicators(), *self._metrics(), *self._files()],
        )
        require(
            "GlobalDefWriter_WriteClockProperties", writer, trace.header.ticks_per_second, 0, trace.duration, 2**64 - 1
        )
        for index, text in enumerate(self._texts):
            require("GlobalDefWriter_WriteString", writer, index, text.encode(errors="replace"))
        for name, *fields in records:
            require(
                f"GlobalDefWriter_Write{name}",
                writer,
                *(int(each) if isinstance(each, np.integer) else each for each in fields),
            )

    def _system(self, event_counts: Sequence[int]) -> list[tuple[Any, ...]]:
        trace, string = self.trace, self.string
        machines, nodes = trace.machines, trace.processes.machine[self._processes]
        shift = int(np.count_nonzero(machines.parent < 0) != 1 or np.any(nodes < 0))  # Scalasca wants one root
        records: list[tuple[Any, ...]] = [
            ("SystemTreeNode", 0, string("machine"), string("machine"), UNDEFINED_32)
        ] * shift
        for node, (name, kind, parent) in enumerate(
            zip(machines.name, machines.kind, machines.parent + shift, strict=True), shift
        ):
            records.append(
                ("SystemTreeNode", node, string(name), string(kind), parent if parent >= 0 else UNDEFINED_32)
            )
        for rank, (process, node) in enumerate(zip(self._processes, nodes + shift, strict=True)):
            records.append(("LocationGroup", rank, string(trace.processes.name[process]), _PROCESS, node, UNDEFINED_32))
        types = [_LOCATION_TYPES.get(kind, _ACCELERATOR_STREAM) for kind in trace.locations.kind.tolist()]
        for location, (name, code) in enumerate(zip(trace.locations.name, types, strict=True)):
            records.append(
                ("Location", location, string(name), code, event_counts[location], self._rank_of_location[location])
            )
        return records

    def _regions(self) -> list[tuple[Any, ...]]:
        trace, regions, string = self.trace, self.trace.regions, self.string
        records: list[tuple[Any, ...]] = []
        for region, name in enumerate(regions.name):
            paradigm, role, activity = (
                regions.paradigm[region],
                regions.role[region],
                Activity(regions.activity[region]),
            )
            is_telling = activity_of(name, paradigm, role) == activity and (
                activity is not Activity.MPI or paradigm == "mpi"
            )
            if not (is_telling and paradigm in PARADIGM_CODES and role in _ROLE_CODES):
                paradigm, usual_role = _KINDS.get(activity, ("compiler", "function"))
                if not (role.endswith("barrier") and role in _ROLE_CODES and activity == Activity.OPENMP):
                    role = usual_role
                if activity is Activity.MPI and not name.lower().endswith(("waitall", "testall", "startall")):
                    role = next(
                        (each for each, words in _MPI_ROLES.items() if any(word in name.lower() for word in words)),
                        role,
                    )
            file = string(regions.file[region]) if regions.file[region] else UNDEFINED_32
            kind = (_ROLE_CODES[role], PARADIGM_CODES[paradigm], 0)
            records.append(
                (
                    "Region",
                    region,
                    string(name),
                    string(name),
                    string(""),
                    *kind,
                    file,
                    regions.first_line[region],
                    regions.last_line[region],
                )
            )
        if trace.header.sampled:  # a context for each path but the root
            records.append(("InterruptGenerator", 0, string("samples"), 0, _DECIMAL, 0, 1))
            for path in range(1, len(trace.paths)):
                parent = trace.paths.parent[path] - 1
                records.append(
                    (
                        "CallingContext",
                        path - 1,
                        trace.paths.region[path],
                        UNDEFINED_32,
                        parent if parent >= 0 else UNDEFINED_32,
                    )
                )
        return records

    def _communicators(self) -> list[tuple[Any, ...]]:
        trace, mpi, nameless = self.trace, PARADIGM_CODES["mpi"], self.string("")
        paradigms = [
            PARADIGM_CODES.get(name, PARADIGM_CODES["openmp"]) for name in (*trace.communicators.paradigm, "mpi")
        ]
        worlds = {
            each: self._masters if each == mpi else np.arange(len(trace.locations))
            for each in dict.fromkeys([mpi, *paradigms])
        }
        groups = {
            (_COMM_LOCATIONS, paradigm, tuple(members.tolist())): index
            for index, (paradigm, members) in enumerate(worlds.items())
        }
        group_of = []  # communicators with the same members share their group
        for paradigm, members in zip(paradigms, self._members, strict=True):
            ranks = tuple((self._rank_of_location[members] if paradigm == mpi else members).tolist())
            group_of.append(groups.setdefault((_COMM_GROUP if ranks else _COMM_SELF, paradigm, ranks), len(groups)))
        records: list[tuple[Any, ...]] = [
            ("Group", group, nameless, kind, paradigm, 0, len(ranks), (ctypes.c_uint64 * len(ranks))(*ranks))
            for (kind, paradigm, ranks), group in groups.items()
        ]
        has_world = "MPI_COMM_WORLD" in trace.communicators.name
        names = [*trace.communicators.name, "All processes" if has_world else "MPI_COMM_WORLD"]
        for index, (name, parent) in enumerate(zip(names, [*trace.communicators.parent, -1], strict=True)):
            records.append(
                (
                    "Comm",
                    index,
                    self.string(name),
                    group_of[index],
                    parent if 0 <= parent < index else UNDEFINED_32,
                    0,
                )
            )
        return records

    def _metrics(self) -> list[tuple[Any, ...]]:
        counters, string = self.trace.counters, self.string
        records: list[tuple[Any, ...]] = []
        for counter, name in enumerate(counters.name):
            kind = (
                int(name.startswith("PAPI_")),
                _METRIC_MODES[counters.mode[counter]],
                self.value_type(counter),
                _DECIMAL,
                0,
            )
            records.append(
                (
                    "MetricMember",
                    counter,
                    string(name),
                    string(counters.description[counter]),
                    *kind,
                    string(counters.unit[counter]),
                )
            )
        records += [
            ("MetricClass", index, len(members), (ctypes.c_uint32 * len(members))(*members), _ASYNCHRONOUS, 1)
            for members, index in self.metric_classes.items()
        ]
        return records + [
            ("Parameter", index, label, 0 if is_text else 1) for (label, is_text), index in self.parameters.items()
        ]

    def _files(self) -> list[tuple[Any, ...]]:
        if not self.files:
            return []
        records: list[tuple[Any, ...]] = [
            ("IoParadigm", 0, self.string("POSIX"), self.string("POSIX I/O"), 0, 0, 0, 0, 0, 0)
        ]
        for label, index in self.files.items():
            records.append(("IoRegularFile", index, label, 0))
            records.append(("IoHandle", index, label, index, 0, _PRE_CREATED, UNDEFINED_32, UNDEFINED_32))
            records.append(("IoPreCreatedHandleState", index, _READ_WRITE, 0))
        return records
