"""The recorded processes, which of them belong in the trace, and their clocks."""

import struct
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.common.source import Unreadable

_LAYOUT = struct.Struct("9Q6q64s64s128s512s")
_VERSION = 1

Clock = Callable[[Array], Array]


@dataclass(frozen=True)
class Process:
    file: Path
    threads: list[Path]
    pid: int
    is_forked: bool
    is_exact: bool
    sampling_hz: int
    clocks: list[tuple[int, int]]  # ticks and nanoseconds
    rank: int
    ranks: int
    offsets: list[tuple[int, int]]  # nanoseconds, and rank 0's lead then
    name: str
    host: str
    clock: str
    notes: list[str]


def read_processes(files: Sequence[Path]) -> list[Process]:
    """In the order in which they began."""
    threads = defaultdict(list)
    for file in files:
        stem, _, number = file.stem.rpartition(".")
        if file.suffix == ".thread" and number.isdecimal():
            threads[stem].append((int(number), file))
    found = []
    for file in (file for file in files if file.suffix == ".process" and file.stat().st_size >= _LAYOUT.size):
        fields = _LAYOUT.unpack_from(file.read_bytes())
        version, pid, is_forked, is_exact, rate, *numbers = fields[:-4]
        if version != _VERSION:
            raise Unreadable(f"{file.name} is damaged, or from a newer tracetune (recording version {version})")
        name, host, clock, notes = (each.partition(b"\0")[0].decode(errors="replace") for each in fields[-4:])
        first, latest, place, *offsets = zip(numbers[::2], numbers[1::2], strict=True)
        found.append(
            Process(
                file, [each for _, each in sorted(threads[file.stem])], pid, bool(is_forked), bool(is_exact), rate,
                [each for each in (first, latest) if each[1]], place[0], place[1],
                [each for each in offsets if each[0]], name, host, clock, notes.splitlines(),
            )
        )  # fmt: skip
    return sorted((each for each in found if each.threads and each.clocks), key=lambda each: each.clocks[0][1])


def chosen(processes: list[Process]) -> tuple[list[Process], list[str]]:
    """The ranks of the first MPI job, if there is one; and without copies that only went on to exec."""
    ranks: dict[int, Process] = {}
    for process in processes:
        if process.rank >= 0:
            ranks.setdefault(process.rank, process)
    if not ranks:
        last = {(each.host, each.pid): each for each in processes}
        return [each for each in processes if not each.is_forked or last[each.host, each.pid] is each], []
    warnings, expected = [], next(iter(ranks.values())).ranks
    if len(ranks) < sum(each.rank >= 0 for each in processes):
        warnings.append("The command ran several MPI jobs; this is the first")
    if len(ranks) < expected:
        warnings.append(
            f"Only {len(ranks)} of {expected} ranks were recorded; all nodes must reach the output's folder"
        )
    return [ranks[rank] for rank in sorted(ranks)], warnings


def clocks_of(processes: Sequence[Process]) -> dict[str, Clock]:
    """From ticks to nanoseconds of rank 0. Processes on one clock share one line, which keeps their order exact."""
    sharing = defaultdict(list)
    for process in processes:
        sharing[process.clock].append(process)
    return {name: _clock(own) for name, own in sharing.items()}


def _clock(processes: list[Process]) -> Clock:
    pairs = sorted(pair for each in processes for pair in each.clocks)
    (first_ticks, first), (last_ticks, last) = pairs[0], pairs[-1]
    pace = (last - first) / (last_ticks - first_ticks) if last_ticks > first_ticks and last > first else 1.0
    offsets = max((each.offsets for each in processes), key=len) or [(first, 0)]
    (since, lead), (until, later_lead) = offsets[0], offsets[-1]
    drift = (later_lead - lead) / (until - since) if until > since else 0.0
    origin = first + lead + round((first - since) * drift)
    return lambda ticks: origin + ((ticks - first_ticks % 2**62) * (pace * (1 + drift))).astype(np.int64)
