"""Reads a Paraver trace in two passes, because its text interleaves all threads.

The first pass (`scan.py`) turns the text into numbers and sorts them by thread. The second (`thread.py`) takes one
thread at a time, in the order of time.
"""

import itertools
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from tracetune.basics.arrays import Array
from tracetune.basics.columns import items_of
from tracetune.basics.progress import Progress
from tracetune.basics.workers import worker_count
from tracetune.readers.common.source import Source
from tracetune.readers.paraver.collectives import ThreadCollectives, add_with_roots, collectives_of
from tracetune.readers.paraver.extrae import CALL_TYPES
from tracetune.readers.paraver.files import companion
from tracetune.readers.paraver.labels import Labels
from tracetune.readers.paraver.naming import Naming
from tracetune.readers.paraver.scan import Scan
from tracetune.readers.paraver.system import define_communicators, define_system
from tracetune.readers.paraver.thread import ThreadReader
from tracetune.traces.building.builder import BuiltGroup, GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.warnings import listed


def read(source: Source, scratch: Path, progress: Progress) -> tuple[Definitions, list[BuiltGroup]]:
    label_file = companion(source.path, ".pcf")
    labels = Labels(label_file)
    scan = Scan(source.path, labels, scratch, progress, source.scheduler)

    definitions = Definitions("Paraver", producer="", ticks_per_second=scan.header.ticks_per_second)
    definitions.warnings += scan.warnings
    definitions.ledger.add(scan.ledger)
    if "calls" in source.columns:
        labels.choose_calls(items_of(source.columns, "calls"))
    elif not scan.has_states.any() and labels.type_names.keys().isdisjoint(CALL_TYPES):
        _choose_only_type(labels, definitions)
    if labels.chosen_types:
        definitions.about["Calls"] = ", ".join(map(labels.type_name, labels.chosen_types))
    if scan.has_events and not labels.type_names:
        reason = f"{label_file.name} names no event types" if label_file else "There is no .pcf file beside the trace"
        definitions.warnings.append(f"{reason}, so functions and callers have no names")
    define_system(scan.header, companion(source.path, ".row"), scan.has_states, definitions)
    return definitions, _read_threads(scan, labels, definitions, scratch, progress)


def _choose_only_type(labels: Labels, definitions: Definitions) -> None:
    """Without states or calls of Extrae's, the profile would be empty."""
    own_types = labels.own_types()
    if len(own_types) == 1:
        labels.chosen_types += own_types
        return
    types = listed([f"{event_type} ({name})" for event_type, name in own_types.items()])
    warning = "No event type was taken as calls; choose with --columns calls=TYPE, or in the File menu"
    definitions.warnings.append(f"{warning}. It has {types}" if types else warning)


def _read_threads(
    scan: Scan, labels: Labels, definitions: Definitions, scratch: Path, progress: Progress
) -> list[BuiltGroup]:
    """Runs the second pass, with one group of neighbouring threads for each worker."""
    naming = Naming(labels, scan.caller_records, definitions)
    communicators = define_communicators(scan.header, scan.communicator_lines, definitions)
    thread_count = len(definitions.locations)
    for thread in range(thread_count):  # here, so that their order does not depend on which worker is faster
        for event_type in sorted(scan.counter_types[thread]):
            naming.counter(event_type)
    threads_begun = itertools.count()

    def read_group(group: GroupBuilder, threads: Array) -> list[ThreadCollectives]:
        collectives = []
        for thread in threads.tolist():
            progress("Building call paths", next(threads_begun) / thread_count)
            builder = group.location(thread)
            messages = scan.messages_of(thread)
            reader = ThreadReader(scan, naming, builder, messages.row_finder())
            reader.read()
            messages.add_to(builder)
            application = scan.header.application_of_thread(thread)
            calls = collectives_of(reader.collective_events, thread, application, communicators, labels)
            collectives.append(ThreadCollectives(builder, calls, group.spill))
        return collectives

    group_count = min(worker_count(), thread_count)
    threads_of_groups = np.array_split(np.arange(thread_count), group_count)
    groups = [GroupBuilder(definitions, scratch / f"group-{number}") for number in range(group_count)]
    with ThreadPoolExecutor(group_count) as executor:
        collectives_of_groups = executor.map(read_group, groups, threads_of_groups)
        add_with_roots(list(itertools.chain.from_iterable(collectives_of_groups)))
    return [group.finish() for group in groups]
