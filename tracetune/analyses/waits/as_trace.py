"""Makes a trace of the waits alone. Each becomes a region named after its pattern, under the call path that waited."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import ClassifiedWaits, waits_of
from tracetune.basics.arrays import Array, offsets_of, ranges
from tracetune.basics.progress import Progress
from tracetune.traces.building.builder import GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.codes import LocationKind, Op
from tracetune.traces.store.reading import open_store
from tracetune.traces.trace import Trace


class _Stacks(NamedTuple):
    """The regions that stand for the waits. All waits with the same call path and pattern share a stack."""

    stack_of_wait: Array
    regions: Array  # of each stack in turn: those that it enters, and then the same in reverse, as it leaves them
    offsets: Array  # where each stack begins in `regions`


def waits_as_trace(trace: Trace, scratch: Path, progress: Progress) -> Trace:
    """The new trace has the same locations and the same clock as the old. Its store lies in the folder `scratch`."""
    waits = waits_of(trace)
    definitions = _same_system(trace)
    stacks = _define_stacks(trace, waits, definitions)

    group = GroupBuilder(definitions, scratch / "waits-group")
    for location in range(len(trace.locations)):
        progress("Collecting the waits", location / len(trace.locations))
        builder = group.location(location)
        if trace.row_offsets[location] < trace.row_offsets[location + 1]:
            builder.feed(*_events(trace, location, waits, stacks))
    store = scratch / "waits.h5"
    merge(definitions, [group.finish()], store, progress)
    return open_store(store, trace.source, trace.name)


def _same_system(trace: Trace) -> Definitions:
    """Definitions with the trace's machines, processes and locations, and none of its regions."""
    definitions = Definitions(trace.header.format, trace.header.producer, trace.header.ticks_per_second)
    machines, processes, locations = trace.machines, trace.processes, trace.locations
    for name, machine_kind, parent in zip(machines.name, machines.kind, machines.parent.tolist(), strict=True):
        definitions.machine(name, machine_kind, parent)
    for name, machine in zip(processes.name, processes.machine.tolist(), strict=True):
        definitions.process(name, machine)
    for name, process, location_kind in zip(locations.name, locations.process, locations.kind, strict=True):
        definitions.location(name, int(process), LocationKind(location_kind))
    return definitions


def _define_stacks(trace: Trace, waits: ClassifiedWaits, definitions: Definitions) -> _Stacks:
    keys, stack_of_wait = np.unique(waits.path.astype(np.int64) * len(Pattern) + waits.pattern, return_inverse=True)
    regions: list[int] = []
    lengths = []
    for key in keys.tolist():
        path, pattern_number = divmod(key, len(Pattern))
        pattern = Pattern(pattern_number)
        activity = pattern.group.activities[0]
        stack = [definitions.region(name) for name in trace.path_names(path)]
        stack.append(definitions.region(pattern.label, activity, paradigm=activity.name.lower()))
        regions += [*stack, *reversed(stack)]
        lengths.append(2 * len(stack))
    return _Stacks(stack_of_wait, np.array(regions, np.int64), offsets_of(lengths))


def _events(trace: Trace, location: int, waits: ClassifiedWaits, stacks: _Stacks) -> tuple[Array, Array, Array]:
    """The times, operations and regions of one location: each wait enters its whole stack, and then leaves it."""
    on_location = waits.on(location)
    stack = stacks.stack_of_wait[on_location]
    regions = stacks.regions[ranges(stacks.offsets[stack], stacks.offsets[stack + 1])]

    # The start and the end of a wait each bring as many events as its stack is deep.
    depth = np.diff(stacks.offsets)[stack] // 2
    event_counts = np.repeat(depth, 2)
    starts_and_ends = np.column_stack([waits.start[on_location], waits.end[on_location]]).ravel()
    times = np.repeat(starts_and_ends, event_counts)
    ops = np.repeat(np.tile([Op.ENTER, Op.LEAVE], len(stack)), event_counts)

    # An event that does nothing at each end gives the location the same extent as in the original.
    first_time = trace.rows.time[trace.row_offsets[location]]
    last_time = trace.rows.time[trace.row_offsets[location + 1] - 1]
    return (
        np.concatenate([[first_time], times, [last_time]]) + trace.header.origin,
        np.pad(ops, 1, constant_values=Op.NONE).astype(np.uint8),
        np.pad(regions, 1),
    )
