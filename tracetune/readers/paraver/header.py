"""Parses the first line of a .prv file, which gives the run's duration and its applications, tasks and threads.

In `#Paraver (date):100_ns:1(2):1:2(1:1,1:1)`, a run of 100 ns has one node with two processors, and one application
with two tasks. Each task is written as its number of threads and its node.
"""

import re
from dataclasses import dataclass

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.source import Unreadable

_HEADER = re.compile(
    r"#Paraver(?:\(.*?\))?"
    r":0*(?P<duration>[0-9]{1,19})(?:_(?P<unit>\w+))?"  # ovni pads it, to rewrite it in place
    r":[0-9]+(?:\([0-9,]*\))?"  # the nodes and their processors
    r":[0-9]+:(?P<applications>.*)"
)
_TASKS_OF_APPLICATION = re.compile(r"[0-9]+\(([0-9]{1,9}:[0-9]{1,9}(?:,[0-9]{1,9}:[0-9]{1,9})*)\)")
_TICKS_PER_SECOND = {"ns": 10**9, "us": 10**6, "ms": 10**3, "s": 1, None: 10**6}
_DAMAGED = "line 1: the Paraver header is damaged or cut off"


@dataclass(frozen=True)
class Header:
    """Tasks and threads are numbered from 0 through all applications, and a thread's number is its location."""

    duration: int
    ticks_per_second: int
    first_task: Array  # of each application, and lastly the number of tasks
    first_thread: Array  # of each task, and lastly the number of threads
    node_of_task: list[int]

    @classmethod
    def parse(cls, line: str) -> "Header":
        match = _HEADER.fullmatch("".join(line.split()))
        if not match or match["unit"] not in _TICKS_PER_SECOND:
            raise Unreadable(_DAMAGED)
        applications = [tasks.split(",") for tasks in _TASKS_OF_APPLICATION.findall(match["applications"])]
        if not applications:
            raise Unreadable(_DAMAGED)

        thread_counts = []
        node_of_task = []
        for tasks in applications:
            for task in tasks:
                thread_count, node = task.split(":")
                thread_counts.append(int(thread_count))
                node_of_task.append(int(node))
        header = cls(
            duration=int(match["duration"]),
            ticks_per_second=_TICKS_PER_SECOND[match["unit"]],
            first_task=offsets_of([len(tasks) for tasks in applications]),
            first_thread=offsets_of(thread_counts),
            node_of_task=node_of_task,
        )
        require_at_most(header.thread_count, MOST_LOCATIONS, "threads in its header")
        return header

    @property
    def thread_count(self) -> int:
        return int(self.first_thread[-1])

    def threads_of(self, task: int) -> range:
        return range(self.first_thread[task], self.first_thread[task + 1])

    def application_of_task(self, task: int) -> int:
        return int(np.searchsorted(self.first_task, task, "right")) - 1

    def application_of_thread(self, thread: int) -> int:
        first_thread_of_application = self.first_thread[self.first_task]
        return int(np.searchsorted(first_thread_of_application, thread, "right")) - 1
