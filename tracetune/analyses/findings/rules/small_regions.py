"""Parallel regions that have too little work to pay for their fork and join."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.forks import master_of_locations
from tracetune.analyses.aggregate.spans import Spans, rows_wanted, ticks_by_span
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.forks import ForkTicks, ticks_in_forks
from tracetune.analyses.findings.remedy import ACTIVE_WAITING, Remedy
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient_with_known_waits
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.replay.what_if import Change
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import counted
from tracetune.traces.codes import Activity, BuiltIn
from tracetune.traces.trace import Trace

_SMALL_WORK_S = 1e-3  # of the busiest thread, in one instance
_LEAST_OVERHEAD_SHARE = 0.25
_FEWEST_INSTANCES = 4  # on each rank
_WORK = tuple(activity for activity in Activity if activity not in (Activity.OPENMP, Activity.IDLE))

_MERGE = Remedy(
    sentence="Open one parallel region around the outer loop, merge neighbouring regions, or run this one serially."
)
_ONE_THREAD = Remedy(
    sentence="Pays if the program's other parallel regions are small too.", environment=(("OMP_NUM_THREADS", "1"),)
)


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    forks = ticks_in_forks(study, rows_wanted(trace, activities=_WORK))
    if forks is None:
        return

    def seconds_by_path(ticks: Array) -> Array:
        return sums(forks.region, ticks, len(trace.paths)) / trace.header.ticks_per_second

    rank_count = int(study.masters.sum())
    instances = np.bincount(forks.region, minlength=len(trace.paths))
    length = seconds_by_path(forks.length)
    most_work = seconds_by_path(forks.most_work)
    mean_work = seconds_by_path(forks.mean_work)
    overhead = length - most_work
    is_frequent = instances >= _FEWEST_INSTANCES * rank_count
    is_small = (most_work < _SMALL_WORK_S * instances) & (overhead > _LEAST_OVERHEAD_SHARE * length)

    for path in study.candidates(np.where(is_frequent & is_small, overhead / rank_count, 0)):
        study.explained |= with_callees(trace, np.array([path])) | _fork_and_join_beside(trace, path)
        yield _finding(study, forks, path, int(instances[path]), float(mean_work[path]), float(overhead[path]))


def _fork_and_join_beside(trace: Trace, region: int) -> Array:
    """A mask of the `[fork/join]` path, which all parallel regions of one caller share."""
    paths: Array = (trace.paths.parent == trace.paths.parent[region]) & (trace.paths.region == BuiltIn.FORK_JOIN)
    return paths


def _finding(study: Study, forks: ForkTicks, path: int, instances: int, work: float, overhead: float) -> Finding:
    gain = overhead / study.masters.sum()
    change = None
    if study.can_replay_workers:
        change = _without_openmp_costs(study, forks.spans.take(forks.region == path), path)
        gain = min(gain, study.what_if.gain(change))
    name = study.name(path).removeprefix("!$omp parallel ").replace("@", "at ", 1)
    work_per_instance = work / instances
    overhead_per_instance = overhead / instances
    return Finding(
        trace=study.trace,
        kind="small_regions",
        title=f"The parallel region {name} is too small for its fork and join.",
        path=path,
        gain_s=float(gain),
        explanation=(
            f"Each of its {counted(instances, 'instance')} gives a thread {show_seconds(work_per_instance)} of work, "
            f"and costs {show_seconds(overhead_per_instance)} to fork, synchronise and join."
        ),
        advice=_MERGE.sentence,
        remedies=(_MERGE, ACTIVE_WAITING, _ONE_THREAD),
        evidence={
            "instances": instances,
            "work_per_instance_s": work_per_instance,
            "overhead_per_instance_s": overhead_per_instance,
        },
        selection=study.selection("omp_time", path, inclusive=True),
        change=change,
    )


def _without_openmp_costs(study: Study, instances: Spans, region: int) -> Change:
    """OpenMP's calls take no time and wait for nobody, in these instances of a region and in their forks and joins."""
    trace, what_if = study.trace, study.what_if
    inside = with_callees(trace, np.array([region]))
    shared = _fork_and_join_beside(trace, region)
    in_instances = ticks_by_span(trace, instances, study.window, rows_wanted(trace, shared))
    own_seconds = sums(instances.location, in_instances, len(trace.locations)) / trace.header.ticks_per_second
    all_seconds = study.by_location(study.by_slot("time"), shared)
    own_share = np.divide(own_seconds, all_seconds, out=np.zeros(len(own_seconds)), where=all_seconds > 0)

    added_ticks = what_if.shortened(inside, (Activity.OPENMP,)).added_ticks
    added_ticks = added_ticks + what_if.shortened(shared, (Activity.OPENMP,), by=own_share).added_ticks
    dropped = what_if.unblocked(inside | shared, (Activity.OPENMP,)).dropped & _points_within(study, instances)
    return Change(added_ticks=added_ticks, dropped=dropped)


def _points_within(study: Study, instances: Spans) -> Array:
    """A mask of the replay's points that lie in one of the instances of their thread's master."""
    schedule = study.schedule
    master_of_point = master_of_locations(study.trace)[schedule.location]
    is_within = np.zeros(len(schedule.time), bool)
    for master in np.unique(instances.location).tolist():
        own = instances.take(instances.on(master))
        points = slice(*np.searchsorted(master_of_point, [master, master + 1]))
        latest = np.searchsorted(own.start, schedule.time[points], "right") - 1
        is_within[points] = (latest >= 0) & (schedule.time[points] <= own.end[latest])
    return is_within


RULE = Rule(applies_to=is_inefficient_with_known_waits, find=_find)
