"""How many cores a run's processes were allowed to use."""

import re

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.traces.trace import Trace

_CPU_RANGE = re.compile(r"([0-9]{1,5})(?:-([0-9]{1,5}))?")


def cores_of(trace: Trace, locations: Array) -> float | None:
    """The cores that the locations of this mask had between them, or None if the trace does not say."""
    total = 0.0
    for on_machine in by_machine(trace, locations):
        processes = np.unique(trace.locations.process[on_machine])
        cpu_lists = {trace.processes.cpus[process] for process in processes.tolist()}
        cpu_sets = [_cpus_in(cpu_list) for cpu_list in cpu_lists]
        if not all(cpu_sets):
            return None
        cores = float(len(set().union(*cpu_sets)))
        quotas = trace.processes.cpu_quota[processes]
        if np.all(quotas > 0):  # the processes of one command share their control group
            cores = min(cores, float(quotas.max()))
        total += cores
    return total or None


def by_machine(trace: Trace, locations: Array) -> list[Array]:
    """Splits a mask of locations into one for each machine."""
    machine = trace.processes.machine[trace.locations.process]
    return [locations & (machine == number) for number in np.unique(machine[locations]).tolist()]


def _cpus_in(cpu_list: str) -> set[int]:
    """Reads a list such as `0-3,8`."""
    cpus: set[int] = set()
    for first, last in _CPU_RANGE.findall(cpu_list):
        cpus.update(range(int(first), int(last or first) + 1))
    return cpus
