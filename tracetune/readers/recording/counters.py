"""Turns a thread's READING records into counters."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.layout import UNKNOWN, Record
from tracetune.readers.recording.records import Records
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import CounterMode, ThreadClock

_NS_PER_SECOND = 1e9
# The counters of every thread, as far as the kernel gives them: the record's field, and a clock or a name, a unit and
# a description.
_THREAD_CLOCKS = {
    "cpu_ns": ThreadClock.CPU,
    "system_ns": ThreadClock.SYSTEM,
    "descheduled_ns": ThreadClock.DESCHEDULED,
    "blocked_ns": ThreadClock.BLOCKED,
}
_THREAD_COUNTERS = [
    ("context_switches", "context-switches", "", "Times that the thread gave up or lost its core"),
    ("page_faults", "page-faults", "", "Minor and major page faults"),
    ("reads", "read-calls", "", "System calls that read, from any kind of file"),
    ("writes", "write-calls", "", "System calls that write, to any kind of file"),
    ("bytes_read", "read-call-bytes", "bytes", "What the system calls that read have transferred"),
    ("bytes_written", "write-call-bytes", "bytes", "What the system calls that write have transferred"),
]
_COUNTED_BY_RUNTIME = ("descheduled_ns", "blocked_ns")
_WORDS_PER_PERF_COUNTER = 3


class Readings:
    """Collects one thread's readings, batch by batch."""

    def __init__(self, perf_names: Sequence[str], counter_bits: int) -> None:
        """`counter_bits` has a bit for each of perf's counters that the thread could open."""
        self._perf_names = [name for bit, name in enumerate(perf_names) if (counter_bits >> bit) & 1]
        self._pieces: defaultdict[str, list[Array]] = defaultdict(list)
        self._perf_pieces: list[Array] = []

    def collect(self, batch: Records, time: Array, rows: Array) -> None:
        index = batch.indices_of(Record.READING)
        if len(index) == 0:
            return
        readings = batch.take(index)
        columns = {"time": time[index], "row": rows[index], **readings.fields(Record.READING)}
        for name, column in columns.items():
            self._pieces[name].append(column)
        perf_columns = readings.tail_columns(Record.READING, _WORDS_PER_PERF_COUNTER * len(self._perf_names))
        self._perf_pieces.append(np.reshape(perf_columns, (-1, _WORDS_PER_PERF_COUNTER, len(index))))

    def follow(self, earlier: "Readings") -> None:
        """Puts the readings of the program before an exec in front. The run-time's own totals began anew there."""
        if not earlier._pieces:
            return
        for name, pieces in earlier._pieces.items():
            reached = max(int(pieces[-1][-1]), 0) if name in _COUNTED_BY_RUNTIME else 0
            self._pieces[name] = [*pieces, *(piece + reached for piece in self._pieces[name])]
        if earlier._perf_names == self._perf_names:
            totals = earlier._perf_pieces[-1][:, :, -1:]
            self._perf_pieces = [*earlier._perf_pieces, *(piece + totals for piece in self._perf_pieces)]
        else:
            count = sum(piece.shape[2] for piece in earlier._perf_pieces)
            self._perf_pieces.insert(0, np.zeros((len(self._perf_names), _WORDS_PER_PERF_COUNTER, count), np.int64))

    def core_share(self, end_ns: int) -> float:
        """Returns the thread's CPU time as a share of its life, or 1 if there is nothing to judge by."""
        if not self._pieces or end_ns <= self._pieces["time"][0][0]:
            return 1.0
        cpu_ns = self._pieces["cpu_ns"][-1][-1] - self._pieces["cpu_ns"][0][0]
        return float(cpu_ns / (end_ns - self._pieces["time"][0][0]))

    def add_to(self, builder: LocationBuilder, definitions: Definitions, is_master: bool) -> None:
        if not self._pieces:
            return
        columns = {name: np.concatenate(pieces, dtype=np.int64) for name, pieces in self._pieces.items()}
        counters = []
        values = []
        for field, clock in _THREAD_CLOCKS.items():
            if _is_known(columns[field]):
                counters.append(definitions.thread_clock(clock))
                values.append(_in_unit(_never_falling(columns[field]), "s"))
        for field, name, unit, description in _THREAD_COUNTERS:
            if _is_known(columns[field]):
                counters.append(definitions.counter(name, CounterMode.CUMULATIVE, unit, description))
                values.append(_in_unit(_never_falling(columns[field]), unit))
        if is_master:
            counters.append(
                definitions.counter("resident_memory", CounterMode.LEVEL_AT_POINT, "bytes", "Of the process")
            )
            values.append(_in_unit(columns["resident_bytes"], "bytes"))

        perf_readings = np.concatenate(self._perf_pieces, axis=2)
        for name, (count, enabled, running) in zip(self._perf_names, perf_readings, strict=True):
            if running.any():
                unit = "s" if name == "task-clock" else ""
                counters.append(definitions.counter(name, CounterMode.CUMULATIVE, unit, "From perf_event_open"))
                values.append(_in_unit(scaled(count, enabled, running), unit))
        builder.add_readings(tuple(counters), columns["time"], columns["row"], values)


def _is_known(totals: Array) -> bool:
    """A reading now and then fails, as when the program has used up its descriptors."""
    return bool(totals[0] != UNKNOWN)


def _never_falling(totals: Array) -> Array:
    return np.maximum.accumulate(totals)


def _in_unit(recorded: Array, unit: str) -> Array:
    """Times are recorded in nanoseconds."""
    return recorded / _NS_PER_SECOND if unit == "s" else recorded.astype(np.float64)


def scaled(count: Array, enabled: Array, running: Array) -> Array:
    """Scales a multiplexed counter, which ran for only a part of each interval, up to the whole.

    An interval in which it never ran gets the rate of the next in which it did.
    """
    has_run = np.flatnonzero(np.diff(np.maximum.accumulate(running), prepend=0) > 0)

    def steps(totals: Array) -> Array:
        return np.diff(totals[has_run], prepend=0).astype(np.float64)

    estimates = np.cumsum(steps(count) * steps(enabled) / steps(running))
    known_at = np.concatenate([[0], enabled[has_run]])
    counts: Array = np.interp(np.maximum.accumulate(enabled), known_at, np.concatenate([[0], estimates]))
    return counts
