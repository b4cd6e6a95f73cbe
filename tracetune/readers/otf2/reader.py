"""Reads an archive: first its definitions, and then groups of locations in parallel, on threads or on a cluster."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from functools import lru_cache, partial
from pathlib import Path

from tracetune.basics.cluster import connected
from tracetune.basics.columns import items_of
from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.basics.workers import worker_count
from tracetune.readers.common.limits import MOST_LOCATIONS, require_at_most
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.otf2 import library
from tracetune.readers.otf2.callbacks import native_callbacks
from tracetune.readers.otf2.catalogue import Catalogue
from tracetune.readers.otf2.global_definitions import read_global_definitions
from tracetune.readers.otf2.group import CountEvents, StagedLocation, read_group
from tracetune.readers.otf2.staging import MISSING, StagedArchive, StagedFile
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed

_GROUPS_PER_WORKER = 4
_MOST_LOCATIONS_IN_GROUP = 512  # libotf2 searches a reader's locations one by one
_CLUSTER_REPORT_INTERVAL_S = 1


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    progress("Reading definitions", 0.0)
    archive = StagedArchive(source.path, scratch)
    with library.opened(archive.anchor) as reader:
        event_chunk_bytes, definition_chunk_bytes = library.chunk_sizes(reader)
        definition_file = archive.stage_global_definitions(definition_chunk_bytes)
        levels = tuple(items_of(source.columns, "levels"))
        catalogue = _read_catalogue(reader, definition_file, levels)
    require_at_most(len(catalogue.locations), MOST_LOCATIONS, "locations")

    chunk_bytes = {"evt": event_chunk_bytes, "def": definition_chunk_bytes}
    files = archive.stage_local_files(
        {f"{record.id}.{ending}": size for record in catalogue.locations for ending, size in chunk_bytes.items()}
    )
    locations = [
        StagedLocation(
            index=index,
            id=record.id,
            declared_events=record.event_count,
            event_file=files[f"{record.id}.evt"],
            definition_file=files[f"{record.id}.def"],
        )
        for index, record in enumerate(catalogue.locations)
    ]
    _warn_of_lost_local_definitions(locations, catalogue)

    count_events = _event_counter(_event_count(locations), progress)
    if source.scheduler:
        groups = _read_on_cluster(source.scheduler, archive.anchor, definition_file, levels, locations, count_events)
    else:
        groups = _read_on_threads(archive.anchor, catalogue, locations, count_events)
    return catalogue.definitions, groups


def _read_catalogue(reader: int, file: StagedFile, levels: tuple[str, ...]) -> Catalogue:
    if file.problem:
        raise Unreadable(f"the OTF2 archive's file of definitions, {file.name}, {file.problem}")
    records = read_global_definitions(reader, file.is_truncated)
    catalogue = Catalogue(records, library.creator(reader), levels)
    if file.is_truncated or records.missing_count:
        catalogue.definitions.warnings.append(
            f"{file.name} is cut off or damaged: {counted(records.missing_count, 'definition')} could not be read, "
            "so names, locations or communicators may be missing"
        )
    return catalogue


def _warn_of_lost_local_definitions(locations: list[StagedLocation], catalogue: Catalogue) -> None:
    files = [location.definition_file for location in locations if not location.event_file.problem]
    if not catalogue.is_from_score_p and all(file.problem == MISSING for file in files):
        return  # some producers write no local definitions at all, and need none
    lost = [file.name for file in files if not file.is_whole]
    if lost:
        catalogue.definitions.warnings.append(
            f"Local definitions are missing or cut off ({listed(lost)}): "
            "region names, communicators and clocks may be wrong there"
        )


def _event_count(locations: Sequence[StagedLocation]) -> int:
    return sum(location.event_file.event_count for location in locations)


def _event_counter(total: int, progress: Progress) -> CountEvents:
    done = 0

    def count_events(count: int) -> None:
        nonlocal done
        done += count
        progress("Reading events", min(done / max(total, 1), 1.0))

    return count_events


def _split_into_groups(locations: list[StagedLocation], workers: int) -> list[list[StagedLocation]]:
    """Returns runs of neighbouring locations that have about the same number of bytes."""
    total_bytes = sum(location.event_file.size for location in locations)
    wanted_bytes = total_bytes / (max(workers, 1) * _GROUPS_PER_WORKER)
    groups: list[list[StagedLocation]] = []
    group_bytes = 0
    for location in locations:
        mostly_fits = group_bytes + location.event_file.size / 2 <= wanted_bytes
        if not groups or not mostly_fits or len(groups[-1]) == _MOST_LOCATIONS_IN_GROUP:
            groups.append([])
            group_bytes = 0
        groups[-1].append(location)
        group_bytes += location.event_file.size
    return groups


def _read_on_threads(
    anchor: Path, catalogue: Catalogue, locations: list[StagedLocation], count_events: CountEvents
) -> list[BuiltGroup]:
    native_callbacks()  # compiled here, so that the threads do not each compile them
    workers = worker_count()
    groups = _split_into_groups(locations, workers)
    with ThreadPoolExecutor(workers) as executor:
        return list(executor.map(partial(read_group, anchor, catalogue, count_events), groups))


def _read_on_cluster(
    scheduler: str,
    anchor: Path,
    definition_file: StagedFile,
    levels: tuple[str, ...],
    locations: list[StagedLocation],
    count_events: CountEvents,
) -> list[BuiltGroup]:
    with connected(scheduler) as client:
        groups = _split_into_groups(locations, workers=sum(client.nthreads().values()))
        executor = client.get_executor(pure=False)
        group_of_future = {
            executor.submit(_read_on_worker, anchor, definition_file, levels, group): group for group in groups
        }
        pending = set(group_of_future)
        while pending:
            # Progress is reported even if no group has finished, or the conversion would be taken to hang.
            finished, pending = wait(pending, _CLUSTER_REPORT_INTERVAL_S)
            count_events(sum(_event_count(group_of_future[future]) for future in finished))
        return [future.result() for future in group_of_future]


def _read_on_worker(
    anchor: Path, definition_file: StagedFile, levels: tuple[str, ...], locations: Sequence[StagedLocation]
) -> BuiltGroup:
    catalogue = _catalogue_on_worker(anchor, definition_file, levels)
    return read_group(anchor, catalogue, lambda _count: None, locations)


@lru_cache(maxsize=1)
def _catalogue_on_worker(anchor: Path, definition_file: StagedFile, levels: tuple[str, ...]) -> Catalogue:
    """Each worker reads the definitions for itself. They give the same indices everywhere, so they need not travel."""
    with library.opened(anchor) as reader:
        return _read_catalogue(reader, definition_file, levels)
