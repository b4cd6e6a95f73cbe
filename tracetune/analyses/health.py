"""Checks what is wrong with a trace, and says which metrics and factors each fault makes less reliable."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import CounterSum, Seconds
from tracetune.analyses.aggregate.scheduling import NOTICEABLY_DESCHEDULED, clock_by_slot, descheduled_share
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents import clocks
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.memo import per_trace
from tracetune.analyses.pop.factors import FACTORS, REPLAY_KEYS
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.collectives import collective_roles
from tracetune.analyses.waits.matching.collectives import collective_meetings
from tracetune.analyses.waits.matching.messages import matched_messages
from tracetune.analyses.waits.patterns import GROUPS, patterns_in
from tracetune.analyses.waits.patterns.groups import Group
from tracetune.basics.arrays import sums
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import Activity, BuiltIn, ThreadClock
from tracetune.traces.trace import Trace

_NOTICEABLE_SHARE = 0.01  # of all time; a flush or an unexamined call weakens nothing below this
_PROFILE_KEYS = ("time", "inclusive_time", "mean_duration", "max_duration")
_BLOCKED_KEYS = ("blocked_time", "own_blocked_time")
_DEPENDENCY_KEYS = ("mpi_wait", "critical_path", "delay_cost", *REPLAY_KEYS)  # these rest on all communication


def _wait_keys(groups: Iterable[Group]) -> tuple[str, ...]:
    """The keys that depend on these groups of wait patterns: of the patterns, their totals, and all that follows."""
    keys = list(_DEPENDENCY_KEYS)
    for group in groups:
        patterns = patterns_in(group)
        keys += [pattern.key for pattern in patterns]
        keys += [pattern.definition.parent.key for pattern in patterns]
    return tuple(dict.fromkeys(keys))


_MPI_WAIT_KEYS = (*_wait_keys(group for group in GROUPS if Activity.MPI in group.activities), "mpi_transfer")


@dataclass(frozen=True)
class Check:
    key: str
    count: int | None
    seconds: float | None
    text: str  # what was found; empty if the check passed
    weakens: tuple[str, ...] = ()  # keys of metrics and factors


@per_trace
def health_of(trace: Trace) -> list[Check]:
    """The result of every check, including those that found nothing."""
    if not trace.header.has_time_axis:
        return _recording_checks(trace)
    totals = SlotSums(trace, Scope())
    return [
        _unmatched_messages(trace),
        _unmatched_collectives(trace),
        _clock_violations(trace),
        _buffer_flushes(totals),
        _unexamined_mpi_time(totals),
        *_recording_checks(trace),
        *scheduling_checks(trace),
    ]


def caveats(trace: Trace, key: str) -> list[str]:
    """The reasons why the metric or factor with this key may be off."""
    if key in _PROFILE_KEYS:
        # Only these checks can weaken a profile, and they need no search for waits.
        checks = _recording_checks(trace)
    elif key in _BLOCKED_KEYS:
        checks = scheduling_checks(trace)
    elif key in _MPI_WAIT_KEYS or key in FACTORS:
        checks = health_of(trace)
    else:
        return []
    return [check.text for check in checks if key in check.weakens]


def _check(
    key: str, *, count: int | None = None, seconds: float | None = None, text: str, weakens: tuple[str, ...]
) -> Check:
    """A check has found a fault if its count is not zero. One that counts nothing goes by its seconds."""
    amount = seconds if count is None else count
    if not amount:
        return Check(key, count, seconds, text="")
    return Check(key, count, seconds, text, weakens)


def _unmatched_records(key: str, count: int, text: str) -> Check:
    groups = [group for group in GROUPS if group.weakened_by == key]
    return _check(key, count=count, text=text, weakens=_wait_keys(groups))


def _unmatched_messages(trace: Trace) -> Check:
    count = int(np.count_nonzero(trace.sends.receive < 0) + np.count_nonzero(trace.receives.send < 0))
    text = f"{counted(count, 'message')} with only one end in the trace"
    return _unmatched_records("unmatched_messages", count, text)


def _unmatched_collectives(trace: Trace) -> Check:
    count = collective_meetings(trace).unmatched_count
    text = f"{counted(count, 'collective call')} not matched with those of the other ranks"
    return _unmatched_records("unmatched_collectives", count, text)


def _clock_violations(trace: Trace) -> Check:
    """Counts the receives and collective calls that end before a call that they need has begun."""
    messages = matched_messages(trace)
    message_too_early = trace.sends.time[messages.send] - trace.receives.time[messages.receive]

    meetings = collective_meetings(trace)
    roles = collective_roles(trace)
    last_arrival = meetings.largest(np.where(roles.is_awaited, meetings.records.time, 0))
    needs_last_arrival = roles.may_wait & roles.has_rule & ~roles.has_own_partner & meetings.has_completion
    collective_too_early = (last_arrival - meetings.records.end_time)[needs_last_arrival]

    too_early = np.concatenate([message_too_early, collective_too_early])
    count = int(np.count_nonzero(too_early > 0))
    worst = trace.seconds(int(too_early.max(initial=0)))
    text = (
        f"{counted(count, 'clock violation')} of up to {show(worst, Unit.SECONDS)}, "
        "in which a call ends before its other side begins"
    )
    return _check("clock_violations", count=count, seconds=worst, text=text, weakens=_MPI_WAIT_KEYS)


def _buffer_flushes(totals: SlotSums) -> Check:
    trace = totals.trace
    is_flush_name = np.array(["flush" in name.lower() for name in trace.names])
    is_flush_path = is_flush_name[trace.name_of_path] | (trace.paths.region == BuiltIn.FLUSH)
    is_flush = is_flush_path[trace.slots.path] & (trace.slots.activity == Activity.OVERHEAD)
    count = int(totals.visits[is_flush].sum())
    seconds = trace.seconds(float(totals.ticks[is_flush].sum()))
    text = f"{counted(count, 'buffer flush', 'buffer flushes')} ({show(seconds, Unit.SECONDS)}), for which others wait"
    weakens = (*_MPI_WAIT_KEYS, *FACTORS) if _is_noticeable(totals, seconds) else ()
    return _check("buffer_flushes", count=count, seconds=seconds, text=text, weakens=weakens)


def _unexamined_mpi_time(totals: SlotSums) -> Check:
    seconds = float(totals.of(metrics_of(totals.trace)["mpi_unexamined"].amount).sum())
    mpi_seconds = float(totals.of(Seconds(MPI_ACTIVITIES)).sum())
    share = seconds / mpi_seconds if mpi_seconds else 0.0
    text = f"{show(seconds, Unit.SECONDS)} of MPI time ({share:.1%}) that no pattern examined"
    weakens = _DEPENDENCY_KEYS if _is_noticeable(totals, seconds) else ()
    return _check("unexamined_mpi_time", seconds=seconds, text=text, weakens=weakens)


def _is_noticeable(totals: SlotSums, seconds: float) -> bool:
    return bool(seconds > _NOTICEABLE_SHARE * totals.of(Seconds()).sum())


@per_trace
def scheduling_checks(trace: Trace) -> list[Check]:
    """Whether threads lost time for want of a core, or may have. A trace that cannot show it has no such check."""
    if clocks.has_clock(trace, ThreadClock.DESCHEDULED):
        return [_descheduled_time(SlotSums(trace, Scope()))]
    if clocks.blocked_may_be_descheduled(trace):
        return [_blocked_or_descheduled(SlotSums(trace, Scope()))]
    cpu_clock = clocks.find_clock(trace, ThreadClock.CPU)
    if cpu_clock is not None:
        return [_useful_time_off_the_processor(SlotSums(trace, Scope()), cpu_clock)]
    return []


def _descheduled_time(totals: SlotSums) -> Check:
    seconds = float(clock_by_slot(totals, ThreadClock.DESCHEDULED).sum())
    share = descheduled_share(totals)
    if share < NOTICEABLY_DESCHEDULED:
        return Check("descheduled_time", None, seconds, text="")
    text = f"Threads were descheduled for {share:.0%} of the run: they could run, but had no core"
    return Check("descheduled_time", None, seconds, text, weakens=tuple(FACTORS))


def _blocked_or_descheduled(totals: SlotSums) -> Check:
    seconds = float(totals.of(Seconds((Activity.BLOCKED,))).sum())
    text = f"{show(seconds, Unit.SECONDS)} off the processor count as blocked, but may have been spent without a core"
    weakens = (*_BLOCKED_KEYS, *FACTORS) if _is_noticeable(totals, seconds) else _BLOCKED_KEYS
    return _check("off_processor_time", seconds=seconds, text=text, weakens=weakens)


def _useful_time_off_the_processor(totals: SlotSums, cpu_clock: int) -> Check:
    """A thread whose useful time exceeds all its CPU time was off the processor for at least the difference."""
    trace = totals.trace
    slots = trace.slots
    covered_seconds = totals.of(CounterSum(cpu_clock, coverage=True)) / trace.header.ticks_per_second
    is_useful = (slots.activity == Activity.USEFUL) & trace.is_thread[slots.location]
    useful = np.where(is_useful, covered_seconds, 0.0)
    excess = sums(slots.location, useful - clock_by_slot(totals, ThreadClock.CPU), len(trace.locations))
    seconds = float(excess.clip(0).sum())
    if seconds <= NOTICEABLY_DESCHEDULED * useful.sum():
        return Check("off_processor_time", None, seconds, text="")
    text = f"{seconds / useful.sum():.0%} of the useful time was spent off the processor, blocked or without a core"
    return Check("off_processor_time", None, seconds, text, weakens=tuple(FACTORS))


@per_trace
def _recording_checks(trace: Trace) -> list[Check]:
    """The checks whose answers were noted when the trace was read."""
    repair_count = trace.header.repairs
    damaged_count = int(np.count_nonzero(trace.locations.damaged))
    return [
        _check(
            "sampling",
            count=int(trace.header.sampled),
            text="Times of sampled functions are estimates",
            weakens=_PROFILE_KEYS,
        ),
        _check(
            "repaired_stacks",
            count=repair_count,
            text=f"{counted(repair_count, 'repair')} to unbalanced call stacks",
            weakens=_PROFILE_KEYS,
        ),
        _check(
            "damaged_locations",
            count=damaged_count,
            text=f"{counted(damaged_count, 'location')} with incomplete events",
            weakens=(*_PROFILE_KEYS, *_MPI_WAIT_KEYS, *FACTORS),
        ),
    ]
