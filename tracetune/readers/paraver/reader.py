"""Reads a Paraver trace in two passes: the text once, then each thread."""

import itertools
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array, latest_before, occurrence, pick
from tracetune.basics.progress import Progress
from tracetune.basics.workers import worker_count
from tracetune.readers.paraver import extrae
from tracetune.readers.paraver.files import companion
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.naming import Naming
from tracetune.readers.paraver.scan import Scan
from tracetune.readers.paraver.system import define_communicators, define_system
from tracetune.readers.paraver.thread import ThreadReader
from tracetune.readers.rows import PairedMessages, RowFinder
from tracetune.readers.source import Source
from tracetune.traces.builder import BuiltGroup, GroupBuilder, LocationBuilder
from tracetune.traces.codes import COLLECTIVE_OPERATIONS, UNKNOWN_OPERATION
from tracetune.traces.definitions import Definitions
from tracetune.traces.tables import Collectives

_OPERATIONS = {name.lower(): code for code, name in enumerate(COLLECTIVE_OPERATIONS)}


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

    naming, messages = Naming(labels, scan.callers, definitions), PairedMessages(*scan.messages.T)
    communicators = define_communicators(scan.header, scan.communicator_lines, definitions)
    count, finished = len(definitions.locations), itertools.count()

    def read_threads(group: GroupBuilder, threads: list[int]) -> list[tuple[LocationBuilder, Collectives]]:
        results = []
        for thread in threads:
            progress("Building call paths", next(finished) / count)
            builder, wanted = group.location(thread), messages.wanted_on(thread)
            reader = ThreadReader(scan, naming, builder, RowFinder(*wanted))
            reader.read()
            messages.add_to(builder, *wanted)
            application = int(np.searchsorted(scan.header.first_thread[scan.header.first_task], thread, "right")) - 1
            results.append((builder, _collectives(reader.collectives, thread, application, communicators, labels)))
        return results

    shares = [each.tolist() for each in np.array_split(np.arange(count), min(worker_count(), count))]
    groups = [GroupBuilder(definitions, scratch / f"group-{number}") for number in range(len(shares))]
    with ThreadPoolExecutor(len(groups)) as executor:
        builders, collectives = zip(*itertools.chain(*executor.map(read_threads, groups, shares)), strict=True)
    _add_with_roots(Collectives.joined(collectives), builders, definitions)
    return definitions, [group.finish() for group in groups]


def _collectives(
    events: Array, thread: int, application: int, communicators: dict[tuple[int, int], int], labels: Labels
) -> Collectives:
    """Each enter with the leave that follows it. Only the root knows that it is the root."""
    begins = np.flatnonzero((events[:-1, 2] != 0) & (events[1:, 2] == 0))
    (time, row, value, sent, received, is_root, number), ends = events[begins].T, events[begins + 1]
    values, of_value = np.unique(value, return_inverse=True)
    names = [
        labels.value_name(extrae.MPI_COLLECTIVE, each) or extrae.MPI_NAMES.get(each, "") for each in values.tolist()
    ]
    names = [name.lower().removeprefix("mpi_") for name in names]
    numbers, of_number = np.unique(number, return_inverse=True)
    return Collectives.of(
        location=thread,
        row=row,
        time=time,
        end_row=ends[:, 1],
        end_time=ends[:, 0],
        operation=np.array([_OPERATIONS.get(name.removeprefix("i"), UNKNOWN_OPERATION) for name in names])[of_value],
        blocking=np.array([not name.startswith("i") for name in names])[of_value],
        communicator=np.array([communicators.get((application, each), -1) for each in numbers.tolist()])[of_number],
        root=np.where(is_root != 0, thread, -1),
        bytes_sent=sent,
        bytes_received=received,
    )


def _add_with_roots(calls: Collectives, builders: Sequence[LocationBuilder], definitions: Definitions) -> None:
    """The k-th call on a communicator is the same operation in all its processes."""
    process = np.array([location["process"] for location in definitions.locations])[calls.location]
    keys = [calls.communicator, calls.operation, occurrence(process, calls.communicator)]
    calls.root[:] = pick(calls.root, latest_before(keys, np.zeros(len(calls)), calls.root >= 0))
    bounds = np.searchsorted(calls.location, np.arange(len(builders) + 1))
    for builder in builders:
        builder.add(calls.take(slice(*bounds[builder.index : builder.index + 2])))
