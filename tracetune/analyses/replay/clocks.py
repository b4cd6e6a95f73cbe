"""Aligns the clocks of the processes, so that no message arrives before it is sent."""

import hashlib
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from tracetune.analyses.replay.engine import replayed_times
from tracetune.analyses.replay.sync_points import WAIT_POINT, SyncPoints, last_signal_times, sync_points_of
from tracetune.basics.arrays import Array, largest_of_each, run_starts
from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder
from tracetune.basics.progress import Progress, silent
from tracetune.basics.units import Unit, show
from tracetune.readers import cache
from tracetune.traces.building.retiming import write_retimed
from tracetune.traces.store.reading import open_store
from tracetune.traces.trace import Trace

ALIGNED = "The clocks are aligned"  # the start of the warning that marks an aligned trace
_CLOCK_WARNINGS = ("The clocks disagree", "does not align the clocks")  # which aligning makes obsolete
_SPARE_ROUNDS = 8  # of the search for offsets, beyond one for each process
_MOST_STEPS = 30_000_000  # of that search: the points of collectives, times the rounds
_CATCH_UP_PACE = 0.99  # a clock that was pushed ahead runs at this pace until it is back on time


def is_aligned(trace: Trace) -> bool:
    return any(warning.startswith(ALIGNED) for warning in trace.header.warnings)


def aligned(trace: Trace, progress: Progress = silent) -> Trace:
    """A copy of the trace with aligned clocks, or the trace itself if it needs no change.

    First each process gets a constant offset. A receive that is still too early after that, as when a clock drifts,
    is then pushed to the time of its send, and the events after it catch up gradually.
    """
    points = sync_points_of(trace)
    points = points.take(points.is_strict)
    if not np.any(points.kind == WAIT_POINT) or is_aligned(trace):
        return trace
    points = points.take(np.lexsort((points.kind, points.record_time, points.row)))
    point_offsets = np.searchsorted(points.location, np.arange(len(trace.locations) + 1))
    clock_offset = _clock_offsets(points, trace.locations.process)[trace.locations.process]
    shift = _shifts(points, point_offsets, clock_offset)
    if not shift.any():
        return trace

    def retime(location: int, times: Array) -> Array:
        """An event between two points moves by an amount between theirs."""
        first, stop = point_offsets[location], point_offsets[location + 1]
        if first < stop:
            event_shift = np.interp(times, points.record_time[first:stop], shift[first:stop])
        else:
            event_shift = clock_offset[location]
        new_times: Array = times + np.ceil(event_shift).astype(np.int64)
        return new_times

    return _retimed_copy(trace, retime, _warnings_after(trace, shift.max()), progress)


def _shifts(points: SyncPoints, point_offsets: Array, clock_offset: Array) -> Array:
    """How many ticks each point moves: its location's offset, plus whatever a replay still has to push it."""
    time = points.record_time + clock_offset[points.location]
    since_previous = np.maximum(np.diff(time, prepend=0), 0)
    new_time = replayed_times(
        offsets=point_offsets,
        kind=points.kind,
        dependency=points.dependency,
        busy=np.where(run_starts(points.location), 0, since_previous * _CATCH_UP_PACE),
        slack=np.zeros(len(points)),
        earliest=time,
    )
    shift: Array = np.ceil(new_time) - points.record_time
    return shift


def _clock_offsets(points: SyncPoints, process_of_location: Array) -> Array:
    """For each process, the least offset under which no wait point is recorded before its signals.

    Each round moves every process ahead by its worst violation. That may upset its neighbours, so a correction
    travels one process a round. If no offsets remove all violations, those of the best round are used.
    """
    points = _deciding_points(points, process_of_location)
    process = process_of_location[points.location]
    is_wait_point = points.kind == WAIT_POINT
    process_count = process_of_location.max() + 1
    offset = np.zeros(process_count)
    best_offset = offset
    least_violation = np.inf
    for _ in range(process_count + _SPARE_ROUNDS):
        time = points.record_time + offset[process]
        too_early = np.maximum(last_signal_times(points, time) - time, 0) * is_wait_point
        if too_early.sum() < least_violation:
            least_violation = too_early.sum()
            best_offset = offset
        if least_violation == 0:
            break
        correction = np.zeros(process_count)
        np.maximum.at(correction, process, too_early)
        offset = offset + correction
    from_zero: Array = best_offset - best_offset.min()
    return from_zero


def _deciding_points(points: SyncPoints, process_of_location: Array) -> SyncPoints:
    """The points that the offsets are computed from, which are far fewer than all.

    Of the messages from one process to another, only the one that seems fastest constrains their offsets. Of the
    dependencies with more than two points, an even sample is taken, as large as there is time for.
    """
    points = points.take(np.lexsort((points.kind, points.dependency)))
    size = np.bincount(points.dependency)[points.dependency]
    process_count = int(process_of_location.max()) + 1

    # A message is a dependency of two points: a signal, and right after it a wait point.
    next_is_same_dependency = np.roll(points.dependency, -1) == points.dependency
    sends = np.flatnonzero((size == 2) & (points.kind != WAIT_POINT) & next_is_same_dependency)
    receives = (sends + 1) % len(points)
    sender = process_of_location[points.location[sends]].astype(np.int64)
    receiver = process_of_location[points.location[receives]].astype(np.int64)
    too_early = points.record_time[sends] - points.record_time[receives]
    fastest = largest_of_each(sender * process_count + receiver, too_early)

    in_meetings = np.flatnonzero(size > 2)
    stride = len(in_meetings) * (process_count + _SPARE_ROUNDS) // _MOST_STEPS + 1
    meeting = np.cumsum(run_starts(points.dependency[in_meetings])) - 1
    sampled = in_meetings[meeting % stride == 0]
    return points.take(np.concatenate([sends[fastest], receives[fastest], sampled]))


def _warnings_after(trace: Trace, largest_shift: float) -> tuple[str, ...]:
    distance = show(trace.seconds(largest_shift), Unit.SECONDS)
    warnings = [f"{ALIGNED} by messages and collectives; events moved by up to {distance}"]
    for warning in trace.header.warnings:
        if not any(text in warning for text in _CLOCK_WARNINGS):
            warnings.append(warning)
    return tuple(warnings)


def _retimed_copy(
    trace: Trace, retime: Callable[[int, Array], Array], warnings: tuple[str, ...], progress: Progress
) -> Trace:
    """Writes the copy to the cache, and opens it."""
    folder = cache_folder("traces")
    digest = hashlib.sha256(bytes(trace.store.resolve())).hexdigest()[:32]
    store = folder / f"aligned-{digest}.h5"
    try:
        with tempfile.TemporaryDirectory(prefix=cache.SCRATCH_PREFIX, dir=folder) as scratch:
            unfinished = Path(scratch, store.name)
            write_retimed(trace, retime, warnings, unfinished, progress)
            unfinished.replace(store)
    except OSError as error:
        raise FileError(trace.source, f"its aligned copy cannot be written to {folder}: {error.strerror}") from error
    cache.trim(keep=store)
    return open_store(store, trace.source, trace.name)
