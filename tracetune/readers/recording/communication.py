"""Gives each thread's builder its messages, collectives, locks and partners."""

from collections.abc import Mapping, Sequence

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.readers.recording.communicators import Communicators
from tracetune.readers.recording.pauses import Skipped
from tracetune.readers.recording.scanning import ProcessScan
from tracetune.readers.recording.side_tables import SideRecords, side_tables
from tracetune.traces.building.builder import LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.tables import Collectives, Events, Receives, Sends

_MOST_RANKS = 1 << 24  # Bounds the memory that a damaged count can claim.
_HAS_POSIX_LOCKS_FROM = 4  # the version of the raw files
_PAIRED_TABLES = (Sends, Receives, Collectives)


class Communication:
    def __init__(
        self, definitions: Definitions, scans: Sequence[ProcessScan], locations: Mapping[ProcessScan, list[int]]
    ) -> None:
        self._definitions = definitions
        self._communicators = Communicators(definitions, _master_of_rank(scans, locations))
        self._builders: dict[int, LocationBuilder] = {}
        # After a pause, which of a process's records can stay is known only once all have been read.
        self._has_pauses = any(scan.was_resumed or scan.threads[0].log.ends_in_pause for scan in scans)
        self._skipped = Skipped(np.array([location["process"] for location in definitions.locations]))
        self._held_back: list[Events] = []

    def add_process(self, scan: ProcessScan, records: SideRecords, builders: Mapping[int, LocationBuilder]) -> None:
        self._builders.update(builders)
        peers = self._communicators.add_process(scan.communicators)
        self._skipped.add_process(records, peers)
        paradigms = ("openmp", "pthread" if scan.process.version >= _HAS_POSIX_LOCKS_FROM else "openmp")
        lock_labels = np.array([self._definitions.label(paradigm) for paradigm in paradigms])
        for table in side_tables(records, peers, lock_labels):
            if self._has_pauses and isinstance(table, _PAIRED_TABLES):
                self._held_back.append(table)
            else:
                self._add(table)

    def finish(self) -> None:
        if not self._has_pauses:
            return
        sends = Sends.joined(table for table in self._held_back if isinstance(table, Sends))
        receives = Receives.joined(table for table in self._held_back if isinstance(table, Receives))
        calls = Collectives.joined(table for table in self._held_back if isinstance(table, Collectives))
        for table in (*self._skipped.paired_messages(sends, receives), self._skipped.whole_collectives(calls)):
            self._add(table)

    def _add(self, table: Events) -> None:
        """The table is in the order of its locations."""
        locations, starts = np.unique(table.location, return_index=True)
        for location, start, stop in zip(locations.tolist(), starts, [*starts[1:], len(table)], strict=False):
            self._builders[location].add(table.take(slice(start, stop)))


def _master_of_rank(scans: Sequence[ProcessScan], locations: Mapping[ProcessScan, list[int]]) -> Array:
    """Returns the location of each rank's master thread, or -1 if the rank was not recorded."""
    rank_count = min(max(scan.process.ranks for scan in scans), _MOST_RANKS)
    masters = np.full(rank_count, -1)
    for scan in scans:
        if 0 <= scan.process.rank < rank_count:
            masters[scan.process.rank] = locations[scan][0]
    return masters
