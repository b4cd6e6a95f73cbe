"""What OpenMP loses: code outside parallel regions, and regions too small for their fork and join."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.forks import forks_of, master_of_locations
from tracetune.analyses.aggregate.spans import ANY_PATH, Spans, rows_at, rows_wanted, ticks_by_span
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.study import Study, seconds
from tracetune.analyses.replay.changes import Change
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array, ranges, sums
from tracetune.basics.units import counted
from tracetune.traces.codes import Activity, BuiltIn

_SMALL_WORK_S = 1e-3
_OVERHEAD_SHARE = 0.25
_FEWEST_INSTANCES = 4
_WORK = tuple(activity for activity in Activity if activity not in (Activity.OPENMP, Activity.IDLE))


@dataclass(frozen=True)
class InForks:
    """For each fork in the scope."""

    region: Array
    length: Array
    most: Array  # of the team's threads
    mean: Array


def ticks_in_forks(study: Study, wanted: Array) -> InForks | None:
    trace, forks = study.trace, forks_of(study.trace)
    start, end = forks.clipped(study.window)
    kept = (end > start) & study.masters[forks.location]
    if not kept.any():
        return None
    forks, threads = forks.take(kept), np.flatnonzero(study.threads)
    masters = master_of_locations(trace)[threads]
    first, stop = np.searchsorted(forks.location, masters), np.searchsorted(forks.location, masters, "right")
    fork, location = ranges(first, stop), np.repeat(threads, stop - first)
    rows = rows_at(trace, location, forks.start[fork])
    spans = Spans.of(location=location, row=rows, start=forks.start[fork], end=forks.end[fork], path=ANY_PATH)
    ticks, most = ticks_by_span(trace, spans, study.window, wanted), np.zeros(len(forks))
    np.maximum.at(most, fork, ticks)
    return InForks(forks.region, (end - start)[kept], most, sums(fork, ticks, len(forks)) / np.bincount(fork))


def small_regions(study: Study) -> Iterator[Finding]:
    trace = study.trace
    if (forks := ticks_in_forks(study, rows_wanted(trace, activities=_WORK))) is None:
        return
    ranks, rate = int(study.masters.sum()), trace.header.ticks_per_second
    count = np.bincount(forks.region, minlength=len(trace.paths))
    length, most, mean = (
        sums(forks.region, each, len(count)) / rate for each in (forks.length, forks.most, forks.mean)
    )
    overhead = length - most
    is_small = (
        (count >= _FEWEST_INSTANCES * ranks) & (most < _SMALL_WORK_S * count) & (overhead > _OVERHEAD_SHARE * length)
    )
    for path in study.candidates(is_small * overhead / ranks):
        paths = with_callees(trace, np.array([path]))
        paths |= (trace.paths.parent == trace.paths.parent[path]) & (trace.paths.region == BuiltIn.FORK_JOIN)
        study.explained |= paths
        change, gain = None, overhead[path] / ranks
        if study.workers_are_linked:
            what_if, openmp = study.what_if, (Activity.OPENMP,)
            change = Change(what_if.shortened(paths, openmp).longer, what_if.unblocked(paths, openmp).dropped)
            gain = what_if.gain(change)
        work, cost = mean[path] / count[path], overhead[path] / count[path]
        yield Finding(
            trace,
            "small_regions",
            f"The parallel region {study.name(path).removeprefix('!$omp parallel ').replace('@', 'at ', 1)} "
            "is too small for its fork and join.",
            path,
            float(gain),
            f"Each of its {counted(int(count[path]), 'instance')} gives a thread {seconds(work)} of work, "
            f"and costs {seconds(cost)} to fork, synchronise and join.",
            "Open one parallel region around the outer loop, merge neighbouring regions, or run this one serially. "
            "OMP_WAIT_POLICY=active shortens each fork.",
            {"instances": int(count[path]), "work_per_instance_s": float(work), "overhead_per_instance_s": float(cost)},
            study.showing("omp_time", int(trace.paths.parent[path]) or path, inclusive=True),
            change=change,
        )


def serial_code(study: Study) -> Iterator[Finding]:
    trace = study.trace
    team = np.bincount(master_of_locations(trace)[study.threads], minlength=len(trace.locations)).clip(1)
    idle, useful = study.by_path("omp_idle"), study.by_path("useful_time")
    for path in study.candidates(np.minimum(idle / study.threads.sum(), useful) * study.masters.any()):
        workers = max(study.threads.sum() - study.masters.sum(), 1)
        serial = float(idle[path] / workers)
        # Of a path that also runs inside parallel regions, only the serial share can be spread.
        own = study.by_location(study.by_slot("useful_time"), study.only(path))[study.masters].mean()
        share = min(serial / own, 1) * (1 - 1 / team) if own else np.zeros(len(team))
        change = study.what_if.shortened(study.only(path), (Activity.USEFUL,), share)
        is_replayed = study.ranks_are_linked or study.masters.sum() == 1
        yield Finding(
            trace,
            "serial_code",
            f"{study.name(path)} is serial code: it runs outside any parallel region.",
            path,
            study.what_if.gain(change) if is_replayed else float(own * share.max()),
            f"It takes {seconds(serial)} on a master thread, during which the workers idle for {seconds(idle[path])}.",
            "Parallelise it, or use more ranks with fewer threads each.",
            {"serial_s": serial, "omp_idle_s": float(idle[path])},
            study.showing("omp_idle", path),
            change=change if is_replayed else None,
        )
