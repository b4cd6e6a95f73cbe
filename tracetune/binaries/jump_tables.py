"""Reads the tables through which a switch statement or a computed goto jumps."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from tracetune.binaries.elf import Binary
from tracetune.binaries.instruction import Flow, Instruction, constants_after

_FARTHEST_LOAD = 16  # in instructions before the jump
_MOST_CASES = 4096
_COMPARISON = re.compile(r"(?:cmp|subs) .*, #?(0x[0-9a-f]+|\d+)")
_ARM_INSTRUCTION_BYTES = 4


@dataclass(frozen=True)
class _Table:
    address: int
    entry_bytes: int
    origin: int  # what an entry counts from, unless it is a whole address
    step: int = 1  # the bytes that it counts in
    length: int = 0  # if it is known; for small entries it has to be, since any value of one is plausible
    is_signed: bool = True


def cases_of(binary: Binary, instructions: Sequence[Instruction]) -> dict[int, tuple[int, ...]]:
    """By the index of each indirect jump whose table was found, the addresses in the function that it leads to."""
    jumps = [index for index, instruction in enumerate(instructions) if instruction.flow == Flow.INDIRECT]
    if not jumps:
        return {}
    reader = _Reader(binary, instructions)
    table_of_jump = {jump: table for jump in jumps if (table := reader.table_of(jump))}
    tables = set(table_of_jump.values())
    starts = {table.address for table in tables}
    cases = {table: reader.cases(table, starts) for table in tables}
    return {jump: cases[table] for jump, table in table_of_jump.items() if cases[table]}


class _Reader:
    def __init__(self, binary: Binary, instructions: Sequence[Instruction]) -> None:
        self._binary = binary
        self._instructions = instructions
        self._addresses = {instruction.address for instruction in instructions}
        # A table's address may be put in a register long before, so each constant that one is given is a candidate.
        self._assignments: dict[str, list[tuple[int, int]]] = defaultdict(list)
        constants: dict[str, int] = {}
        for index, instruction in enumerate(instructions):
            constants = constants_after(instruction, constants)
            for name in instruction.results:
                if constants.get(name):
                    self._assignments[name].append((index, constants[name]))

    def table_of(self, jump: int) -> _Table | None:
        candidates = (table for load in self._loads_for(jump) for table in self._candidates(load, jump))
        return next((table for table in candidates if self._is_a_case(self._entry(table, 0))), None)

    def cases(self, table: _Table, starts: set[int]) -> tuple[int, ...]:
        """A table ends where the next begins, or at the first entry that does not lead into the function."""
        targets = set()
        for number in range(table.length or _MOST_CASES):
            target = self._entry(table, number)
            if (number and table.address + number * table.entry_bytes in starts) or not self._is_a_case(target):
                break
            targets.add(target)
        return tuple(sorted(targets & self._addresses))

    def _loads_for(self, jump: int) -> Iterator[int]:
        """The loads that the jump's target is computed from."""
        needed: set[str] = set()
        for index in range(jump, max(jump - _FARTHEST_LOAD, -1), -1):
            instruction = self._instructions[index]
            if index == jump or instruction.writes & needed:
                needed = (needed - instruction.writes) | instruction.reads
                if instruction.memory and instruction.memory.loads and instruction.memory.address.symbols:
                    yield index

    def _candidates(self, load: int, jump: int) -> Iterator[_Table]:
        memory = self._instructions[load].memory
        assert memory
        factors = dict(memory.address.terms)
        offset = factors.get((), 0)
        bases = [name for name in sorted(memory.address.symbols) if factors.get((name,)) == 1]
        addresses = [offset + value for name in bases for value in self._constants_of(name, load)] + [offset]

        nearby = self._instructions[max(load - 2, 0) : jump]
        labels = [instruction.results for instruction in nearby if instruction.text.startswith("adr ")]
        values = (formula.evaluated({}) for results in labels for formula in results.values())
        label = next((value for value in values if value in self._addresses), None)
        for address in addresses:
            if label:
                yield from self._table_from_label(address, label, load, jump)
            elif memory.bytes in (4, 8):
                yield _Table(address, memory.bytes, origin=address)

    def _table_from_label(self, address: int, label: int, load: int, jump: int) -> Iterator[_Table]:
        """On aarch64 the entries count from a label, in bytes or in instructions."""
        memory = self._instructions[load].memory
        assert memory
        arithmetic = " ".join(instruction.text for instruction in self._instructions[load + 1 : jump])
        length = self._length_checked_before(load)
        if length or memory.bytes == 4:
            step = _ARM_INSTRUCTION_BYTES if "#2" in arithmetic else 1
            yield _Table(address, memory.bytes, label, step, length, is_signed="sxt" in arithmetic or memory.bytes == 4)

    def _constants_of(self, register: str, at: int) -> list[int]:
        """The latest one first."""
        assignments = sorted(self._assignments[register], key=lambda entry: (entry[0] >= at, abs(at - entry[0])))
        return list(dict.fromkeys(value for _, value in assignments))

    def _length_checked_before(self, load: int) -> int:
        for instruction in reversed(self._instructions[max(load - _FARTHEST_LOAD, 0) : load]):
            if match := _COMPARISON.fullmatch(instruction.text):
                return min(int(match[1], 0) + 1, _MOST_CASES)
        return 0

    def _entry(self, table: _Table, number: int) -> int:
        place = table.address + number * table.entry_bytes
        if table.entry_bytes == 8:
            return self._binary.pointer_at(place)
        value = int.from_bytes(self._binary.read(place, table.entry_bytes), "little", signed=table.is_signed)
        return table.origin + value * table.step

    def _is_a_case(self, target: int) -> bool:
        if target in self._addresses:
            return True
        function = self._binary.function_at(target)
        return bool(function and function.is_cold_part)
