"""Runs the detector of every pattern, and gathers all of a trace's waits in one table.

The search covers the whole trace and runs once. A window only clips its result.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.memo import per_trace
from tracetune.analyses.waits.collectives import COLLECTIVE_DETECTOR
from tracetune.analyses.waits.matching.sites import Sites, mpi_sites
from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.patterns.detection import Detector, Waits
from tracetune.basics.arrays import U8, Array, pick, run_starts
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace


def _detector_of(pattern: Pattern) -> Detector:
    found_by = pattern.definition.found_by
    return found_by if isinstance(found_by, Detector) else COLLECTIVE_DETECTOR


DETECTORS = tuple(dict.fromkeys(map(_detector_of, Pattern)))  # each once, in the order of the patterns
_PATTERN_BY_KEY = {pattern.key: pattern for pattern in Pattern}


@dataclass(frozen=True, eq=False)
class ClassifiedWaits(Waits):
    pattern: U8

    def of_patterns(self, patterns: tuple[Pattern, ...]) -> Array:
        """A mask of the waits that have one of these patterns."""
        is_chosen: Array = np.isin(np.arange(len(Pattern)), patterns)[self.pattern]
        return is_chosen


class _SearchResult(NamedTuple):
    waits: ClassifiedWaits
    examined: Spans


def waits_of(trace: Trace) -> ClassifiedWaits:
    """All waits and completions, sorted by location and time."""
    return _search(trace).waits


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
            pieces.append(ClassifiedWaits.of(**vars(pattern_waits), pattern=_PATTERN_BY_KEY[key]))
        examined += detection.examined

    waits = ClassifiedWaits.joined(pieces)
    is_on_host = trace.locations.kind[waits.location] != LocationKind.ACCELERATOR
    waits = _sorted_without_overlaps(waits.take(is_on_host & (waits.end > waits.start)))
    return _SearchResult(waits, _examined_spans(trace, examined, waits))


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
    """The calls that complete a non-blocking collective, or a receive whose send is not in the trace."""
    non_blocking_rows = trace.collectives.end_row[~trace.collectives.blocking]
    unmatched_rows = trace.receives.row[trace.receives.send < 0]
    rows = np.concatenate([non_blocking_rows, unmatched_rows])
    return mpi_sites(trace, trace.location_of_row(rows), rows)
