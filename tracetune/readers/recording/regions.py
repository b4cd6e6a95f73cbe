"""Defines the regions and files that a process's ids stand for."""

import re
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.classify import activity_of
from tracetune.readers.recording.layout import FLUSH_ID, OVERFLOW_ID, Subject
from tracetune.readers.recording.scanning import Definition, ProcessScan, ThreadScan
from tracetune.readers.recording.symbols import Place, Symbols
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import Activity, BuiltIn

HIDDEN = -1  # In place of a region: its calls are left out of the trace.


class _RegionKind(NamedTuple):
    paradigm: str
    role: str
    construct: str = ""  # The name of an OpenMP construct.


_FUNCTION = _RegionKind("compiler", "function")
_REGION_KINDS: dict[int, _RegionKind] = {
    Subject.OWN_REGION: _RegionKind("user", "code"),
    Subject.MPI_CALL: _RegionKind("mpi", "function"),
    Subject.IO_CALL: _RegionKind("none", "file_io"),
    Subject.THREAD_CALL: _RegionKind("pthread", "wrapper"),
    Subject.LOCK_CALL: _RegionKind("openmp", "wrapper"),
    Subject.PARALLEL: _RegionKind("openmp", "parallel", "parallel"),
    Subject.IMPLICIT_BARRIER: _RegionKind("openmp", "implicit_barrier", "implicit barrier"),
    Subject.BARRIER: _RegionKind("openmp", "barrier", "barrier"),
    Subject.CRITICAL: _RegionKind("openmp", "critical", "critical"),
    Subject.CRITICAL_BODY: _RegionKind("openmp", "critical_sblock", "critical sblock"),
    Subject.TASK_BODY: _RegionKind("openmp", "task", "task"),
    Subject.TASKWAIT: _RegionKind("openmp", "task_wait", "taskwait"),
}
_FORTRAN_BINDING = re.compile(r"[op]?mpi_[a-z0-9_]+")


class ProcessRegions:
    def __init__(self, scan: ProcessScan, definitions: Definitions, symbols: Symbols) -> None:
        self._definitions = definitions
        self.places = symbols.places(scan.memory_map, scan.code_addresses())
        self.throttled_names: set[str] = set()
        self.nameless: set[int] = set()  # The regions that stand for any function of a stripped library.
        # For each thread, an array that gives an id's region. For the id of a file, it gives the label of its name.
        self.of_thread = [self._define_all(thread) for thread in scan.threads]

    def _define_all(self, thread: ThreadScan) -> Array:
        # The last element is always undefined, and stands for all larger ids.
        meaning = np.full(max(thread.definitions, default=OVERFLOW_ID) + 2, BuiltIn.UNDEFINED, np.int64)
        meaning[FLUSH_ID] = BuiltIn.FLUSH
        for number, definition in thread.definitions.items():
            place = self.places.get(definition.address, Place(definition.text))
            if definition.subject == Subject.FILE_NAME:
                meaning[number] = self._definitions.label(definition.text)
            else:
                meaning[number] = self._define_region(definition, place)
            if number in thread.throttled_ids and not place.is_outlined:
                self.throttled_names.add(place.function)
        return meaning

    def _define_region(self, definition: Definition, place: Place) -> int:
        kind = _REGION_KINDS.get(definition.subject, _FUNCTION)
        if kind is _FUNCTION and _is_glue(place):
            return HIDDEN

        if kind.construct:
            place = place.before_inlining()
            name = f"!$omp {kind.construct} @{place.short}"
        else:
            name = definition.text or place.function
        if kind.paradigm in ("compiler", "user"):
            activity = Activity.USEFUL
        else:
            activity = activity_of(name, kind.paradigm, kind.role)
        region = self._definitions.region(
            name, activity, file=place.file, lines=(place.line, 0), paradigm=kind.paradigm, role=kind.role
        )
        if kind is _FUNCTION and name.startswith("["):
            self.nameless.add(region)
        return region


def _is_glue(place: Place) -> bool:
    """Says whether a function would only repeat a region that is recorded anyway.

    That is so for the outlined body of an OpenMP construct, and for MPI's Fortran bindings, which call the C functions.
    """
    is_binding = not place.file and _FORTRAN_BINDING.fullmatch(place.function) is not None
    return place.is_outlined or is_binding
