"""Reads a trace of one or more Chrome JSON files."""

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.chrome.batches import EventBatch
from tracetune.readers.chrome.events import FileEvents
from tracetune.readers.chrome.files import worker_of
from tracetune.readers.chrome.on_cluster import ParsedStream, parsing_on
from tracetune.readers.chrome.stream import EventStream, NewDocument
from tracetune.readers.common.arguments import ArgumentSets
from tracetune.readers.common.ranks import natural_key, rank_in_name
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.tracks import Flow, Process, build_tracks
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions

_EVENTS_BETWEEN_REPORTS = 20_000
_NANOSECONDS_PER_SECOND = 10**9


_Stream = EventStream | ParsedStream


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    paths = sorted((source.path, *source.files), key=lambda path: natural_key(path.name))
    if not source.scheduler or len(paths) == 1:
        return _read_run(source, paths, EventStream, scratch, progress)
    with parsing_on(source.scheduler, paths, scratch, progress) as parsed:
        return _read_run(source, paths, parsed, scratch, progress)


def _read_run(
    source: Source, paths: list[Path], stream_of: Callable[[Path], _Stream], scratch: Path, progress: Progress
) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("Chrome JSON", producer="", ticks_per_second=_NANOSECONDS_PER_SECOND)
    is_one_file = len(paths) == 1
    files_of_worker = defaultdict(list)
    for path in paths:
        files_of_worker[worker_of(path)].append(path)

    def report(path: Path, fraction: float) -> None:
        progress("Reading events", (paths.index(path) + fraction) / len(paths))

    processes: list[Process] = []
    flows: list[Flow] = []
    roundings = []
    places: list[dict[str, Any]] = []  # PyTorch's `distributedInfo` of each worker
    arguments = ArgumentSets(definitions)
    for files in files_of_worker.values():
        events = FileEvents(definitions, arguments)
        place: dict[str, Any] = {}
        for path in files:
            place |= _read_file(path, stream_of(path), events, definitions, partial(report, path), is_one_file)
        if events.is_empty:
            definitions.warnings.append(f"{files[0].name} holds no events, so the run lacks its process")
            definitions.ledger.left["files without events"] += len(files)
            continue
        places.append(place)
        rank = place.get("rank", rank_in_name(files[0].name)) if len(files_of_worker) > 1 else None
        events.finish(rank=rank, has_pauses=len(files) > 1)
        for fault, count in events.faults.items():
            if count:
                file_name = "The file" if is_one_file else files[0].name
                definitions.warnings.append(f"{file_name} has {counted(count, 'event')} {fault}")
        processes += events.processes.values()
        flows += events.flows
        roundings.append(events.clock.rounding_ns)
    if not processes:
        raise Unreadable("these JSON files hold no trace events")
    if not is_one_file:
        definitions.about["Files"] = f"{len(paths):,}, read as one run"
        _note_ranks(places, definitions)
    return definitions, build_tracks(
        definitions,
        processes,
        scratch,
        progress,
        flows=flows,
        tolerance=max(roundings),
        arguments=arguments,
        columns=source.columns,
    )


def _read_file(
    path: Path,
    stream: _Stream,
    events: FileEvents,
    definitions: Definitions,
    report: Callable[[float], None],
    is_only_file: bool,
) -> dict[str, Any]:
    """Returns what the file says of its place in a distributed run."""
    document = None
    for count, event in enumerate(stream):
        if type(event) is NewDocument:
            if document:
                events.end_document()
            document = event
            events.begin_document(document.properties)
        elif type(event) is EventBatch:
            events.add_batch(event)
            report(stream.fraction)
        else:
            events.add(event)
        if count % _EVENTS_BETWEEN_REPORTS == 0:
            report(stream.fraction)
    if document:
        events.end_document()
    if is_only_file and events.is_empty:
        damage = stream.problem or "".join(f"is damaged at line {line:,}" for line in stream.skipped_lines[:1])
        raise Unreadable(f"the JSON {damage}" if damage else "this JSON holds no trace events")

    file_name = "The file" if is_only_file else path.name
    if stream.problem:
        definitions.warnings.append(f"{file_name} {stream.problem}; what lies before was read")
    if lines := stream.mended_lines:
        definitions.warnings.append(
            f"{file_name} has {counted(len(lines), 'event')} with a badly escaped string, first at line {lines[0]:,}; "
            "such a string was taken letter by letter"
        )
    if lines := stream.skipped_lines:
        definitions.warnings.append(
            f"{file_name} is damaged at line {lines[0]:,}; {counted(len(lines), 'piece')} of it had to be skipped"
        )
        definitions.ledger.left["damaged pieces of JSON"] += len(lines)
    place = document.properties.get("distributedInfo") if document else None
    return place if isinstance(place, dict) else {}


def _note_ranks(places: list[dict[str, Any]], definitions: Definitions) -> None:
    ranks = [str(place["rank"]) for place in places if "rank" in place]
    world_size = max((size for place in places if type(size := place.get("world_size")) is int), default=0)
    if len(set(ranks)) < len(ranks):
        definitions.warnings.append("Several files have the same rank, so this folder may hold more than one run")
    elif len(places) < world_size:
        definitions.about["Ranks"] = f"{len(places):,} of the run's {world_size:,}"
        if 2 * len(places) > world_size:  # of a large run, people profile only a few ranks
            definitions.warnings.append(f"The run had {world_size:,} ranks, but only {len(places):,} have events")
