"""The recorded processes. One that has called exec is recorded once for each of its programs."""

import sys
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tracetune.readers.recording.layout import PROCESS_FIELDS, struct_of, unpack
from tracetune.readers.recording.upgrades import upgrades_from


@dataclass(frozen=True)
class Process:
    file: Path
    threads: list[Path]
    version: int  # Of the format that its files are in.
    pid: int
    is_forked: bool
    sampling_hz: int
    clock_readings: list[tuple[int, int]]  # Ticks, and the nanoseconds of the same moment.
    rank: int  # -1 outside MPI.
    ranks: int
    clock_offsets: list[tuple[int, int]]  # Nanoseconds, and how far rank 0's clock was ahead then.
    name: str
    host: str
    clock: str  # Processes with the same text share their monotonic clock.
    notes: list[str]
    wall_ns: int  # The time of day at `began_ns`. This and the next are 0 up to version 2.
    born: int  # With the host and the pid, it tells that two programs ran in one process.
    full_ns: int  # When its files reached the limit of their size, or 0.
    job: str

    @property
    def is_rank(self) -> bool:
        return self.rank >= 0

    @property
    def began_ns(self) -> int:
        return self.clock_readings[0][1]


def read_processes(files: Sequence[Path]) -> list[Process]:
    """Returns the processes that got as far as recording, in the order in which they began."""
    threads = _threads_by_process(files)
    processes = []
    for file in files:
        if file.suffix == ".process":
            process = _read_process(file, threads[file.stem])
            if process and process.threads and process.clock_readings:
                processes.append(process)
    return sorted(processes, key=lambda process: process.wall_ns or process.began_ns)


def _threads_by_process(files: Sequence[Path]) -> defaultdict[str, list[Path]]:
    """The threads of STEM.process are STEM.0.thread, STEM.1.thread and so on."""
    numbered = []
    for file in files:
        stem, _, number = file.stem.rpartition(".")
        if file.suffix == ".thread" and number.isdecimal():
            numbered.append((int(number), file, stem))
    threads = defaultdict(list)
    for _, file, stem in sorted(numbered):
        threads[stem].append(file)
    return threads


def _read_process(file: Path, threads: list[Path]) -> Process | None:
    """Returns None if the file was cut short, as on a full disk."""
    content = file.read_bytes()
    version = int.from_bytes(content[:8], sys.byteorder)  # Every version begins with its number.
    if len(content) < struct_of(PROCESS_FIELDS, 1).size:
        return None
    upgrades = upgrades_from(version, file)
    if len(content) < struct_of(PROCESS_FIELDS, version).size:
        return None
    stored = unpack(PROCESS_FIELDS, version, content)
    for upgrade in upgrades:
        stored = upgrade.process(stored)

    # A moment of 0 means that the process never took this reading.
    readings = [(stored["first.ticks"], stored["first.ns"]), (stored["latest.ticks"], stored["latest.ns"])]
    offsets = [(stored["init.ns"], stored["init.lead_ns"]), (stored["finalize.ns"], stored["finalize.lead_ns"])]
    return Process(
        file=file,
        threads=threads,
        version=version,
        pid=stored["pid"],
        is_forked=bool(stored["is_forked"]),
        sampling_hz=stored["sampling_hz"],
        clock_readings=[(ticks, moment) for ticks, moment in readings if moment],
        rank=stored["rank"],
        ranks=stored["ranks"],
        clock_offsets=[(moment, lead) for moment, lead in offsets if moment],
        name=stored["name"],
        host=stored["host"],
        clock=stored["clock"],
        notes=stored["notes"].splitlines(),
        wall_ns=stored["wall_ns"],
        born=stored["born"],
        full_ns=stored["full_ns"],
        job=stored["job"],
    )
