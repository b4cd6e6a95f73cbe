"""Reads perf's samples as a sampled trace. One event's samples stand for time, and every event is a counter."""

import os
import shutil
import subprocess
from collections import defaultdict
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.common.source import Source, Unreadable, head_of
from tracetune.readers.common.stacks import Stacks, add_stacks
from tracetune.readers.common.text_stream import TextStream
from tracetune.readers.perf.files import DATA_SIGNATURE
from tracetune.readers.perf.script import SAMPLE_COLUMNS, Samples
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import SAMPLES, CounterMode

_BLOCK_BYTES = 1 << 20
_FIELDS = "comm,pid,tid,time,period,event,ip,sym,dso"
_CLOCKS = ("cpu-clock", "task-clock")  # their periods are nanoseconds
_USUAL_PERIOD_NS = 250_000  # at perf's default rate
_TIME, _EVENT, _PERIOD, _CONTEXT = range(SAMPLE_COLUMNS)


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("perf", producer="", ticks_per_second=10**9)
    progress("Reading samples", 0.0)
    is_binary = head_of(source.path).startswith(DATA_SIGNATURE)
    text = TextStream(_as_text(source.path, scratch) if is_binary else source.path, _BLOCK_BYTES)
    samples = Samples(definitions)
    samples.read(text)
    if not samples.events:
        raise Unreadable("it holds no samples")
    if samples.unread_lines:
        definitions.ledger.left["lines with no sample or frame"] += samples.unread_lines
        definitions.warnings.append(f"Left out {counted(samples.unread_lines, 'line')} with no sample or frame")
    if text.problem:
        definitions.warnings.append(f"The file {text.problem}; what lies before was read")

    threads = [_by_time(samples.of_thread[thread].tobytes()) for thread in _define_locations(samples, definitions)]
    definitions.ledger.used["samples"] += sum(map(len, threads))
    names = list(samples.events)
    main_event = next((event for event, name in enumerate(names) if name.startswith(_CLOCKS)), 0)
    main_name = names[main_event]
    has_periods = all(thread[:, _PERIOD].all() for thread in threads)
    weighs_periods = has_periods and (main_name.startswith(_CLOCKS) or "cycles" in main_name)
    weights = [(thread[:, _PERIOD] if weighs_periods else 1) * (thread[:, _EVENT] == main_event) for thread in threads]
    ticks_per_weight = 1.0
    if not (weighs_periods and main_name.startswith(_CLOCKS)):
        ticks_per_weight = _ticks_per_weight(threads, weights)
        definitions.warnings.append(f"Time is estimated from the spacing of the samples of {main_name}")

    count = definitions.counter(SAMPLES, CounterMode.CUMULATIVE, description=f"The samples of {main_name}")
    # Without its period, a sample does not say how many events it stands for.
    counters = [
        definitions.counter(name if has_periods else f"samples of {name}", CounterMode.CUMULATIVE) for name in names
    ]
    group = GroupBuilder(definitions, scratch / "group")
    for location, (thread, weight) in enumerate(zip(threads, weights, strict=True)):
        progress("Building call paths", location / len(threads))
        amount = thread[:, _PERIOD] if has_periods else 1
        values = {
            counter: np.where(thread[:, _EVENT] == event, amount, np.nan) for event, counter in enumerate(counters)
        }
        values[count] = np.where(weight > 0, 1, np.nan)
        ticks = np.round(weight * ticks_per_weight).astype(np.int64)
        add_stacks(group, location, Stacks(thread[:, _CONTEXT], _starts(thread[:, _TIME], ticks), ticks, values))
    return definitions, [group.finish()]


def _as_text(data: Path, scratch: Path) -> Path:
    perf = shutil.which("perf")
    if perf is None:
        raise Unreadable("reading perf.data needs `perf`; install it, or open the output of `perf script` instead")
    text = scratch / "script.txt"
    # --force reads a file of another user. Without a server's address, perf fetches no symbols from the network.
    command = [perf, "script", "--force", "--ns", "--fields", _FIELDS, "--input", str(data)]
    with text.open("wb") as output:
        result = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=subprocess.PIPE,
            env=os.environ | {"DEBUGINFOD_URLS": ""},
            check=False,
        )
    if result.returncode != 0:
        raise Unreadable(
            f"`perf script` cannot read it: {' '.join(result.stderr.decode(errors='replace').split())[:300]}"
        )
    return text


def _define_locations(samples: Samples, definitions: Definitions) -> list[tuple[str, int]]:
    """Where the text has no pids, the threads of one command count as one process."""
    by_process = defaultdict(list)
    for pid, tid in sorted(samples.commands, key=lambda thread: (str(thread[1]) != thread[0], thread[1])):
        by_process[pid or samples.commands[pid, tid]].append((pid, tid))
    ordered = []
    for threads in sorted(by_process.values(), key=lambda threads: threads[0][1]):
        pid, _ = threads[0]
        process = definitions.process(f"{samples.commands[threads[0]]} {pid}".strip())
        for thread in threads:
            definitions.location(f"{samples.commands[thread]} {thread[1]}", process)
        ordered += threads
    return ordered


def _by_time(flat: bytes) -> Array:
    rows = np.frombuffer(flat, np.int64).reshape(-1, SAMPLE_COLUMNS)
    return rows[np.argsort(rows[:, _TIME], kind="stable")]


def _ticks_per_weight(threads: list[Array], weights: list[Array]) -> float:
    """The usual time between two samples of a thread, but no more than lets the busiest thread's samples fit."""
    ratios = [
        np.diff(thread[weight > 0, _TIME]) / weight[weight > 0][1:]
        for thread, weight in zip(threads, weights, strict=True)
    ]
    all_ratios = np.concatenate(ratios)
    if not all_ratios.any():
        return _USUAL_PERIOD_NS / float(np.concatenate(weights).max())
    busiest = int(np.argmax([weight.sum() * (len(ratio) > 0) for weight, ratio in zip(weights, ratios, strict=True)]))
    weight = weights[busiest]
    fitting = np.average(ratios[busiest], weights=weight[weight > 0][1:])
    return float(min(np.median(all_ratios[all_ratios > 0]), fitting or np.inf))


def _starts(times: Array, ticks: Array) -> Array:
    """A sample stands for the time before it. One that would overlap the sample before is put off."""
    before = np.cumsum(ticks) - ticks
    starts: Array = np.maximum.accumulate(times - ticks - before) + before
    return starts
