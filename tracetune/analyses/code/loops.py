"""The loops in which a scope spends its time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.code.loop_calls import seconds_of_calls
from tracetune.analyses.code.machine_code import (
    Access,
    CompiledFunction,
    Frame,
    Instruction,
    Remark,
    accesses_of,
    compiled_function,
    frames_of,
    instructions_at,
    member,
    own_frame,
    source_name,
)
from tracetune.analyses.code.samples import SampledTime
from tracetune.analyses.code.source_loops import enclosing_loops, first_line_of, remarks_on, source_loops
from tracetune.basics.arrays import Array, pick
from tracetune.traces.codes import ChainKind

# If the calls that may or may not be a loop's take less than this part of its time, they do not make that unknown.
_NEGLIGIBLE_DOUBT = 0.02


@dataclass(frozen=True)
class Chain:
    """The longest chain of dependent instructions that runs from one iteration into the next."""

    kind: ChainKind
    cycles: float
    end: Instruction | None


@dataclass(frozen=True)
class HotLoop:
    """A loop of the source. Its times are those of all its copies, and its code is that of the hottest."""

    id: int  # of the hottest copy, in `trace.loops`
    copies: tuple[int, ...]  # hottest first
    function: str  # in whose source it stands
    compiled_in: CompiledFunction
    frames: tuple[Frame, ...]  # the calls that it was inlined through, then its statement; none without `-g`
    file: str  # empty without debug information
    first_line: int
    last_line: int
    address: int  # of its first instruction, in the module's file

    depth: int  # 1 for an outermost loop
    parent: int | None  # the `id` of the loop around it
    is_innermost: bool

    samples: int
    time: float  # in its own instructions
    share: float  # of all time on the processor
    time_in_hottest_copy: float
    time_with_nested: float
    time_in_calls: float | None  # from it or a nested loop; None if the same functions are also called elsewhere
    callees: tuple[tuple[int, float], ...]  # the call paths that are surely its calls, and their inclusive seconds
    paths: tuple[tuple[int, float], ...]  # the call paths of its samples, and their seconds; both hottest first

    vector_bits: int  # 0 if scalar
    chain: Chain
    bound: str  # empty without a prediction
    cycles_predicted: float | None  # for an iteration whose data are in the cache
    cycles_without_chain: float | None
    model: str
    trip_count: float | None  # the iterations of the machine code each time that it runs
    seconds_measured: float | None  # for one of them; both come from the registers of the samples
    instructions: tuple[Instruction, ...]  # without those of nested loops
    accesses: tuple[Access, ...]
    remarks: tuple[Remark, ...]

    @property
    def inlined_at(self) -> tuple[Frame, ...]:
        """The calls, outermost first. A part that the compiler has split off a function is not counted as inlined."""
        return tuple(frame for frame in self.frames[:-1] if frame.function != self.function)

    @property
    def own_frame(self) -> Frame | None:
        """Its statement; for a loop in a header of the system, the user's line that calls it."""
        return own_frame(self.frames)


def hot_loops(time: SampledTime, least_share: float = 0.0) -> list[HotLoop]:
    """The loops that have samples, in them or in a nested loop, by their own time.

    `least_share` leaves out those that have less, even with their nested loops and their calls.
    """
    sums = _LoopSums(time)
    wanted = (sums.with_nested > 0) | (sums.in_calls > 0)
    wanted &= sums.with_nested + sums.in_calls >= least_share * time.total
    loops = [sums.describe(loop) for loop in np.flatnonzero(wanted).tolist()]
    return sorted(loops, key=lambda loop: (-loop.time, -loop.time_with_nested - (loop.time_in_calls or 0), loop.id))


class _LoopSums:
    """The seconds of each source loop."""

    def __init__(self, time: SampledTime) -> None:
        self._time = time
        self._trace = time.trace
        self._source = source_loops(time.trace)
        count = len(self._source.loops)
        self._loop_of_sample = pick(self._source.of_machine_loop, time.samples.loop)
        self._by_instruction = time.by_instruction()
        self._by_copy = time.by_machine_loop()

        self._by_copy_with_nested = self._by_copy.copy()
        self.with_nested = time.summed(self._loop_of_sample, count)
        for copy in np.flatnonzero(self._by_copy).tolist():
            outer = list(enclosing_loops(self._trace, copy))
            self._by_copy_with_nested[outer] += self._by_copy[copy]
            # A function that is inlined into itself has one of its loops around a copy of the same.
            outer_loops = set(self._source.of_machine_loop[outer].tolist()) - {self._source.of_machine_loop[copy]}
            self.with_nested[list(outer_loops)] += self._by_copy[copy]

        self.in_calls = np.zeros(count)
        self._perhaps_in_calls = np.zeros(count)
        self._callees: dict[int, dict[int, float]] = defaultdict(dict)
        for call, seconds in seconds_of_calls(time):
            self.in_calls[list(call.surely_in)] += seconds
            self._perhaps_in_calls[list(call.perhaps_in)] += seconds
            for loop in call.surely_in:
                self._callees[loop][call.path] = seconds

    def describe(self, loop: int) -> HotLoop:
        trace = self._trace
        source = self._source.loops[loop]
        copies = self._hottest_first(loop)
        copy = copies[0]
        compiled_in = compiled_function(trace, int(trace.loops.function[copy]))
        outer = list(enclosing_loops(trace, copy))
        own = self._time.take(np.flatnonzero(self._loop_of_sample == loop))
        seconds = float(own.seconds.sum())
        instructions = instructions_at(trace, np.flatnonzero(trace.instructions.loop == copy), self._by_instruction)
        return HotLoop(
            id=copy,
            copies=copies,
            function=source.statement.function if source.statement else source_name(compiled_in.name),
            compiled_in=compiled_in,
            frames=frames_of(trace, int(trace.loops.line[copy])),
            file=source.statement.file if source.statement else "",
            first_line=first_line_of(trace, source),
            last_line=source.last_line,
            address=instructions[0].address if instructions else 0,
            depth=len(outer) + 1,
            parent=self._hottest_first(self._source.of_machine_loop[outer[0]])[0] if outer else None,
            is_innermost=copy not in trace.loops.parent,
            samples=len(own.samples),
            time=seconds,
            share=seconds / self._time.total if seconds else 0.0,
            time_in_hottest_copy=float(self._by_copy[copy]),
            time_with_nested=float(self.with_nested[loop]),
            time_in_calls=self._time_in_calls(loop),
            callees=_largest_first(self._callees[loop]),
            paths=_seconds_by_path(own),
            vector_bits=int(trace.loops.vector_bits[copy]),
            chain=self._chain(copy),
            bound=trace.loops.bound[copy],
            cycles_predicted=_known(trace.loops.cycles_predicted[copy]),
            cycles_without_chain=_known(trace.loops.cycles_without_chain[copy]),
            trip_count=_known(trace.loops.trip_count[copy]),
            seconds_measured=_known(trace.loops.iteration_seconds[copy]),
            model=trace.loops.model[copy],
            instructions=instructions,
            accesses=accesses_of(trace, instructions),
            remarks=remarks_on(trace, source),
        )

    def _hottest_first(self, loop: int) -> tuple[int, ...]:
        copies = self._source.loops[loop].copies
        return tuple(sorted(copies, key=lambda copy: (-self._by_copy[copy], -self._by_copy_with_nested[copy])))

    def _time_in_calls(self, loop: int) -> float | None:
        if self._perhaps_in_calls[loop] > _NEGLIGIBLE_DOUBT * (self.with_nested[loop] + self.in_calls[loop]):
            return None
        return float(self.in_calls[loop])

    def _chain(self, copy: int) -> Chain:
        loops = self._trace.loops
        end = loops.chain_end[copy : copy + 1]
        instructions = instructions_at(self._trace, end[end >= 0], self._by_instruction)
        kind = member(ChainKind, loops.chain_kind[copy])
        return Chain(kind, float(loops.chain_cycles[copy]), instructions[0] if instructions else None)


def _seconds_by_path(time: SampledTime) -> tuple[tuple[int, float], ...]:
    paths, path_of_sample = np.unique(time.samples.path, return_inverse=True)
    seconds: Array = time.summed(path_of_sample, len(paths))
    return _largest_first(dict(zip(paths.tolist(), seconds.tolist(), strict=True)))


def _largest_first(seconds_by_path: dict[int, float]) -> tuple[tuple[int, float], ...]:
    with_time = [(path, seconds) for path, seconds in seconds_by_path.items() if seconds > 0]
    return tuple(sorted(with_time, key=lambda entry: -entry[1]))


def _known(value: float) -> float | None:
    return float(value) if np.isfinite(value) else None
