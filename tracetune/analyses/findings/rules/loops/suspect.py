"""A hot loop, with the evidence that the causes share."""

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tracetune.analyses.code.loops import HotLoop
from tracetune.analyses.code.machine_code import Instruction
from tracetune.analyses.findings.rules.loops.machine import Machine
from tracetune.traces.codes import AccessPattern, InstructionKind, Optimisation
from tracetune.traces.trace import Trace

_INSTRUCTIONS_A_CYCLE = 4
_LONG_FROM = 24  # iterations; a processor overlaps one run of a shorter loop with the next
_HARDLY_ANY = 0.1
_LINE_BYTES = 64


@dataclass(frozen=True)
class Stream:
    """The loads and stores of a loop whose addresses differ by a constant, such as the fields of one structure."""

    instructions: tuple[Instruction, ...]
    pattern: AccessPattern
    element_bytes: int
    stride: int  # 0 if it has none, or one that is not known
    element_stride: int  # the same, if the loop were not unrolled
    span: int  # 0 if not known
    line_use: float  # NaN without a stride
    order: float  # NaN if not known
    stall_share: float  # of the loop's time

    @property
    def fetched_bytes(self) -> float:
        """What an iteration brings into the cache."""
        if not self.stride:
            return 0.0 if self.pattern == AccessPattern.INVARIANT else self.element_bytes
        return min(abs(self.stride), max(_LINE_BYTES, self.element_bytes) * len(self.instructions))


class Suspect:
    def __init__(
        self, trace: Trace, loop: HotLoop, machine: Machine, seconds_around: float, enclosing_line: int
    ) -> None:
        """`seconds_around` is the own time of the loop or the function around it."""
        self.trace = trace
        self.loop = loop
        self.machine = machine
        self.enclosing_line = enclosing_line  # of the loop around it in the same function, or 0
        self._seconds_around = seconds_around
        self.body = tuple(instruction for instruction in loop.instructions if not instruction.is_rare)
        self.is_unoptimised = loop.compiled_in.optimisation in (Optimisation.OFF, Optimisation.SEEMS_OFF)
        self.is_counted = bool(trace.loops.is_counted[loop.id])
        self.chain_count = int(trace.loops.chain_count[loop.id])
        self.trip_count = _known(trace.loops.trip_count[loop.id])
        self.iteration_seconds = _known(trace.loops.iteration_seconds[loop.id])

    def of_kind(self, *kinds: InstructionKind) -> list[Instruction]:
        return [instruction for instruction in self.body if instruction.kind in kinds]

    def stall_share(self, instructions: Iterable[Instruction]) -> float:
        """The share of the loop's samples that had waited for one of these instructions."""
        seconds = sum(self._stalls[instruction.id] for instruction in instructions)
        return seconds / self.loop.time_in_hottest_copy if seconds else 0.0

    @cached_property
    def _stalls(self) -> dict[int, float]:
        """An interrupt is taken once the oldest instruction has finished, so its sample has the address of the next."""
        stalls: dict[int, float] = defaultdict(float)
        for slow, sampled in pairwise(self.loop.instructions):
            if sampled.id == slow.id + 1:
                stalls[slow.id] = sampled.time
        return stalls

    @cached_property
    def streams(self) -> list[Stream]:
        table = self.trace.accesses
        by_id = {instruction.id: instruction for instruction in self.body}
        members = defaultdict(list)
        for access in np.flatnonzero(np.isin(table.instruction, list(by_id))).tolist():
            members[int(table.stream[access])].append(access)
        patterns = {access.instruction.id: access.pattern for access in self.loop.accesses}

        streams = []
        for accesses in members.values():
            first = accesses[0]
            instructions = tuple(by_id[instruction] for instruction in table.instruction[accesses].tolist())
            stream = Stream(
                instructions=instructions,
                pattern=patterns[instructions[0].id],
                element_bytes=int(table.bytes[accesses].max()),
                stride=int(table.stride[first]),
                element_stride=int(table.element_stride[first]),
                span=int(table.span[first]),
                line_use=float(table.line_use[first]),
                order=float(table.order[first]),
                stall_share=self.stall_share(instructions),
            )
            streams.append(stream)
        return streams

    @property
    def moving_streams(self) -> list[Stream]:
        return [stream for stream in self.streams if stream.pattern != AccessPattern.INVARIANT]

    @property
    def footprint(self) -> int:
        """The bytes that the loop goes through, over the whole run."""
        return sum(stream.span for stream in self.moving_streams)

    @property
    def is_long(self) -> bool:
        """Without a count, a loop is long if hardly any time goes to starting it again."""
        if self.trip_count is not None:
            return self.trip_count >= _LONG_FROM
        seconds = self.loop.time_with_nested + sum(seconds for _, seconds in self.loop.callees)
        return self._seconds_around <= _HARDLY_ANY * seconds

    @property
    def inner_branches(self) -> int:
        """The conditional branches, apart from the one that ends the loop."""
        branches = self.of_kind(InstructionKind.BRANCH)
        conditional = [branch for branch in branches if branch.text.split()[0] not in ("jmp", "b")]
        return max(len(conditional) - 1, 0)

    @property
    def throughput_cycles(self) -> float:
        """Of an iteration whose data are in the cache, if no instruction had to wait for another."""
        return self.loop.cycles_without_chain or max(len(self.body) / _INSTRUCTIONS_A_CYCLE, 1.0)

    @property
    def cached_cycles(self) -> float:
        """Of an iteration whose data are in the cache."""
        return max(self.throughput_cycles, self.loop.chain.cycles)

    @property
    def memory_cycles(self) -> float:
        """The least that an iteration can take, given the level of cache that its data fit into."""
        fetched = sum(stream.fetched_bytes for stream in self.moving_streams)
        return fetched / self.machine.bytes_a_cycle(self.footprint)

    @property
    def measured_cycles(self) -> float | None:
        if self.iteration_seconds is None:
            return None
        return self.iteration_seconds * self.machine.cycles_a_second

    @property
    def slowdown(self) -> float | None:
        """Measured over predicted cycles. Far above 1, the loop waits for something that the model leaves out."""
        return None if self.measured_cycles is None else self.measured_cycles / self.cached_cycles

    def saved_by_computing_in(self, cycles: float) -> float:
        """The share of its time that is saved if an iteration's instructions take only so many cycles."""
        now = max(self.cached_cycles, self.memory_cycles)
        return max(1 - max(cycles, self.memory_cycles) / now, 0.0)


def _known(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
