"""The loops as the user wrote them.

A compiler makes several machine loops of one: a vector body and its remainder, versions for arrays that overlap, a
copy wherever the function is inlined. All that begin at the same line of the same function are one source loop.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.code.machine_code import Frame, Remark, frames_of, own_frame, remarks_of
from tracetune.analyses.memo import per_trace
from tracetune.basics.arrays import Array, pick
from tracetune.traces.trace import Trace

_STRAY_ONE_IN = 25  # so many of a loop's instructions may have been moved there from earlier lines


@dataclass(frozen=True)
class SourceLoop:
    copies: tuple[int, ...]  # in `trace.loops`
    statement: Frame | None  # None without debug information
    last_line: int


@dataclass(frozen=True)
class SourceLoops:
    loops: list[SourceLoop]
    of_machine_loop: Array  # an index into `loops`


@per_trace
def source_loops(trace: Trace) -> SourceLoops:
    copies_by_key: dict[Hashable, list[int]] = defaultdict(list)
    for loop in range(len(trace.loops)):
        copies_by_key[_identity(trace, loop)].append(loop)

    loops = []
    of_machine_loop = np.zeros(len(trace.loops), np.int64)
    for index, copies in enumerate(copies_by_key.values()):
        frames = frames_of(trace, int(trace.loops.line[copies[0]]))
        statement = frames[-1] if frames else None
        last_line = max(int(trace.loops.last_line[copies].max()), statement.line) if statement else 0
        loops.append(SourceLoop(tuple(copies), statement, last_line))
        of_machine_loop[copies] = index
    return SourceLoops(loops, of_machine_loop)


def enclosing_loops(trace: Trace, loop: int) -> Iterator[int]:
    """The machine loops around this one, innermost first."""
    # Parents come first. Only a damaged store has one that does not, and following it might never end.
    while 0 <= (parent := int(trace.loops.parent[loop])) < loop:
        yield parent
        loop = parent


def with_descendants(chosen: Array, parents: Array) -> Array:
    """A mask of these entries of a tree, such as that of the machine loops, and of all below them."""
    mask = np.zeros(len(parents), bool)
    mask[chosen] = True
    while np.any(added := pick(mask, parents, False) & ~mask):
        mask |= added
    return mask


def first_line_of(trace: Trace, loop: SourceLoop) -> int:
    """Its statement's line, unless most of its code stands above that, as in `do { … } while (…)`."""
    statement = loop.statement
    if statement is None:
        return 0
    is_inside = pick(with_descendants(np.array(loop.copies), trace.loops.parent), trace.instructions.loop, False)
    lines = []
    for line, count in Counter(trace.instructions.line[is_inside].tolist()).items():
        own = [frame.line for frame in frames_of(trace, line) if frame[:2] == statement[:2]]
        lines += own[-1:] * count
    lines.sort()
    if not lines or lines[len(lines) // 2] >= statement.line:
        return statement.line
    return lines[len(lines) // _STRAY_ONE_IN]


def _identity(trace: Trace, loop: int) -> Hashable:
    line = int(trace.loops.line[loop])
    if line < 0:
        return loop
    frames = frames_of(trace, line)
    # Nested loops can share a line, as those of a macro do.
    depth_on_line = sum(trace.loops.line[outer] == line for outer in enclosing_loops(trace, loop))
    # The loop of std::accumulate is another one to the user at each place that calls it.
    return frames[-1], own_frame(frames), depth_on_line


def remarks_on(trace: Trace, loop: SourceLoop) -> tuple[Remark, ...]:
    """The remarks at the loop's lines, and at those inlined into it, except where a nested loop has the line."""
    if loop.statement is None:
        return ()
    file = loop.statement.file
    lines = {(file, line) for line in _remarked_lines(trace, file, loop.statement.line, loop.last_line)}
    own_instructions = np.isin(trace.instructions.loop, loop.copies)
    for line in np.unique(trace.instructions.line[own_instructions]).tolist():
        frames = frames_of(trace, line)
        functions = [frame.function for frame in frames]
        if loop.statement.function in functions:
            inlined = frames[functions.index(loop.statement.function) + 1 :]
            lines.update((frame.file, frame.line) for frame in inlined)

    everything = source_loops(trace)
    for child in np.unique(everything.of_machine_loop[np.isin(trace.loops.parent, loop.copies)]).tolist():
        nested = everything.loops[child]
        if nested.statement:
            taken = _remarked_lines(trace, nested.statement.file, nested.statement.line, nested.last_line)
            lines -= {(nested.statement.file, line) for line in taken}
    by_file = _remarks_by_file(trace)
    return tuple(remark for file, line in sorted(lines) for remark in by_file.get(file, {}).get(line, ()))


def _remarked_lines(trace: Trace, file: str, first: int, last: int) -> list[int]:
    return [line for line in _remarks_by_file(trace).get(file, {}) if first <= line <= last]


@per_trace
def _remarks_by_file(trace: Trace) -> dict[str, dict[int, list[Remark]]]:
    """By file, and then by line."""
    by_file: dict[str, dict[int, list[Remark]]] = {}
    for remark in remarks_of(trace):
        by_file.setdefault(remark.file, {}).setdefault(remark.line, []).append(remark)
    return by_file
