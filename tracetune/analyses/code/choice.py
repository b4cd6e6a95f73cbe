"""Finds the line or loop that the user has chosen: its machine code and its samples."""

import re
from dataclasses import replace
from pathlib import PurePosixPath

import numpy as np

from tracetune.analyses.code.loops import HotLoop
from tracetune.analyses.code.machine_code import frames_of, own_frame
from tracetune.analyses.code.samples import Place, Samples, place_of_lines, sampled_places
from tracetune.analyses.code.source_loops import first_line_of, source_loops, with_descendants
from tracetune.analyses.selection.selection import Code
from tracetune.basics.arrays import Array, pick
from tracetune.traces.trace import Trace

_LINE = re.compile(r"(.+):([0-9]{1,9})")
_ADDRESS = re.compile(r"(.+)@(0x[0-9a-f]{1,15})")


def code_of_loop(loop: HotLoop) -> Code:
    frame = loop.own_frame
    chosen = Code(is_loop=True, function=loop.compiled_in.name, address=loop.address)
    return replace(chosen, file=frame.file, line=frame.line) if frame else chosen


def code_at(trace: Trace, file: str, line: int) -> Code:
    """The loop that begins at a line, or else the line."""
    loop = Code(file, line, is_loop=True)
    return loop if len(chosen_loops(trace, loop)) else Code(file, line)


def code_label(code: Code) -> str:
    place = f"{PurePosixPath(code.file).name}:{code.line}" if code.file else f"{code.address:#x}"
    return f"Loop at {place}" if code.is_loop else place


def code_text(code: Code) -> str:
    """As a view file has it: `FILE:LINE`, or for code without lines `FUNCTION@0xADDRESS`."""
    return f"{code.file}:{code.line}" if code.file else f"{code.function}@{code.address:#x}"


def parse_code(trace: Trace, text: str, is_loop: bool) -> Code | None:
    """The reverse of `code_text`; the end of a file's path will do. None if the trace has no such code."""
    code = None
    if match := _ADDRESS.fullmatch(text):
        code = Code(is_loop=is_loop, function=match[1], address=int(match[2], 16))
        if chosen_instruction(trace, code) < 0:
            return None
    elif match := _LINE.fullmatch(text):
        files = sorted({place.file for place in sampled_places(trace)}, key=len)
        file = next((file for file in files if f"/{file}".endswith(f"/{match[1]}")), None)
        code = Code(file, int(match[2]), is_loop) if file else None
    if code and is_loop and len(chosen_loops(trace, code)) == 0:
        return None
    return code


def chosen_instruction(trace: Trace, code: Code) -> int:
    """Its index in `trace.instructions`, or -1."""
    instructions = trace.instructions
    for index in np.flatnonzero(instructions.address == code.address).tolist():
        if trace.functions.name[instructions.function[index]] == code.function:
            return int(index)
    return -1


def chosen_loops(trace: Trace, code: Code) -> Array:
    """All machine loops that are copies of the chosen one."""
    if not code.is_loop:
        return np.zeros(0, np.int64)
    instruction = chosen_instruction(trace, code)
    if instruction >= 0 and trace.instructions.loop[instruction] >= 0:
        everything = source_loops(trace)
        return np.array(everything.loops[everything.of_machine_loop[trace.instructions.loop[instruction]]].copies)
    loops = []
    for loop, line in enumerate(trace.loops.line.tolist()):
        frames = frames_of(trace, line)
        begins = (*frames[-1:], own_frame(frames))
        if any(frame and (frame.file, frame.line) == (code.file, code.line) for frame in begins):
            loops.append(loop)
    if not loops:
        for source in source_loops(trace).loops:
            may_begin_above = source.statement and source.statement.file == code.file
            if may_begin_above and source.last_line > code.line and first_line_of(trace, source) == code.line:
                loops += source.copies
    return np.array(loops, np.int64)


def chosen_instructions(trace: Trace, code: Code) -> Array:
    """A mask of `trace.instructions`. A loop has those of nested loops too, and a line those inlined at it."""
    instructions = trace.instructions
    if code.is_loop:
        return pick(with_descendants(chosen_loops(trace, code), trace.loops.parent), instructions.loop, False)
    if code.file:
        return pick(_chosen_lines(trace, code), instructions.line, False)
    is_chosen: Array = np.arange(len(instructions)) == chosen_instruction(trace, code)
    return is_chosen


def chosen_samples(trace: Trace, samples: Samples, code: Code) -> Array:
    """A mask of these samples."""
    if code.is_loop or not code.file:
        return pick(chosen_instructions(trace, code), samples.instruction, False)
    is_chosen: Array = pick(_chosen_places(trace, code), samples.place, False)
    is_chosen |= pick(_chosen_lines(trace, code), samples.line, False)
    return is_chosen


def _chosen_places(trace: Trace, code: Code) -> Array:
    wanted = Place(code.file, code.line)
    return np.array([place == wanted for place in sampled_places(trace)], bool)


def _chosen_lines(trace: Trace, code: Code) -> Array:
    """A mask of `trace.lines`."""
    if len(trace.samples) == 0:
        return np.zeros(len(trace.lines), bool)
    at_line = np.flatnonzero(_chosen_places(trace, code)[place_of_lines(trace)])
    return with_descendants(at_line, trace.lines.inlined_at)
