"""What a reader learns about a run apart from its events. Each method returns the new thing's index."""

from typing import Any

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces import tables
from tracetune.traces.building.ledger import Ledger
from tracetune.traces.code_tables import CODE_TABLES
from tracetune.traces.codes import (
    BLOCKED_REGION,
    NOT_RECORDED,
    SPINNING_REGION,
    Activity,
    BuiltIn,
    CounterMode,
    LocationKind,
    ThreadClock,
)
from tracetune.traces.schema import Table

_BUILT_IN = {
    BuiltIn.OUTSIDE: ("[outside any region]", Activity.AS_OUTSIDE),
    BuiltIn.FORK_JOIN: ("[fork/join]", Activity.OPENMP),
    BuiltIn.TASKS: ("TASKS", Activity.OPENMP),
    BuiltIn.FLUSH: ("[buffer flush]", Activity.OVERHEAD),
    BuiltIn.UNDEFINED: ("[undefined region]", Activity.AS_CALLER),
    BuiltIn.INHERITED: ("[inherited]", Activity.AS_OUTSIDE),
}

_CLOCK_DESCRIPTIONS = {
    ThreadClock.CPU: "CPU time of the thread, in the program and in the kernel",
    ThreadClock.SYSTEM: "CPU time of the thread in the kernel",
    ThreadClock.DESCHEDULED: "Time in which the thread could run, but had no core",
    ThreadClock.BLOCKED: "Time in which the thread could not run",
}

Record = dict[str, Any]


class Definitions:
    def __init__(self, source_format: str, producer: str, ticks_per_second: int) -> None:
        self.format = source_format
        self.producer = producer
        self.ticks_per_second = ticks_per_second
        self.warnings: list[str] = []
        self.ledger = Ledger()
        self.about: dict[str, str] = {}
        self.columns: dict[str, str] = {}  # the user's choices for reading
        self.has_time_axis = True
        self.machines: list[Record] = []
        self.processes: list[Record] = []
        self.locations: list[Record] = []
        self.regions: list[Record] = []
        self.communicators: list[Record] = []
        self.counters: list[Record] = []
        self.code: list[Table] = []  # any of CODE_TABLES; the others are empty
        self.contexts: list[tuple[int, int]] = [(-1, BuiltIn.OUTSIDE)]
        self._members: list[Array] = []
        self._labels: dict[str, int] = {}
        self._region_ids: dict[tuple[str, str, int, Activity, bool], int] = {}
        self._counter_ids: dict[tuple[str, CounterMode], int] = {}
        self._name_ids: dict[str, int] = {}
        self._region_traits: list[tuple[int, int]] = []
        for name, activity in _BUILT_IN.values():
            self.region(name, activity)
        # A program's own TASKS must not be taken for ours, so the built-in names get ids of their own.
        self._region_ids.clear()
        self._name_ids.clear()

    def machine(self, name: str, kind: str, parent: int = -1) -> int:
        return _append(self.machines, name=name, kind=kind, parent=parent)

    def process(self, name: str, machine: int = -1, *, cpus: str = "", cpu_quota: float = 0.0) -> int:
        return _append(self.processes, name=name, machine=machine, cpus=cpus, cpu_quota=cpu_quota)

    def location(
        self, name: str, process: int, kind: LocationKind = LocationKind.THREAD, *, service: bool = False
    ) -> int:
        """Locations must be added process by process, and each process's master thread first."""
        thread = 0
        if self.locations and self.locations[-1]["process"] == process:
            thread = self.locations[-1]["thread"] + 1
        return _append(self.locations, name=name, process=process, thread=thread, kind=kind, service=service)

    def mark_as_service(self, location: int) -> None:
        """For a reader that can tell a service thread only once it has read its events."""
        self.locations[location]["service"] = True

    def region(
        self,
        name: str,
        activity: Activity = Activity.USEFUL,
        *,
        file: str = "",
        lines: tuple[int, int] = (0, 0),
        paradigm: str = "",
        role: str = "",
        inlined: bool = False,
    ) -> int:
        """Defining the same region again returns the same index."""
        key = (name, file, lines[0], activity, inlined)
        if key not in self._region_ids:
            index = _append(
                self.regions,
                name=name,
                file=file,
                first_line=lines[0],
                last_line=lines[1],
                paradigm=paradigm,
                role=role,
                activity=activity,
                inlined=inlined,
            )
            self._region_ids[key] = index
            name_id = self._name_ids.setdefault(name, index)  # the first region of that name
            self._region_traits.append((name_id, activity))
        return self._region_ids[key]

    def blocked_region(self) -> int:
        """The region that a reader puts on top of the stack while a thread is blocked in a call that has no name."""
        return self.region(BLOCKED_REGION, Activity.BLOCKED)

    def spinning_region(self) -> int:
        """The region that a reader puts on top of the stack while a thread is in a loop that only waits."""
        return self.region(SPINNING_REGION, Activity.SPIN)

    def context(self, parent: int, region: int) -> int:
        """Defines a calling context: a whole call stack, which a sample can name at once. 0 is the empty stack."""
        self.contexts.append((parent, region))
        return len(self.contexts) - 1

    def communicator(
        self, name: str, paradigm: str, members: Array, parent: int = -1, first_group_size: int = 0
    ) -> int:
        """`members` are locations by rank. An inter-communicator lists one group after the other."""
        self._members.append(members)
        return _append(
            self.communicators, name=name, paradigm=paradigm, parent=parent, first_group_size=first_group_size
        )

    def counter(self, name: str, mode: CounterMode, unit: str = "", description: str = "") -> int:
        if (name, mode) not in self._counter_ids:
            is_name_taken = any(name == other for other, _ in self._counter_ids)
            self._counter_ids[name, mode] = _append(
                self.counters,
                name=f"{name} ({mode.name.lower()})" if is_name_taken else name,
                mode=mode,
                unit=unit,
                description=description,
            )
        return self._counter_ids[name, mode]

    def thread_clock(self, clock: ThreadClock) -> int:
        return self.counter(clock.value, CounterMode.CUMULATIVE, "s", _CLOCK_DESCRIPTIONS[clock])

    def label(self, text: str) -> int:
        return self._labels.setdefault(text, len(self._labels))

    def label_texts(self) -> list[str]:
        return list(self._labels)

    def region_named(self, name: str) -> int | None:
        """The first region of that name, if there is one yet."""
        return self._name_ids.get(name)

    def paused_region(self) -> int:
        """The region of the time in which nothing was recorded."""
        return self.region(NOT_RECORDED, Activity.OVERHEAD)

    def region_traits(self) -> Array:
        """Returns for each region the id of its name and its activity, which is all that the kernels need."""
        return np.array(self._region_traits, np.int32)

    def location_name(self, location: int) -> str:
        record = self.locations[location]
        process = str(self.processes[record["process"]]["name"])
        return process if record["thread"] == 0 else f"{process} · {record['name']}"

    def finished_tables(self) -> list[Table]:
        """Returns the tables of definitions, except for the locations, which the merge completes."""
        first_members = offsets_of([len(members) for members in self._members])[:-1]
        communicators = [
            record | {"first_member": first} for record, first in zip(self.communicators, first_members, strict=True)
        ]
        code = {kind: kind.empty() for kind in CODE_TABLES} | {type(table): table for table in self.code}
        return [
            *code.values(),
            tables.Machines.of_records(self.machines),
            tables.Processes.of_records(self.processes),
            tables.Regions.of_records(self.regions),
            tables.Counters.of_records(self.counters),
            tables.Labels.of(text=list(self._labels)),
            tables.Members.of(location=np.concatenate([np.zeros(0), *self._members])),
            tables.Communicators.of_records(communicators),
        ]


def _append(records: list[Record], **record: Any) -> int:
    records.append(record)
    return len(records) - 1
