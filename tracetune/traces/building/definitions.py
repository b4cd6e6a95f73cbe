"""What a reader learns about a run apart from its events. Each method returns the new thing's index."""

from typing import Any

import numpy as np

from tracetune.basics.arrays import Array, offsets_of
from tracetune.traces import tables
from tracetune.traces.codes import Activity, BuiltIn, CounterMode, LocationKind
from tracetune.traces.schema import Table

_BUILT_IN = {
    BuiltIn.OUTSIDE: ("[outside any region]", Activity.AS_OUTSIDE),
    BuiltIn.FORK_JOIN: ("[fork/join]", Activity.OPENMP),
    BuiltIn.TASKS: ("TASKS", Activity.OPENMP),
    BuiltIn.FLUSH: ("[buffer flush]", Activity.OVERHEAD),
    BuiltIn.UNDEFINED: ("[undefined region]", Activity.AS_CALLER),
    BuiltIn.INHERITED: ("[inherited]", Activity.AS_OUTSIDE),
}

Record = dict[str, Any]


class Definitions:
    def __init__(self, source_format: str, producer: str, ticks_per_second: int) -> None:
        self.format = source_format
        self.producer = producer
        self.ticks_per_second = ticks_per_second
        self.warnings: list[str] = []
        self.about: dict[str, str] = {}
        self.machines: list[Record] = []
        self.processes: list[Record] = []
        self.locations: list[Record] = []
        self.regions: list[Record] = []
        self.communicators: list[Record] = []
        self.counters: list[Record] = []
        self.contexts: list[tuple[int, int]] = [(-1, BuiltIn.OUTSIDE)]
        self._members: list[Array] = []
        self._labels: dict[str, int] = {}
        self._region_ids: dict[tuple[str, str, int, Activity], int] = {}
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

    def process(self, name: str, machine: int = -1) -> int:
        return _append(self.processes, name=name, machine=machine)

    def location(self, name: str, process: int, kind: LocationKind = LocationKind.THREAD) -> int:
        """Add locations process by process, each one's master thread first."""
        last = self.locations[-1] if self.locations else None
        thread = last["thread"] + 1 if last and last["process"] == process else 0
        return _append(self.locations, name=name, process=process, thread=thread, kind=kind)

    def region(
        self,
        name: str,
        activity: Activity = Activity.USEFUL,
        *,
        file: str = "",
        lines: tuple[int, int] = (0, 0),
        paradigm: str = "",
        role: str = "",
    ) -> int:
        key = (name, file, lines[0], activity)
        if key not in self._region_ids:
            self._region_ids[key] = index = _append(
                self.regions,
                name=name,
                file=file,
                first_line=lines[0],
                last_line=lines[1],
                paradigm=paradigm,
                role=role,
                activity=activity,
            )
            self._region_traits.append((self._name_ids.setdefault(name, index), activity))
        return self._region_ids[key]

    def context(self, parent: int, region: int) -> int:
        """A whole call stack that an event can name at once. Context 0 is the empty stack."""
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
            taken = any(name == other for other, _ in self._counter_ids)
            self._counter_ids[name, mode] = _append(
                self.counters,
                name=f"{name} ({mode.name.lower()})" if taken else name,
                mode=mode,
                unit=unit,
                description=description,
            )
        return self._counter_ids[name, mode]

    def label(self, text: str) -> int:
        return self._labels.setdefault(text, len(self._labels))

    def region_traits(self) -> Array:
        """For each region, its name's id and its activity: all that the kernels need of it."""
        return np.array(self._region_traits, np.int32)

    def location_name(self, location: int) -> str:
        record = self.locations[location]
        process = str(self.processes[record["process"]]["name"])
        return process if record["thread"] == 0 else f"{process} · {record['name']}"

    def finished_tables(self) -> list[Table]:
        """Every table of definitions but the locations, which the merge completes."""
        first_members = offsets_of([len(members) for members in self._members])[:-1]
        return [
            tables.Machines.of_records(self.machines),
            tables.Processes.of_records(self.processes),
            tables.Regions.of_records(self.regions),
            tables.Counters.of_records(self.counters),
            tables.Labels.of(text=list(self._labels)),
            tables.Members.of(location=np.concatenate([np.zeros(0), *self._members])),
            tables.Communicators.of_records(
                [
                    record | {"first_member": first}
                    for record, first in zip(self.communicators, first_members, strict=True)
                ]
            ),
        ]


def _append(records: list[Record], **record: Any) -> int:
    records.append(record)
    return len(records) - 1
