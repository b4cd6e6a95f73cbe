"""Chooses the functions of a binary that hold the time, and decodes them."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, replace

from tracetune.binaries.control_flow import ControlFlow
from tracetune.binaries.elf import Binary, Extent
from tracetune.binaries.instruction import Flow, Instruction
from tracetune.binaries.jump_tables import cases_of
from tracetune.traces.codes import InstructionKind as Kind

# Of a larger function only the part with the most samples is decoded.
_LARGEST_FUNCTION_BYTES = 1 << 17
# A large function of the system needs more samples to be worth decoding.
_LARGE_FROM_BYTES = 4096
_FACTOR_FOR_LARGE_SYSTEM_CODE = 4
# What follows a call of one of these is another path, and taking it for the same would make up loops.
_NEVER_RETURNS = re.compile(
    r"abort|_?exit|_Exit|_{0,2}(sig)?longjmp(_chk)?|pthread_exit|__(stack_chk|assert|chk)_fail|_Unwind_Resume"
    r"|__cxa_(throw\w*|rethrow|bad_\w+)|__clang_call_terminate|std::(__throw_\w+|terminate)\(.*"
    r"|_gfortran_(runtime_error|os_error|stop_|error_stop_)\w*"
)


@dataclass(frozen=True, eq=False)
class HotFunction:
    name: str
    start: int
    flow: ControlFlow
    callees: list[str]  # for each instruction
    samples: list[int]  # for each instruction, with those in what it called


def hot_functions(
    binary: Binary,
    samples_at: Counter[int],
    returns_to: Counter[int],
    fewest_samples: float,
    is_system: Callable[[Extent], bool],
) -> list[HotFunction]:
    """The hottest come first. `returns_to` counts the samples in callees, by the address after the call.

    Time in calls makes only the user's own functions hot. Nobody can mend the others, and decoding them takes long.
    """
    own_samples = _by_function(binary, samples_at)
    samples = own_samples + _by_function(binary, returns_to)
    functions = []
    joined: set[Extent] = set()
    for extent in sorted(samples, key=lambda extent: (extent.is_cold_part, -samples[extent], extent.start)):
        if samples[extent] < fewest_samples or extent in joined or binary.is_in_stubs(extent.start):
            continue
        is_large = extent.stop - extent.start > _LARGE_FROM_BYTES
        fewest_in_system_code = _FACTOR_FOR_LARGE_SYSTEM_CODE * fewest_samples if is_large else fewest_samples
        if own_samples[extent] < fewest_in_system_code and is_system(extent):
            continue
        instructions = binary.instructions(*_part_to_decode(extent, samples_at, returns_to))
        for part in _cold_parts(binary, extent, instructions):
            if part in samples:  # it is not as cold as the compiler thought, and a loop may lead through it
                joined.add(part)
                instructions[-1] = _without_way_on(instructions[-1])
                instructions += binary.instructions(*_part_to_decode(part, samples_at, returns_to))
        if instructions:
            functions.append(_hot_function(binary, extent, instructions, samples_at, returns_to))
    return sorted(functions, key=lambda function: -sum(function.samples))


def _by_function(binary: Binary, counts: Counter[int]) -> Counter[Extent]:
    by_function: Counter[Extent] = Counter()
    for address, count in counts.items():
        if extent := binary.function_at(address):
            by_function[extent] += count
    return by_function


def _part_to_decode(extent: Extent, samples_at: Counter[int], returns_to: Counter[int]) -> tuple[int, int]:
    if extent.stop - extent.start <= _LARGEST_FUNCTION_BYTES:
        return extent.start, extent.stop

    # An instruction is known to begin only where a sample was taken.
    counts = samples_at + returns_to
    sampled = sorted(address for address in counts if extent.start <= address < extent.stop)
    hottest = max(sampled, key=counts.__getitem__)
    start = next(address for address in [extent.start, *sampled] if address >= hottest - _LARGEST_FUNCTION_BYTES // 2)
    return start, min(start + _LARGEST_FUNCTION_BYTES, extent.stop)


def _cold_parts(binary: Binary, extent: Extent, instructions: list[Instruction]) -> list[Extent]:
    targets = [instruction.target for instruction in instructions if instruction.kind == Kind.BRANCH]
    outside = [target for target in targets if target and not extent.start <= target < extent.stop]
    return [part for part in dict.fromkeys(map(binary.function_at, outside)) if part and part.is_cold_part]


def _without_way_on(instruction: Instruction) -> Instruction:
    return replace(instruction, flow=Flow.END) if instruction.flow == Flow.NEXT else instruction


def _hot_function(
    binary: Binary, extent: Extent, instructions: list[Instruction], samples_at: Counter[int], returns_to: Counter[int]
) -> HotFunction:
    callees = [_callee(binary, instruction) for instruction in instructions]
    for index, callee in enumerate(callees):
        if callee and _NEVER_RETURNS.fullmatch(callee):
            instructions[index] = _without_way_on(instructions[index])
    samples = [samples_at[instruction.address] for instruction in instructions]
    for index, following in enumerate(instructions[1:]):
        samples[index] += returns_to[following.address]
    return HotFunction(
        name=extent.name or f"[{binary.path.name}+{extent.start:#x}]",
        start=extent.start,
        flow=ControlFlow(instructions, cases_of(binary, instructions)),
        callees=callees,
        samples=samples,
    )


def _callee(binary: Binary, instruction: Instruction) -> str:
    if instruction.kind != Kind.CALL or instruction.target is None:
        return ""
    return binary.callee_at(instruction.target)
