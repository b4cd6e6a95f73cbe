"""Lays an annotation out as rows of source and of machine code. This runs off the GUI thread, so it has no Qt."""

import re
from bisect import bisect, bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from pygments.token import Comment, Keyword, Name, Number, Text

from tracetune.analyses.code import describing
from tracetune.analyses.code.annotation import Annotation, LineTime
from tracetune.analyses.code.choice import code_of_loop
from tracetune.analyses.code.loops import HotLoop
from tracetune.analyses.code.machine_code import Frame, Instruction, Remark, own_frame
from tracetune.analyses.selection.selection import Code
from tracetune.basics.names import shortened
from tracetune.basics.units import Unit, show
from tracetune.traces.codes import InstructionKind
from tracetune.views.charts.listing import Token, Tokens

_BADGE_FROM = 0.005  # of the time
_MNEMONIC_WIDTH = 9
_OPERAND_PARTS = re.compile(r"(?P<size>\w+ ptr )|(?P<number>#?-?\b(?:0x[0-9a-f]+|[0-9]+)\b)|\w+|.")
_NO_TIME = LineTime(0.0, 0.0)


class Bracket(NamedTuple):
    """The piece of a loop's bracket that lies in one row."""

    code: Code
    about: str
    is_hot: bool
    is_chosen: bool
    begins: bool = False
    ends: bool = False


@dataclass(frozen=True)
class Row:
    code: Code  # what a click chooses
    label: str = ""  # a line number or an address
    tokens: tuple[Token, ...] = ()
    time: LineTime = _NO_TIME
    brackets: tuple[Bracket | None, ...] = ()  # by column
    is_marked: bool = False
    is_faint: bool = False
    badge: str = ""  # after the text
    badge_code: Code | None = None
    aside: str = ""  # at the right edge
    remark: Remark | None = None  # makes it a row of its own, under the line
    about: str = ""

    @property
    def text(self) -> str:
        return "".join(part for _, part in self.tokens)


class _Extent(NamedTuple):
    loop: HotLoop
    first_line: int
    last_line: int


def source_rows(annotation: Annotation, text: Tokens | None, code: Code | None) -> list[Row]:
    """Without the file's text, there is a row for each line that has code."""
    extents = _extents(annotation)
    remarks = _remarks_by_line(annotation)
    if text is None:
        lines = _lines_without_text(annotation, extents)
    else:
        lines = dict(enumerate(text, 1))
    function = annotation.function.name if annotation.function else ""
    marked = _marked_lines(annotation, extents, code)
    # Of several loops that begin on one line, the hottest gets the badge.
    badges = {extent.first_line: extent.loop for extent in sorted(extents, key=lambda extent: extent.loop.time)}

    rows = []
    line_of_row: list[int] = []
    for line, tokens in lines.items():
        choice = Code(annotation.file, line, function=function)
        time = annotation.line_times.get(line, _NO_TIME)
        row = Row(choice, str(line), tokens, time, is_marked=line in marked, about=_about_line(time, annotation.total))
        if line in badges and badges[line].share >= _BADGE_FROM:
            row = replace(row, badge=_badge(badges[line]), badge_code=code_of_loop(badges[line]))
        rows.append(row)
        for remark in remarks.get(line, ()):
            indent = " " * (len(row.text) - len(row.text.lstrip()))
            verdict = describing.verdict_text(remark)
            rows.append(Row(choice, tokens=((Text, indent + verdict),), remark=remark, about=verdict))
        line_of_row += [line] * (len(rows) - len(line_of_row))
    return _with_brackets(rows, _source_brackets(annotation, extents, line_of_row, code))


def _extents(annotation: Annotation) -> list[_Extent]:
    """The loops in the file, outer ones first. One from a header of the system stands at the line that calls it."""
    extents = []
    for loop in annotation.loops:
        frame = loop.own_frame
        if loop.file == annotation.file:
            extents.append(_Extent(loop, loop.first_line, loop.last_line))
        elif frame and frame.file == annotation.file:
            extents.append(_Extent(loop, frame.line, frame.line))
    return sorted(extents, key=lambda extent: (extent.first_line, -extent.last_line, extent.loop.depth))


def _remarks_by_line(annotation: Annotation) -> dict[int, list[Remark]]:
    by_line = defaultdict(list)
    for remark in dict.fromkeys(remark for loop in annotation.loops for remark in loop.remarks):
        if remark.file == annotation.file:
            by_line[remark.line].append(remark)
    return by_line


def _lines_without_text(annotation: Annotation, extents: Sequence[_Extent]) -> dict[int, tuple[Token, ...]]:
    functions = dict.fromkeys((annotation.line, *annotation.line_times), "")
    functions |= {extent.first_line: "" for extent in extents}
    for instruction in annotation.instructions:
        functions |= {frame.line: frame.function for frame in instruction.frames if frame.file == annotation.file}
    return {
        line: ((Comment, f"in {shortened(function)}"),) if function else ()
        for line, function in sorted(functions.items())
    }


def _marked_lines(annotation: Annotation, extents: Sequence[_Extent], code: Code | None) -> range:
    if code is None:
        return range(0)
    for extent in extents:
        if code.is_loop and extent.loop is annotation.loop:
            return range(extent.first_line, extent.last_line + 1)
    return range(code.line, code.line + 1)


def _about_line(time: LineTime, total: float) -> str:
    if not time.with_inlined:
        return ""
    about = f"{show(time.with_inlined, Unit.SECONDS)}, {show(time.with_inlined / total, Unit.FRACTION)} of the time"
    if time.own < time.with_inlined:
        about += f"\n{show(time.with_inlined - time.own, Unit.SECONDS)} of that in the functions inlined here"
    return about


def _badge(loop: HotLoop) -> str:
    return f"loop {show(loop.share, Unit.FRACTION)} · {describing.vectors_text(loop.vector_bits)}"


def _bracket(annotation: Annotation, loop: HotLoop, code: Code | None) -> Bracket:
    is_chosen = code is not None and code.is_loop and loop is annotation.loop
    about = f"Loop at {describing.where(loop)}\n{describing.summary(loop)}"
    return Bracket(code_of_loop(loop), about, loop.share >= _BADGE_FROM, is_chosen)


def _source_brackets(
    annotation: Annotation, extents: Sequence[_Extent], line_of_row: Sequence[int], code: Code | None
) -> list[list[Bracket | None]]:
    """Each loop takes the first column after those of the loops that are still open."""
    columns_of_row: list[list[Bracket | None]] = [[] for _ in line_of_row]
    for extent in extents:
        covered = columns_of_row[bisect_left(line_of_row, extent.first_line) : bisect(line_of_row, extent.last_line)]
        column = max(map(len, covered), default=0)
        bracket = _bracket(annotation, extent.loop, code)
        for columns in covered:
            columns += [None] * (column - len(columns))
            columns.append(bracket)
    return columns_of_row


def _with_brackets(rows: Sequence[Row], columns_of_row: Sequence[Sequence[Bracket | None]]) -> list[Row]:
    """A bracket begins and ends where the row before or after has another in its column."""

    def has(row: int, column: int, bracket: Bracket) -> bool:
        return 0 <= row < len(rows) and column < len(columns_of_row[row]) and columns_of_row[row][column] is bracket

    def piece(row: int, column: int, bracket: Bracket | None) -> Bracket | None:
        if bracket is None:
            return None
        return bracket._replace(begins=not has(row - 1, column, bracket), ends=not has(row + 1, column, bracket))

    return [
        replace(row, brackets=tuple(piece(index, *entry) for entry in enumerate(columns))) if columns else row
        for index, (row, columns) in enumerate(zip(rows, columns_of_row, strict=True))
    ]


def instruction_rows(annotation: Annotation, code: Code | None) -> list[Row]:
    if annotation.function is None:
        return []
    name = annotation.function.name
    accesses = {
        access.instruction.id: describing.access_text(access) for loop in annotation.loops for access in loop.accesses
    }
    rows = []
    for instruction in annotation.instructions:
        in_file = [frame for frame in instruction.frames if frame.file == annotation.file]
        frame = in_file[-1] if in_file else own_frame(instruction.frames)
        row = Row(
            code=_at(Code(function=name, address=instruction.address), frame),
            label=f"{instruction.address:x}",
            tokens=_instruction_tokens(instruction.text, instruction.callee),
            time=LineTime(instruction.time, instruction.time),
            is_marked=instruction.id in annotation.chosen_instructions,
            is_faint=instruction.is_rare,
            badge=accesses.get(instruction.id, ""),
            aside=_place_text(instruction, annotation.file),
            about=_about_instruction(instruction),
        )
        rows.append(row)
    brackets = _machine_brackets(annotation, code)
    return _with_brackets(rows, [[brackets.get(loop) for loop in loops] for loops in _bridged(annotation)])


def _at(code: Code, frame: Frame | None) -> Code:
    return replace(code, file=frame.file, line=frame.line) if frame else code


def _bridged(annotation: Annotation) -> list[tuple[int, ...]]:
    """The nesting, in which padding that is never run does not interrupt the loops around it."""
    nesting = list(annotation.nesting)
    after: tuple[int, ...] = ()
    is_padding = [instruction.kind == InstructionKind.OTHER for instruction in annotation.instructions]
    for index in reversed(range(len(nesting))):
        if nesting[index] or not is_padding[index]:
            after = nesting[index]
            continue
        earlier = (nesting[row] for row in reversed(range(index)) if nesting[row] or not is_padding[row])
        before = next(earlier, ())
        nesting[index] = tuple(loop for loop in before if loop in after)
    return nesting


def _machine_brackets(annotation: Annotation, code: Code | None) -> dict[int, Bracket]:
    """By machine loop. One without samples has a bracket too, so that the nesting shows."""
    assert annotation.function
    brackets = {}
    hot_loops = {copy: loop for loop in annotation.loops for copy in loop.copies}
    for instruction, loops in zip(annotation.instructions, annotation.nesting, strict=True):
        if not loops or loops[-1] in brackets:
            continue
        # This is the copy's first instruction, so a click on the bracket stays in the function that is shown.
        here = Code(is_loop=True, function=annotation.function.name, address=instruction.address)
        if loop := hot_loops.get(loops[-1]):
            brackets[loops[-1]] = _bracket(annotation, loop, code)._replace(code=_at(here, loop.own_frame))
        else:
            choice = _at(here, own_frame(instruction.frames))
            brackets[loops[-1]] = Bracket(choice, "A loop without samples", is_hot=False, is_chosen=choice == code)
    return brackets


@lru_cache(1 << 14)
def _instruction_tokens(text: str, callee: str) -> tuple[Token, ...]:
    mnemonic, _, operands = text.partition(" ")
    tokens: list[Token] = [(Keyword, f"{mnemonic} ".ljust(_MNEMONIC_WIDTH))]
    if callee:
        return (*tokens, (Name.Function, shortened(callee)))
    for part in _OPERAND_PARTS.finditer(operands):
        if part["size"]:
            tokens.append((Comment, part[0].removesuffix("ptr ")))
        else:
            tokens.append((Number if part["number"] else Text, part[0]))
    return tuple(tokens)


def _place_text(instruction: Instruction, file: str) -> str:
    if not instruction.frames:
        return ""
    frame = instruction.frames[-1]
    return str(frame.line) if frame.file == file else f"{PurePosixPath(frame.file).name}:{frame.line}"


def _about_instruction(instruction: Instruction) -> str:
    lines = [instruction.text, *(describing.frame_text(frame) for frame in reversed(instruction.frames))]
    lines[2:] = [f"inlined at {line}" for line in lines[2:]]
    if instruction.is_rare:
        lines.append("On a path through its loop that is seldom taken")
    return "\n".join(lines)
