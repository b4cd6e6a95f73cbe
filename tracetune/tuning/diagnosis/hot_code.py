"""Finds the files, functions and loops of a build that hold the time of its trace."""

import os
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.analyses.code.loops import hot_loops
from tracetune.analyses.code.machine_code import frames_of, source_name
from tracetune.analyses.code.samples import SampledTime
from tracetune.binaries.elf import Binary
from tracetune.tuning.build.building import Build

_LEAST_FUNCTION_SHARE = 0.004
_LEAST_LOOP_SHARE = 0.03
_MOST_LOOPS = 6

Line = tuple[str, int]  # a file's name without its folder, and a line in it


@dataclass(frozen=True)
class HotLoopLines:
    """A loop by its source, which is all that two builds have in common."""

    function: str  # that it was compiled into
    lines: frozenset[Line]
    share: float  # of the run


@dataclass(frozen=True)
class HotCode:
    files: dict[str, float]  # the share of each in the time of the code that was built, the hottest first
    functions: frozenset[str]  # of the program's own file: the hot ones, and those whose loops call them
    functions_share: float  # of the time of the code that was built
    loops: list[HotLoopLines]


def hot_code(time: SampledTime, build: Build, folder: Path) -> HotCode:
    """`folder` is the experiment's, to which the names of files are relative."""
    trace = time.trace
    by_file: Counter[str] = Counter()
    by_function: Counter[str] = Counter()
    own_s = 0.0
    for module, path in enumerate(map(Path, trace.modules.path)):
        if not path.is_relative_to(build.folder) or not path.is_file():
            continue
        with path.open("rb") as stream:
            binary = Binary(path, stream)
            in_module = np.flatnonzero((trace.samples.module == module) & ~trace.samples.in_kernel)
            own_s += float(time.seconds[in_module].sum())
            for sample in in_module.tolist():
                function = binary.function_at(int(trace.samples.address[sample]))
                if function is None:
                    continue
                if path == build.program:
                    by_function[source_name(function.name)] += time.seconds[sample]
                if file := _file_of(binary, function.start, time, sample, build, folder):
                    by_file[file] += time.seconds[sample]
    if not own_s:
        return HotCode({}, frozenset(), 0.0, [])

    functions = {name for name, seconds in by_function.items() if name and seconds >= _LEAST_FUNCTION_SHARE * own_s}
    for name, module in zip(trace.functions.name, trace.functions.module, strict=True):
        if Path(trace.modules.path[module]) == build.program:
            functions.add(source_name(name))
    return HotCode(
        files={file: float(seconds) / own_s for file, seconds in by_file.most_common()},
        functions=frozenset(functions),
        functions_share=float(sum(by_function[name] for name in functions)) / own_s,
        loops=_loops(time, build),
    )


def _file_of(binary: Binary, function: int, time: SampledTime, sample: int, build: Build, folder: Path) -> str:
    """Returns the source that was compiled into this code, and not a header that it was written in.

    After link-time optimisation no unit names a source, and the lines must do.
    """
    unit = binary.unit_at(function)
    candidates = [unit.folder / unit.source] if unit else []
    candidates += [Path(frame.file) for frame in reversed(frames_of(time.trace, int(time.samples.line[sample])))]
    names = [os.path.relpath(candidate, folder) for candidate in candidates]
    return next((name for name in names if name in build.effort.by_file), "")


def _loops(time: SampledTime, build: Build) -> list[HotLoopLines]:
    loops = []
    for loop in hot_loops(time, _LEAST_LOOP_SHARE):
        if loop.is_innermost and loop.share >= _LEAST_LOOP_SHARE and loop.file:
            lines = frozenset((Path(loop.file).name, line) for line in range(loop.first_line, loop.last_line + 1))
            if Path(loop.compiled_in.module).name == build.program.name:
                loops.append(HotLoopLines(source_name(loop.compiled_in.name), lines, loop.share))
    return loops[:_MOST_LOOPS]
