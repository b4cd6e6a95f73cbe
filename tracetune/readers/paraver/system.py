"""Defines the nodes, processes, threads and communicators of a run."""

import re
from collections import defaultdict
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.paraver.extrae import ROW_PREFIXES
from tracetune.readers.paraver.header import Header
from tracetune.readers.paraver.labels import lines_of
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind

_LEVEL_LINE = re.compile(r"LEVEL\s+(?P<level>\w+)\s+SIZE\s+[0-9]+")
_GENERATED_NAME = re.compile(r"(THREAD|TASK) [0-9.]+")
_WORLD_ID = 1

# Our index of each communicator, by its application (counted from 0) and its id in the trace.
CommunicatorIndices = dict[tuple[int, int], int]


class _RowNames:
    """The .row file, which lists the names of the nodes, tasks and threads, each under a LEVEL line."""

    def __init__(self, row_file: Path | None) -> None:
        self._names: dict[str, list[str]] = defaultdict(list)
        level = ""
        for line in lines_of(row_file):
            if match := _LEVEL_LINE.fullmatch(line):
                level = match["level"]
            else:
                self._names[level].append(line)

    def name(self, level: str, index: int, default: str) -> str:
        """The default also replaces a name such as "THREAD 1.2.1", which says nothing."""
        names = self._names[level]
        if 0 <= index < len(names) and not _GENERATED_NAME.fullmatch(names[index]):
            return names[index]
        return default


def define_system(header: Header, row_file: Path | None, has_states: Array, definitions: Definitions) -> None:
    """Defines a machine for each node, a process for each task and a location for each thread.

    `has_states` says which threads have any state record. A task without one only carries measurements and is not
    counted as working, unless the whole trace has no states.
    """
    row_names = _RowNames(row_file)
    machines = {}
    for node in sorted(set(header.node_of_task)):
        machines[node] = definitions.machine(row_names.name("NODE", node - 1, f"Node {node}"), "node")

    for task, node in enumerate(header.node_of_task):
        process_name = row_names.name("TASK", task, _default_task_name(header, task))
        process = definitions.process(process_name, machines[node])
        threads = header.threads_of(task)
        is_working = has_states[threads.start : threads.stop].any() or not has_states.any()
        default_kind = LocationKind.THREAD if is_working else LocationKind.METRIC
        for number_in_task, thread in enumerate(threads):
            name = row_names.name("THREAD", thread, f"Thread {number_in_task}")
            definitions.location(name, process, _kind_by_name(name, default_kind))


def _default_task_name(header: Header, task: int) -> str:
    application = header.application_of_task(task)
    rank = task - header.first_task[application]
    if application == 0:
        return f"Rank {rank}"
    return f"Application {application + 1}, task {rank}"


def _kind_by_name(name: str, default: LocationKind) -> LocationKind:
    for prefix, kind in ROW_PREFIXES.items():
        if name.startswith(prefix):
            return kind
    return default


def define_communicators(header: Header, lines: list[str], definitions: Definitions) -> CommunicatorIndices:
    """Defines a communicator for each line `c:application:id:size:task:task…`. Applications and tasks count from 1."""
    communicators = {}
    for line in lines:
        application, communicator_id, _size, *tasks = map(int, re.findall("[0-9]{1,18}", line))
        if not 0 < application < len(header.first_task):
            continue
        members = np.array([_master_thread(header, application, task) for task in tasks])
        name = "MPI_COMM_WORLD" if communicator_id == _WORLD_ID else f"Communicator {communicator_id}"
        communicators[application - 1, communicator_id] = definitions.communicator(name, "mpi", members)
    return communicators


def _master_thread(header: Header, application: int, task: int) -> int:
    """Returns the location of a task's first thread, or -1 if there is no such task. Both numbers count from 1."""
    first_task = header.first_task[application - 1]
    task_count = header.first_task[application] - first_task
    if not 0 < task <= task_count:
        return -1
    return int(header.first_thread[first_task + task - 1])
