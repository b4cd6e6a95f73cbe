"""Decides whether the compiler is to be asked about a function, and gathers what that needs."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import Loop
from tracetune.binaries.debug_info import Unit
from tracetune.binaries.elf import Binary
from tracetune.binaries.hot_functions import HotFunction
from tracetune.binaries.loop_study import StudiedFunction, StudiedLoop
from tracetune.binaries.producers import parse_producer
from tracetune.binaries.remarks.reasons import LoopFacts
from tracetune.binaries.remarks.reports import Place
from tracetune.binaries.source_lines import Position
from tracetune.traces.codes import ChainKind, Optimisation
from tracetune.traces.codes import InstructionKind as Kind

_REORDERS_SUMS = {"-Ofast", "-ffast-math", "-fassociative-math", "-funsafe-math-optimizations"}


@dataclass(frozen=True, eq=False)
class Question:
    """About one function."""

    binary: Path
    architecture: Architecture
    unit: Unit
    files: Sequence[tuple[Path, bytes]]  # of the unit, with their MD5 sums where those were noted
    function: HotFunction
    loops: dict[Loop, LoopFacts]  # the innermost, the hot ones first
    hot_loops: set[Loop]
    statements: set[Place]  # of all its loops


def reason_not_to_ask(function: StudiedFunction, fewest_samples: float, may_compile: bool) -> str:
    """It completes the sentence "There are no remarks because", and is empty if the compiler should be asked."""
    if function.is_system:
        return "it came with the system or a package"
    if not function.unit:
        return "it has no debug information; build with -g"
    if function.optimisation in (Optimisation.OFF, Optimisation.SEEMS_OFF):
        return "it is not optimised; build with -O2 or -O3"
    blocks = {block for studied in _innermost_loops(function) if studied.examination for block in studied.loop.blocks}
    samples = sum(function.code.samples[index] for index in function.code.flow.instructions_of(blocks))
    if not samples or samples < fewest_samples:
        return "its innermost loops hold too little of the time"
    if not may_compile:
        return "the compiler is asked only by `tracetune record`, and by an experiment that has the time"
    return ""


def question_about(function: StudiedFunction, binary: Binary) -> Question:
    assert function.unit
    assert binary.architecture
    loops = sorted(_innermost_loops(function), key=lambda studied: not studied.examination)
    return Question(
        binary=binary.path,
        architecture=binary.architecture,
        unit=function.unit,
        files=function.unit.files(),
        function=function.code,
        loops={studied.loop: _facts_of(function, studied) for studied in loops},
        hot_loops={studied.loop for studied in loops if studied.examination},
        statements={_place_of(studied.statement) for studied in function.loops if studied.statement},
    )


def _innermost_loops(function: StudiedFunction) -> list[StudiedLoop]:
    return [studied for studied in function.loops if studied.statement and not studied.loop.children]


def _facts_of(function: StudiedFunction, studied: StudiedLoop) -> LoopFacts:
    assert function.unit
    indices = _with_errno_calls(function, function.code.flow.instructions_of(studied.loop.blocks))
    chain = ChainKind.NONE
    if studied.examination and not studied.examination.exception():
        chain = studied.examination.result().loop["chain_kind"]
    may_reorder = _REORDERS_SUMS.intersection(parse_producer(function.unit.producer).flags)
    instructions = function.code.flow.instructions
    return LoopFacts(
        statement=_place_of(studied.statement),
        places=_places([function.positions[index] for index in indices], len(studied.statement) - 1),
        callees=frozenset(function.code.callees[index] for index in indices if instructions[index].kind == Kind.CALL),
        is_vectorised=studied.vector_bits > 0,
        has_ordered_float_reduction=chain == ChainKind.FLOAT_REDUCTION and not may_reorder,
    )


def _with_errno_calls(function: StudiedFunction, indices: list[int]) -> list[int]:
    """GCC may put the call that sets errno in a second copy of the loop, to which the first jumps when it has to."""
    instructions = function.code.flow.instructions
    roots = {function.positions[index] for index in indices if instructions[index].kind == Kind.SQUARE_ROOT}
    calls = [index for index, callee in enumerate(function.code.callees) if callee in ("sqrt", "sqrtf")]
    return indices + [index for index in calls if function.positions[index] in roots]


def _place_of(position: Position) -> Place:
    return position[-1].file, position[-1].line


def _places(positions: Sequence[Position], depth: int) -> frozenset[Place]:
    """In the loop's own function, and in what is inlined there."""
    return frozenset((frame.file, frame.line) for position in positions for frame in position[depth:])
