"""Threads that could run but had no core: because the run has too many of them, or because the machine is busy."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.bursts import Intervals, intervals_on
from tracetune.analyses.aggregate.scheduling import NOTICEABLY_DESCHEDULED, clock_at, clock_by_slot, descheduled_share
from tracetune.analyses.contents.call_kinds import has_mpi, omp_parallel_regions
from tracetune.analyses.contents.clocks import has_clock
from tracetune.analyses.contents.cores import by_machine, cores_of
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.sites import place_of_region, sites_of_rows
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.selection.rows import calls_of, subtree_ends
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import Activity, ThreadClock

_MOST_SLICES = 200
_SHORTEST_SLICE_S = 0.01  # a few of the scheduler's turns
_NOTABLE_FROM = 0.25  # a cause of this share of the descheduled time is named

_QUIET_MACHINE = Remedy(sentence="Run it again when the machine is quiet, or on cores that it has to itself.")
_PASSIVE_THREADS = Remedy(
    sentence="Lets a waiting thread give its core to one that has work.", environment=(("OMP_WAIT_POLICY", "passive"),)
)
_YIELDING_RANKS = Remedy(
    sentence="Lets a waiting rank of Open MPI give its core to one that has work.",
    environment=(("OMPI_MCA_mpi_yield_when_idle", "1"),),
)


@dataclass(frozen=True)
class _Crowding:
    """The competition for the cores of one machine. Times are in seconds, summed over its threads."""

    locations: Array  # a mask of its threads
    cores: float | None
    most_runnable: int  # threads at one time
    descheduled: float
    self_inflicted: float  # the part of that which the run would have had on an otherwise empty machine
    delay: float  # how much shorter the run would be with a core for each thread
    foreign_delay: float  # how much shorter it would be with its present cores to itself

    @property
    def is_oversubscribed(self) -> bool:
        return self.self_inflicted >= _NOTABLE_FROM * self.descheduled

    @property
    def has_other_cause(self) -> bool:
        return self.foreign_delay >= _NOTABLE_FROM * self.delay


def _applies_to(study: Study) -> bool:
    if not has_clock(study.trace, ThreadClock.DESCHEDULED):
        return False
    return descheduled_share(study.profile.sums) >= NOTICEABLY_DESCHEDULED


def _find(study: Study) -> Iterator[Finding]:
    machines = [_crowding(study, locations) for locations in by_machine(study.trace, study.threads)]
    worst = max(machines, key=lambda machine: machine.descheduled)
    descheduled = sum(machine.descheduled for machine in machines)
    share = descheduled_share(study.profile.sums)
    explanation = (
        f"Threads that could run waited {show_seconds(descheduled)} for a core, {share:.0%} of their time. "
        "That time counts for whichever code was interrupted, so it distorts every other figure of this run. "
    )
    gain = max(machine.delay for machine in machines)
    if worst.is_oversubscribed:
        gain = max(gain, _time_beyond_useful_work(study, worst))
    remedies = _remedies(study, worst)
    file, line = _where_threads_start(study) if worst.is_oversubscribed else (None, None)
    yield Finding(
        trace=study.trace,
        kind="descheduled",
        title=_title(study, worst, share),
        path=None,
        file=file,
        line=line,
        gain_s=gain,
        gain_range_s=(0.0, gain) if worst.is_oversubscribed else None,
        explanation=explanation + _cause_text(study, worst, gain),
        advice=remedies[0].sentence,
        remedies=remedies,
        evidence={
            "descheduled_s": descheduled,
            "descheduled_share": share,
            "cores": worst.cores,
            "runnable_threads": worst.most_runnable,
            "caused_by_own_threads_s": worst.self_inflicted if worst.cores else None,
            "oversubscribed": worst.is_oversubscribed if worst.cores else None,
        },
        selection=study.selection("descheduled_time", None),
    )


def _crowding(study: Study, locations: Array) -> _Crowding:
    """Compares, slice by slice, how many threads wanted a core with how many cores there were."""
    trace = study.trace
    slice_count = int(np.clip(study.runtime / _SHORTEST_SLICE_S, 1, _MOST_SLICES))
    slice_length = study.runtime / slice_count
    moments = np.linspace(study.window.start, study.window.end, slice_count + 1)
    # The mean number of threads in each state.
    running = np.diff(clock_at(trace, ThreadClock.CPU, locations, moments)) / slice_length
    queued = np.diff(clock_at(trace, ThreadClock.DESCHEDULED, locations, moments)) / slice_length
    runnable = running + queued

    # Threads that were not chosen take their share of the cores too.
    machine = trace.processes.machine[trace.locations.process]
    all_threads = trace.is_thread & np.isin(machine, machine[locations])
    cores = cores_of(trace, all_threads)
    self_inflicted = np.zeros(slice_count)
    if cores:
        self_inflicted = queued * _self_inflicted_share(study, all_threads, cores, moments)
    foreign = queued - self_inflicted
    return _Crowding(
        locations=locations,
        cores=cores,
        most_runnable=round(float(runnable.max())),
        descheduled=float(queued.sum()) * slice_length,
        self_inflicted=float(self_inflicted.sum()) * slice_length,
        delay=float((queued / np.maximum(runnable, 1)).sum()) * slice_length,
        foreign_delay=float((foreign / np.maximum(running + foreign, 1)).sum()) * slice_length,
    )


def _self_inflicted_share(study: Study, threads: Array, cores: float, moments: Array) -> Array:
    """For each slice, the share of the queue that these threads would form on an otherwise empty machine."""
    capacity = cores * study.trace.seconds(float(moments[1] - moments[0]))
    running = np.diff(clock_at(study.trace, ThreadClock.CPU, threads, moments))
    queued = np.diff(clock_at(study.trace, ThreadClock.DESCHEDULED, threads, moments))
    excess = np.maximum(running + queued - capacity, _excess_in_bursts(study, threads, cores, moments))
    share: Array = np.divide(np.minimum(excess, queued), queued, out=np.zeros(len(queued)), where=queued > 0)
    return share


def _excess_in_bursts(study: Study, threads: Array, cores: float, moments: Array) -> Array:
    """For each slice, the seconds of the threads in their own code beyond the number of cores.

    This sees bursts of work that are shorter than a slice, which the mean of the clocks hides.
    """
    by_thread = [intervals_on(study.trace, location) for location in np.flatnonzero(threads).tolist()]
    bursts = Intervals.joined(own.take(own.activity == Activity.USEFUL) for own in by_thread)
    if len(bursts) == 0:
        return np.zeros(len(moments) - 1)
    time = np.concatenate([bursts.start, bursts.end])
    order = np.argsort(time, kind="stable")
    working = np.cumsum(np.repeat([1, -1], len(bursts))[order])
    excess_ticks = np.cumsum(np.clip(working[:-1] - cores, 0, None) * np.diff(time[order]))
    by_slice: Array = np.diff(np.interp(moments, time[order], np.append(0, excess_ticks)))
    return by_slice / study.trace.header.ticks_per_second


def _cpu_time(study: Study, crowding: _Crowding, *, useful: bool) -> float:
    slots = study.trace.slots
    is_wanted = crowding.locations[slots.location] & ((slots.activity == Activity.USEFUL) == useful)
    return float(clock_by_slot(study.profile.sums, ThreadClock.CPU)[is_wanted].sum())


def _time_beyond_useful_work(study: Study, crowding: _Crowding) -> float:
    """Threads that spin while they wait for one without a core lose more than the time in the queue."""
    return min(_cpu_time(study, crowding, useful=False) / (crowding.cores or 1), study.runtime)


def _ranks_crowd(study: Study, crowding: _Crowding) -> bool:
    """Whether the ranks alone are too many, whatever their threads."""
    rank_count = int(np.count_nonzero(crowding.locations & study.trace.is_master))
    return has_mpi(study.trace) and crowding.cores is not None and rank_count > crowding.cores


def _cores_text(crowding: _Crowding) -> str:
    return "1 core" if crowding.cores == 1 else f"{crowding.cores:.3g} cores"


def _title(study: Study, crowding: _Crowding, share: float) -> str:
    if not crowding.is_oversubscribed:
        if crowding.cores is None:
            return f"Threads had no core for {share:.0%} of their time."
        return f"The machine was busy: threads had no core for {share:.0%} of their time."
    if crowding.most_runnable <= (crowding.cores or 0):
        return f"The run is oversubscribed: its threads compete for {_cores_text(crowding)}."
    is_one_thread_each = np.all(study.trace.is_master[crowding.locations])
    noun = "threads"
    if is_one_thread_each:
        noun = "ranks" if has_mpi(study.trace) else "processes"
    if crowding.most_runnable == 1:
        return f"The run is throttled: its control group allows it the time of {_cores_text(crowding)}."
    title = f"The run is oversubscribed: {crowding.most_runnable} {noun} compete for {_cores_text(crowding)}"
    return f"{title}, on a busy machine." if crowding.has_other_cause else f"{title}."


def _cause_text(study: Study, crowding: _Crowding, gain: float) -> str:
    if crowding.cores is None:
        return (
            f"At most {crowding.most_runnable} wanted a core at once. If the run was given fewer cores than that, it "
            "has too many threads; if not, other programs took them. The trace does not say how many it was given."
        )
    if not crowding.is_oversubscribed:
        text = f"The run has no more threads than its {_cores_text(crowding)}"
        if crowding.most_runnable > crowding.cores:
            text = f"Little of it comes from having more threads than its {_cores_text(crowding)}"
        text += ", so other programs or virtual machines took the time"
        return f"{text}." if crowding.most_runnable <= 1 else f"{text}, unless its threads were kept on the same core."

    text = (
        f"With a core for each thread, the run could be {show_seconds(gain)} shorter. Fewer threads on the same cores "
        "do the same work, and gain only what goes on waiting for each other and on switching"
    )
    waiting = _time_beyond_useful_work(study, crowding)
    text += f": about {show_seconds(waiting)}." if waiting >= study.least_gain else ", which may be little."
    if crowding.has_other_cause:
        text += f" Other programs used these cores too, which cost about {show_seconds(crowding.foreign_delay)}."
    return text


def _remedies(study: Study, crowding: _Crowding) -> tuple[Remedy, ...]:
    trace = study.trace
    has_teams = len(trace.teams) > 0
    if crowding.cores is None:
        return (Remedy(sentence="Start no more threads than there are cores, and run it on a quiet machine."),)
    if not crowding.is_oversubscribed:
        return (_QUIET_MACHINE, _PASSIVE_THREADS) if has_teams else (_QUIET_MACHINE,)

    cores = max(int(crowding.cores), 1)
    remedies = []
    if _ranks_crowd(study, crowding):
        remedies.append(
            Remedy(sentence=f"Start at most {cores} of the ranks on this machine, or give them more cores.")
        )
        remedies.append(_YIELDING_RANKS)
    if has_teams:
        is_forking = np.isin(np.flatnonzero(crowding.locations & trace.is_master), trace.teams.location)
        threads = max(cores // max(int(is_forking.sum()), 1), 1)
        sentence = "Starts no more threads than there are cores, unless the program asks for a number of its own."
        remedies.append(Remedy(sentence=sentence, environment=(("OMP_NUM_THREADS", str(threads)),)))
        remedies.append(_PASSIVE_THREADS)
    if not remedies:
        remedies.append(
            Remedy(sentence=f"Run at most {cores} of its threads or jobs at a time, or give it more cores.")
        )
    if crowding.has_other_cause:
        remedies.append(_QUIET_MACHINE)
    return tuple(remedies)


def _where_threads_start(study: Study) -> tuple[str | None, int | None]:
    """The parallel region that waited longest for cores, or else the line that creates most threads."""
    trace = study.trace
    regions = np.flatnonzero(omp_parallel_regions(trace))
    if len(regions):
        by_path = sums(trace.slots.path, clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED), len(trace.paths))
        running_sum = np.append(0, np.cumsum(by_path))
        inclusive = running_sum[subtree_ends(trace)[regions]] - running_sum[regions]
        return place_of_region(trace, int(regions[inclusive.argmax()]))

    creates_thread = trace.name_of_path == trace.name_ids.get("pthread_create", -1)
    rows = np.concatenate([np.zeros(0, np.int64), *(first for first, _ in calls_of(trace, creates_thread))])
    sites = sites_of_rows(study, rows, np.ones(len(rows)))
    return (sites[0].file, sites[0].line) if sites else (None, None)


RULE = Rule(applies_to=_applies_to, find=_find)
