"""The global definitions of an exported archive."""

import ctypes
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from tracetune.readers.otf2.library import UNDEFINED_32, require
from tracetune.traces.codes import CounterMode, LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.regions import PARADIGM_CODES, ROLE_CODES, paradigm_and_role, source_file
from tracetune.writers.otf2.file_events import IO_READ_WRITE
from tracetune.writers.otf2.ids import ArchiveIds

# The NAME of a function OTF2_GlobalDefWriter_WriteNAME, and then its arguments after the writer.
Definition = tuple[Any, ...]

# The values of OTF2's enumerations.
_NO_FLAGS = 0
_UNDEFINED_TIMESTAMP = 2**64 - 1
_LOCATION_GROUP_PROCESS = 1
_LOCATION_TYPES = {LocationKind.LANE: 0, LocationKind.THREAD: 1, LocationKind.ACCELERATOR: 2, LocationKind.METRIC: 3}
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
_IO_SERIAL, _IO_PARALLEL = range(2)
_IO_HANDLE_PRE_CREATED = 1
_OF_PROCESSES, _FORK_JOIN, _CREATE_WAIT, _ACCELERATOR = range(4)
_PARADIGMS = {
    "mpi": ("MPI", _OF_PROCESSES),
    "shmem": ("SHMEM", _OF_PROCESSES),
    "openmp": ("OpenMP", _FORK_JOIN),
    "pthread": ("Pthread", _CREATE_WAIT),
    "cuda": ("CUDA", _ACCELERATOR),
    "opencl": ("OpenCL", _ACCELERATOR),
    "openacc": ("OpenACC", _ACCELERATOR),
}


def write_definitions(writer: int, trace: Trace, ids: ArchiveIds, event_counts: Mapping[int, int]) -> None:
    # A string must be written before what uses it, and is known only once that has been made.
    definitions = [
        *_paradigms(trace, ids),
        *_machines_and_processes(trace, ids),
        *_locations(trace, ids, event_counts),
        *_regions(trace, ids),
        *_calling_contexts(trace, ids),
        *_communicators(trace, ids),
        *_metrics(trace, ids),
        *_parameters(ids),
        *_attributes(ids),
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


def _locations(trace: Trace, ids: ArchiveIds, event_counts: Mapping[int, int]) -> Iterator[Definition]:
    for location in ids.locations.tolist():
        name = trace.locations.name[location]
        location_type = _LOCATION_TYPES[trace.locations.kind[location]]
        yield "Location", location, ids.string(name), location_type, event_counts[location], ids.world_rank[location]


def _regions(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    regions = trace.regions
    for region in range(len(regions)):
        name = canonical_name = ids.string(regions.name[region])
        description = ids.string("")
        paradigm, role = paradigm_and_role(regions, region)
        kind = (ROLE_CODES[role], PARADIGM_CODES[paradigm], _NO_FLAGS)
        file = source_file(regions, region, paradigm)
        source = (ids.string(file) if file else UNDEFINED_32, regions.first_line[region], regions.last_line[region])
        yield "Region", region, name, canonical_name, description, *kind, *source


def _calling_contexts(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    """A sampled trace has a context for each call path but the root, so path n is context n - 1."""
    if not ids.has_contexts:
        return
    period = (_BASE_DECIMAL, 0, 1)  # as base, exponent and factor
    yield "InterruptGenerator", 0, ids.string("samples"), _INTERRUPT_BY_TIME, *period
    for path in range(1, len(trace.paths)):
        parent = _or_undefined(trace.paths.parent[path] - 1)
        yield "CallingContext", path - 1, trace.paths.region[path], UNDEFINED_32, parent


def _paradigms(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    used = {paradigm_and_role(trace.regions, region)[0] for region in np.unique(trace.paths.region).tolist()}
    for paradigm, (name, paradigm_class) in _PARADIGMS.items():
        if paradigm in used or any(group.paradigm == paradigm for group in ids.communicators.groups):
            yield "Paradigm", PARADIGM_CODES[paradigm], ids.string(name), paradigm_class


def _communicators(trace: Trace, ids: ArchiveIds) -> Iterator[Definition]:
    defined = ids.communicators
    for (kind, paradigm, members), group in defined.groups.items():
        member_array = (ctypes.c_uint64 * len(members))(*members)
        code = PARADIGM_CODES.get(paradigm, PARADIGM_CODES["openmp"])
        yield "Group", group, ids.string(""), kind, code, _NO_FLAGS, len(members), member_array
    for index, (name, groups, parent) in enumerate(defined.communicators):
        yield "Comm" if len(groups) == 1 else "InterComm", index, ids.string(name), *groups, parent, _NO_FLAGS
    for communicator, window in defined.windows.items():
        name = trace.communicators.name[communicator]
        yield "RmaWin", window, ids.string(name), defined.id_of(communicator), _NO_FLAGS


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


def _attributes(ids: ArchiveIds) -> Iterator[Definition]:
    for (name, value_type), attribute in ids.attributes.items():
        yield "Attribute", attribute, name, ids.string(""), value_type


def _files(ids: ArchiveIds) -> Iterator[Definition]:
    """The trace does not say when a process opened a file of its own, so that handle is open from the start."""
    posix, mpi_io = range(2)
    no_properties = (0, 0, 0, 0)  # their number, and three null pointers
    if ids.handles:
        yield "IoParadigm", posix, ids.string("POSIX"), ids.string("POSIX I/O"), _IO_SERIAL, _NO_FLAGS, *no_properties
    if any(communicator >= 0 for _, communicator in ids.handles):
        yield "IoParadigm", mpi_io, ids.string("MPI-IO"), ids.string("MPI-IO"), _IO_PARALLEL, _NO_FLAGS, *no_properties
    files = {name: file for file, name in enumerate(dict.fromkeys(name for name, _ in ids.handles))}
    for name, file in files.items():
        yield "IoRegularFile", file, name, 0
    for (name, communicator), handle in ids.handles.items():
        if communicator >= 0:
            shared_by = ids.communicators.id_of(communicator)
            yield "IoHandle", handle, name, files[name], mpi_io, _NO_FLAGS, shared_by, UNDEFINED_32
        else:
            yield "IoHandle", handle, name, files[name], posix, _IO_HANDLE_PRE_CREATED, UNDEFINED_32, UNDEFINED_32
            yield "IoPreCreatedHandleState", handle, IO_READ_WRITE, _NO_FLAGS
