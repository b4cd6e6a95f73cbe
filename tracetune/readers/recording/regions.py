"""Defines the regions and files that a process's ids stand for."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.binaries.system_code import is_runtime_library
from tracetune.readers.common.classify import activity_of, waiting_activity
from tracetune.readers.recording.imports import ImportNames
from tracetune.readers.recording.inlining import ImpliedFrames
from tracetune.readers.recording.layout import FLUSH_ID, OVERFLOW_ID, Subject
from tracetune.readers.recording.python_code import python_places
from tracetune.readers.recording.scanning import Definition, ProcessScan, ThreadScan
from tracetune.readers.recording.symbols import Place, Symbols
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import BLOCKED_REGION, Activity, BuiltIn

HIDDEN = -1  # In place of a region: its calls are left out of the trace.


class _RegionKind(NamedTuple):
    paradigm: str
    role: str
    construct: str = ""  # The name of an OpenMP construct.
    activity: Activity | None = None  # Where it does not follow from the rest.


_FUNCTION = _RegionKind("compiler", "function")
_REGION_KINDS: dict[int, _RegionKind] = {
    Subject.OWN_REGION: _RegionKind("user", "code", activity=Activity.USEFUL),
    Subject.MPI_CALL: _RegionKind("mpi", "function"),
    Subject.IO_CALL: _RegionKind("none", "file_io"),
    Subject.THREAD_CALL: _RegionKind("pthread", "wrapper"),
    Subject.BLOCKING_CALL: _RegionKind("none", "wrapper", activity=Activity.BLOCKED),
    Subject.SPINNING_CALL: _RegionKind("none", "wrapper", activity=Activity.SPIN),
    Subject.LOCK_CALL: _RegionKind("openmp", "wrapper"),
    Subject.PARALLEL: _RegionKind("openmp", "parallel", "parallel"),
    Subject.IMPLICIT_BARRIER: _RegionKind("openmp", "implicit_barrier", "implicit barrier"),
    Subject.BARRIER: _RegionKind("openmp", "barrier", "barrier"),
    Subject.CRITICAL: _RegionKind("openmp", "critical", "critical"),
    Subject.CRITICAL_BODY: _RegionKind("openmp", "critical_sblock", "critical sblock"),
    Subject.TASK_BODY: _RegionKind("openmp", "task", "task"),
    Subject.TASKWAIT: _RegionKind("openmp", "task_wait", "taskwait"),
    Subject.PYTHON_FUNCTION: _RegionKind("python", "function", activity=Activity.USEFUL),
    Subject.OVERHEAD: _RegionKind("measurement_system", "artificial"),
    Subject.LOOP: _RegionKind("openmp", "loop", "for"),
    Subject.SECTIONS: _RegionKind("openmp", "sections", "sections"),
    Subject.SINGLE: _RegionKind("openmp", "single_sblock", "single"),
    Subject.MASTER: _RegionKind("openmp", "master", "master"),
    Subject.ORDERED: _RegionKind("openmp", "ordered", "ordered"),
    Subject.ORDERED_BODY: _RegionKind("openmp", "ordered_sblock", "ordered sblock"),
}
_C_LIBRARY = re.compile(r"/lib(c|pthread)(-[\d.]+)?\.so[\d.]*$")
_FORTRAN_BINDING = re.compile(r"[op]?mpi_[a-z0-9_]+")


class ProcessRegions:
    def __init__(self, scan: ProcessScan, definitions: Definitions, symbols: Symbols, imports: ImportNames) -> None:
        self._scan = scan
        self._definitions = definitions
        self._imports = imports
        addresses = scan.code_addresses()
        self.places = symbols.places(scan.memory_map, addresses) | python_places(scan, addresses)
        self.throttled_names: set[str] = set()
        self.nameless: set[int] = set()  # The regions that stand for any function of a stripped library.
        # With exact calls, a function keeps the time that it sleeps, as in other tools' traces. It is blocked then.
        self.blocked_states: set[int] = set()
        # For each thread, an array that gives an id's region. For the id of a file, it gives the label of its name.
        self.of_thread = [self._define_all(thread) for thread in scan.threads]

    def implied_frames(self, first_lines: Mapping[tuple[str, str], int], spinning: Iterable[int]) -> ImpliedFrames:
        """`first_lines` is from `first_inlined_lines`, and `spinning` has the addresses that are in spin loops."""
        chain_at = {}
        for address in sorted(set().union(*(thread.frame_addresses for thread in self._scan.threads))):
            chain_at[address] = tuple(
                self._definitions.region(
                    frame.function,
                    file=frame.file,
                    lines=(first_lines[frame.function, frame.file], 0),
                    paradigm=_FUNCTION.paradigm,
                    role=_FUNCTION.role,
                    inlined=True,
                )
                for frame in self.places[address].inlined
            )
        for address in spinning:
            chain_at[address] = (*chain_at.get(address, ()), self._definitions.spinning_region())
        return ImpliedFrames(chain_at)

    def _define_all(self, thread: ThreadScan) -> Array:
        # The last element is always undefined, and stands for all larger ids.
        meaning = np.full(max(thread.definitions, default=OVERFLOW_ID) + 2, BuiltIn.UNDEFINED, np.int64)
        meaning[FLUSH_ID] = BuiltIn.FLUSH
        for number, definition in thread.definitions.items():
            place = self.places.get(definition.address, Place(definition.text))
            is_function = definition.subject in (Subject.FUNCTION, Subject.SAMPLED_FUNCTION)
            # With the C library's debug file, strlen is called __strlen_evex or the like.
            is_version = place.function.startswith("__") and is_runtime_library(Path(place.module))
            if is_function and (place.is_nameless or is_version) and number in thread.callers:
                imported = self._imports.name_of(place.module, thread.callers[number], self._scan.memory_map)
                place = replace(place, function=imported or place.function)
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

        if kind is _FUNCTION and place.is_nameless and self._scan.process.version > 1:
            place = replace(place, file="", line=0)  # One region stands for them all.
        if kind.construct:
            place = place.before_inlining()
            name = f"!$omp {kind.construct} @{place.short}"
        elif definition.subject == Subject.FUNCTION and self._scan.process.version > 2:
            name = place.function + place.part  # The function calls its part, which must not count as a second call.
        elif definition.subject == Subject.PYTHON_FUNCTION:
            name = place.function
        else:
            name = definition.text or place.function
        if kind is _FUNCTION:
            activity = self._activity_of_function(place)
        elif kind.activity is not None:
            activity = kind.activity
        else:
            activity = activity_of(name, kind.paradigm, kind.role)
        region = self._definitions.region(
            name, activity, file=place.file, lines=(place.line, 0), paradigm=kind.paradigm, role=kind.role
        )
        if kind is _FUNCTION and name.startswith("["):
            self.nameless.add(region)
        is_pause = definition.subject == Subject.BLOCKING_CALL and ("sleep" in name or name == BLOCKED_REGION)
        if is_pause and not self._scan.process.sampling_hz:
            self.blocked_states.add(region)
        return region

    def _activity_of_function(self, place: Place) -> Activity:
        """Version 1 counted all waiting outside libraries as useful, and its recordings keep their numbers."""
        waiting = waiting_activity(place.function)
        if waiting is None or self._scan.process.version == 1 or not _C_LIBRARY.search(place.module):
            return Activity.USEFUL
        return waiting


def first_inlined_lines(regions: Iterable[ProcessRegions]) -> dict[tuple[str, str], int]:
    """Returns, by function and file, the first line at which any process was seen. It stands in for the heading's."""
    first_lines: dict[tuple[str, str], int] = {}
    for of_process in regions:
        for place in of_process.places.values():
            for function, file, line in place.inlined:
                first_lines[function, file] = min(line, first_lines.get((function, file), line))
    return first_lines


def _is_glue(place: Place) -> bool:
    """Says whether a function would only repeat a region that is recorded anyway.

    That is so for the outlined body of an OpenMP construct, and for MPI's Fortran bindings, which call the C functions.
    """
    is_binding = not place.file and _FORTRAN_BINDING.fullmatch(place.function) is not None
    return place.is_outlined or is_binding
