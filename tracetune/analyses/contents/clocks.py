"""What a trace can say about its threads' time on and off the processor."""

from tracetune.analyses.contents.counters import find_counter
from tracetune.analyses.memo import per_trace
from tracetune.traces.codes import OFF_PROCESSOR, Activity, ThreadClock
from tracetune.traces.trace import Trace

_NO_CLOCKS = "this trace has no CPU times, context switches or scheduler events"


def find_clock(trace: Trace, clock: ThreadClock) -> int | None:
    """The counter of this clock. One that only shares its name, and is not in seconds, is some tool's own."""
    counter = find_counter(trace, clock.value)
    # A format without units, such as Chrome's, loses the unit of a clock that was exported to it.
    if counter is None or trace.counters.unit[counter] not in ("s", ""):
        return None
    return counter


def has_clock(trace: Trace, clock: ThreadClock) -> bool:
    return find_clock(trace, clock) is not None


@per_trace
def blocked_may_be_descheduled(trace: Trace) -> bool:
    """Whether the trace says when threads were off the processor, but not why. All that time counts as blocked."""
    if has_clock(trace, ThreadClock.DESCHEDULED):
        return False
    return has_clock(trace, ThreadClock.BLOCKED) or OFF_PROCESSOR in trace.name_ids


def why_no_blocked_time(trace: Trace) -> str:
    """The reason, or an empty text if the trace has blocked time. The next two are alike."""
    if Activity.BLOCKED in trace.activities or has_clock(trace, ThreadClock.BLOCKED):
        return ""
    if has_clock(trace, ThreadClock.CPU):
        return "this trace has CPU times, but does not say where or why a thread was off the processor"
    return f"{_NO_CLOCKS}, and names no blocking call"


def why_no_descheduled_time(trace: Trace) -> str:
    if has_clock(trace, ThreadClock.DESCHEDULED):
        return ""
    if blocked_may_be_descheduled(trace) or has_clock(trace, ThreadClock.CPU):
        return "this trace cannot tell a thread without a core from a blocked one"
    return _NO_CLOCKS


def why_no_spin_time(trace: Trace) -> str:
    was_looked_for = len(trace.samples) > 0 and has_clock(trace, ThreadClock.SYSTEM)
    if was_looked_for or Activity.SPIN in trace.activities:
        return ""
    return "this trace names no call that spins, and has no samples that were searched for spin loops"
