"""Turns the sampled addresses of a run into the store's tables of code: lines, hot functions and their loops."""

import gc
import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.binaries.control_flow import Loop
from tracetune.binaries.debug_info import Unit
from tracetune.binaries.elf import Binary, Extent
from tracetune.binaries.examination import INSTRUCTION_COLUMNS, UNEXAMINED_INSTRUCTION, Columns, Examination
from tracetune.binaries.hot_functions import HotFunction, hot_functions
from tracetune.binaries.loop_study import LoopStudy, ModuleSamples, StudiedFunction, StudiedLoop
from tracetune.binaries.optimisation import optimisation_of
from tracetune.binaries.producers import parse_producer
from tracetune.binaries.remarks.collecting import answers_to
from tracetune.binaries.remarks.questions import Question, question_about, reason_not_to_ask
from tracetune.binaries.source_lines import Frame, Position, positions_of
from tracetune.binaries.system_code import is_system_code
from tracetune.traces import code_tables
from tracetune.traces.schema import Table

# Shares of all the run's samples. They bound the time that a recording of a large program takes to convert.
_HOT_FUNCTION_FROM = 0.005
_HOT_LOOP_FROM = 0.01
_REMARKS_FROM = 0.02  # in a function's innermost loops
# In a short run, those shares are less than one sample.
_FEWEST_SAMPLES_IN_A_FUNCTION = 2
_FEWEST_SAMPLES_IN_A_LOOP = 4


@dataclass(frozen=True)
class SampledPlaces:
    """For each sample that was given, its entries in the tables, or -1."""

    module: int
    instruction: Array
    line: Array


class Inspection:
    """`add_module` is called for each sampled file, and then `tables`. What cannot be read becomes a warning."""

    def __init__(
        self, samples_in_run: int, processor: Mapping[str, Any] | None = None, *, may_compile: bool = False
    ) -> None:
        """`processor` is what `describe_processor` gave where the program ran. Remarks need `may_compile`."""
        self.warnings: list[str] = []
        self._may_compile = may_compile
        self._samples_in_run = samples_in_run
        self._records: dict[type[Table], list[dict[str, Any]]] = defaultdict(list)
        self._line_ids: dict[Position, int] = {(): -1}
        self._questions: dict[int, Question] = {}  # for the compiler, by the id of the function
        if processor:
            self._add(code_tables.Processors, **processor)

    def add_module(
        self,
        path: Path,
        addresses: Array,
        registers: Array | None = None,
        return_addresses: Array | None = None,
        *,
        times: Array | None = None,
        threads: Array | None = None,
    ) -> SampledPlaces:
        """`addresses` are those of the file. `registers` has a row for each, as the architecture lists them.

        `times`, in seconds, and `threads` also have an entry for each address.
        `return_addresses` has an entry for each sample that was taken in something that this file's code called.
        With them a function that spends its time in calls is kept too, and a call is known not to be rare.
        """
        module = self._add(code_tables.Modules, path=str(path), architecture="", has_lines=False)
        instruction_ids: dict[int, int] = {}
        positions: dict[int, Position] = {}
        with self._warning_on_failure(f"The machine code of {path}"), _without_collecting(), path.open("rb") as stream:
            binary = Binary(path, stream)
            if binary.architecture:
                self._records[code_tables.Modules][module]["architecture"] = binary.architecture.name
            calls = Counter([] if return_addresses is None else return_addresses.tolist())
            fewest_samples = max(_HOT_FUNCTION_FROM * self._samples_in_run, _FEWEST_SAMPLES_IN_A_FUNCTION)
            is_system = partial(self._is_system, binary)
            functions = hot_functions(binary, Counter(addresses.tolist()), calls, fewest_samples, is_system)
            if binary.debug_file:
                decoded = {instruction.address for code in functions for instruction in code.flow.instructions}
                positions = positions_of(binary.debug_file, decoded.union(addresses.tolist()))
                for code in functions:
                    _fill_gaps(positions, code)
                self._records[code_tables.Modules][module]["has_lines"] = any(positions.values())
            samples = ModuleSamples(addresses, registers, times, threads)
            for function in self._studied(binary, functions, positions, samples):
                instruction_ids |= self._add_function(binary, module, function)
        return SampledPlaces(
            module,
            np.array([instruction_ids.get(address, -1) for address in addresses.tolist()], np.int64),
            np.array([self._line_id(positions.get(address, ())) for address in addresses.tolist()], np.int32),
        )

    def add_interpreted_line(self, line: Frame) -> int:
        """Returns the entry of a line that has no machine code, as in Python."""
        return self._line_id((line,))

    def tables(self) -> list[Table]:
        with self._warning_on_failure("The compiler's remarks"):
            self._add_remarks()
        return [kind.of_records(records) for kind, records in self._records.items() if records]

    @contextmanager
    def _warning_on_failure(self, subject: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Parsers raise anything on a damaged file, and the run's times are worth more.
            warning = f"{subject} could not be read: {str(error) or type(error).__name__}"
            if warning not in self.warnings:
                self.warnings.append(warning)

    def _studied(
        self, binary: Binary, functions: list[HotFunction], positions: dict[int, Position], samples: ModuleSamples
    ) -> list[StudiedFunction]:
        if not binary.architecture:
            return []
        studied = []
        with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as executor:
            for code in functions:
                unit = self._unit_at(binary, code.start)
                own_positions = [positions.get(instruction.address, ()) for instruction in code.flow.instructions]
                own_samples = samples.of(code, binary.architecture)
                fewest_samples = max(_HOT_LOOP_FROM * self._samples_in_run, _FEWEST_SAMPLES_IN_A_LOOP)
                study = LoopStudy(code, binary.architecture, own_positions, own_samples, fewest_samples, executor)
                with self._warning_on_failure(f"The loops of {code.name}"):
                    loops = list(map(study.of, code.flow.loops))
                    producer = parse_producer(unit.producer if unit else "")
                    optimisation, flag = optimisation_of(producer, code.flow, binary)
                    is_system = is_system_code(binary.path, code.name, unit)
                    loads = study.loads_outside(loops)
                    studied.append(
                        StudiedFunction(code, unit, optimisation, flag, is_system, own_positions, loops, loads)
                    )
        return studied

    def _unit_at(self, binary: Binary, address: int) -> Unit | None:
        with self._warning_on_failure(f"The debug information of {binary.path}"):
            return binary.unit_at(address)
        return None

    def _is_system(self, binary: Binary, extent: Extent) -> bool:
        return is_system_code(binary.path, extent.name, self._unit_at(binary, extent.start))

    def _add_function(self, binary: Binary, module: int, function: StudiedFunction) -> dict[int, int]:
        """Returns the ids of its instructions, by their addresses."""
        code = function.code
        no_remarks_because = reason_not_to_ask(function, _REMARKS_FROM * self._samples_in_run, self._may_compile)
        first = len(self._records[code_tables.Instructions])
        function_id = self._add(
            code_tables.Functions,
            name=code.name,
            module=module,
            first_instruction=first,
            producer=function.unit.producer if function.unit else "",
            optimisation=function.optimisation,
            optimisation_flag=function.optimisation_flag,
            is_system=function.is_system,
            no_remarks_because=no_remarks_because or "its debug information or the compiler's report is damaged",
        )
        if not no_remarks_because:
            with self._warning_on_failure(f"The debug information of {binary.path}"):
                self._questions[function_id] = question_about(function, binary)

        loop_ids: dict[Loop | None, int] = {None: -1}
        loop_of_instruction: dict[int, int] = {}
        examined: dict[int, Columns] = defaultdict(lambda: dict(UNEXAMINED_INSTRUCTION))
        for studied in function.loops:
            examination = self._examination_of(studied, code.name)
            loop_ids[studied.loop] = self._add(
                code_tables.Loops,
                function=function_id,
                parent=loop_ids[studied.loop.parent],
                line=self._line_id(studied.statement),
                last_line=studied.last_line,
                vector_bits=studied.vector_bits,
                **_counted_from(first, examination.loop),
            )
            for access in examination.accesses:
                self._add(code_tables.Accesses, **_counted_from(first, access))
            for index, columns in examination.instructions.items():
                examined[index] |= _counted_from(first, columns)
            own = code.flow.instructions_of(studied.loop.own_blocks)
            loop_of_instruction |= dict.fromkeys(own, loop_ids[studied.loop])
        for load in function.single_loads:
            self._add(code_tables.Accesses, **_counted_from(first, vars(load)))
        rare = {index for studied in function.loops for index in studied.rare_instructions}

        instruction_ids = {}
        for index, instruction in enumerate(code.flow.instructions):
            instruction_ids[instruction.address] = self._add(
                code_tables.Instructions,
                function=function_id,
                address=instruction.address,
                text=instruction.text,
                kind=instruction.kind,
                vector_bits=instruction.vector_bits,
                loads=bool(instruction.memory and instruction.memory.loads),
                stores=bool(instruction.memory and instruction.memory.stores),
                callee=code.callees[index],
                is_rare=index in rare,
                line=self._line_id(function.positions[index]),
                loop=loop_of_instruction.get(index, -1),
                **examined[index],
            )
        return instruction_ids

    def _add_remarks(self) -> None:
        """The sources of all modules are compiled side by side, so this waits until the last has been added."""
        questions = self._questions
        self._questions = {}
        answers = answers_to(list(questions.values()))
        for function_id, question in questions.items():
            self._records[code_tables.Functions][function_id]["no_remarks_because"] = answers[question].none_because
        for remark in dict.fromkeys(remark for answer in answers.values() for remark in answer.remarks):
            self._add(code_tables.Remarks, **vars(remark))

    def _examination_of(self, studied: StudiedLoop, function: str) -> Examination:
        if studied.examination:
            with self._warning_on_failure(f"A loop of {function}"):
                return studied.examination.result()
        return Examination()

    def _line_id(self, position: Position) -> int:
        if position not in self._line_ids:
            inlined_at = self._line_id(position[:-1])
            self._line_ids[position] = self._add(code_tables.Lines, **position[-1]._asdict(), inlined_at=inlined_at)
        return self._line_ids[position]

    def _add(self, kind: type[Table], /, **record: Any) -> int:
        self._records[kind].append(record)
        return len(self._records[kind]) - 1


@contextmanager
def _without_collecting() -> Iterator[None]:
    """Decoding makes many small objects and no garbage. Searching them for some took a third of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _counted_from(first_instruction: int, columns: Columns) -> Columns:
    """Turns the indices of a function's instructions into entries of the table."""
    named = [name for name in INSTRUCTION_COLUMNS if columns.get(name, -1) >= 0]
    return columns | {name: first_instruction + columns[name] for name in named}


def _fill_gaps(positions: dict[int, Position], code: HotFunction) -> None:
    """Clang gives no line to an instruction that it made of several. The one before is what its samples waited for."""
    for before, instruction in pairwise(code.flow.instructions):
        if not positions.get(instruction.address):
            positions[instruction.address] = positions.get(before.address, ())
