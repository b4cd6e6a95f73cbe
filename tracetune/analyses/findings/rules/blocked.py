"""Threads that sleep, wait or spin in the program's own code, while the run stands still or others do the work."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate.scheduling import clock_by_slot
from tracetune.analyses.contents import clocks
from tracetune.analyses.contents.call_kinds import paths_named
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.late_code import late_code
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.sites import Site, hottest_sites, other_sites_text, place_of_region, sites_of_rows
from tracetune.analyses.findings.stalls import Cost, Wait, costs_of
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.replay.what_if import Change
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import counted
from tracetune.traces.codes import BLOCKED_REGION, OFF_PROCESSOR, ROOT, SPINNING_REGION, Activity, ThreadClock

_MOST_WAITS = 12
_MOST_OF_THE_WORK = 0.8
_TURNS_FROM = 3  # waits of each thread
_NOTABLE_FROM = 0.05  # of the runtime: for waits without a name, and for the gain of sharing work, which is a rough one

_SLEEP = re.compile(r"sleep")
_JOIN = re.compile(r"(__GI_)?_*(wait(pid|id|3|4)?|posix\.waitpid|(pthread|thrd)_\w*join\w*|system|pclose)(@.*)?")
_THREAD_WAIT = re.compile(r"pthread_(cond_\w*wait|barrier_wait|mutex_\w*lock|rwlock_\w*(rd|wr)lock)")
_LOCK = re.compile(r"pthread_(mutex|rwlock|spin)_")
_NAMELESS = (BLOCKED_REGION, SPINNING_REGION, OFF_PROCESSOR)


class _Gain(NamedTuple):
    standstill: float
    unshared_work: float
    change: Change | None = None


def _applies_to(study: Study) -> bool:
    return not clocks.why_no_blocked_time(study.trace) or Activity.SPIN in study.trace.activities


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    # Waiting for a thread or a child to end is never a cause: whatever that one does is.
    is_join = paths_named(trace, _JOIN)
    study.explained |= is_join & (trace.regions.activity[trace.paths.region] != Activity.USEFUL)
    waits = _longest_waits(study, ~is_join & ~study.explained)
    if not waits:
        return
    for wait, cost in zip(waits, costs_of(study, waits), strict=True):
        if _is_call(study, wait):
            study.explained |= wait.paths
        gain = _gain(study, wait, cost)
        is_named = _is_call(study, wait) and trace.path_name(wait.path) not in _NAMELESS
        least_gain = study.least_gain if is_named else _NOTABLE_FROM * study.runtime
        if gain.standstill + gain.unshared_work >= least_gain:
            yield _finding(study, wait, cost, gain)


def _is_call(study: Study, wait: Wait) -> bool:
    """Whether the wait is a region of its own, and not a state within a function of the program."""
    trace = study.trace
    return bool(trace.regions.activity[trace.paths.region[wait.path]] == wait.activity)


def _seconds_by_path(study: Study, by_slot: Array, activity: Activity) -> Array:
    slots = study.trace.slots
    is_wanted = (slots.activity == activity) & study.threads[slots.location]
    return sums(slots.path[is_wanted], by_slot[is_wanted], len(study.trace.paths))


def _longest_waits(study: Study, paths: Array) -> list[Wait]:
    time = study.by_slot("time")
    seconds = {activity: _seconds_by_path(study, time, activity) for activity in (Activity.BLOCKED, Activity.SPIN)}
    if clocks.has_clock(study.trace, ThreadClock.BLOCKED):
        # A lock that is taken very often but seldom held is overhead, which is another rule's.
        in_calls = _seconds_by_path(study, time, Activity.THREADS)
        on_processor = _seconds_by_path(study, clock_by_slot(study.profile.sums, ThreadClock.CPU), Activity.THREADS)
        is_waiting = paths_named(study.trace, _THREAD_WAIT) & (on_processor < in_calls / 2)
        seconds[Activity.THREADS] = np.where(is_waiting, in_calls, 0.0)

    trace = study.trace
    name_and_caller = trace.name_of_path.astype(np.int64) * len(trace.names) + trace.name_of_path[trace.paths.parent]
    _, group = np.unique(name_and_caller, return_inverse=True)
    waits = []
    for activity, by_path in seconds.items():
        by_group = np.bincount(group, np.where(paths, by_path, 0.0))
        for longest in np.argsort(-by_group)[:_MOST_WAITS].tolist():
            if by_group[longest] > study.least_gain:
                members = group == longest
                waits.append(Wait(members, int(np.where(members, by_path, 0.0).argmax()), activity))
    return sorted(waits, key=lambda wait: -seconds[wait.activity][wait.paths].sum())[:_MOST_WAITS]


def _gain(study: Study, wait: Wait, cost: Cost) -> _Gain:
    """A thread that has been woken may still wait for a core, and no change to this call would gain that time."""
    share = 1.0
    if wait.activity is not Activity.SPIN:
        descheduled = clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED)
        seconds = _seconds_by_path(study, study.by_slot("time"), wait.activity)[wait.paths].sum()
        share = max(1 - float(_seconds_by_path(study, descheduled, wait.activity)[wait.paths].sum() / seconds), 0.0)
    if study.can_replay_all:
        change = study.what_if.shortened(wait.paths, (wait.activity,), by=share)
        return _Gain(study.what_if.gain(change), 0.0, change)
    unshared_work = share * cost.unshared_work
    if not study.is_inefficient or unshared_work < _NOTABLE_FROM * study.runtime:
        unshared_work = 0.0
    return _Gain(share * cost.standstill, unshared_work)


def _finding(study: Study, wait: Wait, cost: Cost, gain: _Gain) -> Finding:
    trace = study.trace
    name = trace.path_name(wait.path)
    stretches = cost.stretches
    seconds = trace.seconds(float((stretches.end - stretches.start).sum()))
    thread_count = len(np.unique(stretches.location))
    sites = _sites(study, wait, cost)
    file, line = (sites[0].file, sites[0].line) if sites else _place_of_caller(study, wait)

    explanation = _explanation(study, wait, seconds, thread_count, gain) + other_sites_text(sites[1:], None)
    if wait.activity is Activity.THREADS and (late := late_code(study, wait.paths)):
        explanation += f" {late.sentence(study)}"
    advice = _advice(name, wait, gain, takes_turns=_takes_turns(study, cost))
    if not _is_call(study, wait) and wait.activity is Activity.BLOCKED and not gain.unshared_work:
        advice = f"If it sleeps there, leave that out. Otherwise {advice[0].lower()}{advice[1:]}"
    work = _hottest_line_of_others(study, cost) if gain.unshared_work > gain.standstill and not file else None
    if work:  # The wait is in a library's own threads, such as those of BLAS, which the user cannot change.
        explanation += f" The largest part of the others' work, {work.share:.0%}, is at {work.short}."
        advice = "These threads work only when their library is called. Speed up the rest, or run it in parallel."
        file, line = work.file, work.line
    is_uncertain = clocks.blocked_may_be_descheduled(trace) and (name == OFF_PROCESSOR or not _is_call(study, wait))
    if is_uncertain:
        explanation += " The trace cannot tell whether it was blocked, or could have run but had no core."
        advice = "Record it with the scheduler's events, or with `tracetune record`, to tell the two apart."
    total = gain.standstill + gain.unshared_work
    is_lock = wait.activity is Activity.THREADS and _LOCK.match(name) is not None
    return Finding(
        trace=trace,
        kind="thread_sync" if is_lock else "blocked",
        title=_title(study, wait, thread_count, gain, is_uncertain=is_uncertain),
        path=wait.path,
        file=file,
        line=line,
        gain_s=total,
        gain_range_s=_gain_range(name, gain),
        explanation=explanation,
        advice=advice,
        remedies=(Remedy(sentence=advice),),
        evidence={
            "spin_s" if wait.activity is Activity.SPIN else "blocked_s": seconds,
            "waits": len(stretches),
            "threads": thread_count,
            "standstill_s": gain.standstill,
            "unshared_work_s": gain.unshared_work,
        },
        selection=study.selection("spin_time" if wait.activity is Activity.SPIN else "blocked_time", wait.path),
        change=gain.change,
    )


def _hottest_line_of_others(study: Study, cost: Cost) -> Site | None:
    sites = hottest_sites(study, ~np.isin(study.sampled.samples.location, cost.stretches.location))
    return sites[0] if sites else None


def _gain_range(name: str, gain: _Gain) -> tuple[float, float] | None:
    """A sleep can be left out. What any other call waits for may not come sooner, and work may not be divisible."""
    most = gain.standstill + gain.unshared_work
    if not _SLEEP.search(name):
        return 0.0, most
    return (gain.standstill, most) if gain.unshared_work else None


def _sites(study: Study, wait: Wait, cost: Cost) -> list[Site]:
    stretches = cost.stretches
    sites = sites_of_rows(study, stretches.row, stretches.end - stretches.start)
    if wait.activity is Activity.SPIN and len(study.trace.samples):
        paths_of_samples = study.trace.rows.path[study.trace.samples.row[study.sample_ids]]
        return hottest_sites(study, wait.paths[paths_of_samples]) or sites
    return sites


def _place_of_caller(study: Study, wait: Wait) -> tuple[str | None, int | None]:
    """The first line of the nearest function that has one."""
    trace = study.trace
    path = int(trace.paths.parent[wait.path]) if _is_call(study, wait) else wait.path
    while path > ROOT:
        file, line = place_of_region(trace, path)
        if file:
            return file, line
        path = int(trace.paths.parent[path])
    return None, None


def _where(study: Study, wait: Wait) -> str:
    """Such as ` in sem_wait in worker`. A wait without a name is known by the function that it interrupts."""
    trace = study.trace
    path = wait.path
    if trace.path_name(path) in _NAMELESS:
        caller = int(trace.paths.parent[path])
        return "" if caller == ROOT else f" in {trace.path_name(caller)}"
    return "" if path == ROOT else f" in {study.name(path)}"


def _title(study: Study, wait: Wait, thread_count: int, gain: _Gain, *, is_uncertain: bool) -> str:
    if is_uncertain:
        state = "off the processor"
    elif wait.activity is Activity.SPIN:
        state = "spinning"
    elif _SLEEP.search(study.trace.path_name(wait.path)):
        state = "asleep"
    else:
        state = "blocked"
    where = _where(study, wait)
    if study.threads.sum() == 1:
        return f"The program is {state}{where}."
    who = "A thread is" if thread_count == 1 else f"{thread_count} threads are"
    if gain.unshared_work > gain.standstill:
        return f"{who} {state}{where} while others do the work."
    return f"{who} {state}{where}, which holds up the run."


def _explanation(study: Study, wait: Wait, seconds: float, thread_count: int, gain: _Gain) -> str:
    text = f"That takes {show_seconds(seconds)}"
    calls = int(study.by_path("visits")[wait.paths].sum())
    if calls and _is_call(study, wait):
        text += f" in {counted(calls, 'wait')}"
    if thread_count > 1:
        text += f", summed over {thread_count} threads"
    text += "."
    if gain.change:
        text += " The others wait for it in their turn." if thread_count < study.threads.sum() else ""
    elif study.threads.sum() > 1 and gain.standstill >= study.least_gain:
        text += f" For {show_seconds(gain.standstill)}, no thread works until this wait ends."
    if gain.unshared_work:
        text += f" Cores that do no work meanwhile could shorten the run by up to {show_seconds(gain.unshared_work)}."
    return text


def _takes_turns(study: Study, cost: Cost) -> bool:
    """Whether the threads that wait here again and again are also the ones that do the work."""
    waiting_threads = np.unique(cost.stretches.location)
    useful = study.useful_time_by_location(np.ones(len(study.trace.paths), bool))
    do_the_work = useful[waiting_threads].sum() >= _MOST_OF_THE_WORK * useful[study.threads].sum()
    return bool(do_the_work) and len(cost.stretches) >= _TURNS_FROM * len(waiting_threads)


def _advice(name: str, wait: Wait, gain: _Gain, *, takes_turns: bool) -> str:
    if _LOCK.match(name):
        return "Hold the lock for less time, or give each thread data of its own."
    if wait.activity is Activity.SPIN:
        return "Give the thread work to do meanwhile, or let it sleep on a condition variable or a blocking call."
    if _SLEEP.search(name):
        return "Leave out the sleep, or wait for the event itself instead of for a fixed time."
    if gain.unshared_work > gain.standstill and takes_turns:
        return (
            "The threads take turns. Even out their work between two waits, or if they share one lock, such as an "
            "interpreter's, hold it for less time or use processes."
        )
    if gain.unshared_work > gain.standstill:
        return "Give the waiting threads a share of the work, or shorten what they wait for."
    return "Speed up what it waits for, ask for more at a time, or do other work meanwhile."


RULE = Rule(applies_to=_applies_to, find=_find)
