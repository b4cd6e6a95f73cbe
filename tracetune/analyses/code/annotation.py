"""The source file and the compiled function that a selection leads to, with the time of each line and instruction."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.choice import chosen_instruction, chosen_instructions, chosen_loops, chosen_samples
from tracetune.analyses.code.loops import HotLoop, hot_loops
from tracetune.analyses.code.machine_code import (
    CompiledFunction,
    Frame,
    Instruction,
    compiled_function,
    frames_of,
    instructions_at,
    own_frame,
)
from tracetune.analyses.code.samples import SampledTime, sampled_places, sampled_time
from tracetune.analyses.code.source_loops import enclosing_loops
from tracetune.analyses.selection.rows import path_mask, with_callees
from tracetune.analyses.selection.selection import Calls, Code, Selection
from tracetune.basics.arrays import Array, pick
from tracetune.traces.trace import Trace

_Frames = tuple[Frame, ...]


class LineTime(NamedTuple):
    own: float
    with_inlined: float  # adds the code of the functions that were inlined at the line


class Destination(NamedTuple):
    """A function or a file that the user can go to."""

    name: str
    seconds: float
    code: Code  # its hottest line


@dataclass(frozen=True)
class Annotation:
    total: float  # the seconds on the processor
    samples: int  # of the selected calls
    functions: list[Destination]  # hottest first, as are the files and the loops
    files: list[Destination]  # that the function's code comes from
    loops: list[HotLoop]

    file: str  # empty without debug information
    line_times: dict[int, LineTime]
    function: CompiledFunction | None  # None if the machine code was not kept
    instructions: tuple[Instruction, ...]
    nesting: list[tuple[int, ...]]  # for each instruction, the machine loops around it, outermost first

    loop: HotLoop | None  # the chosen one, or else the hottest in the selected code
    line: int  # the chosen one, or else the hottest; 0 without debug information
    hottest_instruction: int  # of the selected code, as an index into `instructions`
    chosen_seconds: float
    chosen_instructions: frozenset[int]  # by id


def annotation(trace: Trace, selection: Selection) -> Annotation:
    """The times are of the whole scope. The selected calls and code only decide which function and file are shown."""
    time = sampled_time(Profile(trace, selection.focused_scope))
    code = selection.code
    if code:
        selected = time.take(chosen_samples(trace, time.samples, code))
    elif selection.calls:
        selected = _in_calls(time, selection.calls)
    else:
        selected = time
    function = _function_to_show(time, selected, selection)
    in_function = selected.take(_function_of_samples(selected) == function)
    if code is None:
        in_function = _in_hottest_loop(in_function)
    loops = hot_loops(time)
    loop = _loop_to_describe(loops, in_function, code)
    shown = code or _place_to_show(in_function, function, loop, selection.calls)

    ids = np.flatnonzero(trace.instructions.function == function)
    is_chosen = chosen_instructions(trace, code) if code else np.zeros(len(trace.instructions), bool)
    return Annotation(
        total=time.total,
        samples=len(selected.samples),
        functions=_functions(time),
        files=_files(time.take(_function_of_samples(time) == function), function),
        loops=loops,
        file=shown.file,
        line_times=_line_times(time, shown.file),
        function=compiled_function(trace, function) if function >= 0 else None,
        instructions=instructions_at(trace, ids, time.by_instruction()),
        nesting=_nesting(trace, ids),
        loop=loop,
        line=shown.line,
        hottest_instruction=int(in_function.by_instruction()[ids].argmax()) if len(ids) else 0,
        chosen_seconds=float(selected.seconds.sum()) if code else 0.0,
        chosen_instructions=frozenset(ids[is_chosen[ids]].tolist()),
    )


def _in_calls(time: SampledTime, calls: Calls) -> SampledTime:
    """The samples in the calls and in what was inlined into them. If they have none, those of their callees."""
    trace = time.trace
    paths = calls.paths(trace)
    is_own = path_mask(trace, paths)
    for path in np.flatnonzero(trace.regions.inlined[trace.paths.region]).tolist():
        is_own[path] |= is_own[trace.paths.parent[path]]
    own = time.take(is_own[time.samples.path])
    return own if len(own.samples) else time.take(with_callees(trace, paths)[time.samples.path])


def _in_hottest_loop(time: SampledTime) -> SampledTime:
    """The samples of the hottest machine loop, or those outside all loops if they have more time."""
    loop_or_none = time.samples.loop + 1
    seconds = time.summed(loop_or_none, len(time.trace.loops) + 1)
    return time.take(loop_or_none == seconds.argmax())


def _place_to_show(selected: SampledTime, function: int, loop: HotLoop | None, calls: Calls | None) -> Code:
    """The hottest line of the loop, even if its time is in code from other files, unless that code is selected."""
    trace = selected.trace
    is_inlined_selected = calls is not None and trace.regions.inlined[trace.paths.region[calls.paths(trace)]].any()
    frame = loop.own_frame if loop else None
    if loop is None or frame is None or is_inlined_selected:
        return _hottest_code(selected, function)
    times = _line_times(selected, frame.file)
    inside = [line for line in times if frame.file == loop.file and loop.first_line <= line <= loop.last_line]
    return Code(frame.file, max(inside, key=lambda line: times[line].with_inlined, default=frame.line))


def _function_of_samples(time: SampledTime) -> Array:
    return pick(time.trace.instructions.function, time.samples.instruction)


def _function_to_show(time: SampledTime, selected: SampledTime, selection: Selection) -> int:
    """Returns -1 for code whose instructions were not kept."""
    trace = time.trace
    functions = trace.functions
    seconds = selected.summed(_function_of_samples(selected), len(functions))
    code = selection.code
    if code is None:
        candidates = np.flatnonzero(seconds)
        # Unless asked for a library, begin with what the user can change.
        own = candidates[~functions.is_system[candidates]]
        if selection.calls is None and len(own):
            candidates = own
        return int(candidates[seconds[candidates].argmax()]) if len(candidates) else -1

    instruction = chosen_instruction(trace, code)
    if instruction >= 0:
        return int(trace.instructions.function[instruction])
    candidates = np.unique(trace.instructions.function[chosen_instructions(trace, code)])
    named = [function for function, name in enumerate(functions.name) if name == code.function]
    # Stay in the function that the line was chosen in, if it has the line or no other has.
    staying = np.intersect1d(candidates, named).astype(np.int64)
    if len(staying):
        candidates = staying
    elif len(candidates) == 0 and len(selected.samples) == 0:
        candidates = np.array(named, np.int64)
    return int(candidates[seconds[candidates].argmax()]) if len(candidates) else -1


def _seconds_by_frames(time: SampledTime) -> dict[_Frames, float]:
    """Samples without a line are left out."""
    trace = time.trace
    if len(trace.samples):
        by_line = time.summed(time.samples.line, len(trace.lines))
        return {frames_of(trace, line): float(by_line[line]) for line in np.flatnonzero(by_line).tolist()}
    places = sampled_places(trace)
    by_place = time.by_place()
    return {(Frame("", *places[place]),): float(by_place[place]) for place in np.flatnonzero(by_place).tolist()}


def _hottest_code(time: SampledTime, function: int) -> Code:
    """The hottest line of the hottest file, or without lines the hottest instruction."""
    trace = time.trace
    name = trace.functions.name[function] if function >= 0 else ""
    own = [(own_frame(frames), seconds) for frames, seconds in _seconds_by_frames(time).items()]
    files = _destinations([(frame, seconds) for frame, seconds in own if frame], name)
    if files:
        return files[0].code
    if function < 0:
        return Code()
    return Code(function=name, address=int(trace.instructions.address[time.by_instruction().argmax()]))


def _destinations(frames: Iterable[tuple[Frame, float]], function: str) -> list[Destination]:
    """One for each file."""
    by_file: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for frame, seconds in frames:
        by_file[frame.file][frame.line] += seconds
    files = [
        Destination(file, sum(lines.values()), Code(file, max(lines, key=lines.__getitem__), function=function))
        for file, lines in by_file.items()
    ]
    return sorted(files, key=lambda file: -file.seconds)


def _files(time: SampledTime, function: int) -> list[Destination]:
    innermost_in_each_file = [
        (frame, seconds)
        for frames, seconds in _seconds_by_frames(time).items()
        for frame in {frame.file: frame for frame in frames}.values()
    ]
    return _destinations(innermost_in_each_file, time.trace.functions.name[function] if function >= 0 else "")


def _functions(time: SampledTime) -> list[Destination]:
    function_of_sample = _function_of_samples(time)
    names = time.trace.functions.name
    seconds = time.summed(function_of_sample, len(names))
    functions = [
        Destination(names[index], float(seconds[index]), _hottest_code(time.take(function_of_sample == index), index))
        for index in np.flatnonzero(seconds).tolist()
    ]
    return sorted(functions, key=lambda function: -function.seconds)


def _line_times(time: SampledTime, file: str) -> dict[int, LineTime]:
    own: dict[int, float] = defaultdict(float)
    with_inlined: dict[int, float] = defaultdict(float)
    for frames, seconds in _seconds_by_frames(time).items():
        if frames[-1].file == file:
            own[frames[-1].line] += seconds
        for line in {frame.line for frame in frames if frame.file == file}:
            with_inlined[line] += seconds
    return {line: LineTime(own[line], with_inlined[line]) for line in sorted(with_inlined)}


def _nesting(trace: Trace, instructions: Array) -> list[tuple[int, ...]]:
    loops = trace.instructions.loop[instructions].tolist()
    around = {loop: (loop, *enclosing_loops(trace, loop))[::-1] for loop in set(loops) - {-1}}
    return [around.get(loop, ()) for loop in loops]


def _loop_to_describe(loops: list[HotLoop], selected: SampledTime, code: Code | None) -> HotLoop | None:
    if code and code.is_loop:
        copies = chosen_loops(selected.trace, code)
        return next((loop for loop in loops if loop.id in copies), None)
    seconds = selected.by_machine_loop()
    if not seconds.any():
        return None
    hottest = seconds.argmax()
    return next((loop for loop in loops if hottest in loop.copies), None)
