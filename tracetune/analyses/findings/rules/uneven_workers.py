"""Worker processes, as of a pool, of which some wait while another still runs the same code."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate.scheduling import clock_by_slot
from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.sites import hottest_sites
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import ROOT, Activity, ThreadClock

_MOST_OF_ITS_WORK = 0.7
_LIVES_THROUGHOUT_FROM = 0.8  # of the time that the busiest worker spends on the work
_EVEN_FROM = 0.85  # the mean time on the processor, as a share of the most
_POOL_FOLDERS = ("/multiprocessing/", "/concurrent/futures/")


def _applies_to(study: Study) -> bool:
    return study.is_inefficient and not has_mpi(study.trace) and len(study.trace.teams) == 0 and study.masters.sum() > 2


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    everywhere = np.ones(len(trace.paths), bool)
    workers = study.masters & (trace.locations.process > 0)
    busiest = int((study.useful_time_by_location(everywhere) * workers).argmax())
    path = _path_of_work(study, busiest)
    if path == ROOT:
        return
    paths = with_callees(trace, np.array([path]))
    descheduled = np.where(
        trace.slots.activity == Activity.USEFUL, clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED), 0
    )
    time = study.useful_time_by_location(paths) - study.by_location(descheduled, paths)

    # Processes that come and go, as the compilers of a build do, are no peers that could share the work.
    lifetime = study.by_location(study.by_slot("time"), everywhere)
    peers = workers & (time > 0) & (lifetime >= _LIVES_THROUGHOUT_FROM * time[busiest])
    if peers.sum() < 2 or time[peers].mean() >= _EVEN_FROM * time[busiest]:
        return
    finding = _finding(study, path, paths, time, peers, busiest)
    if (finding.gain_s or 0) >= study.least_gain:
        study.explained |= _waits_for_work(study, peers & (time < time[busiest]))
        yield finding


def _path_of_work(study: Study, location: int) -> int:
    """The deepest call path that holds most of the location's useful time."""
    trace = study.trace
    own_time = study.by_slot("useful_time") * (trace.slots.location == location)
    before = np.append(0, np.cumsum(sums(trace.slots.path, own_time, len(trace.paths))))
    inclusive_time = before[trace.paths.subtree_end] - before[:-1]
    return int(np.argmax(np.where(inclusive_time > _MOST_OF_ITS_WORK * before[-1], trace.paths.depth, 0)))


def _waits_for_work(study: Study, idle_workers: Array) -> Array:
    """A mask of the paths in which the idle workers wait, and in which Python's pools wait for their results."""
    trace = study.trace
    is_in_pool = np.array([any(folder in file for folder in _POOL_FOLDERS) for file in trace.regions.file])
    pool_waits = with_callees(trace, np.flatnonzero(is_in_pool[trace.paths.region]))[trace.slots.path]
    is_parents = trace.locations.process[trace.slots.location] == 0
    is_wait = np.isin(trace.slots.activity, (Activity.BLOCKED, Activity.THREADS))
    slots = is_wait & (idle_workers[trace.slots.location] | (is_parents & pool_waits))
    return np.isin(np.arange(len(trace.paths)), trace.slots.path[slots])


def _finding(study: Study, path: int, paths: Array, time: Array, peers: Array, busiest: int) -> Finding:
    trace = study.trace
    most = float(time[busiest])
    mean = float(time[peers].mean())
    least = float(time[peers].min())
    name = trace.location_name(busiest)
    sites = hottest_sites(study, paths[study.sampled.samples.path])
    return Finding(
        trace=trace,
        kind="imbalance",
        title=f"{study.name(path)} is imbalanced: {name} spends {most / mean:.1f}× the workers' mean time in it.",
        path=path,
        file=sites[0].file if sites else None,
        line=sites[0].line if sites else None,
        gain_s=most - mean,
        gain_range_s=(0.0, most - mean),
        explanation=(
            f"It takes {show_seconds(most)} on {name}, and {show_seconds(least)} on the least busy of the "
            f"{peers.sum()} worker processes, which waits meanwhile."
        ),
        advice="Split the work into more and smaller tasks, or hand out the longest first.",
        evidence={
            "load_balance": study.factors.get("load_balance"),
            "balance": mean / most,
            "mean_s": mean,
            "maximum_s": most,
            "minimum_s": least,
            "process": int(trace.locations.process[busiest]),
            "thread": 0,
        },
        selection=study.selection("useful_time", path, True),
    )


RULE = Rule(applies_to=_applies_to, find=_find)
