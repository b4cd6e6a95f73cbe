"""Work that is shared unevenly (`imbalance`), or that one rank or thread does alone (`serial_work`)."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.scheduling import clock_by_slot
from tracetune.analyses.aggregate.spans import rows_wanted
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents import clocks, counters
from tracetune.analyses.contents.call_kinds import has_mpi
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.forks import ticks_in_forks
from tracetune.analyses.findings.remedy import PIN_RANKS, PIN_THREADS, Remedy
from tracetune.analyses.findings.rules.rule import Rule, is_inefficient_with_known_waits
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.analyses.replay.what_if import Change
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import ROOT, Activity, ThreadClock

_SERIAL_BELOW = 0.01  # the time of all the others, as a share of the busiest location's
_DISTURBED_FROM = 0.15  # of the time, spent waiting for a core
_EVEN_FROM = 0.85  # the mean time on the processor, as a share of the most
_SIMILAR_ABOVE = 0.95  # the mean time, as a share of the busiest location's


@dataclass(frozen=True)
class _Load:
    """How the useful time of some call paths is spread over the locations that could share it."""

    name: str
    paths: Array  # a mask
    time: Array  # by location
    runs_on_workers: bool
    peers: Array  # a mask of the threads if it runs on workers, and otherwise of the masters

    @property
    def peer_noun(self) -> str:
        return "threads" if self.runs_on_workers else "ranks"

    @property
    def busiest(self) -> int:
        return int(self.time.argmax())

    @property
    def most(self) -> float:
        return float(self.time.max())

    @property
    def mean(self) -> float:
        return float(self.time[self.peers].mean())


class _Wording(NamedTuple):
    title: str
    explanation: str
    advice: str


class _CounterRatios(NamedTuple):
    """The busiest location's values, relative to the mean of its peers."""

    instructions: float
    ipc: float


def _find(study: Study) -> Iterator[Finding]:
    # Delay costs also point at work that is even in total, but not from one iteration to the next.
    delay_cost = np.minimum(study.by_path("delay_cost"), study.by_path("useful_time"))
    excess = _excess_by_path(study, inclusive=False)
    findings = []
    for path in dict.fromkeys(study.candidates(excess) + study.candidates(delay_cost)):
        finding = _finding(study, path, inclusive=False)
        if finding:
            findings.append(finding)
    yield from findings

    subtree_finding = _spread_over_callees(study, findings, excess)
    if subtree_finding:
        yield subtree_finding


def _spread_over_callees(study: Study, findings: list[Finding], exclusive_excess: Array) -> Finding | None:
    """An imbalance in a whole subtree, whose callees may each be too small to be found by themselves."""
    excess = np.where(study.explained, 0.0, _excess_by_path(study, inclusive=True))
    excess[ROOT] = 0
    if excess.max() < study.least_gain:
        return None
    # Take the deepest path that still holds two thirds of the largest excess. At equal depth, the larger one wins.
    holds_most = excess >= excess.max() * 2 / 3
    path = int(np.argmax(np.where(holds_most, study.trace.paths.depth + excess / excess.max(), 0)))
    subtree = with_callees(study.trace, np.array([path]))
    if subtree.sum() < 2:
        return None

    subtree_finding = _finding(study, path, inclusive=True)
    reported_gain = sum(finding.gain_s or 0 for finding in findings if subtree[finding.path])
    reported_gain += exclusive_excess[subtree & study.explained].sum()
    if subtree_finding and reported_gain < (subtree_finding.gain_s or 0) / 2:
        return subtree_finding
    return None


def _excess_by_path(study: Study, inclusive: bool) -> Array:
    """The largest useful time of any location, less the mean. Code that only masters run is compared among those."""
    trace = study.trace
    path_count = len(trace.paths)
    split = groups.by_path(trace).by_location
    useful_time = study.profile.values(metrics_of(trace)["useful_time"], split.groups, inclusive)
    useful_time = useful_time * study.threads[split.location]
    most = np.zeros(path_count)
    np.maximum.at(most, split.whole, useful_time)
    runs_on_workers = sums(split.whole, useful_time * ~trace.is_master[split.location], path_count) > 0
    peer_count = np.where(runs_on_workers, study.threads.sum(), max(study.masters.sum(), 1))
    excess: Array = most - sums(split.whole, useful_time, path_count) / peer_count
    return excess


def _load_of(study: Study, path: int, inclusive: bool) -> _Load:
    paths = with_callees(study.trace, np.array([path])) if inclusive else study.mask_of(path)
    time = study.useful_time_by_location(paths) * study.threads
    runs_on_workers = bool(time[~study.trace.is_master].any())
    peers = study.threads if runs_on_workers else study.masters
    return _Load(study.name(path), paths, time, runs_on_workers, peers)


def _comes_from_descheduling(study: Study, load: _Load) -> bool:
    """Whether the work is even on the processor, and only the waits for a core differ."""
    if not clocks.has_clock(study.trace, ThreadClock.DESCHEDULED):
        return False
    by_slot = clock_by_slot(study.profile.sums, ThreadClock.DESCHEDULED)
    descheduled = study.by_location(np.where(study.trace.slots.activity == Activity.USEFUL, by_slot, 0.0), load.paths)
    running = (load.time - descheduled)[load.peers]
    is_disturbed = descheduled[load.peers].sum() >= _DISTURBED_FROM * load.time.sum()
    return bool(is_disturbed and running.mean() >= _EVEN_FROM * running.max())


def _rests_on_few_samples(study: Study, path: int) -> bool:
    """A single sample makes any code look like serial work."""
    slots = study.trace.slots
    return study.is_too_short and study.trace.header.sampled and not slots.entered[slots.path == path].any()


def _finding(study: Study, path: int, inclusive: bool) -> Finding | None:
    trace = study.trace
    load = _load_of(study, path, inclusive)
    if load.peers.sum() < 2 or not load.time.any():
        return None
    if _comes_from_descheduling(study, load) or _rests_on_few_samples(study, path):
        return None
    gain, change = _gain_if_balanced(study, load)
    delay_cost = float(study.by_path("delay_cost")[load.paths].sum())

    kind = "imbalance"
    ratios = None
    if load.time.sum() - load.most < _SERIAL_BELOW * load.most:
        kind = "serial_work"
        title, explanation, advice = _serial_wording(study, load)
    elif load.mean / load.most > _SIMILAR_ABOVE or gain > 2 * (load.most - load.mean):
        title, explanation, advice = _moving_wording(load)
    else:
        title, explanation, advice = _steady_wording(study, load)
        ratios = _counter_ratios(study, load)

    evidence = {
        "load_balance": study.factors.get("load_balance"),
        "balance": load.mean / load.most,
        "mean_s": load.mean,
        "maximum_s": load.most,
        "process": int(trace.locations.process[load.busiest]),
        "thread": int(trace.locations.thread[load.busiest]),
        "delay_cost_s": delay_cost,
    }
    if delay_cost:
        explanation += f" It causes {show_seconds(delay_cost)} of waiting."
    remedies: tuple[Remedy, ...] = ()
    if ratios is not None:
        evidence["instructions_to_mean"] = ratios.instructions
        evidence["ipc_to_mean"] = ratios.ipc
        sentence, better_advice = _what_the_counters_say(load, ratios)
        explanation += f" {sentence}"
        if better_advice:
            # The work is even, so where it runs may be the cause.
            advice = better_advice
            remedies = _pinning(study)
    return Finding(
        trace=trace,
        kind=kind,
        title=title,
        path=path,
        gain_s=gain,
        explanation=explanation,
        advice=advice,
        remedies=remedies,
        evidence=evidence,
        selection=study.selection("useful_time", path, inclusive),
        change=change,
    )


def _pinning(study: Study) -> tuple[Remedy, ...]:
    if len(study.trace.teams) > 0:
        return (PIN_THREADS,)
    # Threads that are not OpenMP's would all have to share their rank's core.
    has_workers = study.threads.sum() > study.masters.sum()
    return (PIN_RANKS,) if has_mpi(study.trace) and not has_workers else ()


def _gain_if_balanced(study: Study, load: _Load) -> tuple[float, Change | None]:
    """The gain, and the change if a replay gave that gain."""
    can_replay = study.can_replay_workers if load.runs_on_workers else study.can_replay_ranks
    if can_replay:
        change = _best_balancing(study, load)
        return study.what_if.gain(change), change
    if load.runs_on_workers:
        forks = ticks_in_forks(study, rows_wanted(study.trace, load.paths, (Activity.USEFUL,)))
        if forks is not None:
            excess_ticks = float((forks.most_work - forks.mean_work).sum())
            return study.trace.seconds(excess_ticks) / study.masters.sum(), None
    return load.most - load.mean, None


def _best_balancing(study: Study, load: _Load) -> Change:
    what_if = study.what_if
    changes = [what_if.balanced_by_phase(load.paths, load.peers)]
    by_call = what_if.balanced_by_call(load.paths, load.peers)
    if by_call is not None:
        changes.append(by_call)
    best = max(changes, key=what_if.gain)
    if what_if.gain(best) >= study.least_gain:
        return best

    # An equal share gains nothing if the other peers are busy with different code, as in coupled models. They may
    # still have room for the part that lifts a location above the mean of all useful time.
    total_time = study.useful_time_by_location(np.ones(len(load.paths), bool))
    total_excess = total_time - total_time[load.peers].mean()
    excess = np.minimum(load.time - load.mean, total_excess).clip(0) * load.peers
    if excess.max() < study.least_gain:
        return best
    excess_share = np.divide(excess, load.time, out=np.zeros(len(excess)), where=load.time > 0)
    without_excess = what_if.shortened(load.paths, (Activity.USEFUL,), by=excess_share)
    return max(best, without_excess, key=what_if.gain)


def _serial_wording(study: Study, load: _Load) -> _Wording:
    peers = load.peer_noun
    return _Wording(
        title=f"{load.name} is serial work: only {study.trace.location_name(load.busiest)} runs it.",
        explanation=f"It takes {show_seconds(load.most)} there, while the other {peers} have no share in it.",
        advice=f"Spread it over the {peers}, run it less often, or overlap it with their work.",
    )


def _moving_wording(load: _Load) -> _Wording:
    peers = load.peer_noun
    return _Wording(
        title=f"{load.name} is imbalanced from one step to the next: the slowest of the {peers} keeps changing.",
        explanation=(
            f"The {peers} have similar totals, {show_seconds(load.mean)} on average, but not at the same moments."
        ),
        advice="Balance each step, or synchronise less often, so that the differences can even out.",
    )


def _steady_wording(study: Study, load: _Load) -> _Wording:
    trace = study.trace
    busiest = trace.location_name(load.busiest)
    title = f"{load.name} is imbalanced: {busiest} spends {load.most / load.mean:.1f}× the mean time in it."
    explanation = (
        f"It takes {show_seconds(load.most)} on {busiest}, "
        f"and {show_seconds(load.mean)} on average over the {load.peer_noun}."
    )
    if not load.runs_on_workers:
        return _Wording(title, explanation, advice="Divide its work more evenly.")

    threads_by_rank = np.bincount(trace.locations.process, load.peers).clip(1)
    mean_by_rank = sums(trace.locations.process, load.time, 0) / threads_by_rank
    excess_between_ranks = mean_by_rank.max() - load.mean
    excess_within_rank = load.most - mean_by_rank.max()
    if excess_between_ranks <= excess_within_rank:
        advice = "Divide its work more evenly; try schedule(dynamic) or schedule(guided)."
        return _Wording(title, explanation, advice)

    rank = trace.processes.name[int(mean_by_rank.argmax())]
    ratio = mean_by_rank.max() / load.mean
    return _Wording(
        title=f"{load.name} is imbalanced between the ranks: {rank} spends {ratio:.1f}× the mean time in it.",
        explanation=explanation,
        advice="Divide its work more evenly among the ranks; OpenMP's schedule cannot even that out.",
    )


def _counter_ratios(study: Study, load: _Load) -> _CounterRatios | None:
    instruction_counter = counters.find_counter(study.trace, *counters.INSTRUCTIONS)
    cycle_counter = counters.find_counter(study.trace, *counters.CYCLES)
    if instruction_counter is None or cycle_counter is None:
        return None
    instructions = study.by_location(study.useful_counts(instruction_counter), load.paths)
    cycles = study.by_location(study.useful_counts(cycle_counter), load.paths)
    busiest, peers = load.busiest, load.peers
    if min(instructions[busiest], cycles[busiest], instructions[peers].sum(), cycles[peers].sum()) <= 0:
        return None
    mean_ipc = instructions[peers].sum() / cycles[peers].sum()
    return _CounterRatios(
        instructions=float(instructions[busiest] / instructions[peers].mean()),
        ipc=float(instructions[busiest] / cycles[busiest] / mean_ipc),
    )


def _what_the_counters_say(load: _Load, ratios: _CounterRatios) -> tuple[str, str]:
    """A sentence for the explanation, and other advice if dividing the work more evenly would not help."""
    text = f"There it runs {ratios.instructions:.2f}× the mean instructions, at {ratios.ipc:.2f}× the mean IPC"
    slowdown_by_ipc = 1 / ratios.ipc
    # The slowdowns multiply, so one explains at least half of the whole if it reaches the square root.
    if max(ratios.instructions, slowdown_by_ipc) < (load.most / load.mean) ** 0.5:
        advice = "Look for lower clock rates, or for other processes on the same cores."
        return f"{text}, so neither explains it.", advice
    if slowdown_by_ipc > ratios.instructions:
        advice = "The work is even but runs slower there: check pinning, NUMA placement and cache misses."
        return f"{text}: the IPC differs, not the amount of work.", advice
    return f"{text}: the amount of work differs.", ""


RULE = Rule(applies_to=is_inefficient_with_known_waits, find=_find)
