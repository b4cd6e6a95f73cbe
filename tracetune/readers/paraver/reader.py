"""Reads a Paraver trace in two passes: the text once, then each thread."""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tracetune.basics.progress import Progress
from tracetune.basics.workers import worker_count
from tracetune.readers.common.source import Source
from tracetune.readers.paraver.collectives import ThreadCollectives, add_with_roots, collectives_of
from tracetune.readers.paraver.files import companion
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.naming import Naming
from tracetune.readers.paraver.scan import Scan
from tracetune.readers.paraver.system import define_communicators, define_system
from tracetune.readers.paraver.thread import ThreadReader
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    label_file = companion(source.path, ".pcf")
    labels = Labels(label_file)
    scan = Scan(source.path, labels, scratch, progress)
    definitions = Definitions("Paraver", "", scan.header.ticks_per_second)
    definitions.warnings += scan.warnings
    if not labels.types:
        lack = f"{label_file.name} names no event types" if label_file else "There is no .pcf file beside the trace"
        definitions.warnings += [f"{lack}, so functions and callers have no names"] * bool(scan.has_events)
    define_system(scan.header, companion(source.path, ".row"), scan.has_states, definitions)

    naming = Naming(labels, scan.callers, definitions)
    communicators = define_communicators(scan.header, scan.communicator_lines, definitions)
    count, finished = len(definitions.locations), itertools.count()

    def read_threads(group: GroupBuilder, threads: list[int]) -> list[ThreadCollectives]:
        results = []
        for thread in threads:
            progress("Building call paths", next(finished) / count)
            builder, messages = group.location(thread), scan.messages_of(thread)
            reader = ThreadReader(scan, naming, builder, messages.finder())
            reader.read()
            messages.add_to(builder)
            application = int(np.searchsorted(scan.header.first_thread[scan.header.first_task], thread, "right")) - 1
            calls = collectives_of(reader.collectives, thread, application, communicators, labels)
            results.append(ThreadCollectives(builder, calls, group.spill))
        return results

    shares = [each.tolist() for each in np.array_split(np.arange(count), min(worker_count(), count))]
    groups = [GroupBuilder(definitions, scratch / f"group-{number}") for number in range(len(shares))]
    with ThreadPoolExecutor(len(groups)) as executor:
        add_with_roots(list(itertools.chain(*executor.map(read_threads, groups, shares))))
    return definitions, [group.finish() for group in groups]
