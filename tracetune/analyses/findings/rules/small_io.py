"""Reads and writes that are so small that each call costs more than its bytes."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from tracetune.analyses.contents import counters
from tracetune.analyses.findings.finding import Finding
from tracetune.analyses.findings.libraries import names
from tracetune.analyses.findings.libraries.calls import LibraryCall, library_calls
from tracetune.analyses.findings.libraries.costs import FEWEST_SAMPLES, gains_of, paths_where
from tracetune.analyses.findings.libraries.families import MOST, NEARLY_ALL
from tracetune.analyses.findings.remedy import Remedy
from tracetune.analyses.findings.rules.rule import Rule
from tracetune.analyses.findings.sites import Site, hottest_sites, other_sites_text, sites_of_rows
from tracetune.analyses.findings.study import SHORTEST_FILE_IO_S, Study, show_seconds
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit, counted, show
from tracetune.traces.codes import Activity, Transfer

_LEAST_SHARE = 0.05
_SMALL_BYTES = 1024
_FEWEST_CALLS = 1000
_ACTIVITIES = (Activity.USEFUL, Activity.IO)

_BUFFER = Remedy(
    sentence="Move 64 KB or more in each call: collect the data in a buffer, or use stdio's fread and fwrite."
)
_WHOLE_ARRAYS = Remedy(sentence="Read or write whole arrays or blocks in one call, in place of one value at a time.")
_FLUSH_LESS = Remedy(
    sentence="Let the stream's buffer fill: do not flush or seek after each line or value, write '\\n' for std::endl, "
    "and give an unbuffered stream such as stderr a buffer with setvbuf."
)


class _Traffic(NamedTuple):
    calls: int
    bytes: float
    are_system_calls: bool  # as against calls that stdio serves from its buffer

    @property
    def is_small(self) -> bool:
        return self.calls >= _FEWEST_CALLS and self.bytes < _SMALL_BYTES * self.calls


def _applies_to(study: Study) -> bool:
    return len(study.trace.samples) > 0 or len(study.trace.file_transfers) >= _FEWEST_CALLS or _has_merged_calls(study)


def _has_merged_calls(study: Study) -> bool:
    return bool(np.any(study.trace.file_transfers.calls > 1))


def _find(study: Study) -> Iterator[Finding]:
    trace = study.trace
    calls = library_calls(trace)
    time = sums(trace.slots.path, study.work_by_slot, len(trace.paths))

    # The caller's functions are taken together, since a printf and the fflush after it are one cause.
    paths_by_caller = defaultdict(list)
    for path, call in calls.items():
        if call.reaches(names.READS_OR_WRITES) or names.USES_STREAM.fullmatch(call.function):
            paths_by_caller[trace.path_name(call.caller), _reads(call)].append(path)
    for group in paths_by_caller.values():
        paths = np.isin(np.arange(len(trace.paths)), group) & ~study.explained
        if time[paths].sum() >= max(_LEAST_SHARE * study.working_time, SHORTEST_FILE_IO_S):
            yield from _examine(study, paths, time * paths)


def _reads(call: LibraryCall) -> bool:
    system_calls = [name for name in call.functions if names.READS_OR_WRITES.fullmatch(name)]
    name = system_calls[-1] if system_calls else call.function
    return any(word in name for word in ("read", "get", "recv", "uflow", "underflow"))


def _examine(study: Study, paths: Array, time: Array) -> Iterator[Finding]:
    trace = study.trace
    in_system_calls = time * paths_where(study, lambda call: call.reaches(names.READS_OR_WRITES))
    telling_time = in_system_calls if in_system_calls.sum() >= time.sum() / 4 else time
    call = library_calls(trace)[int(telling_time.argmax())]
    samples = paths[study.sampled.samples.path]
    traffic, sites = _recorded_traffic(study, paths)
    if not traffic.calls and samples.sum() < FEWEST_SAMPLES:
        return
    if not traffic.calls and call.reaches(names.READS_OR_WRITES):
        traffic = _traffic_of_threads(study, "read" if _reads(call) else "write", paths)
    if not traffic.is_small:
        # A stream's buffer may turn many small calls into a few large ones, which are all that is counted.
        if time[paths_where(study, _is_overhead_of_call)].sum() < time.sum() / 2:
            return
        traffic = _Traffic(calls=0, bytes=0.0, are_system_calls=False)
        sites = []

    study.explained |= paths
    if len(trace.samples) > 0:
        study.explained_samples[study.sample_ids[samples]] = True
    yield _finding(study, paths, float(time.sum()), call, traffic, sites or hottest_sites(study, samples))


def _is_overhead_of_call(call: LibraryCall) -> bool:
    copies_data = call.function.startswith("std::") and not call.library.startswith(("libstdc++", "libc++"))
    moves_data = copies_data or call.reaches(names.READS_OR_WRITES)
    return names.MOVES_ONE_VALUE.fullmatch(call.function) is not None and not moves_data


def _recorded_traffic(study: Study, paths: Array) -> tuple[_Traffic, list[Site]]:
    """The transfers that were recorded on these paths, and the lines that made them."""
    transfers = study.trace.file_transfers
    in_window = (transfers.time >= study.window.start) & (transfers.time <= study.window.end)
    is_wanted = in_window & study.threads[transfers.location] & (transfers.direction != Transfer.FLUSH)
    transfers = transfers.take(is_wanted & paths[study.trace.rows.path[transfers.row]])
    calls = int(transfers.calls.sum())
    traffic = _Traffic(calls, float(transfers.bytes.sum()), 2 * int(transfers.buffered_calls.sum()) < calls)
    return traffic, sites_of_rows(study, transfers.row, transfers.calls)


def _traffic_of_threads(study: Study, direction: str, paths: Array) -> _Traffic:
    """All system calls in this direction of the threads that run these paths. Pipes and terminals count too."""
    trace = study.trace
    runs_them = study.by_location(study.by_slot("time"), paths) > 0

    def total(name: str) -> float:
        counter = counters.find_counter(trace, name)
        if counter is None:
            return 0.0
        return float(study.profile.sums.counter(counter)[0][runs_them[trace.slots.location]].sum())

    return _Traffic(round(total(f"{direction}_calls")), total(f"{direction}_call_bytes"), are_system_calls=True)


def _finding(
    study: Study, paths: Array, seconds: float, call: LibraryCall, traffic: _Traffic, sites: list[Site]
) -> Finding:
    share = seconds / study.working_time
    evidence = {"function": call.function, "time_s": seconds, "share": share}
    explanation = (
        f"These calls take {show_seconds(seconds)}, most of it for the calling itself and not for moving data."
    )
    if traffic.calls:
        size = traffic.bytes / traffic.calls
        evidence |= {"calls": traffic.calls, "mean_bytes": size, "are_system_calls": traffic.are_system_calls}
        noun = "system call" if traffic.are_system_calls else "buffered call"
        explanation = (
            f"{counted(traffic.calls, noun)} move {show(size, Unit.BYTES)} each on average, "
            f"and take {show_seconds(seconds)}."
        )

    remedy = _WHOLE_ARRAYS
    if traffic.are_system_calls:
        remedy = _BUFFER if names.READS_OR_WRITES.fullmatch(call.function) else _FLUSH_LESS
    saving = NEARLY_ALL if traffic.are_system_calls else MOST
    gain, gain_range = gains_of(study, paths, 1.0, saving, _ACTIVITIES)
    site = sites[0] if sites else None
    return Finding(
        trace=study.trace,
        kind="file_io",
        title=(
            f"{study.function_name(call.caller)} spends {share:.0%} of the time in small "
            f"{'reads' if _reads(call) else 'writes'}, through {call.function}."
        ),
        path=call.entry,
        file=site.file if site else None,
        line=site.line if site else None,
        gain_s=gain,
        gain_range_s=gain_range,
        explanation=explanation + other_sites_text(sites, site),
        advice=remedy.sentence,
        remedies=(remedy,),
        evidence=evidence,
        selection=study.selection("time", call.entry, inclusive=True),
    )


RULE = Rule(applies_to=_applies_to, find=_find)
