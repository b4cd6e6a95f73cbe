"""Gathers all that is learnt of the loops of one function."""

from collections.abc import Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.binaries import loop_shape
from tracetune.binaries.accesses import Access
from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import Loop
from tracetune.binaries.debug_info import Unit
from tracetune.binaries.examination import Examination, examine
from tracetune.binaries.hot_functions import HotFunction
from tracetune.binaries.sampled_values import Sample
from tracetune.binaries.single_loads import single_loads
from tracetune.binaries.source_lines import Position
from tracetune.binaries.usual_path import usual_part
from tracetune.traces.codes import Optimisation

# A loop with more, such as an interpreter's, has no typical iteration, and following it takes seconds.
_MOST_EXAMINED_BLOCKS = 120


@dataclass(frozen=True)
class ModuleSamples:
    """Each array has an entry for each sample."""

    addresses: Array
    registers: Array | None
    times: Array | None
    threads: Array | None

    def of(self, function: HotFunction, architecture: Architecture) -> list[Sample]:
        index_at = {instruction.address: index for index, instruction in enumerate(function.flow.instructions)}
        samples = []
        for number in np.flatnonzero(np.isin(self.addresses, list(index_at))).tolist():
            values = [] if self.registers is None else self.registers[number].tolist()
            sample = Sample(
                instruction=index_at[int(self.addresses[number])],
                registers=dict(zip(architecture.sampled_registers, values, strict=False)),
                time=float("nan") if self.times is None else float(self.times[number]),
                thread=0 if self.threads is None else int(self.threads[number]),
                number=number,
            )
            samples.append(sample)
        return samples


@dataclass(frozen=True)
class StudiedLoop:
    loop: Loop
    statement: Position
    last_line: int
    vector_bits: int
    rare_instructions: list[int]
    examination: Future[Examination] | None  # of a hot loop


@dataclass(frozen=True)
class StudiedFunction:
    code: HotFunction
    unit: Unit | None
    optimisation: Optimisation
    optimisation_flag: str
    is_system: bool
    positions: list[Position]  # for each instruction
    loops: list[StudiedLoop]
    single_loads: list[Access]  # outside the loops that are examined


@dataclass(frozen=True)
class LoopStudy:
    function: HotFunction
    architecture: Architecture
    positions: Sequence[Position]  # for each instruction
    samples: Sequence[Sample]
    fewest_samples: float  # in a hot loop
    executor: Executor  # so that llvm-mca runs for several loops at once

    def loads_outside(self, loops: list[StudiedLoop]) -> list[Access]:
        flow = self.function.flow
        examined = [studied.loop for studied in loops if studied.examination]
        followed = {index for loop in examined for index in flow.instructions_of(loop.own_blocks)}
        return single_loads(flow.instructions, self.samples, followed, self.fewest_samples)

    def of(self, loop: Loop) -> StudiedLoop:
        flow = self.function.flow
        usual = usual_part(flow, loop, self.function.samples)
        own = flow.instructions_of(usual.own_blocks)
        statement, last_line = loop_shape.source_range(flow, loop, self.positions)
        is_hot = sum(self.function.samples[index] for index in own) >= max(self.fewest_samples, 1)
        is_examined = is_hot and len(usual.own_blocks) <= _MOST_EXAMINED_BLOCKS
        return StudiedLoop(
            loop=loop,
            statement=statement,
            last_line=last_line,
            vector_bits=loop_shape.vector_bits([flow.instructions[index] for index in own]),
            rare_instructions=flow.instructions_of(loop.blocks - usual.blocks),
            examination=self.executor.submit(examine, flow, usual, self.samples, self.architecture)
            if is_examined
            else None,
        )
