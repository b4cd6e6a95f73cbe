"""Work that is shared unevenly, or not at all."""

from collections.abc import Iterator

import numpy as np

from tracetune.analyses.aggregate import groups
from tracetune.analyses.aggregate.spans import rows_wanted
from tracetune.analyses.catalogue.metrics import metrics_of
from tracetune.analyses.contents import counters
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.parallel_regions import ticks_in_forks
from tracetune.analyses.findings.study import Study, seconds
from tracetune.analyses.replay.changes import Change
from tracetune.analyses.selection.rows import with_callees
from tracetune.basics.arrays import Array, sums
from tracetune.traces.codes import ROOT, Activity

_NEXT_TO_NOTHING = 0.01
_ALIKE = 0.95


def imbalances(study: Study) -> Iterator[Finding]:
    """Delay costs also point at work that is even in total, but not from one iteration to the next."""
    own, excess = study.by_path("useful_time"), _excess(study, inclusive=False)
    chosen = dict.fromkeys(study.candidates(excess) + study.candidates(np.minimum(study.by_path("delay_cost"), own)))
    found = [each for path in chosen if (each := _finding(study, path, inclusive=False))]
    yield from found
    # An imbalance may also be spread over many small callees.
    below = _excess(study, inclusive=True) * ~study.explained
    below[ROOT] = 0
    if below.max() >= study.least_gain:
        path = int(np.argmax((below >= below.max() * 2 / 3) * (study.trace.paths.depth + below / below.max())))
        inside = with_callees(study.trace, np.array([path]))
        told = sum(each.gain_s or 0 for each in found if inside[each.path]) + excess[inside & study.explained].sum()
        is_new = inside.sum() > 1 and (whole := _finding(study, path, inclusive=True)) is not None
        if is_new and whole and told < (whole.gain_s or 0) / 2:
            yield whole


def _excess(study: Study, inclusive: bool) -> Array:
    """By path, the maximum useful time less the mean; across the ranks, where only masters run it."""
    trace, split = study.trace, groups.by_path(study.trace).by_location
    values = study.profile.values(metrics_of(trace)["useful_time"], split.groups, inclusive)
    values *= study.threads[split.location]
    most, count = np.zeros(len(trace.paths)), len(trace.paths)
    np.maximum.at(most, split.whole, values)
    on_workers = sums(split.whole, values * ~trace.is_master[split.location], count) > 0
    peers = np.where(on_workers, study.threads.sum(), max(study.masters.sum(), 1))
    excess: Array = most - sums(split.whole, values, count) / peers
    return excess


def _finding(study: Study, path: int, inclusive: bool) -> Finding | None:
    trace = study.trace
    paths = with_callees(trace, np.array([path])) if inclusive else study.only(path)
    own = study.by_location(study.by_slot("useful_time"), paths) * study.threads
    on_workers = bool(own[~trace.is_master].any())
    peers = study.threads if on_workers else study.masters
    if peers.sum() < 2 or not own.any():
        return None
    busiest, mean, noun = int(own.argmax()), float(own[peers].mean()), "threads" if on_workers else "ranks"
    who, name, most = trace.location_name(busiest), study.name(path), float(own.max())

    change = None
    if study.workers_are_linked if on_workers else study.ranks_are_linked:
        gain = study.what_if.gain(change := _remedy(study, paths, peers, own))
    elif on_workers and (inside := ticks_in_forks(study, rows_wanted(trace, paths, (Activity.USEFUL,)))):
        gain = trace.seconds(float((inside.most - inside.mean).sum())) / study.masters.sum()
    else:
        gain = most - mean
    evidence = {
        "load_balance": study.factors.get("load_balance"),
        "balance": mean / most,
        "mean_s": mean,
        "maximum_s": most,
        "process": int(trace.locations.process[busiest]),
        "thread": int(trace.locations.thread[busiest]),
        "delay_cost_s": float(study.by_path("delay_cost")[paths].sum()),
    }
    cost = f" It causes {seconds(delay)} of waiting." if (delay := evidence["delay_cost_s"]) else ""
    selection = study.showing("useful_time", path, inclusive)
    if own.sum() - most < _NEXT_TO_NOTHING * most:
        title = f"{name} is serial work: only {who} runs it."
        explanation = f"It takes {seconds(most)} there, while the other {noun} have no share in it.{cost}"
        advice = f"Spread it over the {noun}, run it less often, or overlap it with their work."
        return Finding(trace, "serial_work", title, path, gain, explanation, advice, evidence, selection, change=change)

    explanation = f"It takes {seconds(most)} on {who}, and {seconds(mean)} on average over the {noun}.{cost}"
    by_rank = sums(trace.locations.process, own, 0) / np.bincount(trace.locations.process, peers).clip(1)
    if moves := mean / most > _ALIKE or gain > 2 * (most - mean):
        explanation = f"The {noun} have similar totals, {seconds(mean)} on average, but not at the same moments.{cost}"
        title = f"{name} is imbalanced from one step to the next: the slowest of the {noun} keeps changing."
        advice = "Balance each step, or synchronise less often, so that the differences can even out."
    elif on_workers and by_rank.max() - mean > most - by_rank.max():
        rank = trace.processes.name[int(by_rank.argmax())]
        title = (
            f"{name} is imbalanced between the ranks: {rank} spends {by_rank.max() / mean:.1f}× the mean time in it."
        )
        advice = "Divide its work more evenly among the ranks; OpenMP's schedule cannot even that out."
    else:
        title = f"{name} is imbalanced: {who} spends {most / mean:.1f}× the mean time in it."
        advice = "Divide its work more evenly" + ("; try schedule(dynamic) or schedule(guided)." if on_workers else ".")
    if not moves and (ratios := _against_the_rest(study, paths, peers, busiest)):
        evidence |= {"instructions_to_mean": ratios[0], "ipc_to_mean": ratios[1]}
        explanation += f" There it runs {ratios[0]:.2f}× the mean instructions, at {ratios[1]:.2f}× the mean IPC"
        by_instructions, by_ipc = ratios[0], 1 / ratios[1]
        if max(by_instructions, by_ipc) < (most / mean) ** 0.5:
            explanation += ", so neither explains it."
            advice = "Look for lower clock rates, or for other processes on the same cores."
        elif by_ipc > by_instructions:
            explanation += ": the IPC differs, not the amount of work."
            advice = "The work is even but runs slower there: check pinning, NUMA placement and cache misses."
        else:
            explanation += ": the amount of work differs."
    return Finding(trace, "imbalance", title, path, gain, explanation, advice, evidence, selection, change=change)


def _remedy(study: Study, paths: Array, peers: Array, own: Array) -> Change:
    """The way of balancing that gains most. Where the others have work of their own, they take on only the excess."""
    what_if = study.what_if
    best = max(filter(None, [what_if.balanced(paths, peers), what_if.evened(paths, peers)]), key=what_if.gain)
    total = study.by_location(study.by_slot("useful_time"), np.ones(len(paths), bool))
    excess = np.minimum(own - own[peers].mean(), total - total[peers].mean()).clip(0) * peers
    if what_if.gain(best) >= study.least_gain or excess.max() < study.least_gain:
        return best
    shares = np.divide(excess, own, out=np.zeros(len(own)), where=own > 0)
    return max(best, what_if.shortened(paths, (Activity.USEFUL,), shares), key=what_if.gain)


def _against_the_rest(study: Study, paths: Array, peers: Array, busiest: int) -> tuple[float, float] | None:
    """The busiest location's instructions and IPC, relative to those of all peers."""
    found = [counters.find_counter(study.trace, *names) for names in (counters.INSTRUCTIONS, counters.CYCLES)]
    if found[0] is None or found[1] is None:
        return None
    instructions, cycles = (
        study.by_location(study.useful(study.profile.sums.counter(each or 0)[0]), paths) for each in found
    )
    if min(instructions[busiest], cycles[busiest], instructions[peers].sum(), cycles[peers].sum()) <= 0:
        return None
    ipc = instructions[peers].sum() / cycles[peers].sum()
    return float(instructions[busiest] / instructions[peers].mean()), float(
        instructions[busiest] / cycles[busiest] / ipc
    )
