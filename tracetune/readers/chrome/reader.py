"""Reads a trace of one or more Chrome JSON files."""

from pathlib import Path

from tracetune.basics.progress import Progress
from tracetune.basics.units import counted
from tracetune.readers.chrome.events import FileEvents
from tracetune.readers.chrome.stream import EventStream
from tracetune.readers.common.arguments import ArgumentSets
from tracetune.readers.common.source import Source, Unreadable
from tracetune.readers.common.tracks import Flow, Process, build_tracks
from tracetune.traces.building.builder import BuiltGroup
from tracetune.traces.building.definitions import Definitions

_EVENTS_BETWEEN_REPORTS = 20_000
_NANOSECONDS_PER_SECOND = 10**9
_ROUNDING_NS = 1


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    definitions = Definitions("Chrome JSON", producer="", ticks_per_second=_NANOSECONDS_PER_SECOND)
    paths = (source.path, *source.files)
    has_file_per_rank = len(paths) > 1
    processes: list[Process] = []
    flows: list[Flow] = []
    arguments = ArgumentSets(definitions)
    for file_number, path in enumerate(paths):
        stream = EventStream(path)
        events = FileEvents(definitions, arguments, stream.properties)
        for count, event in enumerate(stream):
            events.add(event)
            if count % _EVENTS_BETWEEN_REPORTS == 0:
                progress("Reading events", (file_number + stream.text.fraction) / len(paths))
        if not any(process.tracks for process in events.processes.values()):
            raise Unreadable(f"the JSON {stream.problem}" if stream.problem else "this JSON holds no trace events")

        events.finish(prefix_with_rank=has_file_per_rank)
        file_name = path.name if has_file_per_rank else "The file"
        definitions.warnings += _warnings(file_name, stream, events)
        processes += events.processes.values()
        flows += events.flows
    return definitions, build_tracks(
        definitions, processes, scratch, progress, flows=flows, tolerance=_ROUNDING_NS, arguments=arguments
    )


def _warnings(file_name: str, stream: EventStream, events: FileEvents) -> list[str]:
    warnings = []
    if stream.problem:
        warnings.append(f"{file_name} {stream.problem}; what lies before was read")
    for fault, count in events.faults.items():
        if count:
            warnings.append(f"{file_name} has {counted(count, 'event')} {fault}")
    return warnings
