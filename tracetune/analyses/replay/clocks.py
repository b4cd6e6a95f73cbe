"""Aligns the clocks, so that nothing arrives before it is sent."""

import hashlib
import tempfile
from pathlib import Path

import numpy as np

from tracetune.analyses.replay.engine import advance
from tracetune.analyses.replay.links import NEED, Links, links_of, ready_times
from tracetune.basics.arrays import Array, largest_of_each, run_starts
from tracetune.basics.errors import FileError
from tracetune.basics.folders import cache_folder
from tracetune.basics.progress import Progress, silent
from tracetune.basics.units import Unit, show
from tracetune.readers import cache
from tracetune.traces.building.retiming import write_retimed
from tracetune.traces.store.files import open_store
from tracetune.traces.trace import Trace

ALIGNED = "The clocks are aligned"
_CLOCK_WARNINGS = ("The clocks disagree", "does not align the clocks")
_SPARE_ROUNDS = 8
_MOST_STEPS = 30_000_000  # links of collectives, times rounds
_PACE = 0.99  # a clock that was pushed ahead runs this slowly until it is back on time


def is_aligned(trace: Trace) -> bool:
    return any(warning.startswith(ALIGNED) for warning in trace.header.warnings)


def aligned(trace: Trace, progress: Progress = silent) -> Trace:
    """Each process gets an offset; what that leaves, such as drift, pushes the receiver ahead for a while."""
    links = links_of(trace)
    links = links.take(links.is_strict)
    if not np.any(links.kind == NEED) or is_aligned(trace):
        return trace
    links = links.take(np.lexsort((links.kind, links.recorded, links.row)))
    offset = _offsets(links, trace.locations.process)[trace.locations.process]
    first = np.searchsorted(links.location, np.arange(len(trace.locations) + 1))
    time = links.recorded + offset[links.location]
    gaps = np.where(run_starts(links.location), 0, np.maximum(np.diff(time, prepend=0), 0) * _PACE)
    shift = np.ceil(advance(first, links.kind, links.group, gaps, np.zeros(len(time)), time)) - links.recorded
    if not shift.any():
        return trace

    def moved(location: int, times: Array) -> Array:
        own = slice(first[location], first[location + 1])
        by = np.interp(times, links.recorded[own], shift[own]) if own.start < own.stop else offset[location]
        result: Array = times + np.ceil(by).astype(np.int64)
        return result

    note = (
        f"{ALIGNED} by messages and collectives; events moved by up to {show(trace.seconds(shift.max()), Unit.SECONDS)}"
    )
    kept = [each for each in trace.header.warnings if not any(text in each for text in _CLOCK_WARNINGS)]
    folder = cache_folder("traces")
    store = folder / f"aligned-{hashlib.sha256(bytes(trace.store.resolve())).hexdigest()[:32]}.h5"
    try:
        with tempfile.TemporaryDirectory(prefix=cache.SCRATCH_PREFIX, dir=folder) as scratch:
            write_retimed(trace, moved, (note, *kept), Path(scratch, store.name), progress)
            Path(scratch, store.name).replace(store)
    except OSError as error:
        raise FileError(trace.source, f"its aligned copy cannot be written to {folder}: {error.strerror}") from error
    cache.trim(keep=store)
    return open_store(store, trace.source, trace.name)


def _deciding(links: Links, process_of_location: Array) -> Links:
    """The fastest message between each two processes, and as many of the larger groups as there is time for."""
    links = links.take(np.lexsort((links.kind, links.group)))
    size, processes = np.bincount(links.group)[links.group], int(process_of_location.max()) + 1
    posts = np.flatnonzero((size == 2) & (links.kind != NEED) & (np.roll(links.group, -1) == links.group))
    sender, receiver = (
        process_of_location[links.location[each]].astype(np.int64) for each in (posts, (posts + 1) % len(links))
    )
    early = links.recorded[posts] - links.recorded[(posts + 1) % len(links)]
    fastest = posts[largest_of_each(sender * processes + receiver, early)]
    larger = np.flatnonzero(size > 2)
    every = len(larger) * (processes + _SPARE_ROUNDS) // _MOST_STEPS + 1
    larger = larger[(np.cumsum(run_starts(links.group[larger])) - 1) % every == 0]
    return links.take(np.concatenate([fastest, (fastest + 1) % len(links), larger]))


def _offsets(links: Links, process_of_location: Array) -> Array:
    """The least that explain the records. Where none do, the rounds never settle, and the best one counts."""
    links = _deciding(links, process_of_location)
    process, is_need = process_of_location[links.location], links.kind == NEED
    offset = best = np.zeros(process_of_location.max() + 1)
    least = np.inf
    for _ in range(len(offset) + _SPARE_ROUNDS):  # an offset passes one neighbour a round
        time = links.recorded + offset[process]
        early = np.maximum(ready_times(links, time) - time, 0) * is_need
        if early.sum() < least:
            least, best = early.sum(), offset
        if least == 0:
            break
        step = np.zeros(len(offset))
        np.maximum.at(step, process, early)
        offset = offset + step
    result: Array = best - best.min()
    return result
