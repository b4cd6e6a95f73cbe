"""Reads the events of a group of locations, with a libotf2 reader of its own, and notices damaged files."""

import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from tracetune.basics.units import counted
from tracetune.readers.otf2 import library
from tracetune.readers.otf2.callbacks import BATCH_EVENTS, Batch, EventBuffer, native_callbacks
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.events import LocationEvents, can_be_bundled, is_plain
from tracetune.readers.otf2.staging import StagedFile
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder

MOST_BUNDLED_EVENTS = BATCH_EVENTS // 2  # of one location
_SMALLEST_EVENT_BYTES = 2
_LATEST_TIMESTAMP = 2**64 - 1

CountEvents = Callable[[int], None]  # is told how many more events have been read


@dataclass(frozen=True)
class StagedLocation:
    index: int  # ours
    id: int  # OTF2's
    declared_events: int  # according to the global definitions
    event_file: StagedFile
    definition_file: StagedFile


def read_group(
    anchor: Path, catalogue: Catalogue, count_events: CountEvents, locations: Sequence[StagedLocation]
) -> BuiltGroup:
    """`anchor` is that of the staged archive. The group's rows are spilled to a file beside it."""
    group = GroupBuilder(catalogue.definitions, anchor.with_name(f"group-{uuid.uuid4().hex}"))
    with library.opened(anchor) as reader, library.callback_set("Evt", native_callbacks()) as callbacks:
        for location in locations:
            library.call("Reader_SelectLocation", reader, location.id)
        library.call("Reader_OpenDefFiles", reader)
        library.call("Reader_OpenEvtFiles", reader)
        location_reader = _LocationReader(reader, callbacks, catalogue, count_events, group)
        for location in locations:
            location_reader.read(location)
        location_reader.finish_bundle()
    return group.finish()


class _LocationReader:
    """Reads one location after another through the same buffer. Short and sound ones gather there as a bundle."""

    def __init__(
        self, reader: int, callbacks: int, catalogue: Catalogue, count_events: CountEvents, group: GroupBuilder
    ) -> None:
        self._reader = reader
        self._callbacks = callbacks
        self._catalogue = catalogue
        self._count_events = count_events
        self._group = group
        self._buffer = EventBuffer(catalogue.attributes.are_defined)
        self._bundle: list[StagedLocation] = []
        self._bundled_events = 0

    def read(self, location: StagedLocation) -> None:
        has_sound_definitions = bool(location.event_file.problem) or self._read_local_definitions(location)
        if has_sound_definitions and self._add_to_bundle(location):
            return
        self.finish_bundle()
        builder = self._group.location(location.index)
        if not has_sound_definitions:
            name = location.definition_file.name
            builder.report_damage(f"{name} is damaged, so region names and clocks may be wrong")
        self._read_alone(location, builder)

    def finish_bundle(self) -> None:
        locations = self._bundle
        if not locations:
            return
        self._bundle = []
        self._bundled_events = 0
        batch = self._buffer.take()
        if len(self._until_impossible_time(batch)) < len(batch) or not is_plain(self._catalogue, batch):
            for location in locations:
                self._read_alone(location, self._group.location(location.index))
            return
        indices = [location.index for location in locations]
        builder = self._group.bundle(indices, [location.event_file.event_count for location in locations])
        events = LocationEvents(self._catalogue, builder)
        events.add(batch)
        events.finish()
        self._count_events(len(batch))

    def _add_to_bundle(self, location: StagedLocation) -> bool:
        """Returns whether that could be done."""
        count = location.event_file.event_count
        is_short = location.event_file.is_whole and 0 < count <= MOST_BUNDLED_EVENTS
        if (
            not is_short
            or count != self._expected_count(location)
            or not can_be_bundled(self._catalogue, location.index)
        ):
            return False
        if self._bundled_events + count >= BATCH_EVENTS:
            self.finish_bundle()
        before = self._buffer.mark()
        file_reader, status = self._open_events(location)
        read_count = 0
        if status == library.SUCCESS:  # one more is asked for, to see that the file ends where it says
            status, read_count = library.read_records("Reader_ReadLocalEvents", self._reader, file_reader, count + 1)
        library.call("Reader_CloseEvtReader", self._reader, file_reader)
        if status != library.SUCCESS or read_count != count:
            self._buffer.back_to(before)
            return False
        self._bundle.append(location)
        self._bundled_events += count
        return True

    def _read_alone(self, location: StagedLocation, builder: LocationBuilder) -> None:
        file = location.event_file
        if file.problem:
            is_known_to_be_empty = self._catalogue.is_from_score_p and location.declared_events == 0
            if not is_known_to_be_empty:
                builder.report_damage(f"no events, because {file.name} {file.problem}")
            return

        events = LocationEvents(self._catalogue, builder)
        status = self._read_events(location, events)
        events.finish()

        expected_count = self._expected_count(location)
        if file.is_truncated or status != library.SUCCESS or events.count != expected_count:
            builder.ledger.left["records that cannot be read"] += max(expected_count - events.count, 0)
            builder.report_damage(_describe_damage(file, events.count, expected_count))

    def _read_local_definitions(self, location: StagedLocation) -> bool:
        """They hold the mappings of ids and the clock offsets, which libotf2 then applies to the events.

        Returns False if they turn out to be damaged.
        """
        if not location.definition_file.is_whole or not location.definition_file.has_records:
            return True
        file_reader = library.handle("Reader_GetDefReader", self._reader, location.id)
        status, _ = library.read_records("Reader_ReadLocalDefinitions", self._reader, file_reader, library.ALL_RECORDS)
        library.call("Reader_CloseDefReader", self._reader, file_reader)
        return status == library.SUCCESS

    def _open_events(self, location: StagedLocation) -> tuple[int, int]:
        """Returns libotf2's reader of the file, and its status."""
        file_reader = library.handle("Reader_GetEvtReader", self._reader, location.id)
        return file_reader, library.call(
            "Reader_RegisterEvtCallbacks", self._reader, file_reader, self._callbacks, self._buffer.address
        )

    def _read_events(self, location: StagedLocation, events: LocationEvents) -> int:
        """Returns libotf2's last status."""
        limit = self._event_limit(location)
        file_reader, status = self._open_events(location)
        while status in (library.SUCCESS, library.INTERRUPTED_BY_CALLBACK) and events.count < limit:
            wanted_count = min(BATCH_EVENTS, limit - events.count)
            status, count = library.read_records("Reader_ReadLocalEvents", self._reader, file_reader, wanted_count)
            batch = self._buffer.take()
            plausible = self._until_impossible_time(batch)
            events.add(plausible)
            self._count_events(len(batch))
            # If it were asked again after the end of a file, libotf2 would read on through stale memory.
            has_ended = status == library.SUCCESS and count < wanted_count
            if has_ended or len(plausible) < len(batch):
                break
        library.call("Reader_CloseEvtReader", self._reader, file_reader)
        return status

    def _event_limit(self, location: StagedLocation) -> int:
        """Returns how many events may be read at most."""
        most_that_fit = location.event_file.size // _SMALLEST_EVENT_BYTES
        if not location.event_file.is_truncated:
            return most_that_fit
        # The last record before the cut may be only half there. A first pass counts the records, to leave it out.
        file_reader = library.handle("Reader_GetEvtReader", self._reader, location.id)
        _, count = library.read_records("Reader_ReadLocalEvents", self._reader, file_reader, most_that_fit)
        library.call("Reader_CloseEvtReader", self._reader, file_reader)
        return max(count - 1, 0)

    def _expected_count(self, location: StagedLocation) -> int:
        """The header of the last chunk has a true count whoever wrote it, but a truncated file has lost that chunk."""
        declared = location.declared_events if self._catalogue.is_from_score_p else 0
        if location.event_file.is_truncated:
            return declared
        return max(location.event_file.event_count, declared)

    def _until_impossible_time(self, batch: Batch) -> Batch:
        """Cuts the batch at the first time far outside the run. One garbled time would stretch the run to years."""
        clock = self._catalogue.clock
        if not self._catalogue.is_from_score_p or clock.length == 0 or len(batch) == 0:
            return batch
        margin = clock.length + clock.ticks_per_second
        earliest = max(clock.start - margin, 0)
        latest = min(clock.start + clock.length + margin, _LATEST_TIMESTAMP)
        time = batch.time.view(np.uint64)
        if earliest <= time.min() and time.max() <= latest:
            return batch
        is_impossible = (time < earliest) | (time > latest)
        return batch.first(int(np.argmax(is_impossible)))


def _describe_damage(file: StagedFile, count: int, expected_count: int) -> str:
    fault = "cut off" if file.is_truncated else "damaged"
    amount = f"{count:,} of {expected_count:,} events" if expected_count > count else counted(count, "event")
    return f"{file.name} is {fault}; read {amount}"
