"""The run as Paraver sees it: nodes, tasks (which are processes) and threads, each numbered from 1."""

from collections.abc import Iterator
from datetime import datetime

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.paraver import extrae
from tracetune.traces.codes import LocationKind
from tracetune.traces.trace import Trace
from tracetune.writers.common.lookup import members_of_communicators
from tracetune.writers.sheets import printable


class System:
    def __init__(self, trace: Trace) -> None:
        self._trace = trace
        self._processes, process_index = np.unique(trace.locations.process, return_inverse=True)
        self.task_of_location = process_index + 1
        machines, machine_index = np.unique(trace.processes.machine[self._processes], return_inverse=True)
        self._node_of_task = machine_index + 1
        self._node_names = [trace.machines.name[machine] if machine >= 0 else "node" for machine in machines]

    def tasks_and_threads(self, location: Array) -> tuple[Array, Array]:
        return self.task_of_location[location], self._trace.locations.thread[location] + 1

    def header_lines(self, duration_ns: int) -> list[str]:
        """The lines that the .prv file begins with."""
        threads_of_task = np.bincount(self.task_of_location)[1:]
        cpus_of_node = np.bincount(self._node_of_task, threads_of_task)[1:].astype(int)
        cpus = ",".join(map(str, cpus_of_node))
        tasks = ",".join(f"{count}:{node}" for count, node in zip(threads_of_task, self._node_of_task, strict=True))
        communicators = list(self._communicator_lines())
        resources = f"{len(self._node_names)}({cpus})"
        application = f"{len(threads_of_task)}({tasks}),{len(communicators)}"
        date = f"{datetime.now():%d/%m/%Y at %H:%M}"
        return [f"#Paraver ({date}):{duration_ns}_ns:{resources}:1:{application}\n", *communicators]

    def row_text(self) -> str:
        trace = self._trace
        task_names = [trace.processes.name[process] for process in self._processes]
        thread_names = list(map(_thread_name, trace.locations.name, trace.locations.kind.tolist()))
        levels = [_level("NODE", self._node_names), _level("TASK", task_names), _level("THREAD", thread_names)]
        return "\n".join(levels)

    def _communicator_lines(self) -> Iterator[str]:
        for communicator, members in enumerate(members_of_communicators(self._trace)):
            if self._trace.communicators.paradigm[communicator] == "mpi" and len(members):
                tasks = self.task_of_location[members[members >= 0]]
                yield f"c:1:{communicator + 1}:{len(tasks)}:{':'.join(map(str, tasks))}\n"


def _thread_name(name: str, kind: int) -> str:
    """Paraver knows only threads, so any other kind of location says in its name what it is."""
    if kind == LocationKind.THREAD:
        return name
    prefixes = [prefix for prefix, kind_of_prefix in extrae.ROW_PREFIXES.items() if kind_of_prefix == kind]
    return f"{prefixes[0]} {name}"


def _level(level: str, names: list[str]) -> str:
    lines = [f"LEVEL {level} SIZE {len(names)}"]
    lines += [printable(name.strip() or "-") for name in names]
    return "".join(f"{line}\n" for line in lines)
