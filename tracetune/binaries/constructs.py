"""The source lines of OpenMP constructs that GCC has compiled.

GCC gives most of its calls of the run-time no line, so they have that of whatever code lies before them. The first line
of the construct's body is the next best thing.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from tracetune.binaries.elf import Binary
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.binaries.source_lines import Frame, Position, positions_of
from tracetune.traces.codes import InstructionKind

_ENDS_BODY = re.compile(r"GOMP_(barrier.*|.*_(start|end)(_.*)?)")
_FARTHEST = 200  # instructions


def construct_lines(path: Path, calls: Iterable[int]) -> dict[int, Frame]:
    """`calls` has the last byte of each call that begins a construct. Returns lines for those without their own."""
    lines = {}
    with path.open("rb") as stream:
        binary = Binary(path, stream)
        for call in calls:
            function = binary.function_at(call)
            if not function or not binary.debug_file:
                continue
            code = binary.instructions(function.start, function.stop)
            index = next((index for index, after in enumerate(code[1:]) if after.address == call + 1), None)
            if index is None or not _callee(binary, code[index]).startswith("GOMP_"):
                continue
            positions = positions_of(binary.debug_file, [instruction.address for instruction in code])
            new_lines = _new_lines(code, positions)
            if not _has_own_line(code, index, new_lines) and (
                line := _first_line_after(binary, code, index, new_lines)
            ):
                lines[call] = line
    return lines


def _callee(binary: Binary, instruction: Instruction) -> str:
    is_call = instruction.kind == InstructionKind.CALL
    return binary.callee_at(instruction.target) if is_call and instruction.target else ""


def _new_lines(code: Sequence[Instruction], positions: Mapping[int, Position]) -> dict[int, Frame]:
    """By the index of each instruction whose line is not that of the one before. The function's own does not count."""
    frames = [next(iter(positions.get(instruction.address, ())), None) for instruction in code]
    return {
        index: frame
        for index, frame in enumerate(frames)
        if frame and index > 0 and frame not in (frames[index - 1], frames[0])
    }


def _has_own_line(code: Sequence[Instruction], call: int, new_lines: Mapping[int, Frame]) -> bool:
    """Whether a line begins where the call's arguments are prepared."""
    for index in range(call, 0, -1):
        if index in new_lines:
            return index < call
        if code[index - 1].flow != Flow.NEXT or code[index - 1].kind == InstructionKind.CALL:
            break
    return False


def _first_line_after(
    binary: Binary, code: Sequence[Instruction], call: int, new_lines: Mapping[int, Frame]
) -> Frame | None:
    """The threads that have no part in the body go on to a barrier, or to later lines."""
    index_at = {instruction.address: index for index, instruction in enumerate(code)}
    found = []
    seen: set[int] = set()
    pending = [call + 1]
    while pending and len(seen) < _FARTHEST:
        index = pending.pop(0)
        if index in seen or index >= len(code):
            continue
        seen.add(index)
        instruction = code[index]
        if index in new_lines:
            found.append(new_lines[index])
        elif not _ENDS_BODY.fullmatch(_callee(binary, instruction)):
            if instruction.flow in (Flow.NEXT, Flow.CONDITIONAL):
                pending.append(index + 1)
            if instruction.flow in (Flow.JUMP, Flow.CONDITIONAL) and instruction.target in index_at:
                pending.append(index_at[instruction.target])
    return min(found, key=lambda frame: frame.line, default=None)
