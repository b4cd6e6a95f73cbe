"""Why the winner won: the loops and functions whose time differs between its trace and the baseline's."""

import math
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from tracetune.analyses.aggregate.profile import Profile
from tracetune.analyses.code.loops import HotLoop, hot_loops
from tracetune.analyses.code.machine_code import frames_of, own_frame, source_name
from tracetune.analyses.code.samples import SampledTime, sampled_time
from tracetune.analyses.findings.libraries.calls import library_calls
from tracetune.analyses.selection.selection import Scope
from tracetune.traces.trace import Trace
from tracetune.tuning.diagnosis.symptoms import in_allocator

_LEAST_LOOP_SHARE = 0.02
_SIGMAS = 3  # of the sampling, by which a part must have changed
_LEAST_SHARE_OF_GAIN = 0.1
_MOST_CHANGES = 5
_FEWEST_FAULTS = 1000
_GENERATED = re.compile(r"/generated/[0-9a-f]{12}/")


class _Part(NamedTuple):
    what: str
    file: str = ""
    line: int = 0


_KERNEL = _Part("the kernel")
_ALLOCATOR = _Part("the allocator")
_WAITING = _Part("waiting")


def changes_between(before: Trace, after: Trace, *, before_s: float, after_s: float) -> list[dict[str, Any]]:
    """Returns the parts that saved the most, as JSON.

    Each trace is one disturbed run, so only its shares are used. The seconds are shares of the two confirmed times.
    """
    times = [sampled_time(Profile(trace, Scope())) for trace in (before, after)]
    if not all(len(time.samples) for time in times):
        return []
    loops_before, loops_after = (_loops_by_place(time) for time in times)
    loops = list((loops_after | loops_before).values())
    # Time in the kernel is counted in coarse ticks, so it is a part of its own only where the page faults bear it out.
    fewer_faults = _to_faults(before, after)
    shares_before, shares_after = (_shares_by_part(time, loops, has_kernel=bool(fewer_faults)) for time in times)

    changes: list[dict[str, Any]] = []
    for part, share in shares_before.items():
        seconds = (share * before_s, shares_after[part] * after_s)
        variance = sum(
            spent * whole / len(time.samples)
            for spent, whole, time in zip(seconds, (before_s, after_s), times, strict=True)
        )
        saved = seconds[0] - seconds[1]
        if saved > max(_SIGMAS * math.sqrt(variance), _LEAST_SHARE_OF_GAIN * (before_s - after_s)):
            place = (part.file, part.line)
            happened = fewer_faults if part == _KERNEL else _to_loop(loops_before.get(place), loops_after.get(place))
            changes.append(
                {
                    "what": part.what,
                    "file": part.file or None,
                    "line": part.line or None,
                    "before_s": seconds[0],
                    "after_s": seconds[1],
                    "happened": happened or None,
                }
            )
    return sorted(changes, key=lambda change: change["after_s"] - change["before_s"])[:_MOST_CHANGES]


def _loops_by_place(time: SampledTime) -> dict[tuple[str, int], HotLoop]:
    loops = [loop for loop in hot_loops(time, _LEAST_LOOP_SHARE) if loop.file and loop.is_innermost]
    return {(loop.file, loop.first_line): loop for loop in reversed(loops) if loop.own_frame == loop.frames[-1]}


def _shares_by_part(time: SampledTime, loops: list[HotLoop], *, has_kernel: bool) -> dict[_Part, float]:
    """Parts go by the source, since the two builds may have inlined it differently."""
    trace = time.trace
    calls = library_calls(trace)
    is_allocating = in_allocator(time)
    runtime = trace.seconds(Scope().window_in(trace).length)
    whole = max(time.total, runtime)
    shares: dict[_Part, float] = defaultdict(float, {_WAITING: 1 - time.total / whole})
    for sample, seconds in enumerate(time.seconds.tolist()):
        path = int(time.samples.path[sample])
        frame = own_frame(frames_of(trace, int(time.samples.line[sample])))
        if has_kernel and trace.samples.in_kernel[sample]:
            part = _KERNEL
        elif is_allocating[sample]:
            part = _ALLOCATOR
        elif path in calls and calls[path].library:
            part = _Part(f"calls of {calls[path].function}")
        elif frame is None:
            part = _Part(source_name(trace.path_name(path)))
        elif _GENERATED.search(frame.file):
            part = _Part(f"the generated {Path(frame.file).name}")  # whose lines differ between the versions
        else:
            around = [
                loop for loop in loops if loop.file == frame.file and loop.first_line <= frame.line <= loop.last_line
            ]
            part = _Part(_without_parameters(frame.function), frame.file)
            if around:
                loop = min(around, key=lambda loop: loop.last_line - loop.first_line)
                part = _Part(f"the loop at {Path(loop.file).name}:{loop.first_line}", loop.file, loop.first_line)
        shares[part] += seconds / whole
    return shares


def _without_parameters(function: str) -> str:
    """The two compilers, and one with and without link-time optimisation, spell a function's name differently."""
    return source_name(function).partition("(")[0].rpartition("::")[2] or function


def _to_faults(before: Trace, after: Trace) -> str:
    faults_before, faults_after = (int(trace.samples.page_faults.sum()) for trace in (before, after))
    if faults_before < _FEWEST_FAULTS or 2 * faults_after > faults_before:
        return ""
    return f"{math.floor(100 * (1 - faults_after / faults_before))}% fewer page faults"


def _mnemonics(loop: HotLoop) -> list[str]:
    return [instruction.text.split()[0] for instruction in loop.instructions]


def _to_loop(before: HotLoop | None, after: HotLoop | None) -> str:
    if before is None or after is None:
        return ""
    if after.vector_bits > before.vector_bits:
        if before.vector_bits:
            return f"vectors of {after.vector_bits} bits in place of {before.vector_bits}"
        return f"now vectorised, with {after.vector_bits} bits"
    if before.callees and not after.callees:
        return "it no longer calls a function"
    if _mnemonics(before) == _mnemonics(after):
        return "the same instructions, which wait less"
    return ""
