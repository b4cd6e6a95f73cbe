"""Reads an archive: its definitions, then groups of locations in parallel."""

import dataclasses
import uuid
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from tracetune.basics.cluster import connected
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.basics.workers import worker_count
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.otf2 import library
from tracetune.readers.otf2.callbacks import BATCH_EVENTS, Batch, EventBuffer, native_callbacks
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.events import LocationEvents
from tracetune.readers.otf2.global_definitions import read_global_definitions
from tracetune.readers.otf2.staging import Member, StagedArchive
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

_GROUPS_PER_WORKER = 4
# libotf2 searches a reader's locations one by one.
_MOST_LOCATIONS_IN_GROUP = 512
_SMALLEST_EVENT_BYTES = 2
_FEWEST_EVENTS_FOR_THREADS = 4000  # on a location; with fewer, threads only queue for the interpreter


@dataclass(frozen=True)
class _Location:
    index: int
    id: int
    declared_events: int
    events: Member
    definitions: Member


def read(given: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    progress("Reading definitions", 0.0)
    archive = StagedArchive(given.path, scratch)
    with library.opened(archive.anchor) as reader:
        event_chunk, definition_chunk = library.chunk_sizes(reader)
        member = archive.global_definitions(definition_chunk)
        if member.problem:
            raise Unreadable(f"the OTF2 archive's file of definitions, {member.name}, {member.problem}")
        source = read_global_definitions(reader, member.truncated)
        catalogue = Catalogue(source, library.creator(reader))
    require_at_most(len(catalogue.locations), MOST_LOCATIONS, "locations")
    warnings = catalogue.definitions.warnings
    if member.truncated or source.missing:
        warnings.append(
            f"{member.name} is cut off or damaged: {counted(source.missing, 'definition')} could not be read, "
            "so names, locations or communicators may be missing"
        )
    locations = [
        _Location(
            index,
            record.id,
            record.events,
            archive.local_file(record.id, ".evt", event_chunk),
            archive.local_file(record.id, ".def", definition_chunk),
        )
        for index, record in enumerate(catalogue.locations)
    ]
    warnings += _local_definition_warnings(locations, catalogue)

    total, done = sum(location.events.events for location in locations) or 1, 0

    def advance(events: int) -> None:
        nonlocal done
        done += events
        progress("Reading events", min(done / total, 1.0))

    if given.scheduler:
        return catalogue.definitions, _read_on_cluster(
            given.scheduler, archive.anchor, member.truncated, locations, advance
        )
    native_callbacks()  # compiled before the threads race for it
    workers = worker_count() if total > _FEWEST_EVENTS_FOR_THREADS * len(locations) else 1
    with ThreadPoolExecutor(workers) as executor:
        read_group = partial(_read_group, archive.anchor, catalogue, advance)
        return catalogue.definitions, list(executor.map(read_group, _grouped(locations, workers)))


def _read_group(
    anchor: Path, catalogue: Catalogue, advance: Callable[[int], None], members: Sequence[_Location]
) -> BuiltGroup:
    builder = GroupBuilder(catalogue.definitions, anchor.with_name(f"group-{uuid.uuid4().hex}"))
    with library.opened(anchor) as reader:
        _GroupReader(reader, catalogue, advance).read(members, builder)
    return builder.finish()


def _read_on_cluster(
    scheduler: str, anchor: Path, is_cut: bool, locations: list[_Location], advance: Callable[[int], None]
) -> list[BuiltGroup]:
    with connected(scheduler) as client:
        groups, executor = _grouped(locations, sum(client.nthreads().values())), client.get_executor(pure=False)
        futures = {executor.submit(_read_on_worker, anchor, is_cut, members): members for members in groups}
        waiting = set(futures)
        while waiting:  # the reports also tell that the conversion does not hang
            done, waiting = wait(waiting, 1)
            advance(sum(location.events.events for each in done for location in futures[each]))
        return [each.result() for each in futures]


def _read_on_worker(anchor: Path, is_cut: bool, members: Sequence[_Location]) -> BuiltGroup:
    """The same definitions give the same ids everywhere, so only the groups' rows and trees need to travel."""
    return _read_group(anchor, _catalogue_of(anchor, is_cut), lambda _: None, members)


@lru_cache(1)
def _catalogue_of(anchor: Path, is_cut: bool) -> Catalogue:
    with library.opened(anchor) as reader:
        return Catalogue(read_global_definitions(reader, is_cut), library.creator(reader))


def _grouped(locations: list[_Location], workers: int) -> list[list[_Location]]:
    """Runs of neighbouring locations, of about equal size."""
    share = sum(location.events.size for location in locations) / (max(workers, 1) * _GROUPS_PER_WORKER)
    groups: list[list[_Location]] = []
    size = 0.0
    for location in locations:
        if not groups or size + location.events.size / 2 > share or len(groups[-1]) == _MOST_LOCATIONS_IN_GROUP:
            groups.append([])
            size = 0
        groups[-1].append(location)
        size += location.events.size
    return groups


def _is_score_p(catalogue: Catalogue) -> bool:
    """Score-P declares true event counts and a true length. EZTrace, APEX and CASITA do not."""
    return catalogue.definitions.producer.startswith("Score-P")


def _local_definition_warnings(locations: list[_Location], catalogue: Catalogue) -> list[str]:
    """Some producers write no local definitions at all, and need none."""
    active = [location.definitions for location in locations if not location.events.problem]
    if not _is_score_p(catalogue) and all(member.problem == "is missing" for member in active):
        return []
    lost = [member.name for member in active if member.problem or member.truncated]
    consequence = "region names, communicators and clocks may be wrong there"
    return [f"Local definitions are missing or cut off ({listed(lost)}): {consequence}"] if lost else []


class _GroupReader:
    def __init__(self, reader: int, catalogue: Catalogue, advance: Callable[[int], None]) -> None:
        self._reader = reader
        self._catalogue = catalogue
        self._advance = advance
        self._buffer = EventBuffer()

    def read(self, locations: Sequence[_Location], group: GroupBuilder) -> None:
        for location in locations:
            library.call("Reader_SelectLocation", self._reader, location.id)
        library.call("Reader_OpenDefFiles", self._reader)
        library.call("Reader_OpenEvtFiles", self._reader)
        with library.callback_set("Evt", native_callbacks()) as callbacks:
            for location in locations:
                builder = group.location(location.index)
                if not location.events.problem:
                    self._read_local_definitions(location, builder)
                    self._read_events(location, builder, callbacks)
                elif location.declared_events or not _is_score_p(self._catalogue):
                    builder.report_damage(f"no events, because {location.events.name} {location.events.problem}")

    def _read_local_definitions(self, location: _Location, builder: LocationBuilder) -> None:
        """They hold the id mappings and clock offsets, which libotf2 then applies to the events."""
        if location.definitions.problem or location.definitions.truncated:
            return
        source = library.handle("Reader_GetDefReader", self._reader, location.id)
        status, _ = library.read_records("Reader_ReadLocalDefinitions", self._reader, source, library.ALL)
        if status != library.SUCCESS:
            builder.report_damage(f"{location.definitions.name} is damaged, so region names and clocks may be wrong")
        library.call("Reader_CloseDefReader", self._reader, source)

    def _read_events(self, location: _Location, builder: LocationBuilder, callbacks: int) -> None:
        file = location.events
        # The last record before a cut may be only half there, so a first reading finds out which it is.
        limit = max(self._count_events(location) - 1, 0) if file.truncated else file.size // _SMALLEST_EVENT_BYTES
        events = LocationEvents(self._catalogue, builder)
        source = library.handle("Reader_GetEvtReader", self._reader, location.id)
        status = library.call("Reader_RegisterEvtCallbacks", self._reader, source, callbacks, self._buffer.address)
        while status in (library.SUCCESS, library.interrupted_status()) and events.count < limit:
            most = min(BATCH_EVENTS, limit - events.count)
            status, count = library.read_records("Reader_ReadLocalEvents", self._reader, source, most)
            batch = self._buffer.take()
            sound = self._before_impossible_times(batch)
            events.add(sound)
            self._advance(len(batch.kind))
            # Asked again after the end of a file, libotf2 would read on through stale memory.
            if len(sound.kind) < len(batch.kind) or (status == library.SUCCESS and count < most):
                break
        library.call("Reader_CloseEvtReader", self._reader, source)
        events.finish()

        # The last chunk's header counts the events whoever wrote them, but a cut file has lost that chunk.
        declared = location.declared_events if _is_score_p(self._catalogue) else 0
        expected = declared if file.truncated else max(file.events, declared)
        if file.truncated or status != library.SUCCESS or events.count != expected:
            read = (
                f"{events.count:,} of {expected:,} events"
                if expected > events.count
                else counted(events.count, "event")
            )
            builder.report_damage(f"{file.name} is {'cut off' if file.truncated else 'damaged'}; read {read}")

    def _count_events(self, location: _Location) -> int:
        source = library.handle("Reader_GetEvtReader", self._reader, location.id)
        most = location.events.size // _SMALLEST_EVENT_BYTES
        _, count = library.read_records("Reader_ReadLocalEvents", self._reader, source, most)
        library.call("Reader_CloseEvtReader", self._reader, source)
        return count

    def _before_impossible_times(self, batch: Batch) -> Batch:
        """One garbled timestamp would stretch the run to years, and shrink all else to a point."""
        clock = self._catalogue.clock
        slack = clock.length + clock.resolution
        if not _is_score_p(self._catalogue) or clock.length == 0 or len(batch.time) == 0:
            return batch
        earliest, latest = max(clock.offset - slack, 0), min(clock.offset + clock.length + slack, 2**64 - 1)
        time = batch.time.view(np.uint64)
        if earliest <= time.min() and time.max() <= latest:
            return batch
        stop = int(np.argmax((time < earliest) | (time > latest)))
        return dataclasses.replace(
            batch, kind=batch.kind[:stop], time=batch.time[:stop], arguments=batch.arguments[:, :stop]
        )
