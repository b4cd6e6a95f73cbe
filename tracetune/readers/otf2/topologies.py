"""Finds the ranks of a neighbourhood collective, of which Score-P writes no record, in the grids that it defines."""

import math
import re
from collections import defaultdict
from typing import NamedTuple

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.otf2.communicators import Communicators
from tracetune.readers.otf2.definition_records import CartDimension, CartTopology
from tracetune.readers.otf2.event_records import Records
from tracetune.readers.otf2.global_definitions import GlobalDefinitions
from tracetune.traces import tables
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.codes import OtherCollective, PartnerRole

_BLOCKING = re.compile(r"mpi_neighbor_all\w+(?<!_init)", re.IGNORECASE)
_NON_BLOCKING = re.compile(r"mpi_ineighbor_all\w+", re.IGNORECASE)
_MAKES_GRAPH = re.compile(r"mpi_(dist_)?graph_create\w*", re.IGNORECASE)


class _Grid(NamedTuple):
    communicator: int
    members: Array
    dimensions: list[CartDimension]

    def neighbours(self, location: int) -> Array:
        """MPI numbers the ranks of a grid row by row."""
        shape = [dimension.size for dimension in self.dimensions]
        place = np.unravel_index(self.members.tolist().index(location), shape)
        ranks = set()
        for axis, dimension in enumerate(self.dimensions):
            for step in (-1, 1):
                other = list(place)
                other[axis] += step
                if dimension.is_periodic or 0 <= other[axis] < dimension.size:
                    ranks.add(int(np.ravel_multi_index(other, shape, mode="wrap")))
        return self.members[sorted(ranks)]


class Topologies:
    """The grid of a call is known if its rank has made only one topology."""

    def __init__(self, records: GlobalDefinitions, communicators: Communicators, definitions: Definitions) -> None:
        self._grids: dict[int, list[_Grid]] = defaultdict(list)  # by location
        dimensions = records.by_id(CartDimension)
        for topology in records.all(CartTopology):
            (parent,) = communicators.of_message(np.array([topology.communicator])).tolist()
            axes = [dimensions[axis] for axis in topology.members.tolist() if axis in dimensions]
            if parent < 0 or definitions.communicators[parent]["paradigm"] != "mpi" or not axes:
                continue
            members = communicators.members(parent)
            if len(members) == math.prod(axis.size for axis in axes):
                grid = _Grid(communicators.copy(parent, records.text(topology.name), definitions), members, axes)
                for location in members.tolist():
                    self._grids[location].append(grid)

        def regions_named(pattern: re.Pattern[str]) -> Array:
            return np.array([pattern.fullmatch(region["name"]) is not None for region in definitions.regions])

        self.has_grids = bool(self._grids)
        if self.has_grids:
            self._is_blocking = regions_named(_BLOCKING)
            self._makes_graph = regions_named(_MAKES_GRAPH)
            self.is_of_interest = self._is_blocking | self._makes_graph | regions_named(_NON_BLOCKING)  # by region

    def tables(self, enters: Records, records: Records, location: int) -> list[tables.Events]:
        """`enters` are those of the regions of interest."""
        grids = self._grids.get(location, [])
        has_own_records = np.isin(records.named("MpiCollectiveBegin", "NonBlockingCollectiveRequest").row, enters.row)
        if len(grids) != 1 or self._makes_graph[enters.call].any() or has_own_records.any():
            return []
        (grid,) = grids
        calls = tables.Collectives.of(
            location=location,
            row=enters.row,
            time=enters.time,
            end_row=enters.row,
            end_time=enters.time,
            operation=OtherCollective.NEIGHBOURHOOD,
            blocking=self._is_blocking[enters.call],
            communicator=grid.communicator,
            root=-1,
            bytes_sent=0,
            bytes_received=0,
        )
        neighbours = grid.neighbours(location)
        call = np.repeat(np.arange(len(enters)), len(neighbours))
        partners = tables.Partners.of(
            location=location,
            row=enters.row[call],
            time=enters.time[call],
            role=PartnerRole.NEIGHBOUR,
            communicator=grid.communicator,
            peer=np.tile(neighbours, len(enters)),
            bytes=0,
        )
        return [calls, partners]
