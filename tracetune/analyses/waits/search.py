"""Runs the detector of every pattern, and gathers all of a trace's waits in one table.

The search covers the whole trace and runs once. A window only clips its result.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.sites import Sites, mpi_sites
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans
from tracetune.analyses.keeping import kept
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.collectives import COLLECTIVE_DETECTOR, collective_roles
from tracetune.analyses.waits.matching.collectives import collective_meetings
from tracetune.analyses.waits.patterns import RUNS_OF_CALLS, Pattern
from tracetune.analyses.waits.patterns.detection import Detector, Part, Waits
from tracetune.basics.arrays import U8, Array, pick, run_starts
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace


def _detector_of(pattern: Pattern) -> Detector:
    found_by = pattern.definition.found_by
    return found_by if isinstance(found_by, Detector) else COLLECTIVE_DETECTOR


_PARTS = [pattern for pattern in Pattern if isinstance(pattern.definition.found_by, Part)]
# Each once, in the order of the patterns.
DETECTORS = tuple(dict.fromkeys(_detector_of(pattern) for pattern in Pattern if pattern not in _PARTS))
_PATTERN_BY_KEY = {pattern.key: pattern for pattern in Pattern}


@dataclass(frozen=True, eq=False)
class ClassifiedWaits(Waits):
    pattern: U8

    def of_patterns(self, patterns: tuple[Pattern, ...]) -> Array:
        """A mask of the waits that have one of these patterns."""
        is_chosen: Array = np.isin(np.arange(len(Pattern)), patterns)[self.pattern]
        return is_chosen

    def counted_paths(self) -> Array:
        """The path whose rows are waiting, which for a run of calls is any."""
        return np.where(self.of_patterns(RUNS_OF_CALLS), np.int32(ANY_PATH), self.path)


class _SearchResult(NamedTuple):
    waits: ClassifiedWaits
    examined: Spans


@kept
def waits_of(trace: Trace) -> ClassifiedWaits:
    """All waits and completions, sorted by location and time."""
    return _search(trace).waits


@kept
def examined_calls(trace: Trace) -> Spans:
    """The stretches of MPI calls for which it is known how much of them is waiting."""
    return _search(trace).examined


@per_trace
def _search(trace: Trace) -> _SearchResult:
    pieces: list[ClassifiedWaits] = []
    examined: list[Sites] = []
    for detector in DETECTORS:
        detection = detector.find(trace)
        for key, pattern_waits in detection.waits.items():
            pieces += _with_parts(trace, ClassifiedWaits.of(**vars(pattern_waits), pattern=_PATTERN_BY_KEY[key]), key)
        examined += detection.examined

    waits = ClassifiedWaits.joined(pieces)
    is_on_host = trace.locations.kind[waits.location] != LocationKind.ACCELERATOR
    waits = _sorted_without_overlaps(waits.take(is_on_host & (waits.end > waits.start)))
    return _SearchResult(waits, _examined_spans(trace, examined, waits))


def _with_parts(trace: Trace, waits: ClassifiedWaits, key: str) -> list[ClassifiedWaits]:
    """Splits the waits of the pattern with this key where a pattern that is a part of it begins and ends."""
    for part in _PARTS:
        found_by = part.definition.found_by
        if part.definition.parent.key == key and isinstance(found_by, Part) and len(waits):
            start, end = (np.clip(time, waits.start, waits.end) for time in found_by.within(trace, waits))
            inside = replace(waits, start=start, end=end, pattern=np.full(len(waits), part, np.uint8))
            return [replace(waits, end=start), inside, replace(waits, start=end)]
    return [waits]


def _sorted_without_overlaps(waits: ClassifiedWaits) -> ClassifiedWaits:
    """Where the waits of one call overlap, keeps only the longest.

    That happens with tools that also record the messages inside a collective operation.
    """
    waits = waits.take(np.lexsort((-waits.end, waits.start, waits.row)))
    while True:
        overlaps_previous = (waits.row[1:] == waits.row[:-1]) & (waits.start[1:] < waits.end[:-1])
        if not overlaps_previous.any():
            return waits
        waits = waits.take(np.append(True, ~overlaps_previous))


def _examined_spans(trace: Trace, examined: list[Sites], waits: Waits) -> Spans:
    """Each examined call once, in the order of the rows.

    A call that also completes an operation that no pattern examines may have gone on waiting for that. It counts
    as examined only up to the end of its last known wait.
    """
    calls = Spans.joined(sites.spans() for sites in examined)
    calls = calls.take(np.argsort(calls.row, kind="stable"))
    calls = calls.take(run_starts(calls.row))

    doubtful = np.flatnonzero(np.isin(calls.row, _calls_with_unexamined_operations(trace).row))
    last_wait = np.searchsorted(waits.row, calls.row[doubtful], "right") - 1
    has_wait = pick(waits.row, last_wait) == calls.row[doubtful]
    calls.end[doubtful] = np.where(has_wait, pick(waits.end, last_wait), calls.start[doubtful])
    return calls.take(calls.end > calls.start)


def _calls_with_unexamined_operations(trace: Trace) -> Sites:
    """The calls that complete a collective or a receive whose other side is not in the trace."""
    meetings = collective_meetings(trace)
    examined_starts = meetings.records.row[collective_roles(trace).has_rule & ~meetings.records.blocking]
    non_blocking = trace.collectives.take(~trace.collectives.blocking)
    non_blocking_rows = non_blocking.end_row[~np.isin(non_blocking.row, examined_starts)]
    unmatched_rows = trace.receives.row[trace.receives.send < 0]
    rows = np.concatenate([non_blocking_rows, unmatched_rows])
    return mpi_sites(trace, trace.location_of_row(rows), rows)
