"""Defines an archive's machines, processes and locations.

Processes are ordered by MPI rank. Within a process, threads come before accelerator streams and metric locations.
"""

import math
from collections import defaultdict

from tracetune.readers.otf2.definition_records import (
    COMM_LOCATIONS,
    MPI_PARADIGM,
    Group,
    Location,
    LocationGroup,
    SystemTreeNode,
)
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import LocationKind

_UNKNOWN_KIND = 0
_KIND_OF_CODE = {2: LocationKind.ACCELERATOR, 3: LocationKind.METRIC}  # any other code is a thread
_DEFAULT_NAMES = {
    LocationKind.THREAD: "Thread",
    LocationKind.ACCELERATOR: "Stream",
    LocationKind.METRIC: "Metrics",
    LocationKind.LANE: "Lane",
}


def define_system(records: GlobalDefinitions, definitions: Definitions) -> list[Location]:
    """Returns the OTF2 record of each of our locations."""
    machines = _define_machines(records, definitions)
    groups = records.by_id(LocationGroup)
    locations_of_group = _locations_by_process(records, groups)
    rank_of_location = _mpi_ranks(records)

    def kind_of(location: Location) -> LocationKind:
        is_our_lane = location.kind == _UNKNOWN_KIND and definitions.producer == "tracetune"
        return LocationKind.LANE if is_our_lane else _KIND_OF_CODE.get(location.kind, LocationKind.THREAD)

    def process_order(group_id: int) -> tuple[bool, float, int]:
        locations = locations_of_group[group_id]
        has_threads = any(kind_of(location) == LocationKind.THREAD for location in locations)
        rank = min(rank_of_location.get(location.id, math.inf) for location in locations)
        return not has_threads, rank, group_id

    def thread_order(location: Location) -> tuple[LocationKind, bool, int]:
        is_master = location.id in rank_of_location
        return kind_of(location), not is_master, location.id

    ordered = []
    for group_id in sorted(locations_of_group, key=process_order):
        default_name = f"Process {len(definitions.processes)}"
        if group := groups.get(group_id):
            process = definitions.process(records.text(group.name, default_name), machines.get(group.node, -1))
        else:
            process = definitions.process(default_name)
        for thread, location in enumerate(sorted(locations_of_group[group_id], key=thread_order)):
            kind = kind_of(location)
            name = records.text(location.name, f"{_DEFAULT_NAMES[kind]} {thread}")
            definitions.location(name, process, kind)
            ordered.append(location)
    return ordered


def _define_machines(records: GlobalDefinitions, definitions: Definitions) -> dict[int, int]:
    """Returns our index for the id of each node."""
    machines: dict[int, int] = {}
    for node in records.parents_first(SystemTreeNode):
        machines[node.id] = definitions.machine(
            name=records.text(node.name, "machine"),
            kind=records.text(node.kind),
            parent=machines.get(node.parent, -1),
        )
    return machines


def _locations_by_process(records: GlobalDefinitions, groups: dict[int, LocationGroup]) -> dict[int, list[Location]]:
    """A process is a location group. An accelerator's context is one too, but it joins the process that created it."""
    locations_of_group = defaultdict(list)
    for location in records.by_id(Location).values():
        group = groups.get(location.group)
        if group and group.creator in groups:
            locations_of_group[group.creator].append(location)
        else:
            locations_of_group[location.group].append(location)
    return locations_of_group


def _mpi_ranks(records: GlobalDefinitions) -> dict[int, int]:
    """Returns the rank in MPI_COMM_WORLD for the id of each location that has one."""
    for group in records.all(Group):
        if group.kind == COMM_LOCATIONS and group.paradigm == MPI_PARADIGM and group.size > 0:
            return {location_id: rank for rank, location_id in enumerate(group.members.tolist())}
    return {}
