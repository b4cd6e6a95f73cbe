"""Machines, processes and locations, in our order: by MPI rank, then threads before streams and metrics."""

from collections import defaultdict
from typing import Any

from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind

COMM_LOCATIONS = 4
MPI_PARADIGM = 4
_KINDS = {2: LocationKind.ACCELERATOR, 3: LocationKind.METRIC}
_DEFAULT_NAMES = {LocationKind.THREAD: "Thread", LocationKind.ACCELERATOR: "Stream", LocationKind.METRIC: "Metrics"}


def define_system(source: GlobalDefinitions, definitions: Definitions) -> list[Any]:
    """Returns the OTF2 record of each of our locations."""
    machines = _define_machines(source, definitions)
    groups, locations = source.by_id("LocationGroup"), source.by_id("Location")
    members = defaultdict(list)
    for location in locations.values():
        # An accelerator's context belongs to the process that created it.
        group = groups.get(location.group)
        members[group.creator if group and group.creator in groups else location.group].append(location)

    rank_of: dict[int, int] = {}
    for group in source.all["Group"]:
        if (group.kind, group.paradigm) == (COMM_LOCATIONS, MPI_PARADIGM) and not rank_of:
            rank_of = {location: rank for rank, location in enumerate(group.members.tolist())}

    def process_order(group_id: int) -> tuple[bool, float, int]:
        has_threads = any(_kind(each) == LocationKind.THREAD for each in members[group_id])
        return (not has_threads, min(rank_of.get(each.id, float("inf")) for each in members[group_id]), group_id)

    ordered = []
    for group_id in sorted(members, key=process_order):
        group = groups.get(group_id)
        fallback = f"Process {len(definitions.processes)}"
        name, machine = (source.text(group.name, fallback), machines.get(group.node, -1)) if group else (fallback, -1)
        process = definitions.process(name, machine)
        in_order = sorted(members[group_id], key=lambda each: (_kind(each), each.id not in rank_of, each.id))
        for thread, location in enumerate(in_order):
            kind = _kind(location)
            definitions.location(source.text(location.name, f"{_DEFAULT_NAMES[kind]} {thread}"), process, kind)
            ordered.append(location)
    return ordered


def _kind(location: Any) -> LocationKind:
    return _KINDS.get(location.kind, LocationKind.THREAD)


def parents_first(records: dict[int, Any]) -> list[Any]:
    """Records with an `id` and a `parent`. In a cycle, one record comes before its parent."""
    ordered: dict[int, Any] = {}
    for record in records.values():
        chain: dict[int, Any] = {}
        while record is not None and record.id not in ordered and record.id not in chain:
            chain[record.id] = record
            record = records.get(record.parent)
        ordered |= reversed(chain.items())
    return list(ordered.values())


def _define_machines(source: GlobalDefinitions, definitions: Definitions) -> dict[int, int]:
    machines: dict[int, int] = {}
    for node in parents_first(source.by_id("SystemTreeNode")):
        name, kind = source.text(node.name, "machine"), source.text(node.kind)
        machines[node.id] = definitions.machine(name, kind, machines.get(node.parent, -1))
    return machines
