"""Defines a recording's machines, processes and threads."""

import re
from collections.abc import Sequence

from tracetune.readers.recording.manifest import Manifest
from tracetune.readers.recording.processes import Process
from tracetune.readers.recording.scanning import ProcessScan
from tracetune.traces.building.definitions import Definitions


def define_locations(
    processes: Sequence[Sequence[ProcessScan]], manifest: Manifest, definitions: Definitions
) -> dict[ProcessScan, list[int]]:
    """Returns the location of each scan's threads. The programs that one process has run share its master."""
    machines: dict[str, int] = {}
    locations = {}
    for programs in processes:
        last = programs[-1]
        host = last.process.host
        if host not in machines:
            machines[host] = definitions.machine(host, "node")
        process = definitions.process(
            _name_of(last.process, is_alone=len(processes) == 1),
            machines[host],
            cpus=_allowed_cpus(last),
            cpu_quota=manifest.cpu_quota if host in manifest.ended_ns else 0.0,
        )
        master = definitions.location("Thread 0", process)
        for scan in programs:
            locations[scan] = [master]
            for _ in scan.threads[1:]:
                number = len(definitions.locations) - master
                locations[scan].append(definitions.location(f"Thread {number}", process))
    return locations


def _allowed_cpus(scan: ProcessScan) -> str:
    """Lists the cores that any thread of the process may run on, as Linux does: 0-3,8."""
    bits = 0
    for thread in scan.threads:
        bits |= thread.log.cpu_bits
    ranges = []
    for run in re.finditer("1+", f"{bits:b}"[::-1]):
        last = run.end() - 1
        ranges.append(str(last) if run.start() == last else f"{run.start()}-{last}")
    return ",".join(ranges)


def _name_of(process: Process, is_alone: bool) -> str:
    if process.is_rank:
        return f"Rank {process.rank}"
    return process.name if is_alone else f"{process.name} {process.pid}"
