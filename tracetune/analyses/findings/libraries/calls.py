"""Finds, on a call path that ends in a runtime library, the function that the program called.

A stripped library has no names for its inner functions, so the innermost frame says little. The outermost does.
"""

import re
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePath

import numpy as np

from tracetune.analyses.code.machine_code import Frame
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.families import family_of
from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import ROOT, Activity
from tracetune.traces.trace import Trace

_KNOWN = (names.ALLOCATES, names.RELEASES, names.MAPS_MEMORY, names.READS_OR_WRITES, names.USES_STREAM)


@dataclass(frozen=True)
class LibraryCall:
    functions: tuple[str, ...]  # the plain names of the library's frames, outermost first
    entry: int  # the call path of the outermost
    caller: int  # the nearest call path above it that is in no header of the system
    library: str  # the file in which the path's samples fell; empty if it has none

    @property
    def function(self) -> str:
        return self.functions[0]

    def reaches(self, *patterns: re.Pattern[str]) -> bool:
        """Whether any of its frames has such a name."""
        return any(pattern.fullmatch(name) for pattern in patterns for name in self.functions)


class _Owner(Enum):
    """Whose code a region is."""

    PROGRAM = auto()
    HEADER = auto()  # a template or an inline function of the system
    KNOWN_FUNCTION = auto()  # of a runtime library
    LIBRARY = auto()  # any other code of a runtime library
    UNKNOWN = auto()  # it has neither a source file nor samples


@per_trace
def library_calls(trace: Trace) -> dict[int, LibraryCall]:
    """By call path, for those that are file I/O or have samples in a runtime library."""
    stacks = _Stacks(trace)
    sampled_paths = np.unique(trace.rows.path[trace.samples.row])
    io_paths = np.flatnonzero(trace.regions.activity[trace.paths.region] == Activity.IO)
    calls = {path: stacks.call_at(path) for path in np.union1d(sampled_paths, io_paths).tolist()}
    return {path: call for path, call in calls.items() if call}


class _Stacks:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._owners: dict[int, _Owner] = {}
        self._sampled_regions: set[int] = set()
        self._library_of_region: dict[int, str] = {}
        files = [PurePath(path).name for path in trace.modules.path]
        region = trace.paths.region[trace.rows.path[trace.samples.row]]
        for sampled_region, module in set(zip(region.tolist(), trace.samples.module.tolist(), strict=True)):
            # A sample in one of the recorder's wrappers is shown in the wrapper's caller, whoever that is.
            if module >= 0 and not files[module].startswith("libtracetune"):
                self._sampled_regions.add(sampled_region)
                if names.RUNTIME_LIBRARY.fullmatch(files[module]):
                    self._library_of_region[sampled_region] = files[module]

    def call_at(self, path: int) -> LibraryCall | None:
        trace = self._trace
        frames = []  # innermost first
        frame = path
        while frame != ROOT and self._owner(frame) is not _Owner.PROGRAM:
            frames.append(frame)
            frame = int(trace.paths.parent[frame])
        owners = [self._owner(frame) for frame in frames]
        if not frames or owners[0] not in (_Owner.KNOWN_FUNCTION, _Owner.LIBRARY):
            return None

        count = _frames_of_call(owners)
        callers = [caller for caller in frames[count:] if self._owner(caller) is not _Owner.HEADER]
        return LibraryCall(
            functions=tuple(names.plain_name(trace.path_name(frame)) for frame in reversed(frames[:count])),
            entry=frames[count - 1],
            caller=callers[0] if callers else frame,
            library=self._library_of_region.get(int(trace.paths.region[path]), ""),
        )

    def _owner(self, path: int) -> _Owner:
        region = int(self._trace.paths.region[path])
        if region not in self._owners:
            self._owners[region] = self._owner_of_region(region)
        return self._owners[region]

    def _owner_of_region(self, region: int) -> _Owner:
        regions = self._trace.regions
        symbol = regions.name[region]
        file = regions.file[region]
        name = names.plain_name(symbol)
        is_known = family_of(name) is not None or any(pattern.fullmatch(name) for pattern in _KNOWN)
        of_library = _Owner.KNOWN_FUNCTION if is_known else _Owner.LIBRARY
        if regions.activity[region] == Activity.IO:
            return _Owner.KNOWN_FUNCTION
        if region in self._library_of_region or names.RUNTIME_LIBRARY.fullmatch(symbol.strip("[]")):
            return of_library
        if Frame(symbol, file, 0).is_in_system_header:
            return _Owner.HEADER
        # The debug files of a distribution's libraries have relative paths, and the compiler's helpers are linked in.
        is_reserved = symbol.startswith("__")
        if file.startswith("/") or regions.paradigm[region] != "compiler" or symbol == "main":
            return _Owner.PROGRAM
        if region in self._sampled_regions and not (is_known and is_reserved):
            return _Owner.PROGRAM
        return of_library if is_known or name.startswith(("_gfortran_", "std::")) else _Owner.UNKNOWN


def _frames_of_call(owners: list[_Owner]) -> int:
    """How many of the frames, innermost first, belong to the call.

    It reaches to the outermost known function. Without one it ends before the first frame that may be the program's,
    since a thread's start routine lies in libc too.
    """
    if _Owner.KNOWN_FUNCTION in owners:
        return len(owners) - owners[::-1].index(_Owner.KNOWN_FUNCTION)
    return next((index for index, owner in enumerate(owners) if owner is not _Owner.LIBRARY), len(owners))
