"""The global definitions of an exported archive."""

import ctypes
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from tracetune.readers.otf2.library import UNDEFINED_32, require
from tracetune.traces.codes import CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.otf2.ids import ArchiveIds
from tracetune.writers.otf2.regions import PARADIGM_CODES, ROLE_CODES, paradigm_and_role

# The NAME of a function OTF2_GlobalDefWriter_WriteNAME, and then its arguments after the writer.
Definition = tuple[Any, ...]

# The values of OTF2's enumerations.
_NO_FLAGS = 0
_UNDEFINED_TIMESTAMP = 2**64 - 1
_LOCATION_GROUP_PROCESS = 1
_LOCATION_TYPES = {LocationKind.THREAD: 1, LocationKind.METRIC: 3}
_LOCATION_ACCELERATOR_STREAM = 2
_GROUP_COMM_LOCATIONS = 4
_GROUP_COMM_GROUP = 5
_GROUP_COMM_SELF = 6
_INTERRUPT_BY_TIME = 0
_BASE_DECIMAL = 1
_METRIC_TYPE_OTHER = 0
_METRIC_TYPE_PAPI = 1
_METRIC_MODES = {
    CounterMode.CUMULATIVE: 0x00,
    CounterMode.LEVEL_AT_POINT: 0x11,
    CounterMode.LEVEL_SINCE_LAST: 0x21,
    CounterMode.LEVEL_UNTIL_NEXT: 0x31,
}
_METRIC_ASYNCHRONOUS = 2
_RECORDER_CPU = 1
_PARAMETER_STRING = 0
_PARAMETER_INT64 = 1
_IO_PARADIGM_SERIAL = 0
_IO_HANDLE_PRE_CREATED = 1
_IO_READ_WRITE = 2


def write_definitions(writer: int, trace: Trace, ids: ArchiveIds, event_counts: Sequence[int]) -> None:
    # A string must be written before what uses it, and is known only once that has been made.
    definitions = [
        *_machines_and_processes(trace, ids),
        *_locations(trace, ids, event_counts),
        *_regions(trace, ids),
        *_calling_contexts(trace, ids),
        *_communicators(trace, ids),
        *_metrics(trace, ids),
        *_parameters(ids),
        *_files(ids),
    ]
    clock = ("ClockProperties", trace.header.ticks_per_second, 0, trace.duration, _UNDEFINED_TIMESTAMP)
    strings = [("String", index, text.encode(errors="replace")) for index, text in enumerate(ids.strings)]
    for name, *fields in [clock, *strings, *definitions]:
        arguments = [int(field) if isinstance(field, np.integer) else field for field in fields]
        require(f"GlobalDefWriter_Write{name}", writer, *arguments)


def _or_undefined(index: int) -> int:
    return index if index >= 0 else UNDEFINED_32


def _machines_and_processes(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    """Scalasca wants all processes under one root. If one must be added, it is node 0 and the others move up."""
    machines = trace.machines
    machine_of_rank = trace.processes.machine[ids.processes]
    has_one_root = np.count_nonzero(machines.parent < 0) == 1 and np.all(machine_of_rank >= 0)
    shift = 0 if has_one_root else 1
    root_name = ids.string("machine")
    if not has_one_root:
        yield "SystemTreeNode", 0, root_name, root_name, UNDEFINED_32
    for machine, name in enumerate(machines.name):
        parent = _or_undefined(machines.parent[machine] + shift)
        yield "SystemTreeNode", machine + shift, ids.string(name), ids.string(machines.kind[machine]), parent
    for rank, process in enumerate(ids.processes):
        process_name = ids.string(trace.processes.name[process])
        yield "LocationGroup", rank, process_name, _LOCATION_GROUP_PROCESS, machine_of_rank[rank] + shift, UNDEFINED_32


def _locations(trace: Trace, ids: ArchiveIds, event_counts: Sequence[int]) -> Iterator[Definition]:
    for location, name in enumerate(trace.locations.name):
        location_type = _LOCATION_TYPES.get(trace.locations.kind[location], _LOCATION_ACCELERATOR_STREAM)
        yield "Location", location, ids.string(name), location_type, event_counts[location], ids.world_rank[location]


def _regions(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    regions = trace.regions
    for region in range(len(regions)):
        file = ids.string(regions.file[region]) if regions.file[region] else UNDEFINED_32
        name = canonical_name = ids.string(regions.name[region])
        description = ids.string("")
        paradigm, role = paradigm_and_role(regions, region)
        kind = (ROLE_CODES[role], PARADIGM_CODES[paradigm], _NO_FLAGS)
        source = (file, regions.first_line[region], regions.last_line[region])
        yield "Region", region, name, canonical_name, description, *kind, *source


def _calling_contexts(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    """A sampled trace has a context for each call path but the root, so path n is context n - 1."""
    if not trace.header.sampled:
        return
    period = (_BASE_DECIMAL, 0, 1)  # as base, exponent and factor
    yield "InterruptGenerator", 0, ids.string("samples"), _INTERRUPT_BY_TIME, *period
    for path in range(1, len(trace.paths)):
        parent = _or_undefined(trace.paths.parent[path] - 1)
        yield "CallingContext", path - 1, trace.paths.region[path], UNDEFINED_32, parent


def _communicators(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    """The trace's communicators, and the one of all processes that `ArchiveIds` adds."""
    groups, group_of_communicator = _groups(trace, ids)
    no_name = ids.string("")
    for group, (group_type, paradigm, members) in enumerate(groups):
        member_array = (ctypes.c_uint64 * len(members))(*members)
        yield "Group", group, no_name, group_type, paradigm, _NO_FLAGS, len(members), member_array

    world_name = "All processes" if "MPI_COMM_WORLD" in trace.communicators.name else "MPI_COMM_WORLD"
    names = [*trace.communicators.name, world_name]
    parents = [*trace.communicators.parent, -1]
    for index, name in enumerate(names):
        parent = parents[index] if 0 <= parents[index] < index else UNDEFINED_32  # it must have been defined
        yield "Comm", index, ids.string(name), group_of_communicator[index], parent, _NO_FLAGS


def _groups(trace: Trace, ids: ArchiveIds) -> tuple[list[tuple[int, int, tuple[int, ...]]], list[int]]:
    """Each group's type, paradigm and members, and the index of each communicator's group.

    Each paradigm has one group that lists its locations; the members of its other groups are positions in that list.
    Communicators with the same members share their group.
    """
    mpi = PARADIGM_CODES["mpi"]
    paradigms = [PARADIGM_CODES.get(name, PARADIGM_CODES["openmp"]) for name in trace.communicators.paradigm]
    paradigms.append(mpi)

    groups: dict[tuple[int, int, tuple[int, ...]], int] = {}
    for paradigm in dict.fromkeys([mpi, *paradigms]):
        locations = ids.masters.tolist() if paradigm == mpi else range(len(trace.locations))
        groups[_GROUP_COMM_LOCATIONS, paradigm, tuple(locations)] = len(groups)
    group_of_communicator = []
    for paradigm, members in zip(paradigms, ids.members, strict=True):
        positions = ids.world_rank[members] if paradigm == mpi else members
        group_type = _GROUP_COMM_GROUP if len(positions) else _GROUP_COMM_SELF
        group = groups.setdefault((group_type, paradigm, tuple(positions.tolist())), len(groups))
        group_of_communicator.append(group)
    return list(groups), group_of_communicator


def _metrics(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    counters = trace.counters
    for counter, name in enumerate(counters.name):
        texts = (ids.string(name), ids.string(counters.description[counter]))
        metric_type = _METRIC_TYPE_PAPI if name.startswith("PAPI_") else _METRIC_TYPE_OTHER
        kind = (metric_type, _METRIC_MODES[counters.mode[counter]], ids.value_type(counter))
        unit = (_BASE_DECIMAL, 0, ids.string(counters.unit[counter]))  # as base, exponent and name
        yield "MetricMember", counter, *texts, *kind, *unit
    for members, metric_class in ids.metric_classes.items():
        member_array = (ctypes.c_uint32 * len(members))(*members)
        yield "MetricClass", metric_class, len(members), member_array, _METRIC_ASYNCHRONOUS, _RECORDER_CPU


def _parameters(ids: ArchiveIds) -> Iterator[Definition]:
    for (name, is_text), parameter in ids.parameters.items():
        yield "Parameter", parameter, name, _PARAMETER_STRING if is_text else _PARAMETER_INT64


def _files(ids: ArchiveIds) -> Iterator[Definition]:
    """The trace does not say when files were opened, so each has one handle that is open from the start."""
    if not ids.files:
        return
    posix = 0
    no_properties = (0, 0, 0, 0)  # their number, and three null pointers
    names = (ids.string("POSIX"), ids.string("POSIX I/O"))
    yield "IoParadigm", posix, *names, _IO_PARADIGM_SERIAL, _NO_FLAGS, *no_properties
    for name, file in ids.files.items():
        handle = file
        yield "IoRegularFile", file, name, 0
        yield "IoHandle", handle, name, file, posix, _IO_HANDLE_PRE_CREATED, UNDEFINED_32, UNDEFINED_32
        yield "IoPreCreatedHandleState", handle, _IO_READ_WRITE, _NO_FLAGS
