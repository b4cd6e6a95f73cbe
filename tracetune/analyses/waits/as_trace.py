"""The waits as a trace of their own: each is a region named after its pattern, under the call path that waited."""

from pathlib import Path

import numpy as np

from tracetune.analyses.waits.patterns import Pattern
from tracetune.analyses.waits.search import waits_of
from tracetune.basics.arrays import offsets_of, ranges
from tracetune.basics.progress import Progress
from tracetune.traces.building.builder import GroupBuilder
from tracetune.traces.building.definitions import Definitions
from tracetune.traces.building.merge import merge
from tracetune.traces.codes import Activity, LocationKind, Op
from tracetune.traces.store.files import open_store
from tracetune.traces.trace import Trace


def waits_as_trace(trace: Trace, scratch: Path, progress: Progress) -> Trace:
    """It has the same locations and the same clock. Its store lies in `scratch`."""
    waits, definitions = waits_of(trace), _definitions(trace)
    kinds, kind_of_wait = np.unique(waits.path.astype(np.int64) * len(Pattern) + waits.pattern, return_inverse=True)
    stacks = []
    for path, pattern in zip(*np.divmod(kinds, len(Pattern)), strict=True):
        activity = Activity.OPENMP if pattern >= Pattern.OMP_IMPLICIT_BARRIER_WAIT else Activity.MPI
        stack = [definitions.region(name) for name in trace.path_names(int(path))]
        stack.append(definitions.region(Pattern(pattern).label, activity, paradigm=activity.name.lower()))
        stacks.append([*stack, *reversed(stack)])
    first = offsets_of([len(stack) for stack in stacks])
    subjects = np.array([region for stack in stacks for region in stack], np.int64)

    group = GroupBuilder(definitions, scratch / "waits-group")
    for location in range(len(trace.locations)):
        progress("Collecting the waits", location / len(trace.locations))
        builder, own = group.location(location), waits.on(location)
        if trace.row_offsets[location] == trace.row_offsets[location + 1]:
            continue
        kind = kind_of_wait[own]
        depths = np.repeat(np.diff(first)[kind] // 2, 2)
        time = np.repeat(np.column_stack([waits.start[own], waits.end[own]]).ravel(), depths)
        op = np.repeat(np.tile([Op.ENTER, Op.LEAVE], len(kind)), depths)
        began, ended = trace.rows.time[trace.row_offsets[location : location + 2] - [0, 1]]
        builder.feed(
            np.concatenate([[began], time, [ended]]) + trace.header.origin,
            np.pad(op, 1).astype(np.uint8),
            np.pad(subjects[ranges(first[kind], first[kind + 1])], 1),
        )
    merge(definitions, [group.finish()], scratch / "waits.h5", progress)
    return open_store(scratch / "waits.h5", trace.source, trace.name)


def _definitions(trace: Trace) -> Definitions:
    definitions = Definitions(trace.header.format, trace.header.producer, trace.header.ticks_per_second)
    for machine in zip(trace.machines.name, trace.machines.kind, trace.machines.parent.tolist(), strict=True):
        definitions.machine(*machine)
    for process in zip(trace.processes.name, trace.processes.machine.tolist(), strict=True):
        definitions.process(*process)
    for name, owner, kind in zip(trace.locations.name, trace.locations.process, trace.locations.kind, strict=True):
        definitions.location(name, int(owner), LocationKind(kind))
    return definitions
