"""Turns the sampled addresses of a run into the store's tables of code: lines, hot functions and their loops."""

import platform
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.binaries import loop_shape
from tracetune.binaries.architectures import Architecture
from tracetune.binaries.control_flow import ControlFlow, Loop
from tracetune.binaries.dependences import CarriedChain, Dependences, SampledState
from tracetune.binaries.elf import Binary, Extent
from tracetune.binaries.instruction import Instruction
from tracetune.binaries.prediction import Prediction, predict
from tracetune.binaries.source_lines import Position, positions_of
from tracetune.traces import code_tables
from tracetune.traces.codes import InstructionKind
from tracetune.traces.schema import Table

# Shares of all the run's samples. They bound the time that a recording of a large program takes to convert.
_HOT_FUNCTION_FROM = 0.005
_HOT_LOOP_FROM = 0.005
_LARGEST_FUNCTION_BYTES = 1 << 18
_LARGEST_FOLLOWED_LOOP = 1500  # instructions
_MOST_SAMPLED_STATES = 400  # in a loop


@dataclass(frozen=True)
class SampledPlaces:
    """For each sample that was given, its entries in the tables, or -1."""

    module: int
    instruction: Array
    line: Array


class Inspection:
    """`add_module` is called for each sampled file, and then `tables`."""

    def __init__(
        self, samples_in_run: int, processor: Mapping[str, Any] | None = None, *, may_compile: bool = False
    ) -> None:
        """`processor` is what `describe_processor` gave where the program ran. Remarks need `may_compile`."""
        self.warnings: list[str] = []
        self._may_compile = may_compile
        self._samples_in_run = samples_in_run
        self._records: dict[type[Table], list[dict[str, Any]]] = defaultdict(list)
        self._line_ids: dict[Position, int] = {(): -1}
        if processor:
            self._add(code_tables.Processors, **processor)

    def add_module(self, path: Path, addresses: Array, registers: Array | None = None) -> SampledPlaces:
        """`addresses` are those of the file. `registers` has a row for each, as the architecture lists them."""
        with path.open("rb") as stream:
            binary = Binary(path, stream)
            code = {
                extent: binary.instructions(extent.start, extent.stop)
                for extent in self._hot_functions(binary, addresses)
            }
            decoded = {instruction.address for instructions in code.values() for instruction in instructions}
            positions = positions_of(path, decoded.union(addresses.tolist()))
            module = self._add(
                code_tables.Modules,
                path=str(path),
                architecture=binary.architecture.name if binary.architecture else "",
                has_lines=any(positions.values()),
            )
            instruction_ids: dict[int, int] = {}
            for extent, instructions in code.items():
                if instructions:
                    first = self._add_function(binary, module, extent, instructions, positions, addresses, registers)
                    instruction_ids.update(
                        {instruction.address: first + index for index, instruction in enumerate(instructions)}
                    )
        return SampledPlaces(
            module,
            np.array([instruction_ids.get(address, -1) for address in addresses.tolist()], np.int64),
            np.array([self._line_id(positions.get(address, ())) for address in addresses.tolist()], np.int32),
        )

    def tables(self) -> list[Table]:
        return [kind.of_records(records) for kind, records in self._records.items()]

    def _hot_functions(self, binary: Binary, addresses: Array) -> list[Extent]:
        samples: Counter[Extent] = Counter()
        for address, count in Counter(addresses.tolist()).items():
            extent = binary.function_at(address)
            if extent and extent.stop - extent.start <= _LARGEST_FUNCTION_BYTES:
                samples[extent] += count
        return [extent for extent, count in samples.most_common() if count >= _HOT_FUNCTION_FROM * self._samples_in_run]

    def _add_function(
        self,
        binary: Binary,
        module: int,
        extent: Extent,
        instructions: list[Instruction],
        positions: dict[int, Position],
        addresses: Array,
        registers: Array | None,
    ) -> int:
        """Returns the id of its first instruction."""
        assert binary.architecture
        first = len(self._records[code_tables.Instructions])
        function = self._add(
            code_tables.Functions,
            name=extent.name or f"[{binary.path.name}+{extent.start:#x}]",
            module=module,
            first_instruction=first,
            producer=binary.producer_at(extent.start),
            optimisation=0,
            optimisation_flag="",
            is_system=False,
            no_remarks_because="the compiler was not asked",
        )
        flow = ControlFlow(instructions)
        own_positions = [positions.get(instruction.address, ()) for instruction in instructions]
        states = _sampled_states(instructions, binary.architecture, addresses, registers)

        loop_ids: dict[Loop | None, int] = {None: -1}
        loop_of_instruction = [-1] * len(instructions)
        for loop in flow.loops:
            own = flow.instructions_of(loop.own_blocks)
            statement, last_line = loop_shape.source_range(flow, loop, own_positions)
            body = [instructions[index] for index in own]
            own_states = [state for index in own for state in states[index]]
            chain, prediction = self._examine(flow, loop, body, own_states, binary.architecture, first)
            loop_ids[loop] = self._add(
                code_tables.Loops,
                function=function,
                parent=loop_ids[loop.parent],
                line=self._line_id(statement),
                last_line=last_line,
                vector_bits=loop_shape.vector_bits(body),
                chain_kind=chain.kind,
                chain_cycles=chain.cycles,
                chain_end=first + chain.last_instruction if chain.last_instruction >= 0 else -1,
                bound=prediction.bound,
                cycles_predicted=prediction.cycles,
                cycles_without_chain=prediction.cycles_without_chain,
                model=prediction.model,
            )
            for index in own:
                loop_of_instruction[index] = loop_ids[loop]

        for instruction, position, loop_id in zip(instructions, own_positions, loop_of_instruction, strict=True):
            self._add(
                code_tables.Instructions,
                function=function,
                address=instruction.address,
                text=instruction.text,
                kind=instruction.kind,
                vector_bits=instruction.vector_bits,
                loads=bool(instruction.memory and instruction.memory.loads),
                stores=bool(instruction.memory and instruction.memory.stores),
                callee=_callee(binary, instruction),
                is_rare=False,
                line=self._line_id(position),
                loop=loop_id,
            )
        return first

    def _examine(
        self,
        flow: ControlFlow,
        loop: Loop,
        body: list[Instruction],
        states: list[SampledState],
        architecture: Architecture,
        first_instruction: int,
    ) -> tuple[CarriedChain, Prediction]:
        """Follows a hot loop's data, and notes its accesses. Only an innermost loop has a prediction."""
        if len(states) < _HOT_LOOP_FROM * self._samples_in_run or len(body) > _LARGEST_FOLLOWED_LOOP:
            return CarriedChain(), Prediction()
        dependences = Dependences(flow, loop)
        for access in dependences.accesses(states[:: 1 + len(states) // _MOST_SAMPLED_STATES]):
            self._add(code_tables.Accesses, **vars(access) | {"instruction": first_instruction + access.instruction})
        if loop.children:
            return dependences.longest_chain(), Prediction()
        return dependences.longest_chain(), predict(body, architecture, architecture.name == platform.machine())

    def _line_id(self, position: Position) -> int:
        if position not in self._line_ids:
            inlined_at = self._line_id(position[:-1])
            self._line_ids[position] = self._add(code_tables.Lines, **position[-1]._asdict(), inlined_at=inlined_at)
        return self._line_ids[position]

    def _add(self, kind: type[Table], /, **record: Any) -> int:
        self._records[kind].append(record)
        return len(self._records[kind]) - 1


def _sampled_states(
    instructions: Sequence[Instruction], architecture: Architecture, addresses: Array, registers: Array | None
) -> dict[int, list[SampledState]]:
    """By the index of the instruction at which they were taken."""
    index_at = {instruction.address: index for index, instruction in enumerate(instructions)}
    states: dict[int, list[SampledState]] = defaultdict(list)
    for sample in np.flatnonzero(np.isin(addresses, list(index_at))).tolist():
        index = index_at[int(addresses[sample])]
        values = [] if registers is None else registers[sample].tolist()
        states[index].append((index, dict(zip(architecture.sampled_registers, values, strict=False))))
    return states


def _callee(binary: Binary, instruction: Instruction) -> str:
    if instruction.kind != InstructionKind.CALL or instruction.target is None:
        return ""
    return binary.callee_at(instruction.target)
