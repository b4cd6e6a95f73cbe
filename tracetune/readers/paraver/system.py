"""The header line, the communicator lines and the .row file: what the run consisted of."""

import re
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.source import Unreadable
from tracetune.readers.paraver.extrae import ROW_PREFIXES
from tracetune.readers.paraver.labels import lines_of
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind

_HEADER = re.compile(r"#Paraver(?:\(.*?\))?:([0-9]{1,19})(?:_(\w+))?:[0-9]+(?:\([0-9,]*\))?:[0-9]+:(.*)")
_APPLICATION = re.compile(r"[0-9]+\(([0-9]{1,9}:[0-9]{1,9}(?:,[0-9]{1,9}:[0-9]{1,9})*)\)")
_TICKS_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1, None: 10**6}


@dataclass(frozen=True)
class Header:
    """Tasks and threads are numbered through all applications; a thread's number is its location."""

    duration: int
    ticks_per_second: int
    first_task: Array  # for each application, and lastly their number
    first_thread: Array  # likewise for each task
    node_of_task: list[int]

    @classmethod
    def parse(cls, line: str) -> "Header":
        match = _HEADER.fullmatch("".join(line.split()))
        applications = [each.split(",") for each in _APPLICATION.findall(match[3])] if match else []
        if not match or not applications or match[2] not in _TICKS_PER_SECOND:
            raise Unreadable("line 1: the Paraver header is damaged or cut off")
        tasks = [[int(number) for number in task.split(":")] for each in applications for task in each]
        first_thread = offsets_of([threads for threads, _ in tasks])
        require_at_most(int(first_thread[-1]), MOST_LOCATIONS, "threads in its header")
        first_task = offsets_of([len(each) for each in applications])
        return cls(int(match[1]), _TICKS_PER_SECOND[match[2]], first_task, first_thread, [node for _, node in tasks])


def define_system(header: Header, row_file: Path | None, has_states: Array, definitions: Definitions) -> None:
    """A task without any state only carries measurements, unless no task has one."""
    names: dict[str, list[str]] = defaultdict(list)
    level = ""
    for line in lines_of(row_file):
        if match := re.fullmatch(r"LEVEL\s+(\w+)\s+SIZE\s+[0-9]+", line):
            level = match[1]
        else:
            names[level].append(line)

    def named(level: str, index: int, default: str) -> str:
        name = names[level][index] if 0 <= index < len(names[level]) else ""
        return default if not name or re.fullmatch(r"(THREAD|TASK) [0-9.]+", name) else name

    nodes = {
        node: definitions.machine(named("NODE", node - 1, f"Node {node}"), "node")
        for node in sorted(set(header.node_of_task))
    }
    for task, node in enumerate(header.node_of_task):
        application = int(np.searchsorted(header.first_task, task, "right")) - 1
        rank = task - header.first_task[application]
        name = f"Application {application + 1}, task {rank}" if application else f"Rank {rank}"
        process = definitions.process(named("TASK", task, name), nodes[node])
        threads = range(*header.first_thread[task : task + 2])
        is_working = has_states[threads.start : threads.stop].any() or not has_states.any()
        for thread in threads:
            name = named("THREAD", thread, f"Thread {thread - threads.start}")
            kinds = [kind for prefix, kind in ROW_PREFIXES.items() if name.startswith(prefix)]
            definitions.location(name, process, [*kinds, LocationKind.THREAD if is_working else LocationKind.METRIC][0])


def define_communicators(header: Header, lines: list[str], definitions: Definitions) -> dict[tuple[int, int], int]:
    """By (application, id). A line is c:application:id:size:task:task…, and tasks count from 1."""
    communicators = {}
    for line in lines:
        application, number, _, *tasks = (int(field) for field in re.findall("[0-9]{1,18}", line))
        if not 0 < application < len(header.first_task):
            continue
        first, stop = header.first_task[application - 1 : application + 1]
        members = [header.first_thread[first + task - 1] if 0 < task <= stop - first else -1 for task in tasks]
        name = "MPI_COMM_WORLD" if number == 1 else f"Communicator {number}"
        communicators[application - 1, number] = definitions.communicator(name, "mpi", np.array(members))
    return communicators
