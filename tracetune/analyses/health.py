"""What is wrong with a trace, and which numbers that weakens."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.quantities import Seconds
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents.call_kinds import MPI_ACTIVITIES
from tracetune.analyses.memo import per_trace
from tracetune.analyses.pop.factors import FACTORS, REPLAY_KEYS
from tracetune.analyses.selection.selection import Scope
from tracetune.analyses.waits.collectives import NO_PATTERN, pattern_of, roles
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import communication_of
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import Activity, BuiltIn
from tracetune.traces.trace import Trace

_CAUSES = ("mpi_wait", "critical_path", "delay_cost", *REPLAY_KEYS)
_MESSAGES = tuple(pattern.key for pattern in Pattern if pattern <= Pattern.LATE_RECEIVER) + ("wrong_order",)  # noqa: RUF005
_COLLECTIVES = (
    *(pattern.key for pattern in Pattern if Pattern.WAIT_AT_BARRIER <= pattern <= Pattern.NXN_COMPLETION),
    "mpi_completion",
)
_ALL_WAITS = (*_CAUSES, *_MESSAGES, *_COLLECTIVES, "mpi_transfer")
_PROFILE = ("time", "inclusive_time", "mean_duration", "max_duration")
_NOTICEABLE = 0.01  # of all time; less than this weakens nothing


@dataclass(frozen=True)
class Check:
    key: str
    count: int | None
    seconds: float | None
    text: str  # what was found, if anything
    weakens: tuple[str, ...] = ()  # keys of metrics and factors


@per_trace
def health_of(trace: Trace) -> list[Check]:
    return [*_unmatched(trace), _clock_violations(trace), *_lost_time(trace), *_repairs(trace)]


def caveats(trace: Trace, key: str) -> list[str]:
    """Why this metric or factor may be off."""
    checks = _repairs(trace) if key in _PROFILE else health_of(trace) if key in _ALL_WAITS or key in FACTORS else []
    return [check.text for check in checks if key in check.weakens]


def _check(key: str, count: int | None, seconds: float | None, text: str, weakens: tuple[str, ...]) -> Check:
    is_found = bool(seconds if count is None else count)
    return Check(key, count, seconds, text if is_found else "", weakens if is_found else ())


def _unmatched(trace: Trace) -> Iterator[Check]:
    ends = int(np.count_nonzero(trace.sends.receive < 0) + np.count_nonzero(trace.receives.send < 0))
    text = f"{counted(ends, 'message')} with only one end in the trace"
    yield _check("unmatched_messages", ends, None, text, (*_CAUSES, *_MESSAGES))
    calls = communication_of(trace).collectives.unmatched
    text = f"{counted(calls, 'collective call')} not matched with those of the other ranks"
    yield _check("unmatched_collectives", calls, None, text, (*_CAUSES, *_COLLECTIVES))


def _clock_violations(trace: Trace) -> Check:
    found = communication_of(trace)
    meetings, pattern = found.collectives, pattern_of(found.collectives.records)
    awaited, waits = roles(meetings)
    last_in = meetings.largest(np.where(awaited, meetings.records.time, 0))
    must_wait = waits & (pattern != NO_PATTERN) & (pattern != Pattern.EARLY_SCAN)
    early = np.concatenate(
        [
            trace.sends.time[found.pairs.send] - trace.receives.time[found.pairs.receive],
            (last_in - meetings.records.end_time)[must_wait],
        ]
    )
    count, most = int(np.count_nonzero(early > 0)), trace.seconds(int(early.max(initial=0)))
    text = (
        f"{counted(count, 'clock violation')} of up to {show(most, Unit.SECONDS)}, "
        "in which a call ends before its other side begins"
    )
    return _check("clock_violations", count, most, text, _ALL_WAITS)


def _lost_time(trace: Trace) -> Iterator[Check]:
    totals = SlotSums(trace, Scope())
    everything = totals.of(Seconds()).sum()
    names = np.array(["flush" in name.lower() for name in trace.names])[trace.name_of_path]
    is_flush = (names | (trace.paths.region == BuiltIn.FLUSH))[trace.slots.path]
    is_flush &= trace.slots.activity == Activity.OVERHEAD
    count, seconds = int(totals.visits[is_flush].sum()), trace.seconds(float(totals.ticks[is_flush].sum()))
    text = f"{counted(count, 'buffer flush', 'buffer flushes')} ({show(seconds, Unit.SECONDS)}), for which others wait"
    weakens = (*_ALL_WAITS, *FACTORS) if seconds > _NOTICEABLE * everything else ()
    yield _check("buffer_flushes", count, seconds, text, weakens)

    seconds, mpi = (
        float(totals.of(each).sum()) for each in (metrics_of(trace)["mpi_unexamined"].amount, Seconds(MPI_ACTIVITIES))
    )
    text = f"{show(seconds, Unit.SECONDS)} of MPI time ({seconds / (mpi or 1):.1%}) that no pattern examined"
    yield _check("unexamined_mpi_time", None, seconds, text, _CAUSES if seconds > _NOTICEABLE * everything else ())


@per_trace
def _repairs(trace: Trace) -> list[Check]:
    repairs, damaged = trace.header.repairs, int(np.count_nonzero(trace.locations.damaged))
    return [
        _check("sampling", int(trace.header.sampled), None, "Times of sampled functions are estimates", _PROFILE),
        _check("repaired_stacks", repairs, None, f"{counted(repairs, 'repair')} to unbalanced call stacks", _PROFILE),
        _check(
            "damaged_locations",
            damaged,
            None,
            f"{counted(damaged, 'location')} with incomplete events",
            (*_PROFILE, *_ALL_WAITS, *FACTORS),
        ),
    ]
