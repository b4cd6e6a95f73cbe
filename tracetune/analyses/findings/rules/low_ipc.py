"""Code that completes few instructions in a cycle, in a trace that has counters but no machine code."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.contents import counters
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.study import Study, show_seconds
from tracetune.basics.arrays import Array, sums

LOW_IPC = 0.7
_FAIR_IPC = 1.0  # the gain assumes that a fix reaches this, and the top of its range the next
_GOOD_IPC = 3.0
_LEAST_SHARE = 0.05  # of the useful time
_FEWEST_CYCLES = 1e6
# Cycles that are lost to a cause, as a share of all. Misses can overlap, so this is the most that they may cost.
_LIKELY_FROM = 0.4
_RULED_OUT_BELOW = 0.15


@dataclass(frozen=True)
class _Events:
    """Something that a counter counts, and that stalls the processor."""

    key: str
    name: str
    counters: tuple[str, ...]
    cycles_each: float


_LAST_LEVEL_COUNTERS = ("papi_l3_tcm", "papi_l3_dcm", "cache_misses", "llc_load_misses")
_LAST_LEVEL = _Events("last_level_misses", "last-level cache misses", _LAST_LEVEL_COUNTERS, 200)
_SECOND_LEVEL = _Events("l2_misses", "L2 misses", ("papi_l2_dcm", "papi_l2_tcm"), 200)
_FIRST_LEVEL = _Events("l1_misses", "L1 misses", ("papi_l1_dcm", "papi_l1_tcm", "l1_dcache_load_misses"), 200)
_BRANCHES = _Events("branch_misses", "mispredicted branches", ("papi_br_msp", "branch_misses"), 15)

_MEMORY = "waiting for memory"
_MISPREDICTION = "mispredicted branches"
_LATENCY = "divisions or chains of dependent instructions"
_REMEDIES = {
    _MEMORY: Remedy(sentence="If it waits for memory, walk its arrays in the order in which they lie, and in blocks."),
    _LATENCY: Remedy(sentence="If it waits for results, multiply by reciprocals, and split sums into several."),
    _MISPREDICTION: Remedy(sentence="If its branches are mispredicted, sort the data or compute both sides."),
}


def _applies_to(study: Study) -> bool:
    # With samples of the machine code, the rules about loops can name the cause.
    has_counters = None not in (_counter(study, counters.INSTRUCTIONS), _counter(study, counters.CYCLES))
    return has_counters and len(study.trace.samples) == 0


def _counter(study: Study, names: tuple[str, ...]) -> int | None:
    return counters.find_counter(study.trace, *names)


def _counts_by_path(study: Study, names: tuple[str, ...]) -> Array | None:
    counter = _counter(study, names)
    if counter is None:
        return None
    slots = study.trace.slots
    return sums(slots.path, study.useful_counts(counter) * study.threads[slots.location], len(study.trace.paths))


def _find(study: Study) -> Iterator[Finding]:
    instructions = _counts_by_path(study, counters.INSTRUCTIONS)
    cycles = _counts_by_path(study, counters.CYCLES)
    assert instructions is not None and cycles is not None
    time = study.by_path("useful_time")
    ipc = instructions / np.maximum(cycles, 1)
    is_low = (ipc > 0) & (ipc < LOW_IPC) & (cycles >= _FEWEST_CYCLES) & (time >= _LEAST_SHARE * time.sum())
    for path in study.candidates(np.where(is_low, time * (1 - ipc / _FAIR_IPC), 0)):
        yield _finding(study, path, float(time[path]), float(instructions[path]), float(cycles[path]))


def _finding(study: Study, path: int, time: float, instructions: float, cycles: float) -> Finding:
    ipc = instructions / cycles
    counts = {}
    for events in (_LAST_LEVEL, _SECOND_LEVEL, _FIRST_LEVEL, _BRANCHES):
        by_path = _counts_by_path(study, events.counters)
        if by_path is not None and by_path.any():
            counts[events] = float(by_path[path])
    causes = _causes({events: count * events.cycles_each / cycles for events, count in counts.items()})

    explanation = f"It takes {show_seconds(time)} at {ipc:.2f} instructions a cycle, where 1 to 3 is usual."
    evidence = {"ipc": ipc, "useful_s": time, "possible_causes": causes}
    rates = {events: 1000 * count / instructions for events, count in counts.items()}
    if rates:
        evidence |= {f"{events.key}_per_1000_instructions": rate for events, rate in rates.items()}
        listed = ", ".join(f"{rate:.2g} {events.name}" for events, rate in rates.items())
        explanation += f" For 1,000 instructions it has {listed}."
    paths = study.mask_of(path)
    likelihood = "most likely from" if len(causes) == 1 else "from"
    return Finding(
        trace=study.trace,
        kind="low_ipc",
        title=f"{study.name(path)} stalls at an IPC of {ipc:.2f}, {likelihood} {', or '.join(causes)}.",
        path=path,
        gain_s=study.gain_if_saved(paths, 1 - ipc / _FAIR_IPC),
        gain_range_s=(0.0, study.gain_if_saved(paths, 1 - ipc / _GOOD_IPC)),
        explanation=explanation,
        advice=_how_to_tell(causes, counts),
        remedies=tuple(_REMEDIES[cause] for cause in causes),
        evidence=evidence,
        selection=study.selection("ipc", path),
    )


def _causes(most_lost: dict[_Events, float]) -> list[str]:
    """The causes that the counters leave open, given the share of the cycles that each kind of event may have cost."""
    if most_lost.get(_LAST_LEVEL, 0) >= _LIKELY_FROM:
        return [_MEMORY]
    if most_lost.get(_BRANCHES, 0) >= _LIKELY_FROM:
        return [_MISPREDICTION]
    causes = []
    # A miss in an inner cache may be served by the next, so many of those prove nothing, but few rule out memory.
    innermost = next((events for events in (_FIRST_LEVEL, _SECOND_LEVEL) if events in most_lost), _LAST_LEVEL)
    if most_lost.get(innermost, 1) >= _RULED_OUT_BELOW:
        causes.append(_MEMORY)
    causes.append(_LATENCY)
    if most_lost.get(_BRANCHES, 1) >= _RULED_OUT_BELOW:
        causes.append(_MISPREDICTION)
    return causes


def _how_to_tell(causes: list[str], counts: dict[_Events, float]) -> str:
    missing = []
    if _MEMORY in causes and _LAST_LEVEL not in counts:
        missing.append("cache misses (PAPI_L3_TCM)")
    if _MISPREDICTION in causes and _BRANCHES not in counts:
        missing.append("mispredicted branches (PAPI_BR_MSP)")
    if missing:
        return f"To tell these apart, also count {' and '.join(missing)}, or see its loops with `tracetune record`."
    return "To see which loop it is and why, build with -g and use `tracetune record`."


RULE = Rule(applies_to=_applies_to, find=_find)
