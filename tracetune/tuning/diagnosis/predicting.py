"""Reads a candidate's hot code before it runs: whether it is new, and how fast llvm-mca expects its loops to be."""

import hashlib
import math
import re
from pathlib import Path
from typing import NamedTuple

from tracetune.analyses.code.machine_code import source_name
from tracetune.binaries import prediction
from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.elf import Binary, Extent
from tracetune.binaries.instruction import Instruction
from tracetune.binaries.iteration import Iteration
from tracetune.binaries.source_lines import positions_of
from tracetune.tuning.diagnosis.hot_code import HotCode, HotLoopLines

_RELATIVE_ADDRESS = re.compile(r"rip [+-] \w+")
_LONGEST_LOOP = 400  # instructions


class LoopModel(NamedTuple):
    """One machine iteration may do several of the source's, so its cycles count by how far it advances."""

    cycles: float
    stride: int  # the shortest of its loads and stores, or 0 if it has none
    step: int  # the smallest of its counters, or 0


class CodeReading(NamedTuple):
    digest: str  # equal where the hot functions are the same but for their addresses
    loops: list[LoopModel | None]  # for each hot loop


class Predictor:
    def __init__(self, hot: HotCode) -> None:
        self._hot = hot
        self._loops_by_digest: dict[str, list[LoopModel | None]] = {}

    def read(self, program: Path) -> CodeReading | None:
        """Returns None if the program's machine code cannot be read, or lacks all hot functions."""
        with program.open("rb") as stream:
            binary = Binary(program, stream)
            extents = [extent for extent in binary.functions if source_name(extent.name) in self._hot.functions]
            if not extents or not binary.architecture:
                return None
            code = {extent: binary.instructions(extent.start, extent.stop) for extent in extents}
            texts = sorted(_without_addresses(binary, extent, instructions) for extent, instructions in code.items())
            digest = hashlib.sha256(repr(texts).encode()).hexdigest()
            if digest not in self._loops_by_digest:
                self._loops_by_digest[digest] = self._models(program, code, binary.architecture)
        return CodeReading(digest, self._loops_by_digest[digest])

    def speedup(self, parent: CodeReading, candidate: CodeReading) -> float | None:
        """Weighs each loop's change by its share of the trace. Returns None if no loop can be compared."""
        saved_shares = []
        for loop, before, after in zip(self._hot.loops, parent.loops, candidate.loops, strict=True):
            if before and after and before.stride and after.stride:
                ratio = (after.cycles / after.stride) / (before.cycles / before.stride)
            elif before and after and before.step and after.step and not (before.stride or after.stride):
                ratio = (after.cycles / after.step) / (before.cycles / before.step)
            else:
                continue
            saved_shares.append(loop.share * (1 - ratio))
        return 1 / (1 - sum(saved_shares)) if saved_shares else None

    def _models(
        self, program: Path, code: dict[Extent, list[Instruction]], architecture: Architecture
    ) -> list[LoopModel | None]:
        if not prediction.is_installed():
            return [None] * len(self._hot.loops)
        functions = {loop.function for loop in self._hot.loops}
        flows = [ControlFlow(code[extent]) for extent in code if source_name(extent.name) in functions and code[extent]]
        bodies = {
            (flow, loop): [flow.instructions[index] for index in flow.instructions_of(loop.blocks)]
            for flow in flows
            for loop in flow.loops
            if not loop.children and len(flow.instructions_of(loop.blocks)) <= _LONGEST_LOOP
        }
        addresses = [instruction.address for body in bodies.values() for instruction in body]
        positions = positions_of(program, addresses) if addresses else {}

        def is_copy_of(body: list[Instruction], hot: HotLoopLines) -> bool:
            frames = [positions.get(instruction.address, ()) for instruction in body]
            inside = sum(any((Path(file).name, line) in hot.lines for _, file, line in stack) for stack in frames)
            return 2 * inside > len(body)

        models: list[LoopModel | None] = []
        for hot in self._hot.loops:
            copies = [(_advance(*place), body) for place, body in bodies.items() if is_copy_of(body, hot)]
            if not copies:
                models.append(None)
                continue
            # The copy that advances furthest is the main one. The others do what it leaves over.
            (stride, step), body = max(copies, key=lambda copy: copy[0])
            cycles = prediction.predict(body, architecture, is_native=True).cycles
            models.append(LoopModel(cycles, stride, step) if math.isfinite(cycles) else None)
        return models


def _without_addresses(binary: Binary, extent: Extent, instructions: list[Instruction]) -> list[str]:
    texts = [source_name(extent.name)]
    for instruction in instructions:
        target = instruction.target
        mnemonic = instruction.text.split()[0]
        if target is None:
            texts.append(_RELATIVE_ADDRESS.sub("rip", instruction.text))
        elif extent.start <= target < extent.stop:
            texts.append(f"{mnemonic} +{target - extent.start}")
        else:
            texts.append(f"{mnemonic} {'[' in instruction.text} {source_name(binary.callee_at(target))}")
    return texts


def _advance(flow: ControlFlow, loop: Loop) -> tuple[int, int]:
    """Returns `LoopModel.stride` and `LoopModel.step`."""
    iteration = Iteration(flow, loop)
    addresses = [address.polynomial for address in iteration.addresses.values()]
    strides = [iteration.one_later(address) - address for address in addresses if iteration.follows_counters(address)]
    known_strides = [abs(stride.evaluated({}) or 0) for stride in strides]
    known_steps = [abs(step.evaluated({}) or 0) for step in iteration.steps.values()]
    return min(filter(None, known_strides), default=0), min(filter(None, known_steps), default=0)
