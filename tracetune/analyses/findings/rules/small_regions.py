"""Parallel regions that have too little work to pay for their fork and join."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.spans import rows_wanted
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.forks import ticks_in_forks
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
        paths = _with_fork_and_join(trace, path)
        study.explained |= paths
        yield _finding(study, path, paths, int(instances[path]), float(mean_work[path]), float(overhead[path]))


def _with_fork_and_join(trace: Trace, region: int) -> Array:
    """A mask of the region, its callees, and the `[fork/join]` path, which lies beside it in the call tree."""
    is_sibling = trace.paths.parent == trace.paths.parent[region]
    paths: Array = with_callees(trace, np.array([region])) | (is_sibling & (trace.paths.region == BuiltIn.FORK_JOIN))
    return paths


def _finding(study: Study, path: int, paths: Array, instances: int, work: float, overhead: float) -> Finding:
    if study.can_replay_workers:
        change = _without_openmp_costs(study, paths)
        gain = study.what_if.gain(change)
    else:
        change = None
        gain = overhead / study.masters.sum()
    name = study.name(path).removeprefix("!$omp parallel ").replace("@", "at ", 1)
    work_per_instance = work / instances
    overhead_per_instance = overhead / instances
    caller = int(study.trace.paths.parent[path])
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
        advice=(
            "Open one parallel region around the outer loop, merge neighbouring regions, or run this one serially. "
            "OMP_WAIT_POLICY=active shortens each fork."
        ),
        evidence={
            "instances": instances,
            "work_per_instance_s": work_per_instance,
            "overhead_per_instance_s": overhead_per_instance,
        },
        selection=study.selection("omp_time", caller or path, inclusive=True),
        change=change,
    )


def _without_openmp_costs(study: Study, paths: Array) -> Change:
    """OpenMP's calls on these paths take no time, and wait for nobody."""
    shortened = study.what_if.shortened(paths, (Activity.OPENMP,))
    unblocked = study.what_if.unblocked(paths, (Activity.OPENMP,))
    return Change(added_ticks=shortened.added_ticks, dropped=unblocked.dropped)


RULE = Rule(applies_to=is_inefficient_with_known_waits, find=_find)
