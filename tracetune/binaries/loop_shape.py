"""Where a loop of the machine code stands in the source, and how wide its vectors are."""

from collections import Counter
from collections.abc import Sequence

from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.binaries.loop_statements import begins_a_loop, enclosing_statement
from tracetune.binaries.source_lines import Position
from tracetune.traces.codes import InstructionKind as Kind

_FLOAT_ARITHMETIC = {Kind.FLOAT_ADD, Kind.FLOAT_MULTIPLY, Kind.FLOAT_MULTIPLY_ADD, Kind.FLOAT_DIVIDE, Kind.SQUARE_ROOT}


def source_range(flow: ControlFlow, loop: Loop, positions: Sequence[Position]) -> tuple[Position, int]:
    """Returns the position of the loop's statement, and the last line of its body in the same function.

    The statement is where the branch is that decides on another iteration. Its condition may be inlined, as an
    iterator's is, so the position is cut back to the function that also holds the loop's other instructions.
    """
    body = [positions[index] for index in flow.instructions_of(loop.blocks) if positions[index]]
    branches = [positions[index] for index in _deciding_branches(flow, loop) if positions[index]]
    if not body:
        return (), 0
    branch = min(branches or body, key=lambda position: [frame.line for frame in position])
    depths = sorted(_shared_calls(branch, position) for position in body)
    depth = depths[len(depths) // 4]  # a few instructions of the caller are often scheduled into the loop
    statement = branch[: depth + 1]
    lines = [
        position[depth].line
        for position in body
        if len(position) > depth and position[:depth] == branch[:depth] and position[depth][:2] == branch[depth][:2]
    ]
    first_line = _first_line(flow, loop, positions, statement, sorted(lines))
    return (*statement[:-1], statement[-1]._replace(line=first_line)), max(*lines, first_line)


def _first_line(
    flow: ControlFlow, loop: Loop, positions: Sequence[Position], branch: Position, lines: list[int]
) -> int:
    """`lines` are those of the loop's instructions. The source, if it is here, says which loop they are in."""
    place = branch[-1]
    if begins_a_loop(place.file, place.line):
        return place.line
    outer = source_range(flow, loop.parent, positions)[0] if loop.parent else ()
    # A few instructions may come from lines before the loop. A loop without a statement, such as an operation on a
    # whole array, must not take that of the loop around it.
    for line in (lines[len(lines) // 10], place.line):
        first_line = enclosing_statement(place.file, line)
        if first_line and outer != (*branch[:-1], place._replace(line=first_line)):
            return first_line
    return place.line


def _shared_calls(first: Position, second: Position) -> int:
    """How many calls both were inlined through."""
    shared = 0
    while shared < min(len(first), len(second)) - 1 and first[shared] == second[shared]:
        shared += 1
    return shared


def _deciding_branches(flow: ControlFlow, loop: Loop) -> list[int]:
    """The conditional jumps back to the header; failing those, the ones that leave the loop."""

    def conditional_ends(blocks: set[int]) -> list[int]:
        ends = [flow.blocks[block][-1] for block in blocks if flow.blocks[block]]
        return [index for index in ends if flow.instructions[index].flow == Flow.CONDITIONAL]

    leaving = {block for block in loop.own_blocks if not set(flow.graph.successors(block)) <= loop.blocks}
    return conditional_ends(loop.latches & leaving) or conditional_ends(leaving) or conditional_ends(loop.latches)


def vector_bits(body: Sequence[Instruction]) -> int:
    """The width that most of the vector work has, or 0 where most of the work is scalar.

    Scalar code uses whole vector registers too, to copy a value or clear its sign. That is no vector work.
    """
    widths: Counter[int] = Counter()
    scalar_operations = 0
    for instruction in body:
        is_register_copy = instruction.kind == Kind.MOVE and not instruction.memory
        is_zeroing = not instruction.reads and not instruction.memory
        if instruction.kind == Kind.SHUFFLE or is_register_copy or is_zeroing:
            continue
        if instruction.vector_bits:
            widths[instruction.vector_bits] += 1
        elif instruction.kind in _FLOAT_ARITHMETIC:
            scalar_operations += 1
    is_sparse = 8 * widths.total() < len(body)  # such as the copy of a structure in a long scalar loop
    if not widths or widths.total() < scalar_operations or is_sparse:
        return 0
    return max(widths, key=lambda bits: widths[bits] * bits)
