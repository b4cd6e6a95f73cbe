"""The metrics of accelerators: the kinds of their work, and what of it is charged to the host's code."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tracetune.analyses.aggregate.metric import Metric
from tracetune.analyses.aggregate.quantities import Quantity, Seconds, Stretch
from tracetune.analyses.aggregate.spans import Spans
from tracetune.analyses.aggregate.sums import SlotSums
from tracetune.analyses.devices.gaps import host_while_any_is_idle
from tracetune.analyses.devices.launches import launches_of
from tracetune.analyses.devices.streams import NO_DEVICES, has_devices
from tracetune.analyses.devices.work import Work, operations_of, work_of_paths
from tracetune.analyses.selection.rows import slots_of_rows
from tracetune.analyses.waits.quantities import TimeInSpans
from tracetune.basics.arrays import Array, sums
from tracetune.basics.units import Unit
from tracetune.traces.codes import Activity
from tracetune.traces.trace import Trace

_ON_DEVICES = Seconds((Activity.DEVICE,))
_KINDS = (
    ("kernel_time", "Kernels", "kernels that compute", Work.KERNEL),
    ("device_copy_time", "Copies", "copying and setting memory", Work.COPY),
    ("device_collective_time", "Collectives", "kernels of NCCL and RCCL, waiting included", Work.COLLECTIVE),
)


@dataclass(frozen=True)
class _WorkTime(Quantity):
    kind: Work

    def by_slot(self, totals: SlotSums) -> Array:
        seconds: Array = totals.of(_ON_DEVICES) * (work_of_paths(totals.trace)[totals.trace.slots.path] == self.kind)
        return seconds

    def by_row(self, rows: Stretch) -> Array:
        seconds: Array = _ON_DEVICES.by_row(rows) * (work_of_paths(rows.trace)[rows.paths] == self.kind)
        return seconds


@dataclass(frozen=True)
class _LaunchedTime(Quantity):
    """Work counts whole in the window in which its launch begins."""

    is_sparse = True

    def by_slot(self, totals: SlotSums) -> Array:
        trace = totals.trace
        launches = launches_of(trace)
        is_in_scope = (launches.start >= totals.start) & (launches.start < totals.end)
        is_in_scope &= totals.locations[launches.location]
        return sums(
            slots_of_rows(trace, launches.row), _seconds_of(trace, launches.operation) * is_in_scope, len(trace.slots)
        )

    def by_row(self, rows: Stretch) -> Array:
        launches = launches_of(rows.trace)
        launches = launches.take(slice(*np.searchsorted(launches.row, [rows.first, rows.stop])))
        seconds = _seconds_of(rows.trace, launches.operation) * rows.in_window(launches.start)
        return sums(launches.row - rows.first, seconds, rows.count)


@dataclass(frozen=True)
class _WhileIdle(TimeInSpans):
    is_sparse = True

    def spans(self, trace: Trace) -> Spans:
        return host_while_any_is_idle(trace)


def _seconds_of(trace: Trace, operation: Array) -> Array:
    work = operations_of(trace)
    seconds: Array = (work.end[operation] - work.start[operation]) / trace.header.ticks_per_second
    return seconds


def device_metrics(trace: Trace) -> Iterator[Metric]:
    kinds_present = set(np.unique(operations_of(trace).kind).tolist())
    for key, label, spent_in, kind in _KINDS:
        about = f"Time on streams in {spent_in}."
        yield Metric(
            key, label, Unit.SECONDS, about, _WorkTime(kind), parent="device_time", relevant=kind in kinds_present
        )

    reason = "" if has_devices(trace) else NO_DEVICES
    is_unlinked = has_devices(trace) and len(launches_of(trace)) == 0
    yield Metric(
        "launched_device_time",
        "Device time launched",
        Unit.SECONDS,
        "The time of kernels and copies, charged to the host's call that asked for them.",
        _LaunchedTime(),
        unavailable="this trace does not say which call launched which kernel" if is_unlinked else reason,
        relevant=not reason,
    )
    yield Metric(
        "device_idle_time",
        "Device idle meanwhile",
        Unit.SECONDS,
        "Time in which a device has nothing to do, charged to what its host does meanwhile.",
        _WhileIdle(),
        unavailable=reason,
        relevant=not reason,
    )
